"""One job of a campaign: every harness and every finding, until the budget is spent or nothing is left to decide."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from random import Random
from typing import NamedTuple

import numpy as np

from analyzers.errors import AuditError
from analyzers.evidence import Evidence, HarnessRun, Sample, Status, merge
from analyzers.features import Feature
from analyzers.plan import Goal
from fuzzcore.engine import batches, costs
from fuzzcore.engine.aftermath import look_into_side_notes
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.confirm import Confirmer
from fuzzcore.engine.executor import StartError
from fuzzcore.engine.fuzzer import Fuzzer
from fuzzcore.engine.ledger import Job, JobReport, Ledger
from fuzzcore.engine.observe import observe
from fuzzcore.engine.probed import MODE_REASONS, open_executor
from fuzzcore.engine.referee import Referee, Suspect
from fuzzcore.engine.runner import Runner
from fuzzcore.engine.schedule import Pursuit, Schedule
from fuzzcore.engine.setup import Setup, Workshop

# Changing the focus costs in proportion to the program, so a slice is at least this many batches, and more with size.
SLICE_BATCHES = 6
SLICE_FUEL_PER_EDGE = 5 * costs.MICROSECOND
SYNC_SECONDS = 0.25
CHECKPOINT_SECONDS = 20.0
# Points of the timeline. When they are used up, every other one is dropped.
SAMPLES = 400


class Inputs(NamedTuple):
    """What the user gives one harness to start from."""

    seeds: Iterable[bytes]
    words: Sequence[bytes]
    longest: int


class Observer(NamedTuple):
    progress: Callable[[float, int, Mapping[str, Status]], None]
    note: Callable[[str], None]
    checkpoint: Callable[[JobReport], None]


class Campaign:
    def __init__(self, setup: Setup, job: Job, observer: Observer, interrupted: Callable[[], bool]) -> None:
        self.setup, self.plan, self.observer = setup, setup.plan, observer
        self.ledger = Ledger(job, interrupted)
        self.random = Random(job.seed)
        self.schedule = Schedule(setup.uses(Feature.REFOCUS))
        self.fuzzers: list[Fuzzer] = []
        self.pursuits: dict[tuple[int, int], Pursuit] = {}
        self._timeline: list[Sample] = []
        self._sample_every = self._next_sample = 0.0
        self._next_sync = SYNC_SECONDS
        self._next_checkpoint = CHECKPOINT_SECONDS
        self._settled = -1

    def run(self, workshop: Workshop, inputs: Sequence[Inputs], priorities: Mapping[str, float]) -> JobReport:
        with ExitStack() as stack:
            self.fuzzers = [self._open(number, own, workshop, stack) for number, own in enumerate(inputs)]
            goals = sorted(self.plan.goals, key=lambda goal: (-priorities[self._id(goal)], self.random.random()))
            for goal in goals:
                for harness in goal.harnesses:
                    self._pursue(goal, harness, priorities[self._id(goal)] / len(goal.harnesses))
            seeds = [list(own.seeds) for own in inputs]
            self.ledger.start_clock()
            for fuzzer in self.fuzzers:
                self._replay_stored(fuzzer)
            for fuzzer, own in zip(self.fuzzers, seeds, strict=True):
                self._start(fuzzer, own)
            ended = self._fuzz()
            report = self._report(ended)
            self.ledger.flush()
            self.observer.checkpoint(report)
            for fuzzer in self.fuzzers if ended != "interrupted" else ():
                look_into_side_notes(fuzzer.runner, thoroughly=ended != "decided")
        if (
            ended in ("budget", "executions")
            and not self.ledger.statuses
            and not any(f.runner.finished for f in self.fuzzers)
        ):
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

    def _id(self, goal: Goal) -> str:
        return self.plan.targets[goal.target].finding.id

    def _pursue(self, goal: Goal, harness: int, priority: float) -> None:
        pursuit = self.pursuits[goal.target, harness] = Pursuit(self.fuzzers[harness].atlas, goal, priority)
        self.schedule.add(pursuit)

    def _replay_stored(self, fuzzer: Fuzzer) -> None:
        """Earlier audits' reproducers go first. One from a harness that is gone is tried on every harness."""
        runs, own = [harness.run for harness in self.setup.fuzzing.harnesses], fuzzer.referee.confirmer.run
        for proof in self.ledger.vault.stored():
            usable = proof.conditions.sanitizer in self.setup.sanitized and not proof.conditions.patience
            if usable and (proof.harness == own or proof.harness not in runs):
                fuzzer.referee.examine(
                    [Suspect(proof.data, costs.SECOND // 10, proof.conditions)], whatever_happens=True
                )

    def _start(self, fuzzer: Fuzzer, seeds: Sequence[bytes]) -> None:
        vault, run, most = self.ledger.vault, fuzzer.referee.confirmer.run, self.setup.limits.input
        folders = [vault.corpus(run), *vault.unclaimed([harness.run for harness in self.setup.fuzzing.harnesses])]
        stored = [
            proof.data[:most] for proof in vault.stored() if proof.status and not self.ledger.is_validated(proof.id)
        ]
        self._retire()
        try:
            fuzzer.load_seeds(
                [*seeds, *stored, *(data for folder in folders for data in vault.new_inputs(folder, most))]
            )
        except StartError:
            # A bug in the program's own start-up needs no input, and is all that there is to find.
            fuzzer.referee.examine([Suspect(b"", costs.SECOND, fuzzer.runner.suspects.plain())])
            if not all(
                self.ledger.is_validated(self._id(p.goal)) for p in self.pursuits.values() if p.atlas is fuzzer.atlas
            ):
                raise
        self._say_mode(fuzzer)

    def _say_mode(self, fuzzer: Fuzzer) -> None:
        report = _harness_report(fuzzer)
        self.observer.note(f"{report.run} runs in {report.mode} mode: {report.mode_reason}")

    def _fuzz(self) -> str:
        ledger = self.ledger
        self._pursue_surprises()
        while self.schedule:
            pursuit = self.schedule.take()
            finding, fuzzer = self._id(pursuit.goal), self.fuzzers[pursuit.atlas.harness]
            if ledger.is_validated(finding):
                continue
            if ending := ledger.ending():
                for fuzzer in self.fuzzers:
                    fuzzer.referee.work(everything=True)
                return ending
            fuel, mode = (
                max(SLICE_BATCHES * fuzzer.batch_fuel, SLICE_FUEL_PER_EDGE * len(self.plan.edges)),
                fuzzer.executor.complaint,
            )
            self.schedule.put_back(pursuit, *fuzzer.fuzz(pursuit.next_focus(ledger.statuses.get(finding)), fuel))
            if fuzzer.executor.complaint != mode:
                self._say_mode(fuzzer)
            self._retire()
            if ledger.seconds >= self._next_sync:
                self._sync()
        return "decided"

    def _retire(self) -> None:
        """Disarm the findings that have been validated since the last call."""
        if self._settled != (settled := sum(map(self.ledger.is_validated, self.ledger.statuses))):
            self._settled = settled
            goals = [goal for goal in self.plan.goals if not self.ledger.is_validated(self._id(goal))]
            for fuzzer in self.fuzzers:
                fuzzer.runner.set_goals(goals)

    def _sync(self) -> None:
        """Hear from the other jobs, and tell the user. With no other jobs this decides nothing but the first time."""
        ledger, started = self.ledger, time.monotonic()
        ledger.flush()
        if ledger.job.has_peers:
            for proof in ledger.vault.new_proofs():
                ledger.note(proof)
        shared = [
            (
                fuzzer,
                ledger.vault.new_inputs(ledger.vault.corpus(fuzzer.referee.confirmer.run), self.setup.limits.input),
            )
            for fuzzer in self.fuzzers
            if ledger.job.has_peers
        ]
        self._pursue_surprises()
        self._tell()
        self._next_sync = ledger.seconds + max(SYNC_SECONDS, 50 * (time.monotonic() - started))
        for fuzzer, inputs in shared:
            if inputs:
                fuzzer.adopt(inputs)
        if ledger.seconds >= self._next_checkpoint:
            self._next_checkpoint = ledger.seconds + max(CHECKPOINT_SECONDS, ledger.seconds / 10)
            self.observer.checkpoint(self._report("interrupted"))

    def _pursue_surprises(self) -> None:
        """A line that ran is reachable, whatever the call graph says."""
        for harness, fuzzer in enumerate(self.fuzzers):
            for goal in self.plan.goals:
                if (
                    not goal.harnesses
                    and (goal.target, harness) not in self.pursuits
                    and fuzzer.shared["hits"][goal.line]
                ):
                    fuzzer.atlas.learn_running(function for function, _ in goal.aim[-1].frames[-1])
                    if any(function in fuzzer.atlas.graph.reachable for function, _ in goal.aim[-1].frames[-1]):
                        self._pursue(goal, harness, 1.0)

    def _tell(self) -> None:
        ledger = self.ledger
        hits = np.any([fuzzer.shared["hits"] for fuzzer in self.fuzzers], axis=0)
        states = {self._id(goal): Status.REACHED for goal in self.plan.goals if hits[goal.line]} | ledger.statuses
        self.observer.progress(ledger.seconds, ledger.executions, states)
        if ledger.seconds >= self._next_sample or ledger.ending():
            edges = sum(int(fuzzer.corpus.covered.sum()) for fuzzer in self.fuzzers)
            self._timeline.append(
                Sample(round(ledger.seconds, 3), ledger.executions, edges, len(states), max(self._settled, 0))
            )
            if len(self._timeline) == SAMPLES:
                self._timeline, self._sample_every = self._timeline[::2], 2 * ledger.seconds / SAMPLES
            self._next_sample = ledger.seconds + self._sample_every

    def _report(self, ended: str) -> JobReport:
        self._retire()
        self._next_sample = 0
        self._tell()
        seconds = self.ledger.seconds
        for fuzzer in self.fuzzers:
            fuzzer.runner.set_focus(fuzzer.runner.focus)
        evidence: dict[str, Evidence] = {}
        for (_, harness), pursuit in self.pursuits.items():
            found = observe(pursuit, int(self.fuzzers[harness].shared["hits"][pursuit.goal.line]))
            name = self._id(pursuit.goal)
            evidence[name] = merge(evidence[name], found) if name in evidence else found
        waited = sum(f.executor.waited + f.referee.confirmer.sanitized.waited for f in self.fuzzers)
        return JobReport(
            job=self.ledger.job.name,
            seconds=seconds,
            executions=self.ledger.executions,
            ended=ended,
            python_seconds=max(seconds - self.ledger.job.head_start - waited, 0.0),
            harnesses=tuple(map(_harness_report, self.fuzzers)),
            timeline=tuple(self._timeline),
            evidence=evidence,
        )


def _harness_report(fuzzer: Fuzzer) -> HarnessRun:
    executor = fuzzer.executor
    mode, reason = "fork" if executor.per_fork else "restore", MODE_REASONS[executor.complaint]
    return HarnessRun(executor.executable.run, mode, reason, fuzzer.runner.executions, len(fuzzer.corpus))
