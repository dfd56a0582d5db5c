"""How far each block is from a state: branches within its function, then SDFuzz's weighted call graph."""

import networkx as nx

from analyzers.graph import CallGraph
from analyzers.route import Route

# Only the nearest functions are measured block by block. That bounds the time for a program in which every function
# reaches every other, and a run that stays further away is ranked well enough by the functions that it enters.
MEASURED_FUNCTIONS = 48
GOAL = -1


def distances(route: Route, graph: CallGraph) -> dict[int, dict[int, int]]:
    """For each function on the route, the distance from each of its blocks that leads on."""
    nearest = sorted(route, key=lambda function: (min(route[function].values()), function))
    found = {function: _by_block(function, route[function], graph) for function in nearest[:MEASURED_FUNCTIONS]}
    for function in nearest[MEASURED_FUNCTIONS:]:
        found[function] = _at_steps(function, route[function], graph)
    return found


def _at_steps(function: int, steps: dict[int, int], graph: CallGraph) -> dict[int, int]:
    ops = graph.program.functions[function].ops
    return {ops[step].block: distance for step, distance in sorted(steps.items(), key=lambda item: -item[1])}


def _by_block(function: int, steps: dict[int, int], graph: CallGraph) -> dict[int, int]:
    flow = graph.flow(function)
    flow.add_weighted_edges_from((block, GOAL, far) for block, far in _at_steps(function, steps, graph).items())
    try:
        lengths = nx.single_source_dijkstra_path_length(flow.reverse(copy=False), GOAL)
    finally:
        flow.remove_node(GOAL)
    return {block: int(length) for block, length in lengths.items() if block != GOAL}
