"""Required code (SDFuzz, Algorithm 1): whatever can run before a state is reached."""

from collections.abc import Iterable
from typing import NamedTuple

from analyzers.graph import CallGraph
from analyzers.route import Route
from analyzers.shortest import closure


class Required(NamedTuple):
    # Functions that can return and still be followed by the state.
    whole: set[int]
    # The other functions on the route, each with the blocks from which it leads on.
    partial: dict[int, set[int]]


def required(route: Route, graph: CallGraph) -> Required:
    """The route's functions, the calls that can come before its steps, and the callees of those calls.

    A state that ends at a call is decided inside it, so that call's callees are required too.
    """
    whole = graph.descendants(graph.entered_by(route.ends))
    partial = {}
    # The furthest go first, since what runs before their steps often holds all the rest.
    for function in dict.fromkeys(route.functions[(-route.distances).argsort(kind="stable")].tolist()):
        if function not in whole:
            partial[function], last_steps = leading(function, route.steps(function), graph)
            earlier = (call for call in graph.calls[function] if call.op < last_steps.get(call.block, -1))
            whole |= graph.descendants((node for call in earlier for node in call.callees), known=whole)
    return Required(whole, {function: blocks for function, blocks in partial.items() if function not in whole})


def leading(function: int, steps: Iterable[int], graph: CallGraph) -> tuple[set[int], dict[int, int]]:
    """The blocks that can reach one of `steps`, and for each the position in `ops` before which that still holds."""
    ops = graph.program.functions[function].ops
    backward = graph.flow.predecessors(function)
    ends = {ops[step].block: step for step in sorted(steps)}
    blocks = closure(backward, ends)
    ends.update((earlier, len(ops)) for block in blocks for earlier in backward[block])
    return blocks, ends
