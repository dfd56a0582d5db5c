"""A case is a folder: one harness with its `audit.yaml`, and a dump for each public bug that it can reach."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import yaml
from msgspec import Struct

from analyzers.errors import InputError
from fuzzcore.files import digest, write_atomic
from pipeline import config

CASES = Path(__file__).parent.parent / "cases"
CANARY = Path(__file__).with_name("canary")
BugSet = Literal["tuning", "held-out", "all"]


class PeerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """What suits the peers best on one harness. `benchmarks/cases/README.md` has the trials behind the defaults."""

    # The checks that the case's bugs need beside ASan, and no others: each one slows a peer and ends runs early.
    ubsan: tuple[str, ...] = ()
    # Larger allocations fail, which spares a peer the inputs that declare a huge image.
    allocation_mb: int = 2
    afl_timeout_ms: int = 20
    afl_trim: bool = False
    libfuzzer_flags: tuple[str, ...] = ()


class _BugEntry(Struct, frozen=True, forbid_unknown_fields=True):
    held_out: bool
    reference: str | None = None


class _CaseFile(Struct, frozen=True, forbid_unknown_fields=True):
    library: str
    package: str
    version: str
    bugs: dict[str, _BugEntry]
    peers: PeerSettings = PeerSettings()


@dataclass(frozen=True)
class Bug:
    case: str
    name: str
    dump: Path
    held_out: bool
    reference: str | None

    @property
    def label(self) -> str:
        return f"{self.case}/{self.name}"


@dataclass(frozen=True)
class Case:
    folder: Path
    library: str
    package: str
    version: str
    peers: PeerSettings
    audit: config.Config
    bugs: tuple[Bug, ...]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def harness(self) -> config.Harness:
        return self.audit.harnesses[0]

    def chosen(self, which: BugSet) -> tuple[Bug, ...]:
        return tuple(bug for bug in self.bugs if which == "all" or bug.held_out == (which == "held-out"))

    def seeds(self) -> list[Path]:
        return [file for seeds in self.harness.seeds for file in _files(Path(seeds))]

    def fingerprint(self) -> str:
        """Changes with whatever a fuzzer is given, other than the dumps."""
        described = self.folder / "case.yaml"
        sources = [file for file in _files(Path(self.audit.source)) if file != described and file.parent.name != "bugs"]
        return digest(self.version, self.audit.build, *(file.read_bytes() for file in [*sources, *self.seeds()]))

    def write_audit(self, bugs: Sequence[Bug], path: Path) -> Path:
        """Write the case's configuration with only these bugs as its reports."""
        document = yaml.safe_load((self.folder / "audit.yaml").read_bytes()) | {
            "source": self.audit.source,
            "harnesses": msgspec.to_builtins([self.harness]),
            "reports": [str(bug.dump) for bug in bugs],
        }
        write_atomic(path, yaml.safe_dump(document).encode())
        return path


def load_case(folder: Path) -> Case:
    folder = folder.resolve()
    path = folder / "case.yaml"
    try:
        written = msgspec.yaml.decode(path.read_bytes(), type=_CaseFile)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: {error}") from error
    dumps = {dump.stem: dump for dump in folder.glob("bugs/*.txt")}
    if unpaired := dumps.keys() ^ written.bugs.keys():
        raise InputError(f"{path}: each bug needs an entry here and a dump in bugs/: {', '.join(sorted(unpaired))}")
    audit = config.load(folder / "audit.yaml")
    if len(audit.harnesses) != 1 or " " in audit.harnesses[0].run:
        raise InputError(f"{folder / 'audit.yaml'}: a case has one harness, a libFuzzer-style program")
    bugs = tuple(
        Bug(folder.name, name, dumps[name], entry.held_out, entry.reference) for name, entry in written.bugs.items()
    )
    return Case(folder, written.library, written.package, written.version, written.peers, audit, bugs)


def load_cases(names: Sequence[str] = ()) -> list[Case]:
    """The cases with these names or in these folders; with no names, all that lie in `CASES`."""
    known = {path.parent.name: path.parent for path in sorted(CASES.glob("*/case.yaml"))}
    if unknown := [name for name in names if name not in known and not Path(name).is_dir()]:
        raise InputError(f"no case named {', '.join(unknown)}; give a folder or one of {', '.join(known)}")
    cases = [load_case(known.get(name, Path(name))) for name in names or known]
    if len({case.name for case in cases}) < len(cases):
        raise InputError("two cases have the same name, under which their results would be mixed")
    return cases


def every_third(labels: Sequence[str]) -> set[str]:
    """The rule that chose the held-out bugs, blind to results: every third label in the order of their SHA-256."""
    return set(sorted(labels, key=lambda label: hashlib.sha256(label.encode()).digest())[2::3])


def _files(path: Path) -> list[Path]:
    """The files at or under a path, less what an audit run by hand has left there."""
    if path.is_file():
        return [path]
    found = sorted(filter(Path.is_file, path.rglob("*")))
    return [file for file in found if "vouchfuzz-out" not in file.relative_to(path).parts]
