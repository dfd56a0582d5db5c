"""What a campaign writes as it goes, so that nothing found is lost and other jobs can share it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from analyzers.evidence import Status
from analyzers.model import BugClass, Frame
from fuzzcore.engine.conditions import Conditions
from fuzzcore.files import digest, load, save, write_atomic

CORPUS, REPRODUCERS, CRASHES = "corpus", "reproducers", "crashes"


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


class Vault:
    """`out` lasts from audit to audit, and `run` holds what this one has proved."""

    def __init__(self, out: Path, run: Path) -> None:
        self.out, self._proofs = out, run / "proofs"
        self._seen: set[str] = set()

    def corpus(self, harness: str) -> Path:
        name = re.sub(r"[^\w.-]+", "_", harness, flags=re.ASCII).strip("._")[:40]
        return self.out / CORPUS / f"{name}-{digest(harness)[:8]}"

    def keep(self, harness: str, data: bytes) -> None:
        path = self.corpus(harness) / digest(data)
        if str(path) not in self._seen:
            self._seen.add(str(path))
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

    def prove(self, proof: Proof) -> None:
        self.store(proof)
        save(self._proofs / f"{proof.id}.{proof.status}.{proof.job}.json", proof)

    def new_proofs(self) -> list[Proof]:
        return [load(Path(path), Proof) for path in self._new_files(self._proofs)]

    def store(self, proof: Proof) -> None:
        """An input that this replaces still joins the corpus, so none is ever lost."""
        record = self.out / f"{proof.path}.json"
        if record.exists() and (older := load(record, Proof)).data != proof.data:
            self.keep(older.harness, older.data)
        save(record, proof)
        write_atomic(self.out / proof.path, proof.data)

    def retire(self, proof: Proof) -> None:
        self.keep(proof.harness, proof.data)
        for name in (proof.path, f"{proof.path}.json"):
            (self.out / name).unlink(missing_ok=True)

    def stored(self) -> Iterator[Proof]:
        for folder in (REPRODUCERS, CRASHES):
            for path in sorted((self.out / folder).glob("*.json")):
                yield load(path, Proof)

    def _new_files(self, folder: Path) -> list[str]:
        try:
            with os.scandir(folder) as entries:
                new = sorted(e.path for e in entries if e.path not in self._seen and not e.name.startswith("."))
        except FileNotFoundError:
            return []
        self._seen.update(new)
        return new
