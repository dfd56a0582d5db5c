"""Which of the runs that the runtime kept go before a sanitizer, under which conditions, and how soon."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from analyzers.checks import Fault, Measure, faults
from analyzers.features import Feature
from analyzers.plan import Goal
from analyzers.program import Kind
from fuzzcore.build.checks import BUFFERS, STRING_COPIES
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.conditions import Conditions
from fuzzcore.engine.corpus import Entry
from fuzzcore.engine.executor import Array
from fuzzcore.engine.layout import News, Outcome
from fuzzcore.engine.referee import BLIND_SHARE, SHARE, Referee, Suspect
from fuzzcore.engine.watch import Watch

TRIPS = int(News.TRIP | News.FOCUS_TRIP)


class Kept(NamedTuple):
    entry: Entry
    news: int
    outcome: int
    reached: int
    depth: int
    variables: int
    # Each slot and channel in which it is the new best.
    closer: tuple[tuple[int, int], ...]
    trips: tuple[int, ...]


class Suspects:
    def __init__(self, atlas: Atlas, shared: Array, referee: Referee) -> None:
        self.atlas, self.shared, self.referee = atlas, shared, referee
        self.watch = Watch(atlas, shared)
        self.allocation_cap = int(shared["allocation_cap"])
        self.focus: Goal | None = None
        self._goals_on: dict[int, list[Goal]] = {}
        self._tripped: set[int] = set()

    def set_goals(self, goals: Sequence[Goal]) -> None:
        self._goals_on = defaultdict(list)
        for goal in goals:
            self._goals_on[goal.line].append(goal)
        self.watch.set_goals(goals)

    def set_focus(self, goal: Goal | None) -> None:
        self.focus = goal
        self.referee.share = BLIND_SHARE if goal and self._is_blind(goal) else SHARE

    def _is_blind(self, goal: Goal) -> bool:
        """Whether the failure may be in a call that is handed a pointer, with no length to check it by."""
        plan, functions = self.atlas.plan, self.atlas.program.functions
        accesses = (plan.checks[probe].op for probe in goal.checks if plan.checks[probe].measure == Measure.ACCESS)
        callees = (functions[function].ops[op] for function, op in accesses)
        handed_on = any(op.kind == Kind.CALL and op.callee not in BUFFERS | STRING_COPIES for op in callees)
        return handed_on and Fault.BOUNDS in faults(plan.target_of(goal))

    def plain(self) -> Conditions:
        return Conditions(allocation_cap=self.allocation_cap)

    def conditions(self, goal: Goal) -> Conditions:
        """Only the focus's own allocation is ever made to fail."""
        nth = int(self.shared["fail_nth"]) if goal is self.focus else 0
        return self.referee.confirmer.conditions(goal, nth, self.allocation_cap)

    def consider(self, kept: Kept) -> bool:
        """Act on a run that tripped a check or crashed. True if ASan has just stopped on it."""
        entry, referee = kept.entry, self.referee
        if not (kept.news & (TRIPS | News.FAILURE) or (kept.trips and kept.news & News.EDGE)):
            return False
        goals = [goal for probe in kept.trips for goal in self.watch.goals_of.get(probe, ())]
        goals = [self.focus, *goals] if self.focus and kept.news & News.FOCUS_TRIP else goals
        # A false alarm in a run that was cut as slow can take the sanitizer build very long.
        urgent = bool(kept.news & TRIPS) and (kept.outcome != Outcome.SLOW or referee.can_afford)
        if kept.news & News.FAILURE and not goals:
            # A crash can be a finding's only if that finding's line ran.
            goals, urgent = list(self._reached(entry)), referee.can_afford
        if kept.news & News.FAILURE and not self.shared["fail_nth"]:
            referee.queue_crash(Suspect(entry.data, entry.cost, self.plain()))
        known = len(referee.fatal)
        goals = [goal for goal in goals if not referee.ledger.is_validated(self.atlas.plan.id_of(goal))]
        first = {goal.target for goal in goals if kept.news & TRIPS} - self._tripped
        self._tripped |= first
        for conditions in dict.fromkeys(map(self.conditions, goals)):
            if urgent:
                referee.examine([Suspect(entry.data, entry.cost, conditions, likely=bool(first))])
            elif kept.outcome != Outcome.SLOW:
                referee.queue(Suspect(entry.data, entry.cost, conditions))
        is_fatal = len(referee.fatal) > known
        for goal in goals if is_fatal else ():
            if self.atlas.plan.id_of(goal) in referee.ledger.statuses:
                self.watch.mark_fatal(goal, kept.trips)
        return is_fatal

    def queue_if_reaching(self, entry: Entry) -> None:
        """An input that reached findings with something new waits for the sanitizers that could show them."""
        if self.atlas.setup.uses(Feature.SANITIZER_SHARE):
            for conditions in dict.fromkeys(replace(self.conditions(g), leaks=False) for g in self._reached(entry)):
                self.referee.queue(Suspect(entry.data, entry.cost, conditions))

    def _reached(self, entry: Entry) -> Iterator[Goal]:
        for line in entry.edges[: entry.edges.searchsorted(len(self.atlas.plan.lines))].tolist():
            yield from self._goals_on.get(line, ())
