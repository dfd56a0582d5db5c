"""Hashes of all that a build or a plan depends on. While one stays the same, its stages are not redone."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

import analyzers
import fuzzcore
from analyzers.errors import AuditError
from analyzers.features import Feature
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.build.tree import fingerprint
from fuzzcore.build.workspace import Workspace
from fuzzcore.files import digest, save, write_atomic
from pipeline.config import Config
from pipeline.store import Store, load_or

Stamp = tuple[int, int]


class Outside(Struct):
    """What the build read from outside the source tree. `epoch` is replaced when one of them has changed."""

    epoch: str = ""
    stamps: dict[str, Stamp] = {}


def source_key(config: Config, store: Store) -> str:
    toolchain = None
    # A missing compiler is for the build to report, as its own failure.
    with suppress(AuditError):
        toolchain = Toolchain.find()
    source = fingerprint(config.source, _not_source(config))
    variables = Workspace(store.work, Path(config.source)).environment(config.build, (), None, 1)
    recipe = config.source, config.out, config.build, [harness.run for harness in config.harnesses], variables
    return digest(_our_code(), repr(toolchain), source, recipe, _epoch(store), _builds_identity(store))


def plan_key(config: Config, source_key: str) -> str:
    reports = [(report, _stamp(report)) for report in config.reports]
    selective = Feature.REQUIRED_CODE not in config.without
    return digest(source_key, reports, config.folder, config.filters, config.classes, selective)


def note_outside_files(config: Config, store: Store, files: tuple[str, ...]) -> None:
    path = store.work / "outside.json"
    stamps = {file: _stamp(file) for file in files if not Path(file).is_relative_to(config.source)}
    save(path, Outside(load_or(path, Outside, Outside()).epoch, stamps))


def _not_source(config: Config) -> list[str]:
    """What may lie in the tree and changes from audit to audit, unless the build names it, as it may a patch."""
    logs = [os.path.realpath(f"/proc/self/fd/{number}") for number in (1, 2)]
    own = [config.file, *config.reports, *logs]
    return [config.out, *(path for path in own if os.path.basename(path) not in config.build)]


def _our_code() -> list[object]:
    packages = [Path(package.__path__[0]) for package in (analyzers, fuzzcore)]
    stages = [_stamp(Path(__file__).with_name(name)) for name in ("stages.py", "ingest.py")]
    return [*stages, *(fingerprint(package, list(package.rglob("__pycache__"))) for package in packages)]


def _epoch(store: Store) -> str:
    path = store.work / "outside.json"
    outside = load_or(path, Outside, None)
    if outside is None or any(_stamp(file) != stamp for file, stamp in outside.stamps.items()):
        outside = Outside(secrets.token_hex(8))
        save(path, outside)
    return outside.epoch


def _builds_identity(store: Store) -> Stamp:
    """Builds that were deleted are made again, and so are copied ones: an archive may drop their modes and links."""
    path = store.work / "builds" / "identity"
    if not path.exists():
        write_atomic(path, b"\n")
    return _stamp(path)


def _stamp(file: str | Path) -> Stamp:
    """The time of the last change, which unlike the time of modification cannot be set back."""
    try:
        status = os.stat(file)
    except OSError:
        return 0, 0
    return status.st_size, status.st_ctime_ns
