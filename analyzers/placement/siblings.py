"""Operands that fail at one position, so that no sanitizer tells them apart: those of a macro use, a call or a copy."""

from collections.abc import Iterable, Sequence

from analyzers.model import BugClass, Finding, Frame
from analyzers.placement.code import Code, Parsed
from analyzers.placement.expressions import LVALUES, Form, Node
from analyzers.placement.lines import touched
from analyzers.placement.operands import Sought
from analyzers.program import Kind, OpRef
from analyzers.target import Place, Siblings

# The library's functions that can overrun either their first argument or their second.
_TWO_BUFFERS = frozenset({"memcpy", "memmove", "mempcpy", "memcmp"})
_STORES = frozenset({Kind.STORE, Kind.STORE_LOCAL})


def siblings_of(code: Code, finding: Finding, frame: Frame, place: Place) -> Siblings:
    """What else can fail at the place of an analyzer's own frame, and look like its bug."""
    sought, listing = Sought.fault(finding), code.listing(place.file)
    statements = code.statements_on(listing, place.line) if listing else []
    for parsed, first, last in touched(statements, place.line, frame, sought.habits):
        node = parsed.around(first, last or first)
        if use := next((outer for outer in (node, *node.ancestors()) if parsed.is_macro_use(outer)), None):
            flagged = _names(parsed, [node]) if node.first > use.operator else set(sought.variables)
            if (others := _on_other_arguments(parsed, use, flagged, sought)) and others < set(place.ops):
                return Siblings(tuple(sorted(others)))
        if calls := _only_call(code, finding, place):
            said = finding.operand.index if finding.operand and finding.operand.of_call else None
            argument = said if said is not None else _argument(parsed, node, calls[0], sought)
            if argument is not None:
                return Siblings(calls, argument)
    return Siblings()


def _only_call(code: Code, finding: Finding, place: Place) -> tuple[OpRef, ...]:
    """Every copy of the place's one call, if more than one of its arguments may fail there in this class."""
    bug_class = finding.bug_class
    calls = {ref: code.op(ref) for ref in place.ops if code.op(ref).kind == Kind.CALL}
    if bug_class != BugClass.UNINITIALIZED:
        # A bad pointer fails inside any function but the C library's, whose frames are skipped.
        calls = {ref: op for ref, op in calls.items() if op.callee[:2] not in ("", "_Z") and not code.callees(ref)}
    if len({(op.callee, op.line, op.column) for op in calls.values()}) != 1:
        return ()
    may_fail = {
        BugClass.NULL_DEREFERENCE: True,
        BugClass.USE_AFTER_FREE: True,
        BugClass.OUT_OF_BOUNDS: next(iter(calls.values())).callee in _TWO_BUFFERS,
        BugClass.UNINITIALIZED: finding.operand is None,
    }
    return tuple(calls) if may_fail.get(bug_class) else ()


def _argument(parsed: Parsed, node: Node, call: OpRef, sought: Sought) -> int | None:
    """Which of the call's arguments the flagged node is in, or else which one the message names."""
    callee = parsed.code.op(call).callee
    for outer in (*node.ancestors(), *node.walk()):
        if outer.form == Form.CALL and call in parsed.refs[outer.anchor]:
            name, *arguments = outer.children
            # A macro may pass its arguments on in any order.
            if parsed.is_macro_use(outer) and not parsed.text(name).endswith(callee):
                return None
            named = [n for n, argument in enumerate(arguments) if parsed.text(argument.inner) in sought.variables]
            found = _holding(arguments, node) or named
            # For an overflow, data-flow tools flag the source that is too long for the destination.
            is_source = sought.bug_class == BugClass.OUT_OF_BOUNDS and found != [0]
            return found[0] if len(found) == 1 and not is_source else None
        is_written = any(token.text == callee for token in parsed.tokens)
        if outer.form == Form.ASSIGN and not is_written and (sides := _holding(outer.children, node)):
            # A struct is assigned by a memcpy, with the left side as its first argument. A plain variable cannot fail.
            is_copy = callee == "memcpy" and not parsed.has([outer.operator], _STORES)
            return sides[0] if is_copy and outer.children[sides[0]].inner.form in LVALUES else None
    return None


def _holding(parts: Sequence[Node], node: Node) -> list[int]:
    return [n for n, part in enumerate(parts) if part.first <= node.first and node.last <= part.last]


def _names(parsed: Parsed, nodes: Iterable[Node]) -> set[str]:
    return {parsed.text(node) for root in nodes for node in root.walk() if node.form == Form.NAME}


def _on_other_arguments(parsed: Parsed, use: Node, flagged: set[str], sought: Sought) -> set[OpRef]:
    """None, unless some operation is known to work on all that is flagged."""
    arguments = _names(parsed, use.children[1:])
    ops = {ref: parsed.code.op(ref) for ref in parsed.refs[use.first]}
    used = {
        ref: {name for variable in op.variables if (name := _written(variable, arguments))}
        for ref, op in ops.items()
        if op.kind in sought.kinds
    }
    wanted = flagged & set[str]().union(*used.values())
    if not wanted or not any(wanted <= names for names in used.values()):
        return set()
    return {ref for ref, names in used.items() if names - flagged and not wanted <= names}


def _written(variable: str, names: set[str]) -> str | None:
    """Clang calls a parameter `p.addr` and a static local `f.p`, and numbers a function's second `p`, as in `p7`."""
    name = variable.removesuffix(".addr").rpartition(".")[2]
    while name not in names and name[-1:].isdigit():
        name = name[:-1]
    return name if name in names else None
