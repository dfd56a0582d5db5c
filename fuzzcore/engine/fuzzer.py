"""Fuzzing one harness: its seeds, and then slices of time for one focus after another."""

import heapq
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from analyzers.features import Feature
from analyzers.plan import Goal
from fuzzcore.engine import costs, layout
from fuzzcore.engine.batches import BatchMaker, Trace
from fuzzcore.engine.corpus import Entry
from fuzzcore.engine.executor import Array
from fuzzcore.engine.focus import Focus
from fuzzcore.engine.layout import Logged, Outcome, Task
from fuzzcore.engine.referee import Suspect
from fuzzcore.engine.runner import PATIENCE, POOR, Batch, Runner
from fuzzcore.engine.selection import Selector

# Short, so that what one batch finds is soon a parent. As finds grow rare batches grow, and Python's share shrinks.
BATCH = 2 * costs.MILLISECOND
BATCH_GROWTH = 300
LONGEST_BATCH = 16 * costs.MILLISECOND
FEWEST_MUTANTS = 8
# A mutant is cut once it costs this many times its parent, plus the allowance.
SLOWDOWN = 4
ALLOWANCE = 50 * costs.MICROSECOND
# The share of batches whose mutants get far more, for a bug at the end of a long loop.
PATIENT_SHARE = 1 / 16
# The part of the time that goes to inputs which were cut as slow.
RETRY_SHARE = 0.05
# One batch in this many runs with no cuts and with all code counted, so that a wrong call graph is noticed.
UNPRUNED_EVERY = 16
# Which call of a failing allocation fails, by turns. With 0 none does, since the bug may not need it.
FAILING_CALLS = (1, 0, 1, 2, 1, 3, 0, 4)
# The most runs of one batch that go before a sanitizer with nothing new to show.
SAMPLED = 256


class Slice(NamedTuple):
    spent: int
    progress: bool
    new_ground: bool


class Fuzzer:
    def __init__(self, runner: Runner, maker: BatchMaker, random: Random) -> None:
        self.runner, self.maker, self.random = runner, maker, random
        self.atlas, self.executor, self.shared = runner.atlas, runner.executor, runner.shared
        self.uses, self.corpus, self.referee = runner.uses, runner.corpus, runner.referee
        self.selector = Selector(self.atlas.setup, self.corpus, random)
        self._batches = self._retried = 0
        self._everything = np.ones(self.atlas.counters, bool)

    @property
    def batch_fuel(self) -> int:
        return min(max(BATCH, self.runner.spent // BATCH_GROWTH), LONGEST_BATCH)

    def adopt(self, inputs: Sequence[bytes]) -> None:
        """Run what other jobs have found."""
        if inputs:
            self.runner.set_focus(None)
            self.runner.run_all(inputs, costs.SEED // 10)

    def fuzz(self, focus: Focus, fuel: int) -> Slice:
        runner, ledger = self.runner, self.runner.ledger
        before, edges = runner.spent + self.referee.spent, int(self.corpus.covered.sum())
        fuzzed, finding = runner.spent, self.atlas.plan.id_of(focus.goal)
        if runner.focus is not focus:
            runner.set_focus(focus)
        progress = self._rank_candidates(focus)
        if self.uses(Feature.CLOSENESS):
            focus.watch_blockers(self.shared["focus"])
        required = self.shared["focus"]["required"][: self.atlas.counters] != 0
        while runner.spent - fuzzed < fuel and not ledger.ending() and not ledger.is_validated(finding):
            progress |= self._step(focus, required)
        runner.suspects.watch.rebalance(runner.spent - fuzzed)
        for data in self.referee.fatal:
            if entry := self.corpus.find(data):
                self.corpus.demote(entry, POOR)
        self.referee.fatal.clear()
        if progress:
            focus.last_progress = round(ledger.seconds, 3)
        return Slice(runner.spent + self.referee.spent - before, progress, int(self.corpus.covered.sum()) > edges)

    def _rank_candidates(self, focus: Focus) -> bool:
        entries = focus.candidates(self.corpus)
        if not entries:
            return False
        self._set_failing(focus.goal, 1)
        results = self.runner.run_all([entry.data for entry in entries], max(map(self._fuel, entries)))
        progress = [
            focus.rank(entry, reached, depth, min(self.corpus.table["picks"][entry.number], 0))
            for entry, (reached, depth) in zip(entries, results[["reached", "depth"]].tolist(), strict=False)
        ]
        return any(progress)

    def _set_failing(self, goal: Goal, nth: int) -> None:
        self.shared["fail_nth"] = nth if self.atlas.plan.target_of(goal).failed_allocation else 0

    def _fuel(self, parent: Entry) -> int:
        return SLOWDOWN * parent.cost + ALLOWANCE if self.uses(Feature.SLOW_CUTS) else costs.SEED

    def _step(self, focus: Focus, required: Array) -> bool:
        self._batches += 1
        unpruned = self._batches % UNPRUNED_EVERY == 0 and self.uses(Feature.UNPRUNED_SHARE)
        self.shared["unpruned"] = unpruned
        self._set_failing(focus.goal, FAILING_CALLS[self._batches % len(FAILING_CALLS)])
        if unpruned:
            parent, from_states = self.selector.explore(None, self._everything), False
        else:
            parent, from_states = self.selector.pick(focus, required)
        parent.picks += 1
        trace = self.maker.trace_of(parent, focus) or self._trace(parent, focus)
        batch = self._mutate(parent, trace)
        focus.choice.reward(from_states, batch.added[from_states], (len(self.corpus), len(focus.states)))
        if self.referee.is_idle and self.uses(Feature.SANITIZER_SHARE):
            self._sample(focus)
        progress = self._retry() | batch.progress
        self.shared["unpruned"] = False
        self.referee.work()
        return progress

    def _trace(self, parent: Entry, focus: Focus) -> Trace:
        runner = self.runner
        runner.run(self.executor.load([parent.data]), 4 * self._fuel(parent), task=Task.TRACE)
        log = self.shared["operands"][: min(int(self.shared["operand_count"]), layout.OPERANDS)].copy()
        outcome = runner.results["outcome"][0] if len(runner.results) else Outcome.IGNORED
        if outcome <= Outcome.CUT:
            # It may cost more under this focus than under the one that found it.
            parent.cost = max(parent.cost, min(int(runner.results["cost"][0]), 4 * self._fuel(parent)) // 2)
        calls = log[log["kind"] == Logged.CALL]
        if len(calls) and self.uses(Feature.LEARNT_EDGES) and self.atlas.learn_calls(calls[["probe", "left"]].tolist()):
            runner.set_focus(focus)
        # Blocked for any input, or for those that got furthest towards the focus.
        edges = self.atlas.blocked(self.corpus.covered) & (self.shared["counted"][: self.atlas.counters] != 0)
        edges[focus.blocking_edges()] = True
        blocked = self.atlas.compares_before(edges) | self.atlas.decides_elsewhere
        return self.maker.add_trace(parent, log, blocked, focus if outcome == Outcome.CUT else None)

    def _mutate(self, parent: Entry, trace: Trace) -> Batch:
        runner, patches = self.runner, trace.patches
        budget, runner.trace = self.batch_fuel, parent.trace
        count = max(FEWEST_MUTANTS, int(budget / (parent.mutant_cost + runner.overhead)))
        donor = self.random.choice(self.corpus.entries).data
        trace.turns += 1
        # Urgent patches get the first turn and every other one after it, the rest of them one turn in four.
        period = 2 if trace.cursor < patches.urgent else 4
        patching = trace.cursor < len(patches.places) and trace.turns % period == 1
        if patching:
            count = min(len(patches.places) - trace.cursor, max(count, min(4 * count, patches.urgent - trace.cursor)))
            count = self.maker.write(parent.data, donor, patches, count, trace.cursor)
        elif self.executor.batch["has_mutator"] and self.random.random() < 0.75:
            count = self._mutate_by_harness(parent, count)
        else:
            count = self.maker.write(parent.data, donor, patches, count)
        fuel = self._fuel(parent) * (PATIENCE if self.random.random() < PATIENT_SHARE else 1)
        batch = runner.run(count, fuel, 4 * budget if patching else 2 * budget)
        if patching:
            trace.cursor += batch.runs
        elif batch.runs:
            parent.mutant_cost = (parent.mutant_cost + max(batch.spent / batch.runs - runner.overhead, 1)) / 2
        return batch

    def _mutate_by_harness(self, parent: Entry, count: int) -> int:
        executor = self.executor
        capacity = min(2 * len(parent.data) + 4096, max(self.maker.longest, len(parent.data)))
        executor.batch["capacity"], executor.batch["seed"] = capacity, self.random.getrandbits(31)
        done = executor.run(executor.load([parent.data] * count, capacity), 1.0, Task.MUTATE, 10 * BATCH)
        executor.sizes[:done] = np.minimum(executor.batch["sizes"][:done], capacity)
        return done

    def _sample(self, focus: Focus) -> None:
        """Give the sanitizer some of the last batch's runs that reached the focus, though they showed nothing new."""
        results, conditions = self.runner.results, self.runner.suspects.conditions(focus.goal)
        chosen = np.flatnonzero((results["arrived"] != 0) & (results["outcome"] <= Outcome.CUT))[:SAMPLED]
        price = np.cumsum([costs.sanitized(cost) for cost in results["cost"][chosen].tolist()])
        per_run = not self.executor.executable.is_harness or conditions.failing
        affordable = (
            int(self.referee.credit // costs.SANITIZER_FORK) if per_run else price.searchsorted(self.referee.credit)
        )
        for index in chosen[: affordable + 1].tolist() if not conditions.leaks else ():
            self.referee.queue(Suspect(self.executor.input(index), int(results["cost"][index]), conditions))

    def _retry(self) -> bool:
        """Give the cheapest input that was cut on new ground more fuel, if the share for that allows."""
        runner = self.runner
        progress = False
        while runner.unfinished and self._retried + runner.unfinished[0][0] <= RETRY_SHARE * runner.spent + 10 * BATCH:
            fuel, _, data = heapq.heappop(runner.unfinished)
            batch = runner.run(self.executor.load([data]), fuel)
            self._retried += batch.spent
            progress |= batch.progress
            if batch.runs and runner.results["outcome"][0] == Outcome.SLOW:
                runner.postpone(data, fuel)
        return progress
