"""Has vouchfuzz judge a peer's crashes, with the very code that confirms its own."""

import functools
import inspect
from collections.abc import Sequence
from pathlib import Path

from analyzers import match, stacks
from analyzers.errors import AuditError
from analyzers.evidence import Status
from benchmarks.compare import ours
from benchmarks.compare.cases import Case
from benchmarks.compare.peer import SavedCrash
from fuzzcore.engine import confirm
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.probed import ALLOCATION_CAP
from fuzzcore.engine.setup import Setup, workshop
from fuzzcore.files import digest
from pipeline.run import latest_run
from pipeline.stages import load_setup
from pipeline.store import Store

# A crash took a peer at most a second, and the sanitizer build is not optimized.
TIMEOUT_SECONDS = 10.0


class Judge:
    def __init__(self, case: Case, work: Path) -> None:
        self._case, self._folder = case, work / "judge" / case.name

    def fingerprint(self) -> str:
        """Changes with the dumps and with the rule, but not with the rest of the product, which changes often."""
        dumps = {bug.name: bug.dump.read_bytes() for bug in self._case.bugs}
        return digest(dumps, *map(inspect.getsource, (match, stacks, confirm)))

    @functools.cached_property
    def _setup(self) -> Setup:
        """The builds and the placed findings that a short audit leaves behind."""
        case = self._case
        configuration = case.write_audit(case.bugs, self._folder / "audit.yaml")
        ours.audit(configuration, ours.BUILD_ONLY_BUDGET, 0)
        run = latest_run(Store(ours.out_of(configuration)))
        setup = run and load_setup(run)
        if not setup or not len(setup.plan.goals) == len(setup.plan.targets) == len(case.bugs):
            raise AuditError(f"a dump of {case.name} is not one error in this build: is {case.package} {case.version}?")
        return setup

    def first_crashes(self, crashes: Sequence[SavedCrash]) -> dict[str, float | None]:
        """For each bug, the time of the first crash that validates it. Judging costs the peer none of its time."""
        names, setup = [bug.name for bug in self._case.bugs], self._setup
        in_order = sorted(crashes, key=lambda crash: crash.seconds)
        first: dict[int, float] = {}
        with (
            workshop(self._folder / "scratch", setup.limits) as shop,
            confirm.Confirmer(Atlas(setup, 0), shop) as judge,
        ):
            # A crash counts if it holds under the peer's own cap on allocations, or under ours.
            caps = (self._case.peers.allocation_mb << 20, ALLOCATION_CAP)
            for conditions in dict.fromkeys(
                judge.conditions(goal, 0, cap) for cap in caps for goal in setup.plan.goals
            ):
                for index, errors in judge.sanitized.screen([c.data for c in in_order], conditions, TIMEOUT_SECONDS):
                    crash = in_order[index]
                    for claim in judge.claims(errors, conditions):
                        if not claim.goal or claim.status != Status.VALIDATED:
                            continue
                        is_sooner = crash.seconds < first.get(claim.goal.target, float("inf"))
                        if is_sooner and judge.confirm(claim, crash.data, conditions, TIMEOUT_SECONDS):
                            first[claim.goal.target] = crash.seconds
        return {name: first.get(number) for number, name in enumerate(names)}
