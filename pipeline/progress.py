"""What an audit is doing now, told through small files in one folder.

Tasks and fuzzing jobs are separate processes, perhaps on other machines. Each replaces only its own files, so none
needs a lock, and a reader sees every file whole.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from analyzers.errors import AuditError
from analyzers.evidence import Status
from fuzzcore.files import digest, write_atomic
from pipeline.render.statuses import RANK


class _Stage(Struct, frozen=True, tag="stage"):
    name: str
    started: float
    state: Literal["started", "done", "failed"]
    seconds: float = 0.0


class _Job(Struct, frozen=True, tag="job"):
    seconds: float
    budget: float
    executions: int
    states: dict[str, Status]


class _Findings(Struct, frozen=True, tag="findings"):
    labels: dict[str, str]
    states: dict[str, Status]


class _Note(Struct, frozen=True, tag="note"):
    at: float
    text: str


_Record = _Stage | _Job | _Findings | _Note
_DECODER: msgspec.json.Decoder[_Record] = msgspec.json.Decoder(_Record)


class Snapshot(Struct, frozen=True):
    # Seconds that each finished stage took, and that each running one has taken so far, in the order of their start.
    stages: dict[str, float] = {}
    running: dict[str, float] = {}
    failed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    states: dict[str, Status] = {}
    # Fuzzing, over all jobs. `budget` is 0 until the first of them reports.
    seconds: float = 0.0
    budget: float = 0.0
    executions: int = 0


class Progress:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._seen: dict[str, tuple[tuple[int, int, int], _Record]] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started, clock = time.time(), time.monotonic()
        self._write(f"stage {name}", _Stage(name, started, "started"))
        state: Literal["done", "failed"] = "failed"
        try:
            yield
            state = "done"
        finally:
            self._write(f"stage {name}", _Stage(name, started, state, time.monotonic() - clock))

    def fuzzing(self, job: str, seconds: float, budget: float, executions: int, states: Mapping[str, Status]) -> None:
        self._write(f"job {job}", _Job(float(seconds), float(budget), int(executions), dict(states)))

    def findings(self, labels: Mapping[str, str], states: Mapping[str, Status]) -> None:
        self._write("findings", _Findings({key: _encodable(text) for key, text in labels.items()}, dict(states)))

    def note(self, text: str) -> None:
        """Tell the user something once, however many jobs say it."""
        name = f"note {text}"
        if not self._path(name).exists():
            self._write(name, _Note(time.time(), _encodable(text)))

    def read(self) -> Snapshot:
        records = self._records()
        stages = sorted((r for r in records if isinstance(r, _Stage)), key=lambda stage: stage.started)
        notes = sorted((r for r in records if isinstance(r, _Note)), key=lambda note: note.at)
        jobs = [r for r in records if isinstance(r, _Job)]
        findings = next((r for r in records if isinstance(r, _Findings)), _Findings({}, {}))
        states = dict(findings.states)
        for job in jobs:
            for key, status in job.states.items():
                if key not in states or RANK[status] < RANK[states[key]]:
                    states[key] = status
        return Snapshot(
            stages={stage.name: stage.seconds for stage in stages if stage.state == "done"},
            running={s.name: max(0.0, time.time() - s.started) for s in stages if s.state == "started"},
            failed=tuple(stage.name for stage in stages if stage.state == "failed"),
            notes=tuple(note.text for note in notes),
            labels=findings.labels,
            states=states,
            seconds=max((job.seconds for job in jobs), default=0.0),
            budget=max((job.budget for job in jobs), default=0.0),
            executions=sum(job.executions for job in jobs),
        )

    def _path(self, name: str) -> Path:
        return self.folder / f"{digest(name)}.json"

    def _write(self, name: str, record: _Record) -> None:
        # A full disk is for the work itself to report: failing here would hide the error of a stage.
        with suppress(AuditError):
            write_atomic(self._path(name), msgspec.json.encode(record))

    def _records(self) -> list[_Record]:
        """Every record in the folder, decoding only the files that changed since the last call."""
        seen = {}
        with suppress(OSError), os.scandir(self.folder) as entries:
            for entry in entries:
                if not entry.name.endswith(".json"):
                    continue
                with suppress(OSError, msgspec.DecodeError):
                    stat = entry.stat()
                    version = (stat.st_ino, stat.st_mtime_ns, stat.st_size)
                    known = self._seen.get(entry.name)
                    if known is None or known[0] != version:
                        known = version, _DECODER.decode(Path(entry.path).read_bytes())
                    seen[entry.name] = known
        self._seen = seen
        return [record for _, record in seen.values()]


def _encodable(text: str) -> str:
    """File names that are not UTF-8 arrive with lone surrogates, which JSON cannot hold."""
    return text.encode(errors="backslashreplace").decode()
