"""The route to a state: its own frames, and the calls that the graph allows in the gaps between them."""

from typing import NamedTuple

import numpy as np

from analyzers.graph import CallGraph
from analyzers.program import OpRef
from analyzers.shortest import NO_PATH, Numbers, columns


class Route(NamedTuple):
    """The operations that lead on, sorted by function, each with the weighted distance that remains after it."""

    functions: Numbers
    ops: Numbers
    blocks: Numbers
    distances: Numbers
    # The operations at which the state ends.
    ends: tuple[OpRef, ...]
    # False where the graph cannot tell every way there: a frame is entered from outside the program, or by no call.
    is_complete: bool

    def steps(self, function: int) -> list[int]:
        first, last = self.functions.searchsorted([function, function + 1])
        return list(self.ops[first:last].tolist())


def route(frames: tuple[tuple[OpRef, ...], ...], graph: CallGraph) -> Route:
    onward = _steps(frames[-1], 0, graph)
    found, is_complete = [onward], True
    for outer in (*reversed(frames[:-1]), None):
        functions, _, blocks, after = onward
        distances = graph.distances_to(frozenset(functions.tolist()))
        hops = graph.flow.from_entry[graph.flow.first_block[functions] + blocks]
        remaining = int((hops % NO_PATH + after).min(initial=NO_PATH)) + 1
        below = graph.direct if outer is None else graph.descendants(graph.entered_by(outer))
        gap = graph.mask(below) & (distances < NO_PATH)
        is_complete &= bool(gap.any()) and not (distances[graph.mask(graph.escaped)] < NO_PATH).any()
        callers, ops, call_blocks, callees = graph.sites
        leading = gap[callers] & (distances[callees] < NO_PATH)
        found.append(
            np.stack([callers[leading], ops[leading], call_blocks[leading], distances[callees[leading]] + remaining])
        )
        if outer is not None:
            onward = _steps(outer, remaining, graph)
            nearest = np.array([distances[graph.entered_by([ref])].min(initial=NO_PATH) for ref in outer])
            # Where no call of the frame is known to lead on, any of them may.
            if (known := nearest < NO_PATH).any():
                onward = onward[:, known]
                onward[-1] += nearest[known]
            found.append(onward)
    steps = np.concatenate(found, axis=1)
    functions, ops, blocks, after = steps[:, np.argsort(steps[0], kind="stable")]
    return Route(functions, ops, blocks, after, frames[-1], is_complete)


def _steps(refs: tuple[OpRef, ...], distance: int, graph: CallGraph) -> Numbers:
    return columns(((f, op, graph.program.functions[f].ops[op].block, distance) for f, op in refs), 4)
