"""The checks of the findings that are not the focus: which are armed, and which end a run as a bug already known."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from analyzers.checks import Fault, Measure, faults
from analyzers.plan import Goal
from analyzers.program import Kind
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.executor import Array

# What the checks of other findings may add to the cost of a run. The hottest are switched off until they fit, and
# still run whenever an input is traced.
ALLOWANCE = 0.1
CALL_COST = 24
# A trip of these at a load, store or division is certain to stop the sanitizer build.
CERTAIN = Fault.NULL | Fault.FREED | Fault.BOUNDS | Fault.ZERO


def certain_faults(atlas: Atlas, goal: Goal) -> dict[int, Fault]:
    """For each of a goal's checks that raises no false alarm, the faults on which a sanitizer would end the run."""
    plan, functions = atlas.plan, atlas.program.functions
    checks = ((probe, plan.checks[probe].op, plan.checks[probe].measure) for probe in goal.checks)
    return {
        probe: faults(plan.target_of(goal)) & CERTAIN
        for probe, (function, op), measure in checks
        if measure in (Measure.ACCESS, Measure.DIVISOR) and functions[function].ops[op].kind != Kind.CALL
    }


class Watch:
    def __init__(self, atlas: Atlas, shared: Array) -> None:
        self.atlas, self.shared = atlas, shared
        self.goals_of: dict[int, list[Goal]] = defaultdict(list)
        self._count = len(atlas.plan.checks)
        self._wanted = np.zeros(self._count, np.uint16)
        self._fatal = np.zeros(self._count, np.uint16)
        # Calls of each check, and the fuel that was spent while it was armed.
        self._calls, self._fuel = np.zeros(self._count), np.ones(self._count)
        self._armed = np.ones(self._count, bool)

    def set_goals(self, goals: Iterable[Goal]) -> None:
        self.goals_of.clear()
        self._wanted[:] = 0
        for goal in goals:
            for probe in goal.checks:
                self.goals_of[probe].append(goal)
                self._wanted[probe] |= faults(self.atlas.plan.target_of(goal))
        self.write()

    def mark_fatal(self, goal: Goal, tripped: Collection[int]) -> None:
        """From now on, spend nothing on the rest of a run that hits this confirmed bug, and keep no such input."""
        for probe, fatal in certain_faults(self.atlas, goal).items():
            self._fatal[probe] |= fatal if probe in tripped else 0
        self.write()

    def rebalance(self, spent: int) -> None:
        self._calls += self.shared["calls"][: self._count] * self._armed
        self._fuel += spent * self._armed
        self.shared["calls"] = 0
        load = CALL_COST * self._calls / self._fuel * (self._wanted | self._fatal > 0)
        order = np.argsort(load, kind="stable")
        self._armed[order] = load[order].cumsum() <= ALLOWANCE
        self.write()

    def write(self) -> None:
        shared, count = self.shared, self._count
        shared["wanted"][:count], shared["fatal"][:count] = self._wanted, self._fatal
        shared["passive"][:count] = self._armed & (self._wanted | self._fatal > 0)
