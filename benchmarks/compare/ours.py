"""Trials of vouchfuzz, through its command line."""

import sys
from pathlib import Path

from analyzers.errors import AuditError
from benchmarks.compare import machine, processes
from benchmarks.compare.cases import CANARY, Bug, Case, load_case
from benchmarks.compare.results import Results, Trial, current, scope_of
from fuzzcore import files
from fuzzcore.build.tree import MARKER, remove_tree
from pipeline.store import VERDICTS, WORK
from pipeline.verdicts import Verdicts

NAME = "vouchfuzz"
# An audit that is run for its builds still has to fuzz for some time.
BUILD_ONLY_BUDGET = 0.1
# Long enough to pass through every stage of a campaign.
WARM_UP_BUDGET = 5
# For building, confirming and minimizing. An audit that takes longer has hung.
OVERRUN_SECONDS = 900
# All else in an output folder could carry one trial's inputs into the next.
KEPT = (WORK, MARKER)


def out_of(configuration: Path) -> Path:
    return configuration.with_name("out")


def audit(configuration: Path, budget: float, seed: int, *options: str) -> tuple[Verdicts, float]:
    """One audit that starts with nothing but cached builds. Returns its verdicts and its wall-clock seconds."""
    out = out_of(configuration)
    for path in out.glob("*"):
        if path.name not in KEPT:
            remove_tree(path) if path.is_dir() else path.unlink()
    argv: list[str | Path] = [Path(sys.executable).with_name("vouchfuzz"), "audit", configuration]
    argv += ["--jobs", "1", "--seed", str(seed), "--budget", f"{budget:g}s", "--out", out, *options]
    done = processes.run(argv, cwd=out.parent, log=out.with_name("log"), limit=budget + OVERRUN_SECONDS)
    if done.status not in (0, 1) or not (out / VERDICTS).is_file():
        raise done.failure(f"the audit of {configuration}")
    return files.load(out / VERDICTS, Verdicts), done.seconds


def times(verdicts: Verdicts, bugs: tuple[Bug, ...]) -> dict[str, float | None]:
    """Verdicts come in the order of the reports."""
    if len(verdicts.findings) != len(bugs):
        raise AuditError(f"each dump of {bugs[0].case} must hold exactly one error")
    return {
        bug.name: verdict.seconds if verdict.validated else None
        for bug, verdict in zip(bugs, verdicts.findings, strict=True)
    }


def warm_up(results: Results) -> None:
    """Fill the caches that belong to an installation, such as numba's, so that no one case's build pays for them."""
    canary = load_case(CANARY)
    audit(canary.write_audit(canary.bugs, results.work / NAME / canary.name / "audit.yaml"), WARM_UP_BUDGET, 0)


def measure(case: Case, bugs: tuple[Bug, ...], trials: int, results: Results) -> None:
    """Run the trials that the results lack, one after another on one cold build."""
    key = files.digest(machine.product_version(), case.fingerprint(), *(bug.dump.read_bytes() for bug in bugs))
    paths = {number: results.trial(NAME, case.name, scope_of(bugs), number) for number in range(1, trials + 1)}
    missing = [number for number, path in paths.items() if not current(path, Trial, key)]
    if not missing:
        return
    folder = results.work / NAME / case.name / scope_of(bugs)
    remove_tree(folder)
    configuration = case.write_audit(bugs, folder / "audit.yaml")
    verdicts, wall = audit(configuration, BUILD_ONLY_BUDGET, 0)
    # Everything but fuzzing counts as our build: starting Python, analysis, every compilation, writing the reports.
    build_seconds = wall - verdicts.audit.seconds
    for number in missing:
        verdicts, _ = audit(configuration, results.budget, number)
        seconds = times(verdicts, bugs)
        trial = Trial(
            key, seconds, build_seconds, verdicts.audit.executions, machine.product_version(), machine.hardware()
        )
        files.save(paths[number], trial)
        print(trial.describe(f"{NAME} {case.name} {number}"), flush=True)
