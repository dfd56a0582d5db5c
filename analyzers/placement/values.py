"""Reads off a change which values it checks or alters. A value is a variable or an access, known by its text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from analyzers.model import Change
from analyzers.placement.expressions import LVALUES, Form, Node, Tree
from analyzers.placement.nesting import EXITS, leaves_block, unconditional
from analyzers.statements import HEADERS, Source

_COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
_RELEASES = re.compile(r"free|release|destroy|delete|close", re.IGNORECASE)
_DEPTH = re.compile(r"depth|level|nest|recurs", re.IGNORECASE)
_NOT_VARIABLES = frozenset({"nullptr", "true", "false"})

# A value that is touched: a field of `Touched`, the text of the clause, and the value.
_Fact = tuple[str, str, str]


class Touched(Struct, frozen=True):
    # What the change checks, assigns, sizes or frees.
    values: frozenset[str]
    # Those of them that it checks.
    tested: frozenset[str]
    # What it newly passes to a call, or no longer does.
    arguments: frozenset[str]
    # What it compares so as to catch a value that is too small.
    floored: frozenset[str]
    # What it compares in terms that suggest the depth of a recursion.
    depths: frozenset[str]
    # It leaves the block that it starts in, as `} else {` or a new `case` does, and so acts on another way.
    branches: bool = False
    # It is a way out of its block that the other side lacks.
    exits: bool = False


def touched_by(change: Change) -> Touched:
    """Only what is on one side alone counts: the other clauses of a changed condition are not its business."""
    sides = [list(_trees(change, side)) for side in (change.removed, change.added)]
    old, new = ({fact for tree in side for fact in _facts_of(tree)} for side in sides)
    exits = [any(tree.keyword in EXITS for tree in unconditional(side)) for side in sides]
    return replace(_touched(old ^ new), branches=any(map(leaves_block, sides)), exits=exits[0] != exits[1])


def touched_with(tree: Tree, constant: str) -> Touched:
    """What a statement checks, assigns or sizes by a constant that has changed."""
    word = re.compile(rf"\b{re.escape(constant)}\b")
    return _touched(fact for fact in _facts_of(tree) if word.search(fact[1]))


def tested_by(tree: Tree) -> frozenset[str]:
    return _touched(_facts_of(tree)).tested


def _touched(facts: Iterable[_Fact]) -> Touched:
    found = [(kind, value) for kind, _, value in facts]

    def of(wanted: str) -> frozenset[str]:
        return frozenset(value for kind, value in found if kind == wanted)

    return Touched(of("values"), of("tested"), of("arguments"), of("floored"), of("depths"))


def values_in(tree: Tree, node: Node) -> set[str]:
    """The values from which an expression is computed. What it loads is a value of its own, whatever its address."""
    found, pending = set(), [node]
    while pending:
        node = pending.pop()
        addressed = node.parent is not None and node.parent.form == Form.UNARY and tree.sign(node.parent) == "&"
        if node.form == Form.NAME or node.form in LVALUES:
            text = tree.text(node)
            # A name in capitals is a constant.
            if not text.isupper() and text not in _NOT_VARIABLES:
                found.add(text)
            pending += node.children if addressed else []
        elif tree.sign(node) != "sizeof":
            pending += node.children[1:] if node.form == Form.CALL else node.children
    return found


def is_comparison(tree: Tree, node: Node) -> bool:
    return node.form == Form.BINARY and tree.sign(node) in _COMPARISONS and len(node.children) == 2


def _trees(change: Change, side: Sequence[str]) -> Iterator[Tree]:
    source = Source("\n".join([*change.before, *side, *change.after]).encode(errors="replace"))
    first = len(change.before) + 1
    return map(Tree, source.statements_between(first, first + len(side) - 1))


def _facts_of(tree: Tree) -> Iterator[_Fact]:
    for target, value in tree.assignments():
        assigned = target.children[0] if target.form == Form.SUBSCRIPT and tree.declares(target) else target
        yield "values", tree.text(value.parent or value), tree.text(assigned)
    for node in tree.root.walk():
        for kind, operand in _operands(tree, node):
            clause = tree.text(operand if kind == "arguments" else node)
            yield from ((kind, clause, value) for value in values_in(tree, operand))


def _operands(tree: Tree, node: Node) -> Iterator[tuple[str, Node]]:
    sign = tree.sign(node)
    if is_comparison(tree, node) or _is_clause(tree, node):
        yield "tested", node
    if is_comparison(tree, node):
        yield "values", node
        yield "floored", node.children[sign.startswith(">")]
        if _DEPTH.search(tree.text(node)):
            yield "depths", node
    elif _is_clause(tree, node) or node.form == Form.STEP or sign == "delete":
        yield "values", node
    elif node.form == Form.SUBSCRIPT and tree.declares(node):
        yield "values", node.children[0]
    if node.form == Form.CALL:
        releases = _RELEASES.search(tree.text(node.children[0]))
        for argument in node.children[1:]:
            yield "values" if releases else "arguments", argument


def _is_clause(tree: Tree, node: Node) -> bool:
    """Whether this is tested for truth, and is not itself made of such tests."""

    def joins(other: Node) -> bool:
        return other.form == Form.GROUP or tree.sign(other) in ("&&", "||", "!")

    outer = next((up for up in node.ancestors() if not joins(up)), None)
    if outer is None or joins(node) or (node.parent and not joins(node.parent) and node.parent is not outer):
        return False
    if outer.form == Form.STATEMENT:
        return (tree.keyword in HEADERS and tree.keyword != "for") or node.parent is not outer
    if outer.form == Form.CALL:
        return "assert" in tree.text(outer.children[0]).lower() and node is not outer.children[0]
    return tree.sign(outer) == "?" and node.last < outer.operator
