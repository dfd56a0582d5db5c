"""The words that every output uses for the statuses and for the audit as a whole."""

from collections import Counter
from collections.abc import Iterable

from analyzers.evidence import Status
from pipeline.render.text import counted, duration
from pipeline.verdicts import History, Summary, Verdict, Verdicts

MEANINGS = {
    Status.VALIDATED: "the reported bug happened",
    Status.OTHER_PATH: "that bug happened on that line, through other callers",
    Status.REACHED: "the line ran and did not fail",
    Status.NOT_REACHED: "the line never ran",
    Status.UNREACHABLE: "no harness has a path to it",
    Status.NOT_BUILT: "the line has no code in this build",
    Status.NOT_OBSERVABLE: "no run-time check can show it",
}
# Status is declared from the furthest to the least far.
RANK = {status: rank for rank, status in enumerate(Status)}
CAUTION = "A finding without a reproducer may still be a real bug: fuzzing cannot show that code is safe."
NO_LONGER_REPORTED = "Fixed, and in no report any more"

_ENDINGS = {
    "budget": "the budget was spent",
    "executions": "the limit on runs was reached",
    "decided": "nothing was left to decide",
    "interrupted": "it was interrupted",
}


def tally(statuses: Iterable[Status]) -> dict[Status, int]:
    """How many there are of each status that occurs, the furthest first."""
    counts = Counter(statuses)
    return {status: counts[status] for status in Status if counts[status]}


def by_urgency(findings: Iterable[Verdict]) -> list[Verdict]:
    """The furthest status first, and in it the changed before the unchanged; else in report order."""
    return sorted(findings, key=lambda verdict: (RANK[verdict.status], verdict.history is History.UNCHANGED))


def is_rerun(verdicts: Verdicts) -> bool:
    """In a first audit everything is new, which is not worth saying."""
    return any(verdict.history is not History.NEW for verdict in (*verdicts.findings, *verdicts.no_longer_reported))


def headline(verdicts: Verdicts) -> str:
    if not verdicts.findings:
        return "The reports hold no findings to audit"
    counts = Counter(verdict.status for verdict in verdicts.findings)
    text = f"{counts[Status.VALIDATED]:,} of {counted(len(verdicts.findings), 'finding')} validated"
    if counts[Status.OTHER_PATH]:
        text += f", {counts[Status.OTHER_PATH]:,} more reproduced by another path"
    return text


def changes(verdicts: Verdicts) -> str | None:
    """What differs from the last audit, if there was one."""
    if not is_rerun(verdicts):
        return None
    counts = Counter(verdict.history for verdict in (*verdicts.findings, *verdicts.no_longer_reported))
    return "Since the last audit: " + ", ".join(f"{counts[history]:,} {history}" for history in History) + "."


def effort(audit: Summary) -> str:
    """How much fuzzing the verdicts rest on, and why it stopped."""
    ending = _ENDINGS.get(audit.ended, audit.ended)
    text = f"Fuzzed for {duration(audit.seconds)} ({counted(audit.executions, 'run')}) and stopped because {ending}."
    if not audit.executions:
        text = f"Nothing was fuzzed: {ending}."
    if audit.left_out:
        text += f" Left out as suppressed, passing or filtered: {counted(audit.left_out, 'result')}."
    return text
