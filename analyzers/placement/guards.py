"""Follows the values that a change touches to the operations that can fail on them, in its function and in callees."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from analyzers.placement.code import Code, Listing, Parsed
from analyzers.placement.expressions import LVALUES, Form, Node
from analyzers.placement.folding import with_conversions
from analyzers.placement.nesting import ENDS_BLOCK, Rounds, around_loop, chooser, companion, header_of_block
from analyzers.placement.operands import CAN_FAIL, operation
from analyzers.placement.values import Touched, is_comparison, tested_by, values_in
from analyzers.program import Function, OpRef
from analyzers.statements import HEADERS
from analyzers.target import Span

# How many calls deep values are followed. Further down, a crash says little about the change.
_CALL_DEPTH = 4
_ARITHMETIC = frozenset({"+", "-", "*", "<<", ">>"})
_LENGTH = re.compile(r"len|size|count|^n$|^sz$", re.IGNORECASE)


class Guarded(NamedTuple):
    # Operations in the function where the changed lines end, and in its callees.
    own: list[Span]
    called: list[Span]
    # A run that passes the change runs one of these.
    gate: list[Span]
    # Whether `own` holds calls whose depth the change limits.
    recursion: bool = False


def follow(code: Code, listing: Listing, lines: range, changed: Sequence[Parsed], touched: Touched) -> Guarded:
    flow = _Flow(code)
    own: list[Span] = []
    calls: list[OpRef] = []
    gate = [span for parsed in changed if parsed.all_refs for span in parsed.spans()]
    ends_apart = touched.branches or not gate
    for parsed in changed:
        flow.uses(parsed, touched.arguments | touched.tested, 0)
    for function in _functions_at(code, listing, lines, changed):
        body = [parsed for parsed in code.body(function) if parsed.listing is listing]
        rest = [parsed for parsed in body if parsed.tokens[-1].line >= lines.start]
        earlier, later = body[: len(body) - len(rest)], [parsed for parsed in rest if parsed not in changed]
        blocks = _blocks_after(code, function, earlier, rest)
        reached = {parsed for parsed in rest if any(code.op(ref).block in blocks for ref in parsed.all_refs)}
        buffers = _buffers(code, function, touched.floored)
        values = set(touched.values)
        # A way out of an `if` makes a check of its condition.
        if touched.exits and (header := header_of_block(earlier)) and header.keyword == "if":
            values |= tested_by(header)
        own += flow.through(rest, reached, values, 0, changed)
        own += [span for parsed in rest if parsed in reached for span in _reads_of(parsed, buffers)]
        if rounds := around_loop(earlier, later, reached):
            own += flow.next_round(rounds, reached, touched.tested)
        if touched.depths:
            calls += [ref for parsed in rest if parsed in reached for ref in parsed.all_refs if code.callees(ref)]
        if ends_apart:
            beside = chooser(earlier) if touched.branches else companion(body[: len(body) - len(later)], later)
            gate += beside.spans() if beside else [*own, *code.spans_of(calls)]
    return Guarded([*own, *code.spans_of(calls)], flow.called, gate, bool(calls))


def taking(parsed: Parsed, token: int) -> list[Span]:
    """The operations of a statement that can fail on the value of one token, as `values_in` tells values."""
    node, tokens = parsed.around(token, token), set[int]()
    for outer in node.ancestors():
        if node in _inputs(parsed, outer) and parsed.has(own := operation(parsed, outer), CAN_FAIL):
            tokens |= own
        if outer.form in (Form.CALL, *LVALUES):
            break
        node = outer
    return parsed.spans(with_conversions(parsed, tokens))


class _Flow:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._entered: set[tuple[int, frozenset[str]]] = set()
        self.called: list[Span] = []

    def through(
        self,
        statements: Sequence[Parsed],
        reached: set[Parsed],
        values: set[str],
        depth: int,
        changed: Sequence[Parsed],
    ) -> list[Span]:
        """The uses of the values and of all that is derived from them, until each is given an unrelated value."""
        spans: list[Span] = []
        nesting = outermost = 0
        conditional = False
        for parsed in statements:
            nesting += (parsed.keyword == "{") - (parsed.keyword == "}")
            outermost = min(outermost, nesting)
            if parsed in reached:
                # What a changed statement assigns has not changed yet when that statement reads it.
                results = {parsed.text(target) for target, _ in parsed.assignments()} if parsed in changed else set()
                spans += self.uses(parsed, values - results, depth)
                derived, replaced = _assigned(parsed, values)
                if nesting == outermost and not conditional and parsed not in changed:
                    values -= replaced
                values |= derived
            conditional = parsed.keyword in HEADERS or parsed.keyword == "else"
        return spans

    def next_round(self, rounds: Rounds, reached: set[Parsed], tested: frozenset[str]) -> list[Span]:
        """A value that nothing uses in the rest of a loop's round is checked for the sake of the next."""
        values = set(tested)
        if _Flow(self._code).through(rounds.ending, reached, values, 0, ()):
            return []
        return [span for parsed in rounds.opening for span in self.through([parsed], {parsed}, values, 0, ())]

    def uses(self, parsed: Parsed, values: Iterable[str], depth: int) -> list[Span]:
        """The operations of one statement whose address, divisor, operand or argument is one of the values."""
        values, tokens = set(values), set[int]()
        for node in parsed.root.walk():
            used = _takes(parsed, node, values) or _fails_in_arguments(parsed, node, values)
            entered = node.form == Form.CALL and self._enter(parsed, node, values, depth)
            if (used or entered) and parsed.has(own := operation(parsed, node), CAN_FAIL):
                tokens |= own
        return parsed.spans(with_conversions(parsed, tokens))

    def _enter(self, parsed: Parsed, call: Node, values: set[str], depth: int) -> bool:
        """Follows the values into the functions that a call passes them to, under the names that they have there."""
        code, entered = self._code, False
        callees = {callee for ref in parsed.refs[call.anchor] for callee in code.callees(ref)}
        for callee in sorted(callees) if depth < _CALL_DEPTH else ():
            inside = set()
            for parameter, argument in zip(_parameters(code, callee), call.children[1:], strict=False):
                if values & values_in(parsed, argument):
                    inside.add(parameter)
                text = parsed.text(argument.inner)
                holder = text[1:] + "." if text.startswith("&") else text + "->"
                inside |= {f"{parameter}->{value.removeprefix(holder)}" for value in values if value.startswith(holder)}
            entered = entered or bool(inside)
            if inside and (callee, frozenset(inside)) not in self._entered:
                self._entered.add((callee, frozenset(inside)))
                body = code.body(callee)
                start = next((at + 1 for at, statement in enumerate(body) if statement.keyword == "{"), 0)
                spans = self.through(body[start:], set(body), inside, depth + 1, ())
                self.called += spans
        return entered


def _takes(parsed: Parsed, node: Node, values: set[str]) -> bool:
    return any(values & values_in(parsed, operand) for operand in _inputs(parsed, node))


def _fails_in_arguments(parsed: Parsed, node: Node, values: set[str]) -> bool:
    """A macro's arguments all fail at its name, so each of them that can fail must do so on the values."""
    if not parsed.is_macro_use(node):
        return False
    parts = ([part for part in argument.walk() if _inputs(parsed, part)] for argument in node.children[1:])
    taken = [any(_takes(parsed, part, values) for part in failing) for failing in parts if failing]
    return bool(taken) and all(taken)


def _inputs(parsed: Parsed, node: Node) -> Sequence[Node]:
    """The operands whose value decides whether a node fails."""
    sign = parsed.sign(node).removesuffix("=")
    if node.form in (Form.BINARY, Form.ASSIGN):
        return node.children[1:] if sign in ("/", "%") else node.children if sign in _ARITHMETIC else ()
    return node.children if node.form in (Form.CALL, *LVALUES) else ()


def _assigned(parsed: Parsed, values: set[str]) -> tuple[set[str], set[str]]:
    """What a statement derives from the values, a loop's counter among them, and what it gives another value."""
    derived, replaced = set(), set()
    for target, value in parsed.assignments():
        if values & values_in(parsed, value):
            derived.add(parsed.text(target))
        elif value.parent and parsed.sign(value.parent) == "=":
            replaced.add(parsed.text(target))
    if parsed.keyword in ("for", "while"):
        for node in parsed.root.walk():
            if is_comparison(parsed, node) and (values - replaced) & (compared := values_in(parsed, node)):
                derived |= compared
    return derived, replaced


def _functions_at(code: Code, listing: Listing, lines: range, changed: Sequence[Parsed]) -> list[int]:
    """The function of the last changed statement with code, or else the one whose body the lines are in."""
    for parsed in reversed(changed):
        if parsed.all_refs:
            return sorted({function for function, _ in parsed.all_refs})
    later = (code.refs_on(*listing.presumed(line)) for line in range(lines.start, len(listing.source.lines) + 1))
    functions = sorted({function for function, _ in next(filter(None, later), ())})
    return [at for at in functions if code.body(at) and code.body(at)[0].tokens[0].line < lines.start]


def _blocks_after(code: Code, function: int, earlier: Sequence[Parsed], rest: Sequence[Parsed]) -> set[int]:
    """The blocks that can follow the change without going round an enclosing loop, as another `case` would."""
    ends_block = bool(rest) and rest[0].keyword in ENDS_BLOCK
    for parsed in reversed(earlier) if ends_block else rest:
        if blocks := [code.op(ref).block for ref in parsed.all_refs if ref[0] == function]:
            return _onward(code.program.functions[function], max(blocks) if ends_block else min(blocks))
    return set()


def _onward(function: Function, start: int) -> set[int]:
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(function.successors)))
    graph.add_edges_from((block, after) for block, successors in enumerate(function.successors) for after in successors)
    dominators, block = nx.immediate_dominators(graph, 0), start
    while block and (block := dominators.get(block, 0)):
        graph.remove_node(block)
    return {start, *nx.descendants(graph, start)}


def _parameters(code: Code, function: int) -> list[str]:
    """The names of a function's parameters: in each declaration, the last word outside an array's bounds."""
    name = code.name(function)
    for parsed in code.body(function):
        texts = [token.text for token in parsed.tokens]
        if start := next((at + 2 for at in range(len(texts)) if texts[at : at + 2] == [name, "("]), 0):
            names, depth = [""], 0
            for token in parsed.tokens[start:]:
                depth += (token.text in "([<") - (token.text in ")]>")
                if depth < 0:
                    break
                if depth == 0 and token.text == ",":
                    names.append("")
                elif depth == 0 and token.is_name:
                    names[-1] = token.text
            return names
    return []


def _buffers(code: Code, function: int, floored: frozenset[str]) -> set[str]:
    """A check that a length is large enough guards the parameter before it, as in `(data, size)`."""
    names = _parameters(code, function)
    return {buffer for buffer, length in pairwise(names) if length in floored and _LENGTH.search(length)}


def _reads_of(parsed: Parsed, buffers: set[str]) -> list[Span]:
    accesses = (node for node in parsed.root.walk() if node.form in LVALUES and node.children)
    direct = (node for node in accesses if buffers & values_in(parsed, node.children[0]))
    return parsed.spans(with_conversions(parsed, {token for node in direct for token in operation(parsed, node)}))
