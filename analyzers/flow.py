"""The control-flow graphs of a program's functions: one at a time, and all side by side with their blocks numbered."""

import functools
from collections.abc import Iterator

import numpy as np

from analyzers.program import Function, Kind, Program
from analyzers.shortest import Arcs, columns

# Findings come sorted by place, so the functions around recent ones are asked for again.
CACHED_FUNCTIONS = 2048


class Flow:
    def __init__(self, program: Program) -> None:
        self._functions = functions = program.functions
        # Block b of function f has the number `first_block[f] + b`.
        self.first_block = np.cumsum([0, *(len(function.successors) for function in functions)], dtype=np.int64)
        *firsts, blocks = self.first_block.tolist()
        numbered = zip(firsts, functions, strict=True)
        tails, heads = columns(((n + a, n + b) for n, function in numbered for a, b in _edges(function)), 2)
        ones = np.ones_like(tails)
        self.backward = Arcs(blocks, heads, tails, ones)
        # The fewest branches from its function's entry to each block.
        self.from_entry = Arcs(blocks, tails, heads, ones).lengths(self.first_block[:-1])
        self.predecessors = functools.lru_cache(CACHED_FUNCTIONS)(self._predecessors)

    def _predecessors(self, function: int) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {block: [] for block in range(len(self._functions[function].successors))}
        for block, to in _edges(self._functions[function]):
            found[to].append(block)
        return found


def _edges(function: Function) -> Iterator[tuple[int, int]]:
    """Any call may end in a longjmp, so each leads to every setjmp of its function."""
    yield from ((block, to) for block, successors in enumerate(function.successors) for to in successors)
    yield from ((op.block, to) for to in function.reentries for op in function.ops if op.kind == Kind.CALL)
