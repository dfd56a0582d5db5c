"""A plan's probes for one harness, looked up the other way round: from code to probe, and between probes."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from analyzers.graph import CallGraph
from analyzers.model import Frame
from analyzers.plan import BlockRef
from analyzers.program import OpRef
from analyzers.shortest import columns
from fuzzcore.engine import layout
from fuzzcore.engine.executor import Array
from fuzzcore.engine.setup import Setup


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

    def learn_calls(self, calls: Iterable[tuple[int, int]]) -> bool:
        """Add the indirect calls, as (probe, callee), that the graph lacks. True if there were any."""
        sites = self.plan.indirect_calls
        seen = {(sites[probe], callee) for probe, callee in calls if probe < len(sites) and callee in self.graph.calls}
        new = {call for call in seen - self._learnt if not self.graph.may_call(*call)}
        self._learnt |= new
        return bool(new) and self._rebuild()

    def learn_running(self, functions: Iterable[int]) -> bool:
        self._seen_running.update(function for function in functions if function in self.graph.calls)
        return self._rebuild()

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

    def _rebuild(self) -> bool:
        units = self.plan.harnesses[self.harness]
        self.graph = CallGraph(self.program, units, sorted(self._learnt), self._seen_running, self.graph.flow)
        return True


def _by_function(blocks: Iterable[BlockRef], first: int) -> dict[int, dict[int, int]]:
    found: dict[int, dict[int, int]] = defaultdict(dict)
    for probe, (function, block) in enumerate(blocks, first):
        found[function][block] = probe
    return dict(found)
