"""What each part of the method gives on the comparison's bugs, with all of a harness's findings at once.

python -m benchmarks.ablation [--trials 10] [--budget 3] [--cases NAME ...] [--variants NAME ...]

Campaigns run in this process, on builds that an audit made, since most take less time than starting an audit does.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from analyzers.evidence import Status
from analyzers.features import CSFUZZ, SDFUZZ, Feature
from benchmarks.compare import machine, ours, tables
from benchmarks.compare.cases import Case, load_cases
from benchmarks.compare.stats import Times
from fuzzcore.engine.batches import warm_up
from fuzzcore.engine.bulletin import Observer
from fuzzcore.engine.campaign import Campaign
from fuzzcore.engine.ledger import Job
from fuzzcore.engine.setup import Setup, workshop
from fuzzcore.engine.vault import Vault
from fuzzcore.seeds import read_inputs
from pipeline.run import latest_run
from pipeline.stages import load_setup
from pipeline.store import Store

# What any good coverage-guided fuzzer has in some form, and so what the two papers start from.
ENGINE = {Feature.RESTORE, Feature.SLOW_CUTS, Feature.SANITIZER_SHARE, Feature.GROWTH, Feature.SPLICE}
GUIDANCE = frozenset(Feature) - ENGINE
WHOLE = "whole"
# What each variant switches off.
VARIANTS = {
    WHOLE: frozenset[Feature](),
    "engine-alone": GUIDANCE,
    "sdfuzz-alone": GUIDANCE - SDFUZZ,
    "csfuzz-alone": GUIDANCE - CSFUZZ,
    "without-sdfuzz": SDFUZZ,
    "without-csfuzz": CSFUZZ,
    **{f"without-{feature}": frozenset({feature}) for feature in Feature},
}


def build(case: Case, selective: bool, folder: Path) -> Setup:
    """No other part than `required-code` changes the build. Ablation guides tuning, so held-out bugs stay out."""
    configuration = case.write_audit(case.chosen("tuning"), folder / "audit.yaml")
    ours.audit(configuration, ours.BUILD_ONLY_BUDGET, 0, *([] if selective else ["--without", Feature.REQUIRED_CODE]))
    run = latest_run(Store(ours.out_of(configuration)))
    assert run is not None
    return load_setup(run)


def trial(case: Case, setup: Setup, budget: float, seed: int) -> list[float | None]:
    """The seconds until each finding was validated."""
    findings, program = [target.finding.id for target in setup.plan.targets], setup.fuzzing.harnesses[0].path
    inputs = read_inputs(case.harness.seeds, case.harness.dictionary, program, setup.limits.input)
    with tempfile.TemporaryDirectory() as name, workshop(Path(name), setup.limits) as shop:
        job = Job("trial", seed, budget, None, False, Path(name), Path(name))

        def is_over() -> bool:
            """A campaign that is interrupted spends no time on other crashes afterwards."""
            return campaign.ledger.seconds >= budget

        campaign: Campaign = Campaign(setup, job, Observer(*[lambda *_: None] * 3), is_over)
        campaign.run(shop, [inputs], dict.fromkeys(findings, 1.0))
        seconds = {p.id: p.seconds for p in Vault(job.out, job.run).new_proofs() if p.status == Status.VALIDATED}
    return [seconds.get(finding) for finding in findings]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--budget", type=float, default=3, help="seconds of one trial")
    parser.add_argument("--cases", nargs="+", default=[], help="names or folders (default: all in benchmarks/cases)")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS), metavar="VARIANT")
    options = parser.parse_args()
    names = list(dict.fromkeys([WHOLE, *options.variants]))
    warm_up()
    found: dict[str, list[tuple[float | None, ...]]] = defaultdict(list)
    campaigns: list[str] = []
    for case in load_cases(options.cases):
        campaigns += [case.name] * len(case.chosen("tuning"))
        with tempfile.TemporaryDirectory() as folder:
            for selective in (True, False):
                sharing = [name for name in names if (Feature.REQUIRED_CODE not in VARIANTS[name]) == selective]
                if not sharing:
                    continue
                built = build(case, selective, Path(folder))
                for name in sharing:
                    setup = replace(built, without=VARIANTS[name])
                    trials = [trial(case, setup, options.budget, seed) for seed in range(options.trials)]
                    found[name] += zip(*trials, strict=True)
                    print(f"{case.name} {name}: {trials}", file=sys.stderr, flush=True)
    times = {name: Times.of(found[name], options.budget, campaigns) for name in names}
    print(f"{machine.hardware()}; {len(campaigns)} bugs, {options.trials} trials of {options.budget:g} s\n")
    print(tables.ablation(times.pop(WHOLE), times))


if __name__ == "__main__":
    main()
