"""CSFuzz's second corpus, of inputs that gave a critical variable a new range, and the choice between the two."""

from random import Random

import numpy as np

from analyzers.variables import MAX_VARIABLES
from fuzzcore.engine.corpus import Entry, Table
from fuzzcore.engine.executor import Array

# The paper does not give its constants. These move the choice across its range in a few dozen rounds.
EDGE_REWARD = 0.05
STATE_REWARD = 0.01
LOWEST, HIGHEST = 0.1, 0.9
ROUND = 16
# Equation 6's a: the part of a seed's chance that comes from being recent.
RECENCY = 0.3
BITS = np.arange(MAX_VARIABLES, dtype=np.uint64)


def next_probability(p: float, rewards: tuple[float, float], sizes: tuple[int, int], a: float, b: float) -> float:
    """Equations 4 and 5: the chance of the edge corpus, from each corpus's average reward and size."""
    delta = (a * rewards[0] / sizes[0] - b * rewards[1] / sizes[1]) * sum(sizes)
    return min(max(p + delta, LOWEST), HIGHEST)


def chances(covers: Array, counts: Array, times: Array, a: float) -> Array:
    """Equation 6, for seeds that each cover some variables, which have been fuzzed `counts` times."""
    least = np.where(covers, counts, np.inf).min(axis=1)
    found: Array = (1 - a) / (least * (1 / counts).sum()) + a * times / times.sum()
    return found


class StateCorpus:
    def __init__(self, variables: int, prioritized: bool) -> None:
        self.entries: list[Entry] = []
        self._table = Table(variables=np.uint64, time=np.float64)
        self._counts = np.ones(variables)
        self._prioritized = prioritized

    def __len__(self) -> int:
        return len(self.entries)

    def add(self, entry: Entry, variables: int, executions: int) -> None:
        """Time is counted in executions, so that it is the same in every audit with the same seed."""
        self.entries.append(entry)
        self._table.append(variables, executions + 1)

    def pick(self, random: Random) -> Entry:
        if not self._prioritized:
            return random.choice(self.entries)
        covers = (self._table["variables"][:, None] >> BITS[: len(self._counts)] & 1).astype(bool)
        totals = chances(covers, self._counts, self._table["time"], RECENCY).cumsum()
        chosen = min(int(totals.searchsorted(random.random() * totals[-1])), len(totals) - 1)
        self._counts += covers[chosen]
        return self.entries[chosen]


class CorpusChoice:
    """A corpus is rewarded only for the inputs that its own seeds add to it."""

    def __init__(self, adaptive: bool) -> None:
        self.probability = HIGHEST
        self._adaptive = adaptive
        self._batches, self._added = [0, 0], [0, 0]

    def reward(self, from_states: bool, added: int, sizes: tuple[int, int]) -> None:
        self._batches[from_states] += 1
        self._added[from_states] += added
        if not self._adaptive:
            # As if there were one corpus, whose inputs all have the same chance.
            self.probability = sizes[0] / sum(sizes)
        elif sum(self._batches) >= ROUND and all(sizes):
            edge, state = (total / max(count, 1) for total, count in zip(self._added, self._batches, strict=True))
            self.probability = next_probability(self.probability, (edge, state), sizes, EDGE_REWARD, STATE_REWARD)
            self._batches, self._added = [0, 0], [0, 0]
