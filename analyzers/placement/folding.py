"""One instruction may do a load together with what takes its value. A fault then has the position of the latter."""

from collections.abc import Iterator

from analyzers.placement.code import Parsed
from analyzers.placement.expressions import LVALUES, Form, Node
from analyzers.program import Kind

_LOADS = frozenset({Kind.LOAD})
_ACCESSES = frozenset({Kind.LOAD, Kind.STORE, Kind.CALL})


def with_conversions(parsed: Parsed, tokens: set[int]) -> set[int]:
    """Adds where the values of the loads at these tokens are converted, unless something else can fail there.

    That is the only folding in our own sanitizer build.
    """
    starts = {start for load, _ in _loads(parsed) if load.anchor in tokens for start in _starts(load)}
    return tokens | {start for start in starts if not parsed.has([start], _ACCESSES)}


def folded_operand(parsed: Parsed, token: int) -> Node | None:
    """The load that another compiler's fault means by a conversion or an operator: of two, the one that runs last."""
    loads = [load for load, taker in _loads(parsed) if token == taker.operator or token in _starts(load)]
    return max(loads, key=lambda load: load.last, default=None)


def _loads(parsed: Parsed) -> Iterator[tuple[Node, Node]]:
    """Each load with what takes its value, less those of a pointer that is followed at once."""
    for node in parsed.root.walk():
        if node.form in LVALUES and parsed.has([node.anchor], _LOADS):
            taker = next(up for up in node.ancestors() if up.form != Form.GROUP)
            if taker.form not in LVALUES or taker.children[0].inner is not node:
                yield node, taker


def _starts(load: Node) -> set[int]:
    return {load.first, *(up.first for up in load.ancestors() if up.inner is load)}
