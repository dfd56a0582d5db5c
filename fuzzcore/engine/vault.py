"""What a campaign writes as it goes, so that nothing found is lost and other jobs can share it."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from analyzers.errors import AuditError
from analyzers.evidence import Status
from analyzers.model import BugClass, Frame
from fuzzcore.engine.conditions import Conditions
from fuzzcore.files import DIGEST_BYTES, digest, load, save, write_atomic

CORPUS, REPRODUCERS, CRASHES = "corpus", "reproducers", "crashes"
# Only corpus files with such a name are ever pruned: not the user's own, nor a finding's former reproducer.
PRUNABLE = re.compile(rf"[0-9a-f]{{{2 * DIGEST_BYTES}}}")
FORMER = "reproducer-"
# For each harness. Only the code that today's findings need gives feedback, so an input that adds nothing now may
# serve a later report. This many still load within seconds.
SPARE_INPUTS = 5000
SPARE_BYTES = 128 << 20


class Proof(Struct, frozen=True):
    """An input that fails on a sanitizer build: for the finding with this id, or else as a crash of its own."""

    id: str
    harness: str
    data: bytes
    conditions: Conditions
    # None for a crash that no finding reported.
    status: Status | None
    kind: str
    bug_class: BugClass
    signature: str
    frame: Frame | None
    report: str
    seconds: float
    executions: int
    job: str = ""
    minimized: bool = False

    @property
    def path(self) -> str:
        """Of the input, in the output folder."""
        return f"{REPRODUCERS if self.status else CRASHES}/{self.id}"


class Record(Struct, frozen=True):
    """How to run a stored input again, in the file beside it. Every later release reads it, so it holds no more."""

    harness: str = ""
    conditions: Conditions = Conditions()
    status: Status | None = None
    bug_class: BugClass = BugClass.ANY
    # The digest of the input when it was minimized, so that one put in its place is not taken for minimized.
    minimized: str | None = None


class Stored(NamedTuple):
    """An input that failed in this or an earlier audit. It proves nothing until it has been run again."""

    id: str
    path: str
    data: bytes
    harness: str
    conditions: Conditions
    status: Status | None
    bug_class: BugClass
    minimized: bool


class Vault:
    """`out` lasts from audit to audit, and `run` holds what this one has proved."""

    def __init__(self, out: Path, run: Path) -> None:
        self.out, self._proofs = out, run / "proofs"
        self._seen: set[str] = set()
        self._kept: set[Path] = set()
        self.corpus = functools.cache(self._corpus)

    def _corpus(self, harness: str) -> Path:
        name = re.sub(r"[^\w.-]+", "_", harness, flags=re.ASCII).strip("._")[:40]
        return self.out / CORPUS / f"{name}-{digest(harness)[:8]}"

    def keep(self, harness: str, data: bytes) -> None:
        """A file's time says when its input last added something."""
        path = self.corpus(harness) / digest(data)
        if path not in self._kept:
            self._kept.add(path)
            self._seen.add(str(path))
            with suppress(OSError):
                if path.stat().st_size == len(data):
                    os.utime(path)
                    return
            write_atomic(path, data)

    def new_inputs(self, folder: Path, most: int) -> list[bytes]:
        """What earlier audits and other jobs have put in a corpus folder since the last call, shortest first."""
        inputs = []
        for path in self._new_files(folder):
            with suppress(OSError), open(path, "rb") as file:
                inputs.append(file.read(most))
        return sorted(inputs, key=lambda data: (len(data), data))

    def unclaimed(self, harnesses: Sequence[str]) -> list[Path]:
        """The corpus folders of harnesses that have since been renamed or dropped."""
        return sorted(set(filter(Path.is_dir, (self.out / CORPUS).glob("*"))) - set(map(self.corpus, harnesses)))

    def prune(self, since: float, harnesses: int) -> None:
        """Of the inputs that have added nothing since then, delete the longest idle beyond the allowance."""
        files = ((path.stat(), path) for path in (self.out / CORPUS).glob("*/*") if PRUNABLE.fullmatch(path.name))
        idle = sorted((-status.st_mtime, status.st_size, path) for status, path in files if status.st_mtime < since)
        total = 0
        for count, (_, size, path) in enumerate(idle, start=1):
            total += size
            if count > harnesses * SPARE_INPUTS or total > harnesses * SPARE_BYTES:
                path.unlink()
        for folder in (self.out / CORPUS).glob("*"):
            with suppress(OSError):
                folder.rmdir()

    def prove(self, proof: Proof) -> None:
        self.store(proof)
        save(self._proofs / f"{proof.id}.{proof.status}.{proof.job}.json", proof)

    def new_proofs(self) -> list[Proof]:
        return [load(Path(path), Proof) for path in self._new_files(self._proofs)]

    def store(self, proof: Proof) -> None:
        """An input that this replaces still joins the corpus, so none is ever lost."""
        path = self.out / proof.path
        if path.exists() and (older := path.read_bytes()) != proof.data:
            self.keep(proof.harness, older)
        write_atomic(path, proof.data)
        minimized = digest(proof.data) if proof.minimized else None
        record = Record(proof.harness, proof.conditions, proof.status, proof.bug_class, minimized)
        save(self.out / f"{proof.path}.json", record)

    def retire(self, stored: Stored) -> None:
        """A finding's reproducer stays in the corpus for good, and shows at once if its bug comes back."""
        name = (FORMER if stored.status else "") + digest(stored.data)
        write_atomic(self.corpus(stored.harness) / name, stored.data)
        for path in (stored.path, f"{stored.path}.json"):
            (self.out / path).unlink(missing_ok=True)

    def stored(self) -> Iterator[Stored]:
        for folder in (REPRODUCERS, CRASHES):
            for path in sorted((self.out / folder).glob("*.json")):
                if path.with_suffix("").is_file():
                    data, record = path.with_suffix("").read_bytes(), _read_record(path)
                    how = record.harness, record.conditions, record.status, record.bug_class
                    yield Stored(path.stem, f"{folder}/{path.stem}", data, *how, record.minimized == digest(data))

    def _new_files(self, folder: Path) -> list[str]:
        try:
            with os.scandir(folder) as entries:
                new = sorted(e.path for e in entries if e.path not in self._seen and not e.name.startswith("."))
        except FileNotFoundError:
            return []
        self._seen.update(new)
        return new


def _read_record(path: Path) -> Record:
    """Without its record, an input is still tried on every harness."""
    try:
        return load(path, Record)
    except AuditError:
        return Record(status=Status.VALIDATED if path.parent.name == REPRODUCERS else None)
