"""Which finding is the focus next: each has a share of the time, and the share follows progress."""

import heapq
from dataclasses import dataclass, field

from analyzers.evidence import Status
from analyzers.model import BugClass
from analyzers.plan import Goal
from analyzers.states import aims
from fuzzcore.engine import costs
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.focus import Focus

# A finding's share is halved after three times this much fuel without progress, and goes on shrinking slowly.
STALE = 100 * costs.MILLISECOND
# Each slice with progress quadruples a finding's share, up to this factor, and each without halves it again.
MOMENTUM = 32.0
# Which aim each turn goes to, from the reported states (0) to the line alone (-1).
TURNS = (0, 0, 0, 0, 0, -1, 0, 0, 0, 1)


@dataclass(eq=False)
class Pursuit:
    """One finding in one harness."""

    atlas: Atlas
    goal: Goal
    priority: float
    foci: dict[int, Focus] = field(default_factory=dict)
    turns: int = 0
    stale: float = 0.0
    momentum: float = 1.0

    def next_focus(self, status: Status | None) -> Focus:
        """Once the bug has shown through other callers, the line alone has nothing more to give."""
        leak = self.atlas.plan.target_of(self.goal).finding.bug_class == BugClass.LEAK
        choices = aims(self.goal.aim, self.atlas.graph, leak)
        turn = TURNS[self.turns % len(TURNS)]
        number = 0 if turn < 0 and status == Status.OTHER_PATH else min(turn % len(choices), turn % 3)
        self.turns += 1
        if number not in self.foci:
            self.foci[number] = Focus(self.atlas, self.goal, choices[number])
        return self.foci[number]


class Schedule:
    """Stride scheduling: the next is whichever has had the least time for its share."""

    def __init__(self, follows_progress: bool) -> None:
        self._follows_progress = follows_progress
        self._waiting: list[tuple[float, int, Pursuit]] = []
        self._now, self._added = 0.0, 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, pursuit: Pursuit, wait: float = 0.0) -> None:
        self._added += 1
        heapq.heappush(self._waiting, (self._now + wait, self._added, pursuit))

    def take(self) -> Pursuit:
        self._now, _, pursuit = heapq.heappop(self._waiting)
        return pursuit

    def put_back(self, pursuit: Pursuit, spent: int, progress: bool, new_ground: bool) -> None:
        pursuit.stale = 0.0 if progress else (pursuit.stale + spent) * (0.75 if new_ground else 1.0)
        pursuit.momentum = min(max(pursuit.momentum * (4 if progress else 0.5), 1.0), MOMENTUM)
        factor = pursuit.momentum / (1 + pursuit.stale / STALE) ** 0.5 if self._follows_progress else 1.0
        self.add(pursuit, spent / (pursuit.priority * factor))
