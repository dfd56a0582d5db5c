"""Required code (SDFuzz, Algorithm 1): whatever can run before a state is reached."""

from collections.abc import Iterable
from typing import NamedTuple

from analyzers.graph import CallGraph, closure
from analyzers.route import Route


class Required(NamedTuple):
    # Functions that can return and still be followed by the state.
    whole: set[int]
    # The other functions on the route, each with the blocks from which it leads on.
    partial: dict[int, set[int]]

    def holds(self, function: int, block: int) -> bool:
        return function in self.whole or block in self.partial.get(function, ())


def required(route: Route, graph: CallGraph) -> Required:
    """The route's functions, the calls that can come before its steps, and the callees of those calls."""
    whole: set[int] = set()
    partial = {}
    for function, steps in route.items():
        if function in whole:
            continue
        partial[function], last_steps = leading(function, steps, graph)
        callees = {
            node
            for call in graph.calls[function]
            if call.op < last_steps.get(call.block, -1)
            for node in call.callees
            if node not in whole
        }
        whole |= graph.descendants(callees)
    return Required(whole, {function: blocks for function, blocks in partial.items() if function not in whole})


def leading(function: int, steps: Iterable[int], graph: CallGraph) -> tuple[set[int], dict[int, int]]:
    """The blocks that can reach one of `steps`, and for each the position in `ops` before which that still holds."""
    ops = graph.program.functions[function].ops
    backward = graph.flow(function).reverse(copy=False)
    ends = {ops[step].block: step for step in sorted(steps)}
    blocks = closure(backward, ends)
    ends.update((earlier, len(ops)) for block in blocks for earlier in backward[block])
    return blocks, ends
