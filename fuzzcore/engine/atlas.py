"""A plan's probes for one harness, looked up the other way round: from code to probe, and between probes."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from analyzers.distance import distances
from analyzers.graph import CallGraph
from analyzers.model import Frame
from analyzers.plan import BlockRef
from analyzers.program import OpRef
from analyzers.route import Route, route
from analyzers.shortest import NO_PATH, columns
from fuzzcore.engine import layout
from fuzzcore.engine.executor import Array
from fuzzcore.engine.setup import Setup

# For the ways to the states that were last aimed at. All of them together would grow with findings times program.
WAYS_BYTES = 128 << 20
FEWEST_WAYS = 16


class Way(NamedTuple):
    """The route to one state, and the edges that lead there, nearest first, with their distances."""

    route: Route
    edges: Array
    lengths: Array


class Atlas:
    def __init__(self, setup: Setup, harness: int) -> None:
        self.setup, self.plan, self.program, self.harness = setup, setup.plan, setup.program, harness
        plan, functions = self.plan, self.program.functions
        self.dtypes = layout.dtypes(layout.sizes(plan))
        self.counters = len(plan.lines) + len(plan.edges)
        self.edges_of = _by_function(plan.edges, len(plan.lines))
        self.cuts_of = _by_function(plan.cuts, 0)
        self.sites = {ref: probe for probe, ref in enumerate(plan.sites)}
        self.arrivals = {ref: probe for probe, ref in enumerate(plan.arrivals)}
        # Branch 0 stands for none.
        self.branches: list[BlockRef] = [(-1, -1)]
        self.branch_of_edge = np.zeros(self.counters, np.int64)
        numbers: dict[BlockRef, int] = {}
        for function, edges in self.edges_of.items():
            for block in functions[function].branches:
                numbers[function, block] = len(self.branches)
                self.branch_of_edge[[edges[to] for to in functions[function].successors[block]]] = len(self.branches)
                self.branches.append((function, block))
        compared = [(f, functions[f].ops[op].block) for f, op in plan.compares]
        self.branch_of_compare = np.array([numbers.get(block, 0) for block in compared], np.int64)
        # A test for equality whose result is returned or stored may decide any branch.
        is_order = np.array([functions[f].ops[op].type == "order" for f, op in plan.compares], bool)
        self.decides_elsewhere = (self.branch_of_compare == 0) & ~is_order
        self.compares_of_branch: dict[int, list[int]] = defaultdict(list)
        for probe in np.flatnonzero(self.branch_of_compare).tolist():
            self.compares_of_branch[self.branch_of_compare[probe]].append(probe)
        self._learnt: set[tuple[OpRef, int]] = set()
        self._seen_running: set[int] = set()
        self.graph = CallGraph(self.program, plan.harnesses[harness])
        # Of each edge, whose counters come after the lines': its function, and the number of its block.
        self.edge_functions, blocks = columns(plan.edges, 2)
        self.edge_blocks = self.graph.flow.first_block[self.edge_functions] + blocks
        most_bytes = 6 * self.counters + self.graph.sites.nbytes + 1
        self.way = functools.lru_cache(max(WAYS_BYTES // most_bytes, FEWEST_WAYS))(self._way)

    def learn_calls(self, calls: Iterable[tuple[int, int]]) -> bool:
        """Add the indirect calls, as (probe, callee), that the graph lacks. True if there were any."""
        sites = self.plan.indirect_calls
        seen = {(sites[probe], callee) for probe, callee in calls if probe < len(sites) and callee in self.graph.calls}
        new = {call for call in seen - self._learnt if not self.graph.may_call(*call)}
        if new:
            self._learnt |= new
            self._rebuild()
        return bool(new)

    def learn_running(self, functions: Iterable[int]) -> None:
        self._seen_running.update(function for function in functions if function in self.graph.calls)
        self._rebuild()

    def mask(self, edges: Array) -> Array:
        chosen = np.zeros(self.counters, bool)
        chosen[edges] = True
        return chosen

    def blocked(self, covered: Array) -> Array:
        """The edges that were never taken, out of branches that did run."""
        ran = np.zeros(len(self.branches), bool)
        ran[self.branch_of_edge[covered]] = True
        ran[0] = False
        blocked: Array = ran[self.branch_of_edge] & ~covered
        return blocked

    def compares_before(self, edges: Array) -> Array:
        """Whether each comparison decides a branch that one of `edges` leaves."""
        wanted = np.zeros(len(self.branches), bool)
        wanted[self.branch_of_edge[edges]] = True
        deciding: Array = wanted[self.branch_of_compare]
        return deciding

    def frame(self, ref: OpRef) -> Frame:
        function = self.program.functions[ref[0]]
        op = function.ops[ref[1]]
        return Frame(function.name, self.program.files[op.file], op.line or function.line, op.column or None)

    def branch_frame(self, edge: int) -> Frame:
        function, block = self.branches[self.branch_of_edge[edge]]
        return self.frame((function, self.program.functions[function].branches[block]))

    def _way(self, frames: tuple[tuple[OpRef, ...], ...]) -> Way:
        steps = route(frames, self.graph)
        lengths = distances(steps, self.graph.flow)[self.edge_blocks]
        leading = np.flatnonzero(lengths < NO_PATH)
        # Short integers sort in linear time.
        short = lengths[leading].clip(max=np.iinfo(np.int16).max).astype(np.int16)
        order = short.argsort(kind="stable")
        return Way(steps, (leading[order] + len(self.plan.lines)).astype(np.int32), short[order])

    def _rebuild(self) -> None:
        units = self.plan.harnesses[self.harness]
        self.graph = CallGraph(self.program, units, sorted(self._learnt), self._seen_running, self.graph.flow)
        self.way.cache_clear()


def _by_function(blocks: Iterable[BlockRef], first: int) -> dict[int, dict[int, int]]:
    found: dict[int, dict[int, int]] = defaultdict(dict)
    for probe, (function, block) in enumerate(blocks, first):
        found[function][block] = probe
    return dict(found)
