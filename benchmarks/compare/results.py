"""The results folder: a file for each finished trial, so that a run resumes and the peers' trials are reused."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from benchmarks.compare.cases import Bug
from benchmarks.compare.peer import Campaign
from fuzzcore import files


class Mode(StrEnum):
    """What one audit of ours is given. A peer is given nothing, so its campaigns serve both."""

    SINGLE = "single"
    TOGETHER = "together"


class Record(Struct, frozen=True):
    """`key` hashes all that the record depends on. One with another key is stale, and is measured again."""

    key: str


class Trial(Record, frozen=True):
    # For each bug by name, the seconds until its first validated crash, or None for a miss.
    seconds: dict[str, float | None]
    build_seconds: float
    executions: int
    # The tool's version, and the machine.
    version: str
    hardware: str

    def describe(self, title: str) -> str:
        found = (f"{bug} {'missed' if time is None else f'{time:.2f} s'}" for bug, time in self.seconds.items())
        return f"{title}: {', '.join(found)} ({self.executions:,} runs)"


class PeerRun(Record, frozen=True):
    """A peer's campaign before it is judged, kept so that new dumps or a new rule need no new fuzzing."""

    campaign: Campaign
    build_seconds: float
    version: str
    hardware: str


R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Results:
    root: Path
    budget: float

    @property
    def folder(self) -> Path:
        return self.root / f"{self.budget:g}s"

    @property
    def work(self) -> Path:
        """Builds, and the output folder of each last trial. It may be deleted between runs."""
        return self.root / "work"

    def trial(self, tool: str, case: str, scope: str, number: int) -> Path:
        return self.folder / tool / case / scope / f"{number}.json"


PEER_RUNS = "campaigns"
PEER_TRIALS = "judged"


def scope_of(bugs: tuple[Bug, ...]) -> str:
    """The folder of our audits of exactly these bugs."""
    return f"only-{bugs[0].name}" if len(bugs) == 1 else f"together-{files.digest(sorted(bug.name for bug in bugs))}"


def groups(bugs: tuple[Bug, ...], mode: Mode) -> list[tuple[Bug, ...]]:
    """The bugs of one case, divided into audits."""
    return [(bug,) for bug in bugs] if mode == Mode.SINGLE else [bugs]


def current(path: Path, kind: type[R], key: str) -> R | None:
    record = files.load(path, kind) if path.is_file() else None
    return record if record and record.key == key else None
