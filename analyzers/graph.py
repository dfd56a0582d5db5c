"""The call graph of one harness, with SDFuzz's edge weights, and the control-flow graph of each function."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import networkx as nx

from analyzers.program import Kind, OpRef, Program, Unit

ENTRY_POINTS = ("main", "LLVMFuzzerTestOneInput", "LLVMFuzzerInitialize")
# A program that calls one of these can run any function that it exports.
LOOKUPS = frozenset({"dlsym", "dlvsym"})
# Tables of the functions that lead to one target. Findings come sorted by place, so recent ones are asked for again.
CACHED_TARGETS = 128


class Call(NamedTuple):
    """A call in a function: its position in `ops`, its block, and the nodes of the graph that it may enter."""

    op: int
    block: int
    callees: tuple[int, ...]


class CallGraph:
    """Nodes from 0 up are functions. A negative node stands for the address-taken functions of one type.

    An edge weighs the fewest branches from the caller's entry to a site of that call, plus one.
    """

    def __init__(
        self,
        program: Program,
        units: Collection[int],
        learnt: Iterable[tuple[OpRef, int]] = (),
        seen_running: Iterable[int] = (),
    ) -> None:
        """`learnt` calls, and functions `seen_running` that nothing was known to call, come from real runs."""
        self.program = program
        self.units = frozenset(units)
        self.functions = [n for n, function in enumerate(program.functions) if self.units.intersection(function.units)]
        self.graph: nx.DiGraph[int] = nx.DiGraph()
        self.graph.add_nodes_from(self.functions)
        self.flow = functools.cache(self._flow)
        self.entry_distances = functools.cache(self._entry_distances)
        self.distances_to = functools.lru_cache(CACHED_TARGETS)(self._distances_to)
        self._index_symbols()
        self.address_taken = self._named(lambda unit: unit.address_taken)
        self._types: dict[str, int] = {}
        self._learnt: dict[OpRef, tuple[int, ...]] = defaultdict(tuple)
        for site, callee in learnt:
            self._learnt[site] += (callee,)
        self.calls = {function: self._add_calls(function) for function in self.functions}
        for function in self.address_taken:
            if (hub := self._types.get(program.functions[function].type)) is not None:
                self.graph.add_edge(hub, function, weight=0)
        self.reversed = self.graph.reverse()
        self.entries = {function for symbol in ENTRY_POINTS for function in self._global[symbol]}
        self.escaped = self._escaped().union(seen_running)
        # What the typed graph reaches from the entry points, and what may run at all.
        self.direct = self.descendants(self.entries)
        constructors = self._named(lambda unit: unit.constructors)
        self.reachable = self.descendants(self.entries | self.escaped | self.address_taken | constructors)

    def descendants(self, nodes: Iterable[int]) -> set[int]:
        """`nodes` and everything that they may call."""
        return closure(self.graph, nodes)

    def callers(self, function: int) -> set[int]:
        found: set[int] = set()
        for node in self.reversed[function]:
            found.update(self.reversed[node] if node < 0 else [node])
        return found

    def may_call(self, site: OpRef, callee: int) -> bool:
        nodes = next((call.callees for call in self.calls.get(site[0], ()) if call.op == site[1]), ())
        return any(node == callee or (node < 0 and self.graph.has_edge(node, callee)) for node in nodes)

    def _flow(self, function: int) -> "nx.DiGraph[int]":
        """The control-flow graph. Any call may end in a longjmp, so each leads to every setjmp of its function."""
        body = self.program.functions[function]
        flow: nx.DiGraph[int] = nx.DiGraph()
        flow.add_nodes_from(range(len(body.successors)))
        flow.add_edges_from((block, to) for block, successors in enumerate(body.successors) for to in successors)
        flow.add_edges_from((op.block, to) for to in body.reentries for op in body.ops if op.kind == Kind.CALL)
        return flow

    def _entry_distances(self, function: int) -> dict[int, int]:
        return dict(nx.single_source_shortest_path_length(self.flow(function), 0))

    def _distances_to(self, functions: frozenset[int]) -> dict[int, int]:
        """The weighted distance from the entry of each node that can reach one of `functions`."""
        distances = nx.multi_source_dijkstra_path_length(self.reversed, set(functions))
        return {node: int(distance) for node, distance in distances.items()}

    def _index_symbols(self) -> None:
        self._local: dict[tuple[int, str], tuple[int, ...]] = {}
        self._global: dict[str, tuple[int, ...]] = defaultdict(tuple)
        for number in self.functions:
            function = self.program.functions[number]
            if function.local:
                self._local[function.units[0], function.symbol] = (number,)
            else:
                self._global[function.symbol] += (number,)
        for unit in sorted(self.units):
            for alias, symbol in self.program.units[unit].aliases.items():
                self._global[alias] += self._resolve(unit, symbol)

    def _resolve(self, unit: int, symbol: str) -> tuple[int, ...]:
        return self._local.get((unit, symbol)) or self._global[symbol]

    def _named(self, symbols: Callable[[Unit], Iterable[str]]) -> set[int]:
        units = self.program.units
        return {found for unit in self.units for name in symbols(units[unit]) for found in self._resolve(unit, name)}

    def _add_calls(self, number: int) -> list[Call]:
        function = self.program.functions[number]
        calls = []
        for position, op in enumerate(function.ops):
            if op.kind != Kind.CALL:
                continue
            if op.callee:
                callees = self._resolve(function.units[0], op.callee)
            else:
                callees = (self._types.setdefault(op.type, -1 - len(self._types)), *self._learnt[number, position])
            if callees and (hops := self.entry_distances(number).get(op.block)) is not None:
                calls.append(Call(position, op.block, callees))
                for callee in callees:
                    known = self.graph.get_edge_data(number, callee, {"weight": hops + 1})
                    self.graph.add_edge(number, callee, weight=min(hops + 1, known["weight"]))
        return calls

    def _escaped(self) -> set[int]:
        """Functions that code outside the program may call at any time: callbacks, handlers and destructors."""
        functions = self.program.functions
        escaped = self._named(lambda unit: unit.destructors)
        escaped.update(n for n in self.address_taken if not any(node < 0 for node in self.reversed[n]))
        escaped.difference_update(callee for callees in self._learnt.values() for callee in callees)
        for unit in self.units:
            for symbol, callee in self.program.units[unit].callbacks:
                if callee and not self._resolve(unit, callee):
                    escaped.update(self._resolve(unit, symbol))
        if any(op.callee in LOOKUPS for number in self.functions for op in functions[number].ops):
            escaped.update(n for n in self.functions if not functions[n].local and n not in self.entries)
        return escaped


def closure(graph: "nx.DiGraph[int]", nodes: Iterable[int]) -> set[int]:
    """`nodes` and all that they lead to."""
    return {node for layer in nx.bfs_layers(graph, list(nodes)) for node in layer}
