"""Tells apart the operands of one macro use, which all have the position of its name, by the variables in them."""

import re
from collections.abc import Iterable

from analyzers.model import Frame
from analyzers.placement.code import Code, Parsed
from analyzers.placement.expressions import Form, Node
from analyzers.placement.lines import touched
from analyzers.placement.operands import Sought
from analyzers.program import OpRef

# Clang and Cppcheck point at the whole use. They, and GCC, name the variable in the message.
_NAMED = re.compile(r"(?:variable|NULL|Array|value) ['\u2018](\w+)|(?:dereference|variable): (\w+)")


def siblings(code: Code, file: str, frame: Frame, sought: Sought, message: str) -> set[OpRef]:
    """The operations at the flagged position that could fail alike, but work on another of the macro's arguments."""
    listing, line = code.listing(file), frame.line or 0
    statements = code.statements_on(listing, line) if listing else []
    found: set[OpRef] = set()
    for parsed, first, last in touched(statements, line, frame, sought.habits):
        node = parsed.around(first, last or first)
        use = next((outer for outer in (node, *node.ancestors()) if _is_macro_use(parsed, outer)), None)
        if use is None:
            continue
        in_arguments = node.first > use.operator
        flagged = _names(parsed, [node]) if in_arguments else {"".join(name) for name in _NAMED.findall(message)}
        found |= _on_other_arguments(parsed, use, flagged, sought)
    return found


def _is_macro_use(parsed: Parsed, node: Node) -> bool:
    """A function's arguments have code of their own."""
    is_call = node.form == Form.CALL and bool(parsed.refs[node.first])
    return is_call and not any(parsed.refs[node.operator : node.last + 1])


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
