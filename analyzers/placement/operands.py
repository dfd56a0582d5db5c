"""Narrows a statement to the operation that a report flags, so that a fault in a sibling operand is not its bug."""

import re

from msgspec import Struct

from analyzers.model import BugClass, Finding
from analyzers.placement.code import CALLS, Parsed
from analyzers.placement.expressions import Form, Node
from analyzers.placement.habits import Habits, habits_of
from analyzers.program import Kind

EVERY_KIND = frozenset(Kind)
_ACCESSES = CALLS | {Kind.LOAD, Kind.STORE}
_ARITHMETIC = frozenset({Kind.ARITHMETIC, Kind.DIVIDE})
_OPERATORS = _ARITHMETIC | {Kind.COMPARE, Kind.OPERATOR, Kind.INDEX}
CAN_FAIL = _ACCESSES | _ARITHMETIC
# The operations at which a bug of each class shows. For any other class it can be any of them.
_FAILING = {
    BugClass.OUT_OF_BOUNDS: _ACCESSES,
    BugClass.USE_AFTER_FREE: _ACCESSES,
    BugClass.NULL_DEREFERENCE: _ACCESSES,
    BugClass.DOUBLE_FREE: CALLS,
    BugClass.INVALID_FREE: CALLS,
    BugClass.STACK_EXHAUSTION: CALLS,
    BugClass.ASSERTION: CALLS,
    BugClass.DIVISION_BY_ZERO: frozenset({Kind.DIVIDE}),
    BugClass.INTEGER_OVERFLOW: _ARITHMETIC,
    BugClass.UNDEFINED_BEHAVIOR: CAN_FAIL,
    BugClass.ANY: CAN_FAIL,
}
MEMBERS = (Form.ARROW, Form.DOT)
LVALUES = (*MEMBERS, Form.SUBSCRIPT, Form.DEREFERENCE)
# Data-flow tools underline the bad value, not what fails on it. These forms may be either, so both count.
_MAYBE_A_VALUE = {BugClass.OUT_OF_BOUNDS: MEMBERS, BugClass.USE_AFTER_FREE: LVALUES}
# A range over a call of one of these means the call. Over any other it may mean an argument.
_TOUCHES_MEMORY = re.compile(r"(?:std::|__builtin_)?(?:w?mem\w+|st[rp]\w+|wcs\w+|bcopy|bzero|f?read|f?gets|recv|free)")


class Sought(Struct, frozen=True):
    """What a frame must be: for the faulting one an operation that can fail in its class, for any other a call."""

    kinds: frozenset[Kind]
    habits: Habits
    bug_class: BugClass | None = None
    # The processor stopped at it, and no check of a sanitizer.
    is_signal: bool = False

    @staticmethod
    def call(finding: Finding) -> "Sought":
        return Sought(CALLS, habits_of(finding))

    @staticmethod
    def fault(finding: Finding) -> "Sought":
        kinds = _FAILING.get(finding.bug_class, EVERY_KIND)
        if finding.operand and finding.bug_class == BugClass.UNINITIALIZED:
            kinds = CALLS if finding.operand.of_call else _OPERATORS
        return Sought(kinds, habits_of(finding), finding.bug_class, finding.rule in ("SEGV", "BUS"))


def narrow(parsed: Parsed, first: int, last: int | None, sought: Sought) -> set[int] | None:
    """The tokens at which the flagged operation can fail, or None for the whole statement. A point has no `last`."""
    if sought.bug_class == BugClass.LEAK:
        return None
    if last is None and sought.habits.exact_columns and parsed.has([first], sought.kinds):
        return {first}
    nodes = _at_point(parsed, first) if last is None else [parsed.around(first, last)]
    if not nodes or nodes[0].form == Form.STATEMENT:
        return None
    if sought.bug_class == BugClass.UNINITIALIZED and sought.kinds == EVERY_KIND:
        tokens = _value_and_taker(parsed, parsed.around(first, last or first).inner)
        if parsed.has(tokens, EVERY_KIND):
            return tokens
    tokens = set()
    for node in nodes:
        if _means_itself(parsed, node.inner, sought, last is None or first == last):
            tokens |= operation(parsed, node.inner)
    if not parsed.has(tokens, sought.kinds):
        tokens |= {token for node in nodes for token in range(node.first, node.last + 1)}
    node = parsed.around(first, last or first).inner
    # Cppcheck points at the `->` of a member whose value is bad.
    is_value = node.form in (Form.NAME, *_MAYBE_A_VALUE.get(sought.bug_class or BugClass.NONE, ()))
    is_value = is_value or (last is None and node.form in MEMBERS and node.operator == first)
    if not parsed.has(tokens, sought.kinds) or (is_value and len(nodes) == 1 and sought.kinds != CALLS):
        tokens |= _consumer(parsed, node, sought.kinds)
    return tokens if parsed.has(tokens, sought.kinds) else None


def takes_a_load(parsed: Parsed, token: int) -> bool:
    """Whether this is the position of a cast or an operator that one instruction may do together with a load."""
    for node in parsed.root.walk():
        if node.form in LVALUES and parsed.has([node.anchor], frozenset({Kind.LOAD})):
            taker = next(up for up in node.ancestors() if up.form != Form.GROUP)
            casts = (up.first for up in node.ancestors() if up.inner is node)
            if token in (node.first, *casts) or (taker.form not in LVALUES and token == taker.operator):
                return True
    return False


def _at_point(parsed: Parsed, token: int) -> list[Node]:
    """A tool points at an expression's operator or at its start, where several can start."""
    leaf = parsed.around(token, token)
    starting = [node for node in leaf.ancestors() if node.form not in (Form.ASSIGN, Form.STATEMENT)]
    return [leaf, *(node for node in starting if token in (node.first, node.anchor))]


def _means_itself(parsed: Parsed, node: Node, sought: Sought, pointed: bool) -> bool:
    """Whether to flag a node is to flag its outermost operation, and not anything within it."""
    if sought.kinds in (CALLS, _OPERATORS):
        return True
    if node.form == Form.CALL:
        return _TOUCHES_MEMORY.fullmatch(parsed.text(node.children[0])) is not None
    if node.form == Form.ASSIGN:
        return pointed or sought.habits.underlines_stores
    if node.form == Form.BINARY:
        return pointed or parsed.sign(node) in "/%"
    return True


def operation(parsed: Parsed, node: Node) -> set[int]:
    """The tokens at which Clang puts a node's own work. An lvalue is accessed where it ends up loaded or stored."""
    tokens = {node.anchor}
    if node.form in (Form.ASSIGN, Form.STEP) and node.children:
        target = node.children[0].inner
        return tokens | _copy(parsed, node) | ({target.anchor} if target.form in LVALUES else set())
    addressed = node.form in LVALUES
    for parent in node.ancestors() if addressed or node.form in (Form.NAME, Form.CALL) else ():
        if parent.form == Form.GROUP:
            continue
        if parent.children[0].inner is not node:
            break
        if parent.form in (Form.ASSIGN, Form.STEP):
            return tokens | {parent.operator} | _copy(parsed, parent)
        if not addressed or parent.form not in LVALUES:
            break
        # An element of an array or a field of a struct is still the same access. A pointer that is read ends it.
        if node.form == Form.SUBSCRIPT:
            if parent.form in (Form.ARROW, Form.DEREFERENCE):
                break
        elif parsed.has([node.anchor], frozenset({Kind.LOAD})):
            break
        node = parent
        tokens.add(node.anchor)
    return tokens


def _copy(parsed: Parsed, assignment: Node) -> set[int]:
    """A struct is assigned by a memcpy or a memset that has the position of the value."""
    if parsed.has([assignment.operator], _ACCESSES | {Kind.STORE_LOCAL}):
        return set()
    value = range(assignment.operator, assignment.last + 1)
    return {at for at in value for ref in parsed.refs[at] if parsed.code.op(ref).callee in ("memcpy", "memset")}


def _consumer(parsed: Parsed, node: Node, kinds: frozenset[Kind]) -> set[int]:
    """The nearest operation that takes this value and can fail. A store never fails for what it stores."""
    for parent in node.ancestors():
        if parent.form == Form.ASSIGN and parsed.sign(parent) == "=":
            break
        if parent.form != Form.STATEMENT and parsed.has(tokens := operation(parsed, parent), kinds):
            return tokens
    return set()


def _value_and_taker(parsed: Parsed, node: Node) -> set[int]:
    """An uninitialized value is read at its own position, and then taken by an operator, call, store or return."""
    tokens = {node.anchor}
    taker = node if node.form == Form.ASSIGN else next(up for up in node.ancestors() if up.form != Form.GROUP)
    if taker.form == Form.ASSIGN:
        # A declaration stores at the name that it declares.
        tokens |= {
            name.anchor for name, value in parsed.assignments() if value.parent is taker and name.form == Form.NAME
        }
    return tokens | {taker.anchor}
