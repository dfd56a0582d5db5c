"""Running a stored input on a sanitizer build again: for `vouchfuzz replay`, and to see whether a bug was fixed."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from analyzers.errors import InputError
from analyzers.model import Crash, Finding
from fuzzcore.build import sanitizers
from fuzzcore.build.sanitizers import Sanitizer, SanitizerBuild
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.engine.sanitized import Sanitized
from fuzzcore.engine.setup import Setup, workshop
from fuzzcore.engine.vault import Stored, Vault
from fuzzcore.symbolize import Symbolizer
from pipeline.render.text import printable
from pipeline.run import Run, latest_run
from pipeline.stages import load_setup
from pipeline.store import Store
from pipeline.verdicts import Verdict

# Each of UBSan's reports has it. Its checks are compiled in only for the findings that need them.
UBSAN_MARK = "runtime error:"


def replay(out: Path, name: str) -> int:
    """Prints the sanitizer's report. Returns 1 if there was one, as an audit does."""
    store = Store(out.resolve())
    store.check()
    stored = next((stored for stored in Vault(store.out, store.work).stored() if stored.id == name), None)
    if stored is None:
        raise InputError(f"{out} has no reproducer for {name}; the ids are in its verdicts.json")
    run = latest_run(store)
    if run is None or run.config.out != str(store.out) or not all(run.result(s).exists() for s in Sanitizer):
        raise InputError(f"{out} holds no finished build for this place; run the audit into it again first")
    setup = load_setup(run)
    if _harness(setup, stored) is None or stored.conditions.sanitizer not in setup.sanitized:
        raise InputError(f"the last audit did not build what {name} needs: `{stored.harness}`")
    print(printable(f"Running {stored.harness} on {stored.path} ({len(stored.data)} bytes)"))
    for condition in stored.conditions.describe():
        print(f"Condition: {condition}")
    # The output folder may be read-only, or about to be cleared by the next audit.
    crashes = _run(setup, setup.sanitized, stored, Path(tempfile.gettempdir()))
    print(printable("\n".join(crash.text for crash in crashes)) or "The sanitizer reported nothing.")
    return int(bool(crashes))


def still_failing(run: Run, setup: Setup, lost: Sequence[tuple[Verdict, Stored]]) -> dict[str, bool]:
    """By id, whether each reproducer still gives an error of its class in the function of its earlier verdict.

    One is left out if its harness is gone, or if it needs a check or a failed allocation that only its finding places.
    """
    placed = {setup.plan.id_of(goal) for goal in setup.plan.goals}
    runnable = [
        (verdict, stored)
        for verdict, stored in lost
        if _harness(setup, stored) is not None
        and (stored.id in placed or not (stored.conditions.flagged or stored.conditions.failing))
    ]
    builds = dict(setup.sanitized)
    for sanitizer in Sanitizer:
        verdicts = [verdict for verdict, stored in runnable if stored.conditions.sanitizer == sanitizer]
        if verdicts and (flags := _missing_flags(setup, sanitizer, verdicts)):
            toolchain, folder = Toolchain.find(), run.folder / f"build-{sanitizer}"
            run.progress.note("building once more, to try the reproducers of findings that are no longer reported")
            build = sanitizers.capture_sanitized(run.recipe, folder, toolchain, sanitizer, flags)
            targets = [setup.plan.target_of(goal) for goal in setup.plan.goals]
            builds[sanitizer] = sanitizers.finish(build, sanitizer, targets, lambda *_: (), toolchain)
    return {
        stored.id: any(_is_like(crash, verdict, stored) for crash in _run(setup, builds, stored, run.folder))
        for verdict, stored in runnable
    }


def _missing_flags(setup: Setup, sanitizer: Sanitizer, verdicts: Sequence[Verdict]) -> tuple[str, ...] | None:
    """Those of a build that would show these bugs, unless the audit's own does."""
    audited = [target.finding for target in setup.plan.targets]
    earlier = [Finding(v.id, v.report, v.tool, v.rule, v.bug_class, v.file, v.line, v.message, ()) for v in verdicts]
    flags = sanitizers.needed([*audited, *earlier]).get(sanitizer)
    if sanitizer not in setup.sanitized:
        return flags
    needs_checks = any(UBSAN_MARK in (verdict.sanitizer_report or "") for verdict in verdicts)
    return flags if needs_checks and flags != sanitizers.needed(audited).get(sanitizer) else None


def _is_like(crash: Crash, verdict: Verdict, stored: Stored) -> bool:
    function = verdict.matched_frame and verdict.matched_frame.function
    functions = {frame.function for state in crash.states for frame in state.frames}
    return crash.bug_class == stored.bug_class and (not function or function in functions)


def _harness(setup: Setup, stored: Stored) -> int | None:
    return next((n for n, harness in enumerate(setup.fuzzing.harnesses) if harness.run == stored.harness), None)


def _run(setup: Setup, builds: Mapping[Sanitizer, SanitizerBuild], stored: Stored, scratch: Path) -> Sequence[Crash]:
    harness = _harness(setup, stored)
    assert harness is not None
    with workshop(scratch, setup.limits) as shop, Symbolizer(shop.toolchain.tool("llvm-symbolizer")) as symbolizer:
        return Sanitized(builds, harness, shop, symbolizer).fresh(stored.data, stored.conditions)
