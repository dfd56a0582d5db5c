"""The output folder: its format, who may use it, and what becomes of the last audit's results."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar

from msgspec import Struct, json

from analyzers.errors import AuditError, InputError
from fuzzcore.build.tree import MARKER, remove_tree
from fuzzcore.engine.vault import CORPUS, CRASHES, REPRODUCERS
from fuzzcore.files import load, save
from pipeline import locks
from pipeline.verdicts import FORMAT, Verdicts

T = TypeVar("T")
D = TypeVar("D")

VERDICTS = "verdicts.json"
# verdicts.json goes first and comes back last, so that it never stands beside another audit's reports.
OUTPUTS = (VERDICTS, "verdicts.sarif", "report.html", "summary.md")
PREVIOUS, WORK = "previous", "work"
# The processes of an audit that was just killed take a moment to follow it.
LOCK_PATIENCE = 3.0
# What `fuzzcore.files.replacing` leaves when its process is killed, and the folders in which it is used.
DRAFT = f".{'[0-9a-f]' * 16}.tmp"
DRAFT_FOLDERS = (".", f"{CORPUS}/*", REPRODUCERS, CRASHES, WORK, f"{WORK}/builds/*")


class Marker(Struct):
    format: int


class Holder(Struct, frozen=True):
    """The audit that uses the folder. Others with the same `team` are its fellow workers; none has an empty one."""

    name: str
    team: str
    run: str


class Store:
    def __init__(self, out: Path) -> None:
        self.out, self.work = out, out / WORK

    def check(self) -> None:
        if not (self.out / MARKER).is_file():
            raise InputError(f"{self.out} is not the output folder of an audit")
        if (found := load_or(self.out / MARKER, Marker, Marker(FORMAT)).format) > FORMAT:
            raise InputError(f"{self.out} has format {found}, from a newer vouchfuzz; this one reads up to {FORMAT}")

    def create(self) -> None:
        """A folder may hold the user's own files, but none under a name that we would replace or delete."""
        names = (*OUTPUTS, PREVIOUS, WORK, CORPUS, REPRODUCERS, CRASHES)
        # The marker comes first, so names that a fellow worker has just made are never seen without it.
        taken = [name for name in names if os.path.lexists(self.out / name)]
        if taken and not (self.out / MARKER).exists():
            raise InputError(f"{self.out} already holds `{taken[0]}`, which no audit wrote; choose another --out")
        if not load_or(self.out / MARKER, Marker, None):
            # In place, since a fellow worker may already be clearing drafts away.
            self.out.mkdir(parents=True, exist_ok=True)
            (self.out / MARKER).write_bytes(json.encode(Marker(FORMAT)))
        self.check()

    @contextmanager
    def claim(self, team: str, run: str) -> Iterator[Holder]:
        """Use the folder until `release`, or until this process and its children have ended. Yields whose audit it is.

        Nobody else can claim it during the block, in which a new audit makes itself ready to be joined.
        """
        with locks.holding(self.work / "gate"):
            lock = (self.work / "lock").open("ab")
            try:
                holder = self._holder(lock, team, run)
                locks.take(lock, fcntl.LOCK_SH)
                yield holder
            except BaseException:
                lock.close()
                raise
        _claims[self.out] = lock

    def release(self) -> None:
        """For a process that goes on after its audit."""
        if lock := _claims.pop(self.out, None):
            with lock:
                locks.take(lock, fcntl.LOCK_UN)

    def _holder(self, lock: IO[bytes], team: str, run: str) -> Holder:
        record, deadline = self.work / "holder.json", time.monotonic() + LOCK_PATIENCE
        while not locks.take(lock, fcntl.LOCK_EX | fcntl.LOCK_NB):
            holder = load(record, Holder)
            if team and holder.team == team:
                return holder
            if time.monotonic() > deadline:
                differs = ", with other settings" if team and holder.team else ""
                raise InputError(f"another audit is using {self.out}{differs}: {holder.name}")
            time.sleep(0.05)
        self._clear_up()
        holder = Holder(f"process {os.getpid()} on {socket.gethostname()}, since {time.ctime()}", team, run)
        save(record, holder)
        return holder

    def _clear_up(self) -> None:
        """Before anything is written, since the disk may be full. The last verdicts must not look like this audit's."""
        remove_tree(self.work / "runs")
        for folder in list(self.work.glob("builds/*/relink-*")):
            remove_tree(folder)
        for draft in [draft for folder in DRAFT_FOLDERS for draft in self.out.glob(f"{folder}/{DRAFT}")]:
            draft.unlink()
        (self.out / PREVIOUS).mkdir(exist_ok=True)
        for name in OUTPUTS:
            with suppress(FileNotFoundError):
                os.replace(self.out / name, self.out / PREVIOUS / name)

    def previous(self) -> Verdicts | None:
        return load_or(self.out / PREVIOUS / VERDICTS, Verdicts, None)


# The open lock of each folder that this process has claimed.
_claims: dict[Path, IO[bytes]] = {}


def load_or(path: Path, type: type[T], default: D) -> T | D:
    """For a file that an audit can do without, if it is missing or a crash of the machine tore it."""
    try:
        return load(path, type)
    except (FileNotFoundError, AuditError):
        return default
