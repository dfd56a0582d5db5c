"""One job of a campaign: every harness and every finding, until the budget is spent or nothing is left to decide."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from random import Random

from analyzers.errors import AuditError
from analyzers.features import Feature
from analyzers.plan import Goal
from fuzzcore.engine import batches, costs
from fuzzcore.engine.aftermath import look_into_side_notes
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.bulletin import Bulletin, Observer
from fuzzcore.engine.confirm import Confirmer
from fuzzcore.engine.executor import StartError
from fuzzcore.engine.fuzzer import Fuzzer
from fuzzcore.engine.ledger import Job, JobReport, Ledger
from fuzzcore.engine.opening import load_seeds, replay_stored
from fuzzcore.engine.probed import open_executor
from fuzzcore.engine.referee import Referee
from fuzzcore.engine.runner import Runner
from fuzzcore.engine.schedule import Pursuit, Schedule
from fuzzcore.engine.setup import Setup, Workshop
from fuzzcore.seeds import Inputs

# Changing the focus costs in proportion to the program, so a slice is at least this many batches, and more with size.
SLICE_BATCHES = 6
SLICE_FUEL_PER_EDGE = 5 * costs.MICROSECOND
SYNC_SECONDS = 0.25
SYNC_COST_RATIO = 30
CHECKPOINT_SECONDS = 20.0


class Campaign:
    def __init__(self, setup: Setup, job: Job, observer: Observer, interrupted: Callable[[], bool]) -> None:
        self.setup, self.plan = setup, setup.plan
        self.ledger = Ledger(job, interrupted)
        self.random = Random(job.seed)
        self.schedule = Schedule(setup.uses(Feature.REFOCUS))
        self.fuzzers: list[Fuzzer] = []
        self.bulletin = Bulletin(self.plan, self.ledger, self.fuzzers, observer)
        self.pursuits: dict[tuple[int, int], Pursuit] = {}
        self._next_sync, self._next_checkpoint = SYNC_SECONDS, CHECKPOINT_SECONDS
        self._retired = -1

    def run(self, workshop: Workshop, inputs: Sequence[Inputs], priorities: Mapping[str, float]) -> JobReport:
        with ExitStack() as stack:
            self.fuzzers.extend(self._open(number, own, workshop, stack) for number, own in enumerate(inputs))
            runners = [fuzzer.runner for fuzzer in self.fuzzers]
            for goal in sorted(self.plan.goals, key=lambda g: (-priorities[self.plan.id_of(g)], self.random.random())):
                for harness in goal.harnesses:
                    self._pursue(goal, harness, priorities[self.plan.id_of(goal)] / len(goal.harnesses))
            self.ledger.start_clock()
            for runner in runners:
                replay_stored(runner)
            for runner, own in zip(runners, inputs, strict=True):
                self._retire()
                load_seeds(runner, own.seeds)
            self.bulletin.tell_modes()
            ended = self._fuzz()
            report = self.bulletin.checkpoint(self.pursuits.values(), ended)
            for runner in runners if ended != "interrupted" else ():
                look_into_side_notes(runner, thoroughly=ended != "decided")
        if ended in ("budget", "executions") and not (self.ledger.statuses or any(r.finished for r in runners)):
            raise AuditError("no run of the program finished: it crashed or hung on every input, even an empty one")
        return report

    def _open(self, harness: int, inputs: Inputs, workshop: Workshop, stack: ExitStack) -> Fuzzer:
        atlas = Atlas(self.setup, harness)
        executor = stack.enter_context(open_executor(atlas, workshop))
        executor.should_stop = lambda: self.ledger.ending() is not None
        referee = Referee(stack.enter_context(Confirmer(atlas, workshop)), self.ledger)
        maker = batches.BatchMaker(atlas, executor, inputs.words, inputs.longest, self.random)
        referee.confirmer.prepare(int(executor.shared["allocation_cap"]))
        with suppress(StartError):
            executor.start()
        return Fuzzer(Runner(atlas, executor, referee, self.ledger), maker, self.random)

    def _pursue(self, goal: Goal, harness: int, priority: float) -> None:
        pursuit = self.pursuits[goal.target, harness] = Pursuit(self.fuzzers[harness].atlas, goal, priority)
        self.schedule.add(pursuit)

    def _fuzz(self) -> str:
        ledger = self.ledger
        self._pursue_surprises()
        while self.schedule:
            pursuit = self.schedule.take()
            finding, fuzzer = self.plan.id_of(pursuit.goal), self.fuzzers[pursuit.atlas.harness]
            if ledger.is_validated(finding):
                continue
            if ending := ledger.ending():
                for fuzzer in self.fuzzers:
                    fuzzer.referee.work(everything=True)
                return ending
            self._retire()
            fuel = max(SLICE_BATCHES * fuzzer.batch_fuel, SLICE_FUEL_PER_EDGE * len(self.plan.edges))
            self.schedule.put_back(pursuit, *fuzzer.fuzz(pursuit.next_focus(ledger.statuses.get(finding)), fuel))
            if ledger.seconds >= self._next_sync:
                self._sync()
        return "decided"

    def _retire(self) -> None:
        """Disarm the findings that have been validated since the last call."""
        if self._retired != self.ledger.validated:
            self._retired = self.ledger.validated
            goals = [goal for goal in self.plan.goals if not self.ledger.is_validated(self.plan.id_of(goal))]
            for fuzzer in self.fuzzers:
                fuzzer.runner.set_goals(goals)

    def _sync(self) -> None:
        """Hear from the other jobs, and tell the user. The more that costs, the more rarely it is done."""
        ledger, vault = self.ledger, self.ledger.vault
        ledger.flush()
        started = time.monotonic()
        sharing = self.fuzzers if ledger.job.has_peers else []
        for proof in vault.new_proofs() if sharing else ():
            ledger.note(proof)
        found = [vault.new_inputs(vault.corpus(fuzzer.runner.name), self.setup.limits.input) for fuzzer in sharing]
        self._pursue_surprises()
        self.bulletin.tell_progress()
        pause = min(SYNC_COST_RATIO * (time.monotonic() - started), CHECKPOINT_SECONDS)
        self._next_sync = ledger.seconds + max(SYNC_SECONDS, pause)
        for fuzzer, inputs in zip(sharing, found, strict=True):
            fuzzer.adopt(inputs)
        if ledger.seconds >= self._next_checkpoint:
            self._next_checkpoint = ledger.seconds + max(CHECKPOINT_SECONDS, ledger.seconds / 10)
            self.bulletin.checkpoint(self.pursuits.values(), "interrupted")

    def _pursue_surprises(self) -> None:
        """A line that ran is reachable, whatever the call graph says."""
        for harness, fuzzer in enumerate(self.fuzzers):
            for goal in self.plan.goals:
                if goal.harnesses or (goal.target, harness) in self.pursuits or not fuzzer.shared["hits"][goal.line]:
                    continue
                functions = {function for function, _ in goal.aim[-1].frames[-1]}
                fuzzer.atlas.learn_running(functions)
                if functions & fuzzer.atlas.graph.reachable:
                    self._pursue(goal, harness, 1.0)
