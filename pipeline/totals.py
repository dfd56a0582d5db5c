"""The campaign's totals, from the reports of its jobs."""

from bisect import bisect_right
from collections.abc import Sequence

from msgspec.structs import astuple, replace

from analyzers.evidence import HarnessRun, Sample
from fuzzcore.engine.ledger import JobReport
from fuzzcore.engine.vault import Proof

# One job that has decided everything has done so for all. A report that says `interrupted` is a lost job's last.
ENDINGS = ("decided", "budget", "executions")


def ending(reports: Sequence[JobReport]) -> str:
    return next((ended for ended in ENDINGS if any(report.ended == ended for report in reports)), ENDINGS[0])


def harnesses(reports: Sequence[JobReport]) -> tuple[HarnessRun, ...]:
    return tuple(
        replace(
            max(runs, key=lambda run: run.mode == "fork"),
            executions=sum(run.executions for run in runs),
            corpus=max(run.corpus for run in runs),
        )
        for runs in zip(*(report.harnesses for report in reports), strict=True)
    )


def timeline(reports: Sequence[JobReport]) -> tuple[Sample, ...]:
    """At the moments of the longest job. Jobs share what they find, so only their runs add up."""
    moments = max((report.timeline for report in reports), key=lambda samples: samples[-1].seconds, default=())
    merged = []
    for moment in moments:
        _, runs, *found = zip(*(astuple(_at(report, moment.seconds)) for report in reports), strict=True)
        merged.append(Sample(moment.seconds, sum(runs), *map(max, found)))
    return tuple(merged)


def executions_until(proof: Proof, reports: Sequence[JobReport]) -> int:
    """Exact with one job. With several, the others' runs are counted up to their last sample before the proof."""
    return proof.executions + sum(
        _at(report, proof.seconds).executions for report in reports if report.job != proof.job
    )


def python_share(reports: Sequence[JobReport]) -> float:
    seconds = sum(report.seconds for report in reports)
    return round(sum(report.python_seconds for report in reports) / seconds, 4) if seconds else 0.0


def _at(report: JobReport, seconds: float) -> Sample:
    position = bisect_right(report.timeline, seconds, key=lambda sample: sample.seconds)
    return report.timeline[position - 1] if position else Sample(0, 0, 0, 0, 0)
