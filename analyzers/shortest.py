"""Reachability and shortest paths. Each finding needs several across the program, too many for networkx."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]

# The length of no path. Adding a few real lengths to it does not overflow.
NO_PATH = 2**40


def layers(
    successors: Mapping[int, Iterable[int]], nodes: Iterable[int], known: Collection[int] = ()
) -> Iterator[set[int]]:
    """`nodes`, then those one step further, and so on, without passing through those that are `known`."""
    found: set[int] = set()
    layer = set(nodes)
    while layer := layer.difference(found).difference(known):
        yield layer
        found |= layer
        layer = set[int]().union(*map(successors.__getitem__, layer))


def closure(successors: Mapping[int, Iterable[int]], nodes: Iterable[int], known: Collection[int] = ()) -> set[int]:
    return set[int]().union(*layers(successors, nodes, known))


def columns(rows: Iterable[tuple[int, ...]], width: int) -> Numbers:
    return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, width).T.copy()


class Arcs:
    """A directed graph on the nodes below `size`. A negative node counts from the end, as an index does."""

    def __init__(self, size: int, tails: Numbers, heads: Numbers, weights: Numbers) -> None:
        order = np.argsort(tails % size, kind="stable")
        self._heads, self._weights = heads[order] % size, weights[order]
        self._degrees = np.bincount(tails % size, minlength=size)
        self._ends = self._degrees.cumsum()

    def lengths(self, sources: Numbers, head_starts: Numbers | int = 0) -> Numbers:
        """For each node, the least of a source's head start plus the length of a path from it.

        This is Bellman and Ford's algorithm, relaxing all arcs out of the nodes that have just improved at once.
        """
        best = np.full(len(self._degrees), NO_PATH)
        np.minimum.at(best, sources, head_starts)
        improved = np.flatnonzero(best < NO_PATH)
        last_seen = np.empty_like(best)
        while len(improved):
            degrees = self._degrees[improved]
            arcs = (self._ends[improved] - degrees.cumsum()).repeat(degrees)
            arcs += np.arange(len(arcs))
            heads, offers = self._heads[arcs], best[improved].repeat(degrees) + self._weights[arcs]
            better = offers < best[heads]
            heads = heads[better]
            np.minimum.at(best, heads, offers[better])
            # Drops repeats without sorting.
            last_seen[heads] = turns = np.arange(len(heads))
            improved = heads[last_seen[heads] == turns]
        return best
