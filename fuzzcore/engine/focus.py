"""One aim of one finding while it is fuzzed: its record in shared memory, and the inputs that came nearest."""

import zlib
from collections import Counter
from itertools import islice

import numpy as np

from analyzers.features import Feature
from analyzers.plan import Goal
from analyzers.states import Aim, score
from fuzzcore.engine import layout, tables
from fuzzcore.engine.atlas import Atlas, Way
from fuzzcore.engine.corpus import Corpus, Entry, Table
from fuzzcore.engine.executor import Array
from fuzzcore.engine.state_corpus import CorpusChoice, StateCorpus

# The distance of an input that took no edge towards the next state.
UNKNOWN_DISTANCE = 10_000
# How many inputs from other foci are tried under this one each time it takes over.
CANDIDATES = 48
ROUND_TURNS = 4
OWN_SLOTS = range(layout.STATE_SLOTS)
NEAREST_SLOTS = range(OWN_SLOTS.stop, layout.COMPARE_SLOTS - 4)
WAITING_SLOTS = range(NEAREST_SLOTS.stop, layout.COMPARE_SLOTS)


class Focus:
    def __init__(self, atlas: Atlas, goal: Goal, aim: Aim) -> None:
        self.atlas, self.goal, self.aim = atlas, goal, aim
        uses = atlas.setup.uses
        # The corpus's inputs that have run under this focus.
        self.ranked = Table(number=np.int64, score=np.float64, distance=np.float64, picks=np.float64)
        self.is_ranked: set[int] = set()
        self.best = (-1.0, 0)
        # By slot and channel: the input that came closest to failing a check, or to flipping a comparison.
        self.leaders: dict[tuple[int, int], Entry] = {}
        self.states = StateCorpus(len(goal.variables), uses(Feature.STATE_PRIORITY))
        self.choice = CorpusChoice(uses(Feature.CORPUS_CHOICE))
        self.trusts_cuts = True
        self.executions = 0
        self.last_progress: float | None = None
        # The edges of the inputs with the best score.
        self.furthest = np.zeros(0, np.int32)
        # The comparison in each slot, and how many slices each has had one.
        self._watched: dict[int, int] = {}
        self._turns: Counter[int] = Counter()
        self._graph: object = None
        record = tables.open_record(atlas)
        tables.write_states(record, atlas, goal, aim)
        self.park(record)

    def park(self, record: Array) -> None:
        """Records are mostly zeros, and a large program has thousands of them."""
        self._parked = zlib.compress(record.tobytes(), 1)

    def record(self) -> Array:
        record = np.ndarray((), self.atlas.dtypes["focus"], bytearray(zlib.decompress(self._parked)))
        if self._graph is not self.atlas.graph:
            self._graph = self.atlas.graph
            tables.write_routes(record, self.atlas, self.goal, self.aim)
            self.park(record)
        if not self.trusts_cuts:
            record["armed"]["cuts"], record["required"] = 0, 0xFF
        return record

    @property
    def reached(self) -> int:
        return int(max(self.best[0], 0) * len(self.aim) + 1e-9)

    def _towards(self, reached: int) -> Way:
        return self.atlas.way(self.aim[min(reached, len(self.aim) - 1)].frames)

    def rank(self, entry: Entry, reached: int, depth: int, picks: float = 0.0) -> bool:
        """Note how far an input of the corpus gets. True if none got so far before."""
        _, edges, lengths = self._towards(reached)
        taken = self.atlas.mask(entry.edges)
        near = taken[edges]
        distance = int(lengths[near.argmax()]) if near.any() else UNKNOWN_DISTANCE
        standing = score(self.aim, reached, depth), 0 if reached >= len(self.aim) else -distance
        if standing[0] > self.best[0]:
            self.furthest = entry.edges
        elif standing[0] == self.best[0]:
            taken[self.furthest] = True
            self.furthest = np.flatnonzero(taken).astype(np.int32)
        if entry.number not in self.is_ranked:
            self.is_ranked.add(entry.number)
            self.ranked.append(entry.number, standing[0], -standing[1], picks)
        improved, self.best = standing > self.best, max(standing, self.best)
        return improved

    def candidates(self, corpus: Corpus) -> list[Entry]:
        """The inputs not yet run under this focus that may get furthest: the cheapest to the nearest edges."""
        ways = map(self._towards, range(len(self.aim)))
        nearest = [corpus.champions[edges[corpus.covered[edges]][: 4 * CANDIDATES]] for _, edges, _ in ways]
        own_line = corpus.champions[self.goal.line : self.goal.line + 1]
        newest = range(len(corpus) - 1, max(len(corpus) - CANDIDATES // 2, 0) - 1, -1)
        groups = [own_line.tolist(), *(numbers.tolist() for numbers in reversed(nearest)), newest]
        chosen: dict[int, None] = {}
        for numbers in groups:
            fresh = [number for number in dict.fromkeys(numbers) if number >= 0 and number not in self.is_ranked]
            chosen.update(dict.fromkeys(fresh[:CANDIDATES]))
        return [corpus.entries[number] for number in chosen]

    def blocking_edges(self) -> Array:
        """The edges towards the next state that the furthest inputs never took, nearest first."""
        edges = self._towards(self.reached).edges
        blocking: Array = edges[self.atlas.blocked(self.atlas.mask(self.furthest))[edges]]
        return blocking

    def watch_blockers(self, record: Array) -> None:
        """Arm comparisons on the way, so that coming closer to flipping one keeps the input.

        Those in the target's own function count only in its states, since other callers may have flipped them all.
        Those that block no way to it take turns, since a branch that can never flip must not hold a slot.
        """
        atlas, last = self.atlas, self.aim[-1]
        functions = {function for function, _ in last.frames[-1]} if len(last.frames) > 1 else set()
        edges = self._towards(len(self.aim)).edges[: layout.COMPARE_SLOTS].tolist()
        own = self._compares([edge for edge in edges if atlas.branches[atlas.branch_of_edge[edge]][0] in functions])
        nearest = self._compares(self.blocking_edges()[: layout.COMPARE_SLOTS].tolist())
        others = atlas.blocked(atlas.mask(self.furthest)) & (record["required"][: atlas.counters] != 0)
        candidates = np.flatnonzero(atlas.compares_before(others) & (atlas.branch_of_compare > 0))
        # Each keeps its slot for a round of turns, and those that have had the fewest rounds are next.
        rounds, within = np.divmod(np.fromiter(map(self._turns.__getitem__, candidates.tolist()), int), ROUND_TURNS)
        waiting = candidates[np.lexsort((within == 0, rounds))][: layout.COMPARE_SLOTS].tolist()
        chosen: dict[int, int] = {}
        for slots, probes in ((OWN_SLOTS, own), (NEAREST_SLOTS, nearest), (WAITING_SLOTS, waiting)):
            wanted = list(islice((probe for probe in probes if probe not in chosen.values()), len(slots)))
            staying = {slot: self._watched[slot] for slot in slots if self._watched.get(slot) in wanted}
            coming = (probe for probe in wanted if probe not in staying.values())
            chosen |= staying | dict(zip((slot for slot in slots if slot not in staying), coming, strict=False))
        self._turns.update(chosen.values())
        record["armed"]["compares"] = 0
        for slot in range(layout.COMPARE_SLOTS):
            if chosen.get(slot) != self._watched.get(slot):
                self.leaders = {key: entry for key, entry in self.leaders.items() if key[0] != slot}
                record["best"][slot] = layout.FAR
            if slot in chosen:
                record["armed"]["compares"][chosen[slot]] = layout.FIRST_SLOT + slot
        self._watched = chosen

    def _compares(self, edges: list[int]) -> list[int]:
        branches = dict.fromkeys(self.atlas.branch_of_edge[edges].tolist())
        return [probe for branch in branches for probe in self.atlas.compares_of_branch.get(branch, ())]
