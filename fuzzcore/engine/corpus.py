"""The inputs that one harness's campaign keeps, and which of them is the cheapest way through each edge."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzcore.engine.executor import Array

NOBODY = -1


@dataclass(slots=True, eq=False)
class Entry:
    data: bytes
    cost: int
    edges: Array
    # What its mutants have cost on average, which sets how many make a batch.
    mutant_cost: float
    # Its position in the edge corpus, if it is there.
    number: int = NOBODY
    picks: int = 0
    # Which trace its patches come from: its own, or until it has earned one that of an ancestor.
    trace: int = NOBODY
    is_traced: bool = False


class Table:
    """A growing array of records, whose columns numpy can work on."""

    def __init__(self, **columns: type[Any]) -> None:
        self._rows = np.zeros(64, list(columns.items()))
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, column: str) -> Array:
        return self._rows[column][: self._size]

    def append(self, *values: float) -> None:
        if self._size == len(self._rows):
            self._rows = np.resize(self._rows, 2 * self._size)
        self._rows[self._size] = values
        self._size += 1


class Corpus:
    """CSFuzz's first corpus: inputs that took a new edge, took one more often, or took one more cheaply."""

    def __init__(self, counters: int) -> None:
        self.entries: list[Entry] = []
        # `worth` is 1 unless the input is known to be a poor parent.
        self.table = Table(cost=np.float64, edges=np.float64, picks=np.float64, worth=np.float64)
        self.champions = np.full(counters, NOBODY, np.int64)
        self.covered = np.zeros(counters, bool)
        self._cheapest = np.full(counters, np.inf)
        self._by_data: dict[bytes, Entry] = {}

    def __len__(self) -> int:
        return len(self.entries)

    def find(self, data: bytes) -> Entry | None:
        return self._by_data.get(data)

    def add(self, entry: Entry, worth: float = 1.0, is_new_ground: bool = True) -> Entry:
        """Returns the corpus's own entry for the input. One that only improves on others inherits their turns."""
        known = self._by_data.setdefault(entry.data, entry)
        won = entry.edges[self._cheapest[entry.edges] > entry.cost / worth]
        if known is entry:
            beaten = self.champions[won]
            beaten = beaten[beaten != NOBODY]
            picks = 0.0 if is_new_ground or not len(beaten) else self.table["picks"][beaten].min() / 2
            entry.number = len(self.entries)
            self.entries.append(entry)
            self.table.append(entry.cost, len(entry.edges), picks, worth)
        elif len(entry.edges) > len(known.edges) or entry.cost > known.cost:
            # It was cut short before, as slow or under another focus.
            known.edges, known.cost, known.mutant_cost = entry.edges, entry.cost, entry.cost
            for column, value in (("cost", entry.cost), ("edges", len(entry.edges)), ("worth", worth)):
                self.table[column][known.number] = value
        self.champions[won], self._cheapest[won] = known.number, entry.cost / worth
        self.covered[entry.edges] = True
        return known

    def demote(self, entry: Entry, worth: float) -> None:
        if entry.number != NOBODY:
            self.table["worth"][entry.number] = worth
            self._cheapest[self.champions == entry.number] = np.inf
