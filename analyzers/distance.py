"""How far each block is from a state: branches within its function, then SDFuzz's weighted call graph."""

from analyzers.flow import Flow
from analyzers.route import Route
from analyzers.shortest import Numbers


def distances(route: Route, flow: Flow) -> Numbers:
    """By the number of each block, with NO_PATH for those that lead to no step of the route."""
    return flow.backward.lengths(flow.first_block[route.functions] + route.blocks, route.distances)
