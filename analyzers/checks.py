"""Which operations of a statement can show each class of bug, and what a probe must check there."""

from enum import IntEnum, IntFlag

from msgspec import Struct
from msgspec.structs import replace

from analyzers.model import BugClass, Role
from analyzers.program import Kind, Op, OpRef, Program
from analyzers.target import Target


class Fault(IntFlag):
    """What a probe can see. It trips on those that a finding at its place is about."""

    NULL = 1
    FREED = 2
    BOUNDS = 4
    INTERIOR = 8
    ZERO = 16
    OVERFLOW = 32
    UNWRITTEN = 64
    ASSERTION = 128
    DEPTH = 256


class Measure(IntEnum):
    ACCESS = 0
    DIVISOR = 1
    ARITHMETIC = 2
    VALUE = 3
    ASSERTION = 4
    DEPTH = 5


class Check(Struct, frozen=True, array_like=True, order=True):
    op: OpRef
    measure: Measure
    # The operand or argument that is flagged, or WHOLE.
    operand: int = -1


# The value that a load gives, that a store or a return takes, or every argument of a call.
WHOLE = -1
ASSERTION_FAILURES = frozenset(
    {"__assert_fail", "__assert_perror_fail", "__assert", "abort", "g_assertion_message_expr"}
)
BAD_POINTER = Fault.NULL | Fault.FREED | Fault.BOUNDS
# To see these, a probe must know the object that a pointer is in, even on the stack.
IN_OBJECTS = Fault.BOUNDS | Fault.UNWRITTEN
FAULTS = {
    BugClass.OUT_OF_BOUNDS: Fault.BOUNDS,
    BugClass.USE_AFTER_FREE: Fault.FREED,
    BugClass.DOUBLE_FREE: Fault.FREED,
    BugClass.INVALID_FREE: Fault.INTERIOR,
    BugClass.NULL_DEREFERENCE: Fault.NULL,
    BugClass.DIVISION_BY_ZERO: Fault.ZERO,
    BugClass.INTEGER_OVERFLOW: Fault.OVERFLOW,
    BugClass.UNDEFINED_BEHAVIOR: BAD_POINTER | Fault.ZERO | Fault.OVERFLOW,
    BugClass.UNINITIALIZED: Fault.UNWRITTEN,
    BugClass.STACK_EXHAUSTION: Fault.DEPTH,
    BugClass.ASSERTION: Fault.ASSERTION,
    BugClass.ANY: BAD_POINTER | Fault.ZERO | Fault.OVERFLOW | Fault.ASSERTION,
}
# A measure applies to operations of these kinds, for a finding about one of these faults.
MEASURES = (
    (Measure.ACCESS, {Kind.LOAD, Kind.STORE, Kind.CALL}, BAD_POINTER | Fault.INTERIOR),
    (Measure.DIVISOR, {Kind.DIVIDE}, Fault.ZERO | Fault.OVERFLOW),
    (Measure.ARITHMETIC, {Kind.ARITHMETIC}, Fault.OVERFLOW),
    (Measure.ASSERTION, {Kind.CALL}, Fault.ASSERTION),
    (Measure.DEPTH, {Kind.CALL}, Fault.DEPTH),
)
OPERATORS = frozenset({Kind.ARITHMETIC, Kind.DIVIDE, Kind.COMPARE, Kind.OPERATOR, Kind.INDEX})
COPIES = frozenset({Kind.LOAD, Kind.LOAD_LOCAL, Kind.STORE, Kind.STORE_LOCAL, Kind.RETURN, Kind.CALL})


def faults(target: Target) -> Fault:
    own = BAD_POINTER if target.finding.wild else FAULTS.get(target.finding.bug_class, Fault(0))
    return own | Fault.DEPTH if target.limits_depth else own


def checks(target: Target, program: Program) -> list[Check]:
    """The checks at the target's own statement."""
    last = target.states[-1]
    if last.role != Role.USE:
        return []
    ops, siblings = _ops(last.places[-1].ops, program), target.siblings
    found = _flagged_values(target, ops) if Fault.UNWRITTEN in faults(target) else _measures(ops, faults(target))
    return [replace(check, operand=siblings.argument) if check.op in siblings.ops else check for check in found]


def sibling_checks(target: Target, program: Program) -> list[Check]:
    """Those that trip, where the target's own do not, when a crash at its position is another operand's."""
    return _measures(_ops(target.siblings.ops, program), faults(target))


def _ops(refs: tuple[OpRef, ...], program: Program) -> dict[OpRef, Op]:
    return {ref: program.functions[ref[0]].ops[ref[1]] for ref in refs}


def _measures(ops: dict[OpRef, Op], wanted: Fault) -> list[Check]:
    return [
        Check(ref, measure)
        for ref, op in ops.items()
        for measure, kinds, seen in MEASURES
        if op.kind in kinds and seen & wanted and (measure == Measure.ASSERTION) == (op.callee in ASSERTION_FAILURES)
    ]


def _flagged_values(target: Target, ops: dict[OpRef, Op]) -> list[Check]:
    operand = target.finding.operand
    kinds = COPIES if operand is None else {Kind.CALL} if operand.of_call else OPERATORS
    takers = [ref for ref, op in ops.items() if op.kind in kinds]
    if operand is None:
        return [Check(ref, Measure.VALUE, WHOLE) for ref in takers]
    frame = target.finding.states[-1].frames[-1]
    exact = [ref for ref in takers if ops[ref].column == frame.column]
    return [Check(ref, Measure.VALUE, operand.index) for ref in exact or takers]
