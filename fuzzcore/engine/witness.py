"""A second opinion from the fuzzing build, where a sanitizer's report is not enough. It can only refuse."""

from analyzers.evidence import Status
from analyzers.model import BugClass
from analyzers.plan import Goal
from analyzers.stacks import DEPTH
from analyzers.states import aims
from fuzzcore.engine import layout, tables
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.conditions import Conditions
from fuzzcore.engine.executor import Array, Executor
from fuzzcore.engine.layout import Task
from fuzzcore.engine.probed import open_executor
from fuzzcore.engine.setup import Workshop

# Every bit differs between the first two, and a test for zero differs with the third.
FILLS = (layout.FILL, layout.FILL ^ 0xFF, 0)


class Witness:
    def __init__(self, atlas: Atlas, workshop: Workshop) -> None:
        self.atlas, self.workshop = atlas, workshop
        self._executor: Executor | None = None

    def close(self) -> None:
        if self._executor:
            self._executor.close()

    def agrees(self, goal: Goal, status: Status, data: bytes, conditions: Conditions) -> bool:
        target = self.atlas.plan.target_of(goal)
        if target.finding.bug_class == BugClass.UNINITIALIZED:
            # To MSan, what an uninstrumented library wrote looks unwritten. Such a value does not follow the fill.
            return len({int(self._run(goal, status, data, conditions, fill)["witness"]) for fill in FILLS}) > 1
        if target.finding.bug_class == BugClass.LEAK or target.has_siblings:
            # LSan names only the allocation, so the object must have been live when the line that loses it ran.
            # Within a macro no sanitizer names the operand, so it must be the flagged one's check that trips.
            return bool(self._run(goal, status, data, conditions, layout.FILL)["tripped"])
        return True

    def _run(self, goal: Goal, status: Status, data: bytes, conditions: Conditions, fill: int) -> Array:
        atlas, limits = self.atlas, self.workshop.limits
        executor = self._executor = self._executor or open_executor(atlas, self.workshop)
        choices = aims(goal.aim, atlas.graph, atlas.plan.target_of(goal).finding.bug_class == BugClass.LEAK)
        aim = tuple(pattern.innermost(DEPTH) for pattern in choices[0]) if status == Status.VALIDATED else choices[-1]
        record, shared = tables.open_record(atlas), executor.shared
        tables.write_states(record, atlas, goal, aim)
        shared["focus"], shared["fill"], shared["fail_nth"] = record, fill, conditions.nth
        shared["allocation_cap"] = conditions.allocation_cap or limits.memory
        executor.run(executor.load([data]), limits.run, Task.MEASURE)
        result: Array = executor.results[0].copy()
        if executor.lost:
            result["tripped"] = result["witness"] = 0
        return result
