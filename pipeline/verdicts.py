"""The contents of `verdicts.json`. Paths in it are relative to the source tree where they lie inside it."""

from enum import StrEnum

from msgspec import Struct

from analyzers.evidence import Evidence, HarnessRun, Sample, Status
from analyzers.model import BugClass, Frame

FORMAT = 1


class History(StrEnum):
    """How a verdict compares with the last audit into the same folder."""

    # Not in the last audit, or it has a reproducer now and had none then.
    NEW = "new"
    UNCHANGED = "unchanged"
    # It had a reproducer, which no longer fails.
    FIXED = "fixed"


class Verdict(Struct, frozen=True):
    id: str
    report: str
    tool: str
    rule: str | None
    bug_class: BugClass
    file: str | None
    line: int | None
    message: str
    validated: bool
    status: Status
    # Relative to the output folder.
    reproducer: str | None
    seconds: float | None
    executions: int | None
    # Why the finding has this status, in a sentence or two.
    reason: str
    history: History = History.NEW
    # The file is one that the build compiled. No other file that a report names is ever opened or quoted.
    compiled: bool = False
    harness: str | None = None
    conditions: tuple[str, ...] = ()
    sanitizer_report: str | None = None
    matched_frame: Frame | None = None
    replay: str | None = None
    evidence: Evidence = Evidence()
    # Ids of the other crashes on this finding's line.
    crashes: tuple[str, ...] = ()


class OtherCrash(Struct, frozen=True):
    """A distinct failure that no finding reported. `kind` is the sanitizer's name for it, or `timeout`."""

    id: str
    kind: str
    bug_class: BugClass
    function: str | None
    file: str | None
    line: int | None
    harness: str
    reproducer: str
    conditions: tuple[str, ...]
    sanitizer_report: str
    replay: str


class Summary(Struct, frozen=True):
    """The audit as a whole."""

    version: str
    # ISO 8601, in UTC.
    started: str
    source: str
    budget: float
    seconds: float
    executions: int
    jobs: int
    seed: int
    # Why fuzzing ended: `budget`, `executions`, `decided` or `interrupted`.
    ended: str
    # Results that were suppressed, passing or filtered out.
    left_out: int = 0
    harnesses: tuple[HarnessRun, ...] = ()
    timeline: tuple[Sample, ...] = ()
    # Wall-clock seconds of each stage that ran.
    stages: dict[str, float] = {}
    # The share of fuzzing time spent in Python, outside the program.
    python_share: float = 0.0


class Verdicts(Struct, frozen=True):
    format: int
    findings: tuple[Verdict, ...]
    other_crashes: tuple[OtherCrash, ...]
    audit: Summary
    # Findings that had a reproducer in the last audit, which no longer fails, and are in no report now.
    no_longer_reported: tuple[Verdict, ...] = ()
