"""One job's clock and accounts: what has been spent, what has been proved, and when to stop."""

import time
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from analyzers.evidence import Evidence, HarnessRun, Sample, Status
from fuzzcore.engine.vault import Proof, Vault

# How long past the budget the inputs that are already suspect may still be examined.
GRACE_SECONDS = 0.5


class Job(Struct, frozen=True):
    name: str
    seed: int
    budget: float
    executions: int | None
    # Other jobs share its corpus and its proofs.
    has_peers: bool
    out: Path
    run: Path
    # Fuzzing that this audit did before the job started, when it takes over from one that was lost.
    head_start: float = 0.0


class JobReport(Struct, frozen=True):
    job: str
    seconds: float
    executions: int
    ended: str
    python_seconds: float
    harnesses: tuple[HarnessRun, ...]
    timeline: tuple[Sample, ...]
    # By the finding's id, for those that some harness can reach.
    evidence: dict[str, Evidence]


class Ledger:
    def __init__(self, job: Job, interrupted: Callable[[], bool]) -> None:
        self.job, self.vault = job, Vault(job.out, job.run)
        self.executions = 0
        self.statuses: dict[str, Status] = {}
        self.crashes: set[str] = set()
        self._interrupted = interrupted
        self._unwritten: list[tuple[str, bytes]] = []
        self._minimized = {(proof.id, proof.data) for proof in self.vault.stored() if proof.minimized}
        self.start_clock()

    def start_clock(self) -> None:
        self._started = time.monotonic() - self.job.head_start

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def runs_left(self) -> int:
        return max(self.job.executions - self.executions, 0) if self.job.executions else 2**62

    def ending(self) -> str | None:
        """Why the job must stop now, if it must."""
        if self._interrupted():
            return "interrupted"
        return "executions" if not self.runs_left else "budget" if self.seconds >= self.job.budget else None

    def must_abandon(self) -> bool:
        """Work in hand is finished when the runs are used up, but not when the time is."""
        return self._interrupted() or self.seconds >= self.job.budget + GRACE_SECONDS

    @property
    def validated(self) -> int:
        return sum(status == Status.VALIDATED for status in self.statuses.values())

    def is_validated(self, finding: str) -> bool:
        return self.statuses.get(finding) == Status.VALIDATED

    def wants(self, name: str, status: Status | None) -> bool:
        if status is None:
            return name not in self.crashes
        return self.statuses.get(name) not in (status, Status.VALIDATED)

    def keep(self, harness: str, data: bytes) -> None:
        self._unwritten.append((harness, data))

    def flush(self) -> None:
        """Corpus files are written several times a second, and not between a batch and the next."""
        while self._unwritten:
            self.vault.keep(*self._unwritten.pop())

    def prove(self, proof: Proof) -> None:
        self.note(proof)
        spent = {"seconds": round(self.seconds, 4), "executions": self.executions, "job": self.job.name}
        self.vault.prove(replace(proof, minimized=(proof.id, proof.data) in self._minimized, **spent))

    def note(self, proof: Proof) -> None:
        if proof.status is None:
            self.crashes.add(proof.id)
        elif self.wants(proof.id, proof.status):
            self.statuses[proof.id] = proof.status
