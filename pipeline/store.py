"""The output folder: its format, who may use it, and what becomes of the last audit's results."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from analyzers.errors import AuditError, InputError
from fuzzcore.build.tree import MARKER
from fuzzcore.engine.vault import CORPUS, CRASHES, REPRODUCERS
from fuzzcore.files import load, save
from pipeline.verdicts import FORMAT, Verdicts

VERDICTS = "verdicts.json"
# verdicts.json goes first and comes back last, so that it never stands beside another audit's reports.
OUTPUTS = (VERDICTS, "verdicts.sarif", "report.html", "summary.md")
PREVIOUS, WORK = "previous", "work"
# The processes of an audit that was just killed take a moment to follow it.
LOCK_PATIENCE = 3.0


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
        if (found := load(self.out / MARKER, Marker).format) > FORMAT:
            raise InputError(f"{self.out} has format {found}, from a newer vouchfuzz; this one reads up to {FORMAT}")

    def create(self) -> None:
        """A folder may hold the user's own files, but none under a name that we would replace or delete."""
        if not (self.out / MARKER).exists():
            for name in (*OUTPUTS, PREVIOUS, WORK, CORPUS, REPRODUCERS, CRASHES):
                if os.path.lexists(self.out / name) and not (self.out / MARKER).exists():
                    raise InputError(f"{self.out} already holds `{name}`, which no audit wrote; choose another --out")
            save(self.out / MARKER, Marker(FORMAT))
        self.check()
        self.work.mkdir(exist_ok=True)

    @contextmanager
    def claim(self, team: str, run: str) -> Iterator[Holder]:
        """Use the folder until this process and its children have ended. Yields whose audit it is.

        Nobody else can claim it during the block, in which a new audit makes itself ready to be joined.
        """
        with (self.work / "gate").open("w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            lock = os.open(self.work / "lock", os.O_RDWR | os.O_CREAT, 0o666)
            try:
                holder = self._holder(lock, team, run)
                fcntl.flock(lock, fcntl.LOCK_SH)
                yield holder
            except BaseException:
                os.close(lock)
                raise
            finally:
                fcntl.flock(gate, fcntl.LOCK_UN)
        self._lock = lock

    def release(self) -> None:
        """For a process that goes on after its audit."""
        with suppress(AttributeError):
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    def _holder(self, lock: int, team: str, run: str) -> Holder:
        record, deadline = self.work / "holder.json", time.monotonic() + LOCK_PATIENCE
        while not _try_lock(lock):
            holder = load(record, Holder)
            if team and holder.team == team:
                return holder
            if time.monotonic() > deadline:
                raise InputError(f"another audit is using {self.out}: {holder.name}")
            time.sleep(0.05)
        holder = Holder(f"process {os.getpid()} on {socket.gethostname()}, since {time.ctime()}", team, run)
        save(record, holder)
        return holder

    def set_aside_outputs(self) -> None:
        """If this audit fails, the last one's verdicts must not look like its own."""
        (self.out / PREVIOUS).mkdir(exist_ok=True)
        for name in OUTPUTS:
            with suppress(FileNotFoundError):
                os.replace(self.out / name, self.out / PREVIOUS / name)

    def previous(self) -> Verdicts | None:
        path = self.out / PREVIOUS / VERDICTS
        return load(path, Verdicts) if path.exists() else None


def _try_lock(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise AuditError(f"cannot lock the output folder: {error.strerror}") from error
    return True
