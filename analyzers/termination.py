"""Early termination (SDFuzz, Algorithm 2): the blocks where a run leaves the next state with no path back."""

import networkx as nx

from analyzers.flow import Flow
from analyzers.required import Required


def crossings(function: int, flow: Flow) -> list[int]:
    """The blocks that can be the first with no path back.

    All blocks of one loop reach the same code, so these are entered from another strongly connected component. Each
    therefore runs at most once a call, and its probe costs a loop nothing.
    """
    backward: nx.DiGraph[int] = nx.DiGraph()
    backward.add_edges_from((to, block) for to, earlier in flow.predecessors(function).items() for block in earlier)
    component = {block: n for n, blocks in enumerate(nx.strongly_connected_components(backward)) for block in blocks}
    return sorted({block for block, earlier in backward.edges if component[block] != component[earlier]})


def is_dead(function: int, block: int, code: Required) -> bool:
    """Only the route's own functions end a run, so code that the graph did not expect to run never does."""
    return function in code.partial and block not in code.partial[function]
