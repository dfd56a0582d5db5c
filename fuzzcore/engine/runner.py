"""Runs batches on the fuzzing build of one harness, and takes in what the runtime kept of them."""

import heapq
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count as counter
from typing import NamedTuple

import numpy as np

from analyzers.features import Feature
from analyzers.plan import Goal
from fuzzcore.engine import costs, layout, tables
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.corpus import NOBODY, Corpus, Entry
from fuzzcore.engine.executor import UNLIMITED, Array, Executor
from fuzzcore.engine.focus import Focus
from fuzzcore.engine.layout import News, Outcome, Task
from fuzzcore.engine.ledger import Ledger
from fuzzcore.engine.probed import write_settings
from fuzzcore.engine.referee import MIN_TIMEOUT, Referee, Suspect
from fuzzcore.engine.suspects import TRIPS, Kept, Suspects

NEW_GROUND = int(News.EDGE | News.COUNT | News.SCORE | News.DEEP)
NEW_COMPARISONS = int(News.EDGE | News.SCORE | News.DEEP)
FOR_CORPUS = NEW_GROUND | int(News.CHEAPER)
FOR_DISK = int(News.EDGE | News.COUNT | News.SCORE)
FINISHED = (Outcome.DONE, Outcome.CUT)
# A run that ran out of fuel on new ground is tried again with this many times more.
PATIENCE = 16
# The worth as a parent of an input that crashes, or that never finished.
POOR = 0.05
# A batch may take this many times what its fuel says before the clock is believed instead.
CLOCK_TOLERANCE = 3
# An input that never finished counts as costing at most this, or each of its mutants would get to hang for longer.
UNFINISHED_COST = costs.MILLISECOND
SIDE_NOTES = 16


class Batch(NamedTuple):
    runs: int
    spent: int
    # What it added to the edge corpus and to the state corpus.
    added: tuple[int, int]
    progress: bool


class Runner:
    def __init__(self, atlas: Atlas, executor: Executor, referee: Referee, ledger: Ledger) -> None:
        self.atlas, self.executor, self.referee, self.ledger = atlas, executor, referee, ledger
        self.shared, self.uses = executor.shared, atlas.setup.uses
        self.name = executor.executable.run
        self.corpus = Corpus(atlas.counters)
        self.suspects = Suspects(atlas, self.shared, referee)
        self.focus: Focus | None = None
        # That of the parent of the batch in hand.
        self.trace = NOBODY
        self.executions = self.finished = self.spent = 0
        # Inputs that ran out of fuel on new ground, by the fuel to give them next.
        self.unfinished: list[tuple[int, int, bytes]] = []
        # Inputs that may leak, that asked for more than the limit on memory, and that the process was killed for.
        self.greedy: deque[bytes] = deque(maxlen=SIDE_NOTES)
        self.leaky: deque[Entry] = deque(maxlen=SIDE_NOTES)
        self.hanging: deque[bytes] = deque(maxlen=SIDE_NOTES)
        # The first input that filled the memory.
        self.exhausting: bytes | None = None
        self.results = executor.results[:0]
        self._order = counter()
        self._unheard: set[int] = set()
        self._counted = np.zeros_like(self.shared["counted"])
        self._record = tables.open_record(atlas)
        self.shared["focus"] = self._record

    @property
    def overhead(self) -> int:
        """What each run costs that its fuel does not count."""
        executor = self.executor
        return costs.FORK * executor.per_fork + costs.FILE_INPUT * (not executor.executable.is_harness)

    def set_goals(self, goals: Sequence[Goal]) -> None:
        """The findings that are still open."""
        self.suspects.set_goals(goals)
        self._unheard = {goal.target for goal in goals if self.atlas.harness in goal.harnesses}
        self._counted[:] = 0

    def park(self) -> None:
        if self.focus:
            self.focus.park(self.shared["focus"])

    def set_focus(self, focus: Focus | None) -> None:
        self.park()
        self.focus = focus
        self.suspects.set_focus(focus.goal if focus else None)
        self._record = focus.record() if focus else tables.open_record(self.atlas)
        self.shared["focus"], self.shared["fail_nth"] = self._record, 0
        if focus:
            # What a run finds for another finding is kept too: anything, until each has said what it requires.
            self._unheard.discard(focus.goal.target)
            self._counted |= self._record["required"]
            self.shared["counted"] = 0xFF if self._unheard else self._counted

    def run_all(self, inputs: Sequence[bytes], fuel: int) -> Array:
        """Run given inputs, however many, and return the results of those that there was time for."""
        results = [self.executor.results[:0].copy()]
        position = 0
        while position < len(inputs) and not self.ledger.ending():
            position += max(1, self.run(self.executor.load(inputs[position : position + layout.INPUTS]), fuel).runs)
            results.append(self.results)
        return np.concatenate(results)

    def run(self, count: int, fuel: int, budget: int = UNLIMITED, task: Task = Task.FUZZ) -> Batch:
        executor, ledger = self.executor, self.ledger
        timeout = min(max(MIN_TIMEOUT, 20 * fuel / costs.SECOND), self.atlas.setup.limits.run)
        waited = executor.waited
        runs = executor.run(max(1, min(count, ledger.runs_left)), timeout, task, fuel, budget)
        self.results = executor.results[:runs].view(np.uint8).copy().view(executor.results.dtype)
        spent = min(max(int(executor.batch["spent"]), 0), runs * (fuel + costs.SECOND)) + runs * self.overhead
        if not ledger.job.executions:
            # Libraries burn no fuel. Only an audit that must repeat exactly cannot ask the clock what they cost.
            spent = max(spent, int((executor.waited - waited) * costs.SECOND / CLOCK_TOLERANCE))
        ledger.executions += runs
        self.executions += runs
        self.finished = self.finished or int((self.results["outcome"] == Outcome.DONE).sum())
        kept = [self._read(slot, runs) for slot in self.shared["kept"][: min(int(executor.batch["kept"]), layout.KEPT)]]
        if executor.lost:
            spent += self._recover(executor.input(runs - 1), fuel)
        self.spent += spent
        self.referee.earn(spent)
        if self.focus:
            self.focus.executions += runs
        if not kept:
            return Batch(runs, spent, (0, 0), False)
        sizes = self._sizes()
        progress = [self._take(found, fuel) for found in kept]
        edges, states = (now - before for now, before in zip(self._sizes(), sizes, strict=True))
        return Batch(runs, spent, (edges, states), any(progress))

    def postpone(self, data: bytes, fuel: int) -> None:
        heapq.heappush(self.unfinished, (fuel * PATIENCE, next(self._order), data))

    def _sizes(self) -> tuple[int, int]:
        return len(self.corpus), len(self.focus.states) if self.focus else 0

    def _read(self, slot: Array, runs: int) -> Kept:
        index, news, variables, masks, trip_count, trips, counters = slot.item()
        closer = tuple(_set_bits(masks)) if news & News.CLOSER else ()
        index = min(index, max(runs - 1, 0))
        result = self.executor.results[index]
        cost = min(max(int(result["cost"]), layout.BASE_COST), UNLIMITED)
        edges = np.flatnonzero(counters[: self.atlas.counters]).astype(np.int32)
        # An input on new ground meets new comparisons. Any other meets those that its parent did.
        trace = NOBODY if news & NEW_COMPARISONS or closer else self.trace
        entry = Entry(self.executor.input(index), cost, edges, cost, trace=trace)
        progress = int(result["outcome"]), int(result["reached"]), int(result["depth"])
        if result["leaked"] and news & News.EDGE:
            self.leaky.append(entry)
        if int(result["refused"]) << 20 > self.atlas.setup.limits.memory and news & News.EDGE:
            self.greedy.append(entry.data)
        return Kept(entry, news, *progress, variables, closer, tuple(trips[: min(trip_count, layout.TRIPS)].tolist()))

    def _recover(self, data: bytes, fuel: int) -> int:
        """The process died or hung on `data`, and may have written anywhere. Returns what that cost."""
        write_settings(self.shared, self.atlas, self.suspects.allocation_cap)
        self.shared["focus"] = self._record
        self.suspects.watch.write()
        if self.results["outcome"][-1] == Outcome.TIMEOUT:
            self.hanging.append(data)
            return int(MIN_TIMEOUT * costs.SECOND)
        self.referee.queue_crash(Suspect(data, layout.BASE_COST, self.suspects.plain()))
        return costs.SANITIZER_START

    def _take(self, kept: Kept, fuel: int) -> bool:
        """Returns whether the focus got further."""
        entry, news, focus = kept.entry, kept.news, self.focus
        if kept.outcome == Outcome.MEMORY and not news & TRIPS:
            # Nothing limits the memory of a sanitizer's forked child, and all that it could show is a timeout.
            self.exhausting = entry.data if self.exhausting is None else self.exhausting
            return False
        if self.suspects.consider(kept) and not news & News.EDGE:
            return False
        if focus and news & News.WRONG_CUT:
            focus.trusts_cuts = False
            self.set_focus(focus)
        if focus and kept.closer:
            focus.leaders.update(dict.fromkeys(kept.closer, entry))
        has_headroom = any(slot >= layout.COMPARE_SLOTS for slot, _ in kept.closer)
        if kept.outcome == Outcome.SLOW and news & News.EDGE:
            self.postpone(entry.data, fuel)
            entry.cost = entry.mutant_cost = min(entry.cost, UNFINISHED_COST)
            self.corpus.add(entry, POOR)
        if kept.outcome not in FINISHED:
            return has_headroom
        further = False
        if news & (FOR_CORPUS if self.uses(Feature.STATE_SCORE) else FOR_CORPUS & ~int(News.SCORE)):
            entry = self.corpus.add(entry, is_new_ground=bool(news & NEW_GROUND))
            if focus:
                further = focus.rank(entry, kept.reached, kept.depth, self.corpus.table["picks"][entry.number])
        elif focus and news & News.RANGE:
            focus.states.add(entry, kept.variables, self.ledger.executions)
        if news & FOR_DISK:
            self.ledger.keep(self.name, entry.data)
        if news & NEW_GROUND or has_headroom:
            self.suspects.queue_if_reaching(entry)
        return further or has_headroom


def _set_bits(masks: Array) -> Iterator[tuple[int, int]]:
    for channel, mask in enumerate(masks.tolist()):
        yield from ((slot, channel) for slot in range(mask.bit_length()) if mask >> slot & 1)
