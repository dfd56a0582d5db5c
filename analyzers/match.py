"""The rule for `validated`: whether the errors of one run show a finding's own bug."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from analyzers.evidence import Status
from analyzers.model import BugClass, Crash, Finding, Frame, Origin, Role
from analyzers.placement.names import SEPARATOR, bare_name
from analyzers.stacks import DEPTH, Scope, cycle, innermost, project_stack, stack_of
from analyzers.target import Place, Span, Target

_FREED = frozenset({BugClass.USE_AFTER_FREE, BugClass.DOUBLE_FREE})
_BAD_ACCESS = _FREED | {BugClass.OUT_OF_BOUNDS, BugClass.NULL_DEREFERENCE, BugClass.INVALID_FREE}
# The classes of crash that show a finding of each class. Any other finding is shown by its own class alone.
_SHOWN_BY = {
    BugClass.USE_AFTER_FREE: _FREED,
    BugClass.ANY: _BAD_ACCESS | {BugClass.UNINITIALIZED, BugClass.DIVISION_BY_ZERO, BugClass.ASSERTION},
    BugClass.NONE: frozenset(),
}
# Crashes whose other stacks are those of the very object. For an overflow ASan names whichever block is nearest.
_NAME_THEIR_OBJECT = _FREED | {BugClass.INVALID_FREE, BugClass.UNINITIALIZED}
# A signal hides its cause, which UBSan has just stated on the same line: its words, the signal's class, the true one.
_CAUSES = (
    (re.compile(r"division of \S+ by -1"), BugClass.DIVISION_BY_ZERO, BugClass.INTEGER_OVERFLOW),
    (re.compile(r"(?:to|within) null pointer"), BugClass.OUT_OF_BOUNDS, BugClass.NULL_DEREFERENCE),
)
_SHIFT_OVERFLOW = re.compile(r"left shift of .* cannot be represented|shift exponent \d+ is too large")
# UBSan also says this of `&p->member`, which reads nothing.
_ADDRESS_ONLY = "member access within null pointer"
_DEALLOCATOR = re.compile(r"(?:^|_)(?:free|realloc)$|^operator delete")


class Match(Struct, frozen=True):
    """`status` is VALIDATED or OTHER_PATH, and `frame` is the crash's frame that lies in the finding's statement."""

    status: Status
    crash: Crash
    frame: Frame


def match(target: Target, crashes: Sequence[Crash], scope: Scope) -> Match | None:
    """The best evidence for a finding among the errors of one run, which are given in the order they happened."""
    if not target.states:
        return None
    judged = (_judge(target, crash, scope) for crash in _witnesses(target, crashes, scope))
    return max(
        filter(None, judged),
        key=lambda found: (found.status == Status.VALIDATED, not found.crash.recovered),
        default=None,
    )


def _witnesses(target: Target, crashes: Sequence[Crash], scope: Scope) -> Iterator[Crash]:
    """The errors of a fitting class, up to the first that leaves memory in a state which explains anything."""
    finding = target.finding
    # What a leaked block points to leaks with it, through no fault of its own. A cycle has no direct leak.
    held_by_a_leak = any(crash.kind == "direct-leak" for crash in crashes) and finding.rule != "indirect-leak"
    for index, crash in enumerate(crashes):
        cause = _true_class(crash, crashes[:index], scope)
        is_too_deep = target.limits_depth and crash.bug_class == BugClass.STACK_EXHAUSTION
        if (is_too_deep or _fits(finding, cause)) and not (held_by_a_leak and crash.kind == "indirect-leak"):
            yield crash
        if not crash.recovered and crash.bug_class != BugClass.LEAK:
            return


def _true_class(crash: Crash, earlier: Sequence[Crash], scope: Scope) -> Crash:
    if crash.kind not in ("FPE", "SEGV") or not (frame := innermost(crash, scope)):
        return crash
    for check in earlier:
        checked = innermost(check, scope)
        if checked and (checked.file, checked.line) == (frame.file, frame.line):
            for words, seen, meant in _CAUSES:
                if crash.bug_class == seen and words.search(check.message):
                    return replace(crash, bug_class=meant, wild=False)
    return crash


def _fits(finding: Finding, crash: Crash) -> bool:
    wanted, dumped = finding.bug_class, finding.origin == Origin.DUMP
    if crash.tool == "UBSan" and crash.recovered:
        if wanted == BugClass.UNDEFINED_BEHAVIOR:
            return not (dumped and finding.tool == "UBSan") or finding.rule == crash.kind
        if wanted == BugClass.ANY:
            return True
        if wanted == BugClass.INTEGER_OVERFLOW and not dumped and _SHIFT_OVERFLOW.search(crash.message):
            return True
        if _ADDRESS_ONLY in crash.message and not (dumped and _ADDRESS_ONLY in finding.message):
            return False
    if finding.wild:
        return crash.bug_class in _BAD_ACCESS
    if wanted == BugClass.DOUBLE_FREE and crash.bug_class == BugClass.USE_AFTER_FREE:
        # A second `delete` runs the destructor on the freed object before it frees it.
        return any("operator delete" in (frame.function or "") for frame in stack_of(crash, Role.FREE))
    if wanted == BugClass.INVALID_FREE and crash.wild:
        # The allocator itself faults on a pointer that is far from any block.
        return any(_DEALLOCATOR.search(frame.function or "") for frame in stack_of(crash, Role.USE)[-DEPTH:])
    if wanted == crash.bug_class == BugClass.ANY:
        # An abort or a trap, which shows nothing but a dump of the same signal.
        return dumped and crash.kind in (finding.rule or "")
    return crash.bug_class in _SHOWN_BY.get(wanted, {wanted})


def _judge(target: Target, crash: Crash, scope: Scope) -> Match | None:
    if crash.bug_class == BugClass.LEAK:
        return _leak(target, crash, scope)
    if crash.bug_class == BugClass.UNINITIALIZED and _born_uninstrumented(crash, scope):
        return None
    is_destructor = (target.finding.bug_class, crash.bug_class) == (BugClass.DOUBLE_FREE, BugClass.USE_AFTER_FREE)
    if is_destructor and not _has_reported_free(target, crash, scope):
        return None
    if not (own := _places(target, Role.USE)):
        return _by_object(target, crash, scope)
    frames = project_stack(crash, Role.USE, scope)
    if crash.bug_class == BugClass.STACK_EXHAUSTION and (calls := cycle(frames)):
        return _recursion(target, own, crash, calls)
    if innermost(crash, scope) is None or (depth := _fault(target, own[-1], crash, frames, scope)) is None:
        return None
    same = _embed(own[-DEPTH:-1], frames[:depth]) is not None
    if crash.bug_class in _NAME_THEIR_OBJECT and not target.finding.wild:
        same = same and all(_role_holds(target, role, crash, scope) for role in (Role.ALLOCATE, Role.FREE))
    return Match(Status.VALIDATED if same else Status.OTHER_PATH, crash, frames[depth])


def _fault(target: Target, place: Place, crash: Crash, frames: Sequence[Frame], scope: Scope) -> int | None:
    """The position of the frame that is the finding's statement: the innermost, unless the report explains more."""
    if target.finding.origin == Origin.PATCH:
        # A patch's spans follow its values into callees, where they count only under a call that the patch guards.
        for depth in reversed(range(len(frames))):
            if not _in_spans(place.spans, frames[depth]):
                break
            if _in_function(place, frames[depth]):
                return depth
        return None
    if _covers(place, frames[-1]):
        return len(frames) - 1
    if target.finding.origin != Origin.ANALYZER or crash.bug_class not in _FREED:
        return None
    if not _has_reported_free(target, crash, scope):
        return None
    # A call that is passed a freed pointer starts after the free. A dispatcher is above both the free and the use.
    freeing = stack_of(crash, Role.FREE)
    passing = (depth for depth, frame in enumerate(frames) if _covers(place, frame) and frame not in freeing)
    return max(passing, default=None)


def _has_reported_free(target: Target, crash: Crash, scope: Scope) -> bool:
    return bool(_places(target, Role.FREE)) and _role_holds(target, Role.FREE, crash, scope)


def _role_holds(target: Target, role: Role, crash: Crash, scope: Scope) -> bool:
    """An object on the stack or in static memory has no allocation to compare."""
    if not _places(target, role) or (role == Role.ALLOCATE and not stack_of(crash, role)):
        return True
    return _step(target, role, crash, scope) is not None


def _step(target: Target, role: Role, crash: Crash, scope: Scope) -> Frame | None:
    """The frame of the crash's allocation or free that is the finding's step, which may be the call of a wrapper."""
    frames = project_stack(crash, role, scope)
    depth = _embed(_places(target, role)[-DEPTH:], frames)
    if depth is None:
        return None
    # A wrapper has returned by the time of the fault. A call that is still running is a dispatcher.
    dispatches = depth < len(frames) - 1 and frames[depth] in stack_of(crash, Role.USE)
    return None if dispatches else frames[depth]


def _by_object(target: Target, crash: Crash, scope: Scope) -> Match | None:
    """A report that names no faulting statement, as SVF's double free, is about whatever happens to one object."""
    if crash.bug_class not in _NAME_THEIR_OBJECT or innermost(crash, scope) is None:
        return None
    steps = [_step(target, state.role, crash, scope) for state in target.states]
    return Match(Status.VALIDATED, crash, steps[-1]) if steps[-1] and all(steps) else None


def _leak(target: Target, crash: Crash, scope: Scope) -> Match | None:
    """The allocation must match from the function that loses the pointer inwards: all the rest may be wrappers."""
    places, lost = _places(target, Role.ALLOCATE), _places(target, Role.USE)
    owner = max((at for at, place in enumerate(places) if lost and place.function == lost[-1].function), default=0)
    frames = project_stack(crash, Role.ALLOCATE, scope)
    if not places or (depth := _embed(places[owner:], frames)) is None:
        return None
    if any(_in_spans(target.scratch, frame) for frame in frames[depth + 1 :]):
        return None
    same = _embed(places[-DEPTH:], frames) is not None
    return Match(Status.VALIDATED if same else Status.OTHER_PATH, crash, frames[depth])


def _recursion(target: Target, places: Sequence[Place], crash: Crash, calls: Sequence[Frame]) -> Match | None:
    """A dump's places are its own cycle. An analyzer's callers lie beyond the end of the printed stack."""
    frame = next((frame for frame in calls if _covers(places[-1], frame)), None)
    if frame is None:
        return None
    wanted = places if target.finding.origin == Origin.DUMP else ()
    same = all(any(_covers(place, call) for call in calls) for place in wanted)
    return Match(Status.VALIDATED if same else Status.OTHER_PATH, crash, frame)


def _born_uninstrumented(crash: Crash, scope: Scope) -> bool:
    """MSan cannot see a library write to a block, so one that a library allocated looks uninitialized for ever."""
    for frame in reversed(stack_of(crash, Role.ALLOCATE)):
        if frame.file in scope.files:
            return False
        if not scope.skips(frame) or ".so" in (frame.module or "").rpartition("/")[2]:
            return True
    return False


def _places(target: Target, role: Role) -> tuple[Place, ...]:
    return next((state.places for state in reversed(target.states) if state.role == role), ())


def _embed(places: Sequence[Place], frames: Sequence[Frame]) -> int | None:
    """If the places occur among the frames in order, gaps allowed: the position of the innermost one's frame."""
    depths: list[int] = []
    for depth in reversed(range(len(frames))):
        if len(depths) < len(places) and _covers(places[-1 - len(depths)], frames[depth]):
            depths.append(depth)
    return max(depths, default=0) if len(depths) == len(places) else None


def _covers(place: Place, frame: Frame) -> bool:
    """Functions that one macro defines share a position, so C's names are compared too. C++ has too many spellings."""
    plain = frame.function is not None and frame.function.isidentifier() and not frame.function.startswith("_Z")
    return _in_spans(place.spans, frame) and (not plain or _in_function(place, frame))


def _in_function(place: Place, frame: Frame) -> bool:
    return bare_name(frame.function or "") in map(bare_name, place.function.split(SEPARATOR))


def _in_spans(spans: Sequence[Span], frame: Frame) -> bool:
    position = frame.line or 0, frame.column or 0
    return any(
        span.file == frame.file and (span.line, span.column) <= position <= (span.end_line, span.end_column)
        for span in spans
    )
