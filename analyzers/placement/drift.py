"""Finds the frames of a dump again where the build is of another version, or the dump has no lines."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from analyzers.model import BugClass, Frame, Role
from analyzers.placement.allocations import Allocations
from analyzers.placement.code import CALLS, Code
from analyzers.placement.folding import folded_operand
from analyzers.placement.operands import EVERY_KIND, Sought
from analyzers.program import Kind, OpRef

# An optimized build loses the frames of tail calls, rarely more than this many in a row.
_LOST_FRAMES = 3
_DEALLOCATOR = re.compile(r"free|realloc|^_Zd[la]")


class Step(Struct, frozen=True):
    """A frame with its file resolved. `callee` is the function of the next frame in, if there is one."""

    frame: Frame
    file: str
    role: Role
    sought: Sought
    callee: str | None


class Drift:
    def __init__(self, code: Code, allocations: Allocations) -> None:
        self._code, self._allocations = code, allocations

    def realign(self, steps: Sequence[Step]) -> list[list[Frame]]:
        """For each step the positions that it may have now: its own frame if that stands, none if it is gone."""
        fitting = [self._fits(step) for step in steps]
        if all(fitting):
            return [[step.frame] for step in steps]
        options = [self._options(step) for step in steps]
        moved = {
            step.file
            for step, fits, refs in zip(steps, fitting, options, strict=True)
            if not fits and refs and step.frame.line and not self._is_compiled_out(step)
        }
        # A frame that can only be on one line shows how far its surroundings have moved.
        anchors = [
            (step, lines.pop() - step.frame.line)
            for step, refs in zip(steps, options, strict=True)
            if step.frame.line and len(lines := {self._code.op(ref).line for ref in refs}) == 1
        ]
        positions = []
        for step, fits, refs in zip(steps, fitting, options, strict=True):
            if step.file in moved or not step.frame.line:
                positions.append(self._choose(step, fits, refs, anchors))
            else:
                positions.append([step.frame] if fits or self._is_compiled_out(step) else [])
        return positions

    def _choose(self, step: Step, fits: bool, refs: list[OpRef], anchors: list[tuple[Step, int]]) -> list[Frame]:
        frame, ops = step.frame, [self._code.op(ref) for ref in refs]
        line = frame.line or 0
        near = [
            (other.frame.function != frame.function, abs((other.frame.line or 0) - line), shift)
            for other, shift in anchors
            if other.file == step.file and line
        ]
        elsewhere, _, shift = min(near, default=(True, 0, 0))
        shifted = [op for op in ops if op.line == line + shift]
        if fits and not (shift and shifted):
            return [frame]
        found = [replace(frame, line=op.line, column=op.column or None) for op in shifted or ops]
        # The edit may lie between this frame and an anchor in another function.
        return list(dict.fromkeys(found + [frame] * (fits and elsewhere)))

    def _fits(self, step: Step) -> bool:
        """Whether the function, the callee and the column are all still as the frame has them."""
        code, frame = self._code, step.frame
        if not frame.line or not frame.function:
            return bool(frame.line)
        exact = frame.column is not None and (step.sought.habits.exact_columns or step.callee is not None)
        written = code.written_at(step.file, frame.line) if step.sought.is_signal or not exact else []
        statements = [parsed for listing, at in written for parsed in code.statements_on(listing, at)]
        # A compiler may fold a load into what takes its value, and a fault then has the column of that.
        exact = exact and not any(
            token.column == frame.column and folded_operand(parsed, index)
            for parsed in statements
            for index, token in enumerate(parsed.tokens)
        )
        refs = list(code.refs_on(step.file, frame.line))
        if not exact:
            # Compilers differ on which line of a statement an operation has.
            refs += [ref for parsed in statements for ref in parsed.all_refs]
            columns = {token.column for parsed in statements for token in parsed.tokens}
            if frame.column and columns and frame.column not in columns:
                return False
        functions, kinds = set(code.named(frame.function)), _kinds(step)
        refs = [ref for ref in refs if ref[0] in functions and code.op(ref).kind in kinds]
        refs = [ref for ref in refs if not exact or code.op(ref).column in (0, frame.column)]
        return any(step.callee is None or self._leads_to(ref, step.callee, _LOST_FRAMES) for ref in refs)

    def _leads_to(self, ref: OpRef, name: str, steps: int) -> bool:
        """A call through a pointer or into a library can lead anywhere, but is the second choice to a direct one."""
        code = self._code
        callees, wanted = code.callees(ref), set(code.named(name))
        if not wanted or wanted.intersection(callees):
            return True
        if not callees:
            direct = (wanted.intersection(code.callees(other)) for other in code.refs_of(ref[0], CALLS))
            return steps == _LOST_FRAMES and not (code.op(ref).callee and any(direct))
        onward = (other for callee in callees for other in code.refs_of(callee, CALLS))
        return steps > 1 and any(self._leads_to(other, name, steps - 1) for other in onward)

    def _options(self, step: Step) -> list[OpRef]:
        """The operations of the frame's function that could be it, by ever weaker signs."""
        code, frame = self._code, step.frame
        refs = [
            ref for function in code.named(frame.function, step.file) for ref in code.refs_of(function, _kinds(step))
        ]
        refs = [ref for ref in refs if code.program.files[code.op(ref).file] == step.file]
        if step.callee is not None:
            wanted = set(code.named(step.callee))
            direct = [ref for ref in refs if wanted.intersection(code.callees(ref))]
            refs = direct or [ref for ref in refs if wanted and not code.op(ref).callee]
        elif step.role == Role.ALLOCATE:
            refs = [ref for ref in refs if self._allocations.allocates(ref)] or refs
        elif step.role == Role.FREE or step.sought.bug_class in (BugClass.DOUBLE_FREE, BugClass.INVALID_FREE):
            refs = [ref for ref in refs if _DEALLOCATOR.search(code.op(ref).callee)] or refs
        elif step.sought.kinds != CALLS:
            # The innermost frame is no call of the project's own function, which would be a frame too.
            refs = [ref for ref in refs if not code.callees(ref)]
        return [ref for ref in refs if code.op(ref).column == frame.column] or refs

    def _is_compiled_out(self, step: Step) -> bool:
        written = self._code.written_at(step.file, step.frame.line or 0)
        return any(self._code.is_compiled_out(listing, line) for listing, line in written)


def _kinds(step: Step) -> frozenset[Kind]:
    """UBSan also checks conversions and addresses, which are operations of no kind that can fail."""
    checked = step.callee is None and step.role == Role.USE and not step.sought.habits.exact_columns
    unnamed = step.sought.bug_class in (BugClass.UNDEFINED_BEHAVIOR, BugClass.NULL_DEREFERENCE)
    return EVERY_KIND if checked and unnamed else step.sought.kinds | ({Kind.INDEX} if checked else set())
