"""What a job tells the outside: its progress, its timeline, and the report that triage works from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from analyzers.evidence import Evidence, HarnessRun, Sample, Status, merge
from analyzers.plan import Plan
from fuzzcore.engine.fuzzer import Fuzzer
from fuzzcore.engine.ledger import JobReport, Ledger
from fuzzcore.engine.observe import observe
from fuzzcore.engine.probed import MODE_REASONS
from fuzzcore.engine.schedule import Pursuit

# Points of the timeline. When they are used up, every other one is dropped.
SAMPLES = 400


class Observer(NamedTuple):
    progress: Callable[[float, int, Mapping[str, Status]], None]
    note: Callable[[str], None]
    checkpoint: Callable[[JobReport], None]


class Bulletin:
    def __init__(self, plan: Plan, ledger: Ledger, fuzzers: Sequence[Fuzzer], observer: Observer) -> None:
        self.plan, self.ledger, self.fuzzers, self.observer = plan, ledger, fuzzers, observer
        self._timeline: list[Sample] = []
        self._sample_every = self._next_sample = 0.0
        self._modes: set[str] = set()
        self._observed: dict[Pursuit, tuple[tuple[int, bool], Evidence]] = {}

    def tell_modes(self) -> None:
        """Each harness's once, and again if it falls back."""
        for run in map(_harness_run, self.fuzzers):
            if (text := f"{run.run} runs in {run.mode} mode: {run.mode_reason}") not in self._modes:
                self._modes.add(text)
                self.observer.note(text)

    def tell_progress(self, must_sample: bool = False) -> None:
        ledger, seconds = self.ledger, self.ledger.seconds
        hits = np.any([fuzzer.shared["hits"] for fuzzer in self.fuzzers], axis=0)
        states = {
            self.plan.id_of(goal): Status.REACHED for goal in self.plan.goals if hits[goal.line]
        } | ledger.statuses
        self.tell_modes()
        self.observer.progress(seconds, ledger.executions, states)
        if must_sample or seconds >= self._next_sample:
            edges = sum(int(fuzzer.corpus.covered.sum()) for fuzzer in self.fuzzers)
            self._timeline.append(Sample(round(seconds, 3), ledger.executions, edges, len(states), ledger.validated))
            if len(self._timeline) == SAMPLES:
                self._timeline, self._sample_every = self._timeline[1::2], 2 * seconds / SAMPLES
            self._next_sample = seconds + self._sample_every

    def checkpoint(self, pursuits: Collection[Pursuit], ended: str) -> JobReport:
        ledger, seconds = self.ledger, self.ledger.seconds
        self.tell_progress(must_sample=True)
        for fuzzer in self.fuzzers:
            fuzzer.runner.park()
        evidence: dict[str, Evidence] = {}
        for pursuit in pursuits:
            found = self._observe(pursuit)
            name = self.plan.id_of(pursuit.goal)
            evidence[name] = merge(evidence[name], found) if name in evidence else found
        waited = sum(fuzzer.executor.waited + fuzzer.referee.confirmer.sanitized.waited for fuzzer in self.fuzzers)
        report = JobReport(
            job=ledger.job.name,
            seconds=seconds,
            executions=ledger.executions,
            ended=ended,
            python_seconds=max(seconds - ledger.job.head_start - waited, 0.0),
            harnesses=tuple(map(_harness_run, self.fuzzers)),
            timeline=tuple(self._timeline),
            evidence=evidence,
        )
        ledger.flush()
        self.observer.checkpoint(report)
        return report

    def _observe(self, pursuit: Pursuit) -> Evidence:
        """That takes time in proportion to the program, so it is done again only for a finding that has had a turn."""
        hits = int(self.fuzzers[pursuit.atlas.harness].shared["hits"][pursuit.goal.line])
        moment = pursuit.turns, hits > 0
        if self._observed.get(pursuit, [None])[0] != moment:
            self._observed[pursuit] = moment, observe(pursuit, hits)
        return replace(self._observed[pursuit][1], hits=hits)


def _harness_run(fuzzer: Fuzzer) -> HarnessRun:
    executor = fuzzer.executor
    mode, reason = "fork" if executor.per_fork else "restore", MODE_REASONS[executor.complaint]
    return HarnessRun(executor.executable.run, mode, reason, fuzzer.runner.executions, len(fuzzer.corpus))
