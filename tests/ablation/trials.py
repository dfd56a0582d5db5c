"""The program of tests/data/ablation, built once, and campaigns on one of its puzzles with some parts switched off."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from analyzers.locate import locate
from fuzzcore.build import sanitizers
from fuzzcore.build.sanitizers import Sanitizer
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.engine.bulletin import Observer
from fuzzcore.engine.campaign import Campaign
from fuzzcore.engine.ledger import Job
from fuzzcore.engine.setup import workshop
from tests.method.lab import Lab

SOURCES = Path(__file__).parent.parent / "data" / "ablation"
# No campaign should come near this: each ends at its bug or at its limit.
BUDGET_SECONDS = 300.0


class Trial(NamedTuple):
    validated: bool
    executions: int
    fuel: int


class Puzzles(Lab):
    def __init__(self, folder, bugs):
        sources = {path.name: path.read_text() for path in sorted(SOURCES.iterdir())}
        super().__init__(folder, sources, bugs, "$CC $CFLAGS -w *.c $LIB_FUZZING_ENGINE -o fuzz")
        toolchain, targets, address = Toolchain.find(), self.plan.targets, Sanitizer.ADDRESS
        flags = sanitizers.needed([target.finding for target in targets])[address]
        build = sanitizers.capture_sanitized(self.recipe, folder / address, toolchain, address, flags)
        self.sanitized = sanitizers.finish(build, address, targets, locate, toolchain)

    def trial(self, puzzle, findings, inputs, without, seed, executions=None, fuel=None):
        """Fuzz for `findings` until the first of them is validated, or until a limit is reached."""
        setup = replace(
            self.setup,
            plan=replace(self.plan, goals=tuple(self.goals[name] for name in findings)),
            fuzzing=_running(self.build, puzzle),
            sanitized={Sanitizer.ADDRESS: _running(self.sanitized, puzzle)},
            without=frozenset(without),
        )
        out = Path(tempfile.mkdtemp(dir=self.work))

        def spent():
            return sum(fuzzer.runner.spent for fuzzer in campaign.fuzzers)

        def is_over():
            return campaign.ledger.is_validated(findings[0]) or (fuel is not None and spent() >= fuel)

        job = Job("trial", seed, BUDGET_SECONDS, executions, False, out, out / "run")
        campaign = Campaign(setup, job, Observer(_ignore, _ignore, _ignore), is_over)
        with workshop(out / "scratch", setup.limits) as shop:
            report = campaign.run(shop, [inputs], dict.fromkeys(findings, 1.0))
        assert report.ended != "budget"
        return Trial(campaign.ledger.is_validated(findings[0]), report.executions, spent())


def _running(build, puzzle):
    return replace(build, harnesses=tuple(replace(harness, env={"PUZZLE": puzzle}) for harness in build.harnesses))


def _ignore(*_):
    pass
