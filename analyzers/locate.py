"""Places every finding in one build: each frame becomes statements and operations, or a note says why it cannot."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from analyzers.model import BugClass, Finding, Frame, Origin, Role, State
from analyzers.patches import place_change
from analyzers.placement.allocations import Allocations
from analyzers.placement.code import Code
from analyzers.placement.drift import Drift, Step
from analyzers.placement.files import Absent, Files
from analyzers.placement.lines import calls_of_function_at, place_line
from analyzers.placement.operands import Sought
from analyzers.placement.siblings import siblings_of
from analyzers.program import Program
from analyzers.readers.frames import project_frames
from analyzers.stacks import DEPTH, cycle
from analyzers.target import Place, Siblings, Span, Target, TargetState

_NO_LOCATION = "The report gives no location in the project's source."
_NO_ALLOCATION = "The report names no allocation that this build has, so no leak can be tied to it."

# A frame's place with a note on it, or why it has none.
Outcome = tuple[Place, str] | Absent


def locate(
    findings: Sequence[Finding], program: Program, tree: Sequence[str], read: Callable[[str], bytes]
) -> tuple[Target, ...]:
    """One target for each finding. `tree` lists the source tree's files, and only compiled ones are ever `read`."""
    return tuple(map(_Locator(Code(program, read), tree).target, findings))


class _Locator:
    def __init__(self, code: Code, tree: Sequence[str]) -> None:
        self._code = code
        self._files = Files(code, tree)
        self._allocations = Allocations(code)
        self._drift = Drift(code, self._allocations)

    def target(self, finding: Finding) -> Target:
        states = _reported_states(finding)
        unplaced = Target(finding, self._own_file(finding, states) or finding.file, finding.line)
        if finding.bug_class == BugClass.NONE:
            return unplaced
        try:
            if finding.change and finding.file:
                return place_change(self._code, self._files, finding, finding.file, finding.change)
            placed, note = self._states(finding, states)
        except Absent as absent:
            return replace(unplaced, note=str(absent))
        scratch: list[Span] = []
        if finding.bug_class == BugClass.LEAK:
            placed = self._leak(finding, placed)
            calls = [ref for state in placed if state.role == Role.ALLOCATE for ref in state.places[-1].ops]
            scratch = self._code.spans_of(self._allocations.scratch_under(calls))
            if not calls:
                note = f"{note} {_NO_ALLOCATION}".strip()
        *callers, own = placed[-1].places
        siblings = Siblings()
        # Only an analyzer says which operand it means, and a leak is known by its allocation instead.
        if finding.origin == Origin.ANALYZER and finding.bug_class != BugClass.LEAK and states[-1].role == Role.USE:
            siblings = siblings_of(self._code, finding, states[-1].frames[-1], own)
        if siblings.ops and siblings.argument is None:
            own = replace(own, ops=tuple(ref for ref in own.ops if ref not in siblings.ops))
            placed[-1] = TargetState(Role.USE, (*callers, own))
        failed = self._failed_allocation(finding)
        return Target(finding, own.file, own.line, tuple(placed), failed, note, tuple(scratch), siblings)

    def _own_file(self, finding: Finding, states: Sequence[State]) -> str | None:
        frames = states[-1].frames if states else ()
        if not frames or frames[-1].file != finding.file:
            frames = (Frame(file=finding.file, line=finding.line),)
        with suppress(Absent):
            return self._files.resolve(finding, frames, len(frames) - 1)
        return None

    def _states(self, finding: Finding, states: Sequence[State]) -> tuple[list[TargetState], str]:
        if not states or not states[-1].frames:
            raise Absent(_NO_LOCATION)
        outcomes = self._outcomes(finding, states)
        own = outcomes[-1][-1]
        if isinstance(own, Absent):
            raise own
        placed = [
            TargetState(state.role, tuple(outcome[0] for outcome in found if not isinstance(outcome, Absent)))
            for state, found in zip(states, outcomes, strict=True)
            if found and not isinstance(found[-1], Absent)
        ]
        return placed, own[1]

    def _outcomes(self, finding: Finding, states: Sequence[State]) -> list[list[Outcome]]:
        """What becomes of each frame of each state."""
        steps = [[self._step(finding, state, depth) for depth in range(len(state.frames))] for state in states]
        present = list(dict.fromkeys(step for row in steps for step in row if isinstance(step, Step)))
        if finding.origin == Origin.DUMP:
            positions = self._drift.realign(present)
        else:
            positions = [[step.frame] if step.frame.line else self._drift.realign([step])[0] for step in present]
        placed = {step: self._place(step, frames) for step, frames in zip(present, positions, strict=True)}
        outcomes = [[placed[step] if isinstance(step, Step) else step for step in row] for row in steps]
        moved = any(
            step.frame.line and frames and frames != [step.frame]
            for step, frames in zip(present, positions, strict=True)
        )
        if moved and not isinstance(own := outcomes[-1][-1], Absent):
            note = "The dump's lines have moved in this version, so its frames are placed by function."
            outcomes[-1][-1] = own[0], f"{note} {own[1]}".strip()
        return outcomes

    def _step(self, finding: Finding, state: State, depth: int) -> Step | Absent:
        try:
            file = self._files.resolve(finding, state.frames, depth)
        except Absent as absent:
            return absent
        inner = state.frames[depth + 1 :][:1]
        sought = Sought.fault(finding) if state.role == Role.USE and not inner else Sought.call(finding)
        return Step(state.frames[depth], file, state.role, sought, (inner[0].function or "") if inner else None)

    def _place(self, step: Step, positions: Sequence[Frame]) -> Outcome:
        """One place for all the positions that a frame may have."""
        code, function = self._code, step.frame.function
        if not positions and not function:
            return Absent("The report gives a file, but no line or function.")
        if not positions:
            known = code.named(function, step.file)
            cause = "has nothing that could be the reported operation" if known else "is not compiled"
            return Absent(f"The function {function} {cause} in this build.")
        recursion = step.sought.bug_class == BugClass.STACK_EXHAUSTION
        if recursion and (place := calls_of_function_at(code, step.file, step.frame.line or 0)):
            return place, ""
        try:
            found = [place_line(code, step.file, frame.line or 0, frame, step.sought) for frame in positions]
        except Absent as absent:
            return absent
        first, note = found[0]
        if not step.frame.line:
            note = f"The report gives no line, so any fitting operation of {function} stands for it."
        merged = code.place((span for place, _ in found for span in place.spans), first.file, first.line, function)
        return merged or first, note

    def _leak(self, finding: Finding, states: list[TargetState]) -> list[TargetState]:
        """A leak is matched by its allocation, which must therefore be one, with enough callers to leave wrappers."""
        allocations, last = self._allocations, states[-1]
        given = next((state for state in states if state.role == Role.ALLOCATE), None)
        if given is None:
            inferred = allocations.leaked_at(last.places[-1], finding.message)
            if inferred is None:
                return states
            allocation = TargetState(Role.ALLOCATE, (*last.places[:-1], inferred))
            return [allocation] if set(inferred.ops) <= set(last.places[-1].ops) else [allocation, *states]
        if finding.origin != Origin.DUMP and not any(map(allocations.may_allocate, given.places[-1].ops)):
            return [TargetState(Role.USE, last.places)]
        if given is not last:
            return states
        wrappers: set[int] = set()
        for place in reversed(given.places):
            if place.ops[0][0] in wrappers or not allocations.is_wrapper(place.ops[0][0]):
                break
            wrappers.add(place.ops[0][0])
        return [TargetState(Role.ALLOCATE, given.places[-max(DEPTH, len(wrappers) + 1) :])]

    def _failed_allocation(self, finding: Finding) -> tuple[Place, ...]:
        if frames := project_frames(finding.failed_allocation):
            if (last := frames[-1]).end_line and not last.column:
                # Whole lines that end in the test of a pointer: the test says which allocation is meant.
                frames = (*frames[:-1], replace(last, line=last.end_line))
            with suppress(Absent):
                (state,), _ = self._states(finding, [State(Role.ALLOCATE, frames)])
                return self._allocations.failing(state.places)
        return ()


def _reported_states(finding: Finding) -> list[State]:
    """The finding's states in the project's own frames. A runaway recursion's is its cycle."""
    states = finding.states or (State(Role.USE, (Frame(file=finding.file, line=finding.line),)),)
    found = [State(state.role, project_frames(state.frames)) for state in states]
    if finding.origin == Origin.DUMP and finding.bug_class == BugClass.STACK_EXHAUSTION:
        return [State(state.role, tuple(cycle(state.frames)) or state.frames) for state in found]
    if finding.origin == Origin.DUMP and finding.bug_class == BugClass.UNINITIALIZED:
        # MSan's origin of a local variable is its declaration, in a stack of one frame. A heap block's has callers.
        return [state for state in found if state.role == Role.USE or len(state.frames) > 1]
    return found
