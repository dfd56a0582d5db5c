"""The call graph of one harness, with SDFuzz's edge weights."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from analyzers.flow import Flow
from analyzers.program import Function, Kind, OpRef, Program, Unit
from analyzers.shortest import NO_PATH, Arcs, Numbers, closure, columns

ENTRY_POINTS = ("main", "LLVMFuzzerTestOneInput", "LLVMFuzzerInitialize")
# A program that calls one of these can run any function that it exports.
LOOKUPS = frozenset({"dlsym", "dlvsym", "lt_dlsym", "g_module_symbol"})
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
        flow: Flow | None = None,
    ) -> None:
        """`learnt` calls, and functions `seen_running` that nothing was known to call, come from real runs.

        Graphs of one program can share its `flow`.
        """
        self.program = program
        self.flow = flow or Flow(program)
        self.units = frozenset(units)
        self.functions = [n for n, function in enumerate(program.functions) if self.units.intersection(function.units)]
        self.graph: nx.DiGraph[int] = nx.DiGraph()
        self.graph.add_nodes_from(self.functions)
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
        backward = self.graph.reverse(copy=False)
        self.callers_of = {node: tuple(callers) for node, callers in backward.adjacency()}
        self._callees = {node: tuple(callees) for node, callees in self.graph.adjacency()}
        self._size = len(program.functions) + len(self._types)
        self._backward = Arcs(self._size, *columns(backward.edges(data="weight"), 3))
        # For each node that each call may enter: the caller, the call's operation and block, and that node.
        self.sites = columns(((f, op, b, n) for f in self.functions for op, b, ns in self.calls[f] for n in ns), 4)
        self.entries = {function for symbol in ENTRY_POINTS for function in self._global[symbol]}
        self.escaped = self._escaped().union(seen_running)
        # What the typed graph reaches from the entry points, and what may run at all.
        self.direct = self.descendants(self.entries)
        constructors = self._named(lambda unit: unit.constructors)
        self.reachable = self.descendants(self.entries | self.escaped | self.address_taken | constructors)

    def descendants(self, nodes: Iterable[int], known: Collection[int] = ()) -> set[int]:
        """`nodes` and everything that they may call, less a `known` set that already holds all of its own."""
        return closure(self._callees, nodes, known)

    def entered_by(self, refs: Iterable[OpRef]) -> list[int]:
        """The nodes that these operations may call."""
        wanted = set(refs)
        calls = ((f, call) for f in {f for f, _ in wanted} for call in self.calls.get(f, ()))
        return [node for f, call in calls if (f, call.op) in wanted for node in call.callees]

    def mask(self, nodes: Collection[int]) -> NDArray[np.bool_]:
        """In arrays over the nodes, the negative ones count from the end."""
        found = np.zeros(self._size, bool)
        found[np.fromiter(nodes, np.int64, len(nodes))] = True
        return found

    def callers(self, function: int) -> set[int]:
        found: set[int] = set()
        for node in self.callers_of[function]:
            found.update(self.callers_of[node] if node < 0 else [node])
        return found

    def may_call(self, site: OpRef, callee: int) -> bool:
        nodes = self.entered_by([site])
        return any(node == callee or (node < 0 and self.graph.has_edge(node, callee)) for node in nodes)

    def _distances_to(self, functions: frozenset[int]) -> Numbers:
        """The weighted distance from the entry of each node to one of `functions`, or NO_PATH."""
        return self._backward.lengths(np.fromiter(functions, np.int64))

    def _index_symbols(self) -> None:
        self._local: dict[tuple[int, str], tuple[int, ...]] = {}
        self._global: dict[str, tuple[int, ...]] = defaultdict(tuple)
        for number in self.functions:
            function = self.program.functions[number]
            if function.local:
                self._local[function.units[0], function.symbol] = (number,)
            else:
                self._global[function.symbol] += (number,)
        self._local_symbols = {symbol for _, symbol in self._local}
        for unit in sorted(self.units):
            for alias, symbol in self.program.units[unit].aliases.items():
                self._global[alias] += self._resolve(unit, symbol)

    def _resolve(self, unit: int, symbol: str) -> tuple[int, ...]:
        return self._local.get((unit, symbol)) or self._global[symbol]

    def _called(self, caller: Function, symbol: str) -> tuple[int, ...]:
        """The linker keeps any one copy of an inline function, and each copy calls its own unit's static functions."""
        if symbol not in self._local_symbols:
            return self._global[symbol]
        return tuple({n: None for unit in caller.units if unit in self.units for n in self._resolve(unit, symbol)})

    def _named(self, symbols: Callable[[Unit], Iterable[str]]) -> set[int]:
        units = self.program.units
        return {found for unit in self.units for name in symbols(units[unit]) for found in self._resolve(unit, name)}

    def _add_calls(self, number: int) -> list[Call]:
        function = self.program.functions[number]
        from_entry = self.flow.from_entry[self.flow.first_block[number] : self.flow.first_block[number + 1]].tolist()
        calls = []
        for position, op in enumerate(function.ops):
            if op.kind != Kind.CALL:
                continue
            if op.callee:
                callees = self._called(function, op.callee)
            else:
                callees = (self._types.setdefault(op.type, -1 - len(self._types)), *self._learnt[number, position])
            if callees and (hops := from_entry[op.block]) < NO_PATH:
                calls.append(Call(position, op.block, callees))
                for callee in callees:
                    known = self.graph.get_edge_data(number, callee, {"weight": hops + 1})
                    self.graph.add_edge(number, callee, weight=min(hops + 1, known["weight"]))
        return calls

    def _escaped(self) -> set[int]:
        """Functions that code outside the program may call at any time: callbacks, handlers and destructors."""
        functions = self.program.functions
        escaped = {n for n in self.address_taken if not any(node < 0 for node in self.callers_of[n])}
        escaped.difference_update(callee for callees in self._learnt.values() for callee in callees)
        escaped |= self._named(lambda unit: unit.destructors + unit.coroutines)
        handed_out = {kind for unit in self.units for kind in self.program.units[unit].callback_types}
        escaped.update(n for n in self.address_taken if functions[n].type in handed_out)
        for unit in self.units:
            for symbol, callee in self.program.units[unit].callbacks:
                if callee and not self._resolve(unit, callee):
                    escaped.update(self._resolve(unit, symbol))
        if any(op.callee in LOOKUPS for number in self.functions for op in functions[number].ops):
            escaped.update(n for n in self.functions if not functions[n].local and n not in self.entries)
        return escaped
