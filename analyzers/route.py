"""The route to a state: its own frames, and the calls that the graph allows in the gaps between them."""

from collections import defaultdict
from collections.abc import Iterable

from analyzers.graph import Call, CallGraph
from analyzers.program import OpRef

# For each function on the way, the operations that lead on, each with the weighted distance that remains after it.
Route = dict[int, dict[int, int]]


def route(frames: tuple[tuple[OpRef, ...], ...], graph: CallGraph) -> Route | None:
    """None where the graph cannot tell every way there: a frame is entered from outside the program, or by no call."""
    steps: Route = defaultdict(dict)
    onward = dict.fromkeys(frames[-1], 0)
    for outer in (*reversed(frames[:-1]), None):
        _add(steps, onward.items())
        distances = graph.distances_to(frozenset(function for function, _ in onward))
        if not graph.escaped.isdisjoint(distances):
            return None
        remaining = min(_from_entry(ref, graph) + distance for ref, distance in onward.items())
        if outer is None:
            gap = graph.direct.intersection(distances)
        else:
            calls = [(f, call) for f, op in outer for call in graph.calls[f] if call.op == op]
            gap = graph.descendants(node for _, call in calls for node in call.callees).intersection(distances)
            onward = dict(_leading(calls, distances, remaining))
        if not gap:
            return None
        _add(steps, _leading(((f, call) for f in gap if f >= 0 for call in graph.calls[f]), distances, remaining))
    return dict(steps)


def _from_entry(ref: OpRef, graph: CallGraph) -> int:
    return graph.entry_distances(ref[0]).get(graph.program.functions[ref[0]].ops[ref[1]].block, 0)


def _leading(
    calls: Iterable[tuple[int, Call]], distances: dict[int, int], remaining: int
) -> Iterable[tuple[OpRef, int]]:
    for function, call in calls:
        if known := [distances[node] for node in call.callees if node in distances]:
            yield (function, call.op), min(known) + remaining + 1


def _add(steps: Route, found: Iterable[tuple[OpRef, int]]) -> None:
    for (function, op), distance in found:
        steps[function][op] = min(distance, steps[function].get(op, distance))
