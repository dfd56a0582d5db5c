"""Narrows a statement to the operation that a report flags, so that a fault in a sibling operand is not its bug."""

import re

from msgspec import Struct

from analyzers.model import BugClass, Finding, Origin
from analyzers.placement.code import CALLS, Parsed
from analyzers.placement.expressions import LVALUES, MEMBERS, Form, Node
from analyzers.placement.folding import folded_operand, with_conversions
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
# Data-flow tools underline the bad value, not what fails on it. These forms may be either, so both count.
_MAYBE_A_VALUE = {BugClass.OUT_OF_BOUNDS: MEMBERS, BugClass.USE_AFTER_FREE: LVALUES}
# A range over a call of one of these means the call. Over any other it may mean an argument.
_TOUCHES_MEMORY = re.compile(r"(?:std::|__builtin_)?(?:w?mem\w+|st[rp]\w+|wcs\w+|bcopy|bzero|f?read|f?gets|recv|free)")
# Clang, GCC and Cppcheck often point at a whole call or statement, and name the variable in the message.
_NAMED = re.compile(
    r"(?:variable|NULL|Array|value|of|dereferencing) ['\u2018](\w+)['\u2019\[]|(?:dereference|variable): (\w+)$"
)


class Sought(Struct, frozen=True):
    """What a frame must be: for the faulting one an operation that can fail in its class, for any other a call."""

    kinds: frozenset[Kind]
    habits: Habits
    bug_class: BugClass | None = None
    # The processor stopped at it, and no check of a sanitizer.
    is_signal: bool = False
    # Those that the message blames.
    variables: frozenset[str] = frozenset()

    @staticmethod
    def call(finding: Finding) -> "Sought":
        return Sought(CALLS, habits_of(finding))

    @staticmethod
    def fault(finding: Finding) -> "Sought":
        kinds = _FAILING.get(finding.bug_class, EVERY_KIND)
        if finding.operand and finding.bug_class == BugClass.UNINITIALIZED:
            kinds = CALLS if finding.operand.of_call else _OPERATORS
        named = frozenset(map("".join, _NAMED.findall(finding.message) if finding.origin == Origin.ANALYZER else ()))
        return Sought(kinds, habits_of(finding), finding.bug_class, finding.rule in ("SEGV", "BUS"), named)


def narrow(parsed: Parsed, first: int, last: int | None, sought: Sought) -> set[int] | None:
    """The tokens at which the flagged operation can fail, or None for the whole statement. A point has no `last`."""
    tokens = _own_tokens(parsed, first, last, sought)
    if sought.bug_class == BugClass.UNINITIALIZED:
        # GCC points at whatever takes the value.
        within = parsed.around(first, last or first)
        return _of_variables(parsed, within, sought) or _of_variables(parsed, parsed.root, sought) or tokens
    if sought.bug_class in (BugClass.NULL_DEREFERENCE, BugClass.USE_AFTER_FREE):
        named = _of_variables(parsed, parsed.root, sought)
        named = named if tokens is None else named & tokens
        tokens = named if parsed.has(named, sought.kinds) else tokens
    return with_conversions(parsed, tokens) if tokens and Kind.LOAD in sought.kinds else tokens


def _of_variables(parsed: Parsed, within: Node, sought: Sought) -> set[int]:
    """As if each use of the variables that the message names were flagged."""
    uses = (node for node in within.walk() if node.form == Form.NAME and parsed.text(node) in sought.variables)
    return set[int]().union(*(_own_tokens(parsed, use.first, use.last, sought) or () for use in uses))


def _own_tokens(parsed: Parsed, first: int, last: int | None, sought: Sought) -> set[int] | None:
    if sought.bug_class == BugClass.LEAK:
        return None
    if last is None and sought.habits.exact_columns and parsed.has([first], sought.kinds):
        return {first}
    if last is None and sought.is_signal and (folded := folded_operand(parsed, first)):
        return operation(parsed, folded)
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
        computes = parsed.sign(parent) != "=" and not kinds.isdisjoint(_OPERATORS)
        if parent.form == Form.ASSIGN and not computes:
            break
        if parent.form != Form.STATEMENT and parsed.has(tokens := operation(parsed, parent), kinds):
            return tokens
    return set()


def _value_and_taker(parsed: Parsed, node: Node) -> set[int]:
    """An uninitialized value is read at its own position, and then taken by an operator, call, store or return."""
    while node.parent and node.parent.form == Form.DOT:
        node = node.parent
    tokens = {node.anchor}
    taker = node if node.form == Form.ASSIGN else next(up for up in node.ancestors() if up.form != Form.GROUP)
    if taker.form == Form.ASSIGN:
        # A declaration stores at the name that it declares.
        tokens |= {
            name.anchor for name, value in parsed.assignments() if value.parent is taker and name.form == Form.NAME
        }
    return tokens | {taker.anchor}
