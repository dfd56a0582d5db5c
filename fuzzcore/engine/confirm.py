"""Turning a suspicious input into a proof: the first point of the rule for `validated`, around its pure part."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import NamedTuple, Self

from msgspec.structs import replace

from analyzers.evidence import Status
from analyzers.match import match
from analyzers.model import BugClass, Crash, Origin
from analyzers.plan import Goal
from analyzers.stacks import Scope, innermost, signature
from fuzzcore.build.sanitizers import Sanitizer
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.conditions import Conditions
from fuzzcore.engine.sanitized import Crashes, Sanitized
from fuzzcore.engine.setup import Workshop
from fuzzcore.engine.vault import Proof
from fuzzcore.engine.witness import Witness
from fuzzcore.files import digest
from fuzzcore.symbolize import Symbolizer

FRESH_RUNS = 3
# Loading the debug information of more findings ahead of time would only delay the start.
PREPARED_GOALS = 4


class Claim(NamedTuple):
    """What a report seems to show: a finding with this status, or with no goal a crash of this signature."""

    goal: Goal | None
    status: Status | None
    id: str


class Confirmer:
    def __init__(self, atlas: Atlas, workshop: Workshop) -> None:
        setup = atlas.setup
        self.plan, self._program = atlas.plan, atlas.program
        self.run = setup.fuzzing.harnesses[atlas.harness].run
        self._exit = ExitStack()
        symbolizer = self._exit.enter_context(Symbolizer(workshop.toolchain.tool("llvm-symbolizer")))
        self.sanitized = Sanitized(setup.sanitized, atlas.harness, workshop, symbolizer)
        self._witness = Witness(atlas, workshop)
        self._exit.callback(self.sanitized.close)
        self._exit.callback(self._witness.close)
        files = frozenset(setup.program.files)
        self._scopes = {name: Scope(files, build.runtime_functions) for name, build in setup.sanitized.items()}
        self._goals_at: dict[tuple[str | None, int | None], list[Goal]] = defaultdict(list)
        for goal in self.plan.goals:
            spans = (span for state in self.plan.target_of(goal).states for span in state.places[-1].spans)
            for line in {(span.file, line) for span in spans for line in range(span.line, span.end_line + 1)}:
                self._goals_at[line].append(goal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def prepare(self, allocation_cap: int) -> None:
        """Prove that each sanitizer runs here, and load what the first report will need."""
        functions = self._program.functions
        symbols = {functions[goal.aim[-1].frames[-1][0][0]].symbol for goal in self.plan.goals[:PREPARED_GOALS]}
        for sanitizer in self._scopes:
            self.sanitized.prepare(Conditions(sanitizer, allocation_cap=allocation_cap), sorted(symbols))

    def conditions(self, goal: Goal, nth: int, allocation_cap: int) -> Conditions:
        """Under which a finding can show. With an `nth` of 0 no allocation is made to fail."""
        target = self.plan.target_of(goal)
        finding, fails = target.finding, bool(nth and target.failed_allocation)
        unwritten = finding.bug_class == BugClass.UNINITIALIZED
        return Conditions(
            sanitizer=Sanitizer.MEMORY if unwritten else Sanitizer.ADDRESS,
            leaks=finding.bug_class == BugClass.LEAK,
            flagged=finding.id if unwritten and finding.origin == Origin.ANALYZER else None,
            failing=finding.id if fails else None,
            nth=nth if fails else 0,
            allocation_cap=allocation_cap,
        )

    def claims(self, crashes: Crashes, conditions: Conditions) -> list[Claim]:
        scope = self._scopes[conditions.sanitizer]
        lines = {(f.file, f.line) for crash in crashes for state in crash.states for f in state.frames}
        goals = {goal.target: goal for line in lines for goal in self._goals_at.get(line, ())}
        claims, explained = [], set()
        for _, goal in sorted(goals.items()):
            target = self.plan.target_of(goal)
            if self._applies(goal, conditions) and (found := match(target, crashes, scope)):
                claims.append(Claim(goal, found.status, target.finding.id))
                # Another bug's crash can look the same, so it also stands by itself unless the finding is proved.
                if not (goal.sibling_checks or goal.gate):
                    explained.add(innermost(found.crash, scope))
        others = (crash for crash in self._plain(crashes, conditions) if innermost(crash, scope) not in explained)
        return claims + [Claim(None, None, self._crash_id(crash, conditions)) for crash in others]

    def is_witnessed(self, claim: Claim, data: bytes, conditions: Conditions) -> bool:
        return not (claim.goal and claim.status) or self._witness.agrees(claim.goal, claim.status, data, conditions)

    def confirm(self, claim: Claim, data: bytes, conditions: Conditions, timeout: float | None = None) -> Proof | None:
        """A proof, if the claim holds in every one of three fresh processes. Its times are for the caller to fill."""
        if not self.is_witnessed(claim, data, conditions):
            return None
        for crashes in islice(self.sanitized.fresh_runs(data, conditions, timeout), FRESH_RUNS):
            if claim not in self.claims(crashes, conditions):
                return None
        return self.proof(claim, data, conditions, crashes)

    def _applies(self, goal: Goal, conditions: Conditions) -> bool:
        """A check or a failed allocation that one finding asked for shows nothing about another."""
        own = self.conditions(goal, conditions.nth, conditions.allocation_cap)
        return replace(conditions, leaks=own.leaks) == own

    def _plain(self, crashes: Crashes, conditions: Conditions) -> Iterator[Crash]:
        """The crashes that stand by themselves: not those that we provoked, nor MSan's, which a library can cause."""
        if conditions.sanitizer == Sanitizer.ADDRESS and not conditions.failing:
            wanted = [crash for crash in crashes if crash.kind != "indirect-leak"] or crashes
            yield from (crash for crash in wanted if not (conditions.patience and crash.recovered))

    def _crash_id(self, crash: Crash, conditions: Conditions) -> str:
        scope = self._scopes[conditions.sanitizer]
        if _timed_out(crash, conditions):
            # A loop is stopped at a different line, and in a different callee, each time.
            return f"crash-{digest('timeout', self.run)[:12]}"
        return f"crash-{digest(signature(crash, scope))[:12]}"

    def proof(self, claim: Claim, data: bytes, conditions: Conditions, crashes: Crashes) -> Proof:
        scope = self._scopes[conditions.sanitizer]
        found = match(self.plan.target_of(claim.goal), crashes, scope) if claim.goal else None
        plain: Sequence[Crash] = [
            c for c in self._plain(crashes, conditions) if self._crash_id(c, conditions) == claim.id
        ]
        crash = found.crash if found else plain[0]
        timed_out = _timed_out(crash, conditions)
        return Proof(
            id=claim.id,
            harness=self.run,
            data=data,
            conditions=conditions,
            status=claim.status,
            kind="timeout" if timed_out else crash.kind,
            bug_class=BugClass.NONE if timed_out else crash.bug_class,
            signature=self._crash_id(crash, conditions),
            frame=found.frame if found else innermost(crash, scope),
            report=crash.text,
            seconds=0.0,
            executions=0,
        )


def _timed_out(crash: Crash, conditions: Conditions) -> bool:
    """A run that outlasts our patience is aborted, so that the sanitizer says where it was."""
    return bool(conditions.patience) and crash.kind == "ABRT"
