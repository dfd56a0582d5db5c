"""A second opinion from the fuzzing build, where a sanitizer's report is not enough. It can only refuse."""

from collections.abc import Mapping

from msgspec.structs import replace

from analyzers.evidence import Status
from analyzers.model import BugClass, Role
from analyzers.plan import Goal
from analyzers.stacks import DEPTH
from analyzers.states import Aim, Pattern, aims
from fuzzcore.engine import layout, tables
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.conditions import Conditions
from fuzzcore.engine.executor import Array, Executor
from fuzzcore.engine.layout import Task
from fuzzcore.engine.probed import open_executor
from fuzzcore.engine.setup import Workshop
from fuzzcore.engine.watch import certain_faults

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
        bug_class = self.atlas.plan.target_of(goal).finding.bug_class

        def run(goal: Goal, on_path: bool, fill: int = layout.FILL) -> Array:
            choices = aims(goal.aim, self.atlas.graph, bug_class == BugClass.LEAK)
            aim = tuple(pattern.innermost(DEPTH) for pattern in choices[0]) if on_path else choices[-1]
            return self._run(goal, aim, data, conditions, fill)

        if bug_class == BugClass.LEAK:
            # LSan names only the allocation. The object must also have been live when the line that loses it ran.
            return bool(run(goal, status == Status.VALIDATED)["tripped"])
        if bug_class == BugClass.UNINITIALIZED:
            # To MSan, what an uninstrumented library wrote looks unwritten. Such a value does not follow the fill.
            return len({int(run(goal, status == Status.VALIDATED, fill)["witness"]) for fill in FILLS}) > 1
        if goal.gate:
            # The fault may be reached round the patch, or before it. A check in focus would count as arriving.
            passing, fatal = Pattern(Role.USE, (goal.gate,), goal.aim[-1].places), certain_faults(self.atlas, goal)
            return bool(self._run(replace(goal, checks=()), (passing,), data, conditions, fatal=fatal)["reached"])
        if goal.sibling_checks and run(replace(goal, checks=goal.sibling_checks), on_path=False)["tripped"]:
            # Another operand at the same position may be what failed.
            return bool(run(goal, on_path=False)["tripped"])
        return True

    def _run(
        self,
        goal: Goal,
        aim: Aim,
        data: bytes,
        conditions: Conditions,
        fill: int = layout.FILL,
        fatal: Mapping[int, int] = {},
    ) -> Array:
        """The run ends where a check of `fatal` sees those faults."""
        atlas, limits = self.atlas, self.workshop.limits
        executor = self._executor = self._executor or open_executor(atlas, self.workshop)
        record, shared = tables.open_record(atlas), executor.shared
        tables.write_states(record, atlas, goal, aim)
        shared["focus"], shared["fill"], shared["fail_nth"] = record, fill, conditions.nth
        shared["allocation_cap"] = conditions.allocation_cap or limits.memory
        shared["fatal"] = shared["passive"] = 0
        for probe, faults in fatal.items():
            shared["fatal"][probe], shared["passive"][probe] = faults, True
        executor.run(executor.load([data]), limits.run, Task.MEASURE)
        result: Array = executor.results[0].copy()
        if executor.lost:
            result["tripped"] = result["witness"] = result["reached"] = 0
        return result
