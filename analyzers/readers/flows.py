"""Picks the allocate, free and use steps out of an analyzer's flow, and the allocation that it assumes to fail."""

import re
from collections.abc import Sequence

from analyzers.model import BugClass, Frame, Role, State
from analyzers.readers.call_stacks import Step, link, stack

_FREES = (BugClass.USE_AFTER_FREE, BugClass.DOUBLE_FREE)
_ALLOCATES = (*_FREES, BugClass.INVALID_FREE, BugClass.LEAK, BugClass.OUT_OF_BOUNDS, BugClass.UNINITIALIZED)

_ALLOCATED = re.compile(
    r"Memory is allocated|^allocated here|region created on heap|allocated by (?:call to )?`|dynamically allocated"
    r"|Storage is returned from allocation"
)
_FREED = re.compile(
    r"Memory is released|^(?:freed|deleted|deallocated) here|^first .{1,20} here|was invalidated by (?:call to|`delete)"
)
# SARIF's kinds, and Coverity's events.
_ALLOCATING_KINDS = ("acquire", "alloc_fn", "alloc_arg", "alloc_new", "alloc_strlen")
_FREEING_KINDS = ("release", "freed_arg")
# These tools trace a pointer from its free without saying so.
_STARTS_AT_FREE = re.compile(
    r"(?:CodeQL|Semgrep|Opengrep|Snyk|Cppcheck).*(?:free|dealloc|delet|clos|releas)", re.I | re.S
)
# These rules report a leak at its allocation.
_LEAK_AT_ALLOCATION = re.compile(r"cpp/memory-never-freed|leakReturnValNotUsed|leakNoVarFunctionCall")

_ALLOCATOR = r"\w*(?:alloc|strn?dup)\w*"
_FAILS = re.compile(
    rf"(?:when|Assuming that) .{_ALLOCATOR}. fails|this call could return NULL"
    r"|Assuming allocation function fails|\(null case\)"
)
# Clang tells of a failed realloc at the test of its result, some steps after the call.
_REALLOCATION_FAILED = re.compile(r"^Reallocation failed")
_REALLOCATES = re.compile(r"^Attempt to reallocate memory")
_MAY_RETURN_NULL = re.compile(rf"(?:call to|from|^) ?[`'\"]?{_ALLOCATOR}\b|may be NULL")
_ASSUMED_NULL = re.compile(
    r"[Aa]ssuming (?:(?:field )?['‘](.{1,200})['’]|pointer value) is (?:equal to )?(?:null|NULL|nullptr)$"  # noqa: RUF001
    r"|\(when ['‘](.{1,200})['’] is NULL\)"  # noqa: RUF001
)
_ASSIGNED = re.compile(r"^'(.+)' initialized here|^Value assigned to (?:field )?'(.+)'")
# Cppcheck's SARIF has no words for its steps: these rules fail the allocation at the first.
_FIRST_STEP_FAILS = re.compile(r"OutOfMemory$|memleakOnRealloc$")


class Flow:
    """The steps of one result, up to the one at which it is reported."""

    def __init__(self, steps: list[Step], place: Frame) -> None:
        link(steps)
        self._place = place
        at = [n for n, step in enumerate(steps) if step.frame.line == place.line and step.frame.file == place.file]
        self._last = steps[at[-1]] if at else Step(place)
        self._steps = steps[: at[-1]] if at else steps

    def states(self, bug_class: BugClass, tool: str, rule: str, message: str) -> tuple[State, ...]:
        use = stack(self._last, self._place)
        if not use:
            return ()
        before, free, allocation = self._steps, None, None
        if bug_class in _FREES and (found := _last(before, _FREED, _FREEING_KINDS)) is not None:
            before, free = before[:found], before[found]
        elif bug_class in _FREES and before and _STARTS_AT_FREE.match(f"{tool} {rule} {message}"):
            before, free = [], before[0]
        if bug_class in _ALLOCATES and (found := _last(before, _ALLOCATED, _ALLOCATING_KINDS)) is not None:
            allocation = before[found]
        elif message.startswith("heap-based"):
            allocation = next((step for step in before if step.text.startswith("capacity: ")), None)
        elif bug_class == BugClass.LEAK and (_LEAK_AT_ALLOCATION.search(rule) or _ALLOCATED.search(self._last.text)):
            return (State(Role.ALLOCATE, use),)
        earlier = ((Role.ALLOCATE, allocation), (Role.FREE, free))
        states = [State(role, frames) for role, step in earlier if step and (frames := stack(step))]
        return (*states, State(Role.USE, use))

    def failed_allocation(self, bug_class: BugClass, rule: str) -> tuple[Frame, ...]:
        """Empty unless the flow assumes that some allocation fails."""
        steps = self._steps
        if _FIRST_STEP_FAILS.search(rule):
            return stack(steps[0] if steps else self._last)
        if (found := _last(steps, _FAILS)) is not None:
            return stack(steps[found])
        if (failed := _last(steps, _REALLOCATION_FAILED)) and (
            found := _last(steps[:failed], _REALLOCATES)
        ) is not None:
            return stack(steps[found])
        is_null = bug_class == BugClass.NULL_DEREFERENCE
        if is_null and (found := _last(steps, _MAY_RETURN_NULL, ("acquire", "returned_null"))) is not None:
            return stack(steps[found])
        if bug_class != BugClass.NONE and (found := _last(steps, _ASSUMED_NULL)) is not None:
            return _source_of_null(steps[:found], steps[found])
        return ()


def _last(steps: Sequence[Step], words: re.Pattern[str], kinds: Sequence[str] = ()) -> int | None:
    for index in range(len(steps) - 1, -1, -1):
        step = steps[index]
        if words.search(step.text):
            return index
        # GCC marks `'p' is NULL` as a release, and other tools acquire locks and files.
        if step.kinds and any(kind in step.kinds for kind in kinds):
            other = "lock" in step.kinds or "resource" in step.kinds or step.text.endswith("is NULL")
            if not other:
                return index
    return None


def _source_of_null(before: Sequence[Step], test: Step) -> tuple[Frame, ...]:
    """Where a pointer that is assumed null may come from. Only the compiled code can tell if that allocates."""
    assumed = _ASSUMED_NULL.search(test.text)
    name = assumed and (assumed[1] or assumed[2])
    for step in reversed(before):
        assigned = _ASSIGNED.search(step.text) if step.call is test.call else None
        if assigned and name in (None, assigned[1], assigned[2]):
            return stack(step, Frame(None, step.frame.file, step.frame.line))
    # The flow shows no step for an allocation that it does not track: placement looks back from the test.
    return stack(test, Frame(None, test.frame.file, test.frame.line))
