"""One audit's settled inputs, and where each of its stages keeps its result.

A build's file is named by a hash of what it depends on, and a campaign's by the run, so a rerun fuzzes again and
rebuilds nothing.
"""

import os
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

import analyzers
import fuzzcore
from analyzers.errors import AuditError
from analyzers.features import Feature
from fuzzcore.build.model import Recipe
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.build.tree import fingerprint, remove_tree
from fuzzcore.files import digest, load, save
from pipeline.config import Config
from pipeline.progress import Progress
from pipeline.store import Store

RECORD = "run.json"
Stamp = tuple[int, int]


class Outside(Struct):
    """The compiled files that lie outside the source tree. `epoch` counts the times that one of them has changed."""

    epoch: int = 0
    stamps: dict[str, Stamp] = {}


class Failure(Struct, frozen=True):
    exit_status: int
    message: str


class Run(Struct, frozen=True):
    id: str
    config: Config
    seed: int
    started: str
    source_key: str
    plan_key: str

    @property
    def store(self) -> Store:
        return Store(Path(self.config.out))

    @property
    def folder(self) -> Path:
        return self.store.work / "runs" / self.id

    @property
    def progress(self) -> Progress:
        return Progress(self.folder / "progress")

    @property
    def recipe(self) -> Recipe:
        config = self.config
        runs = tuple(harness.run for harness in config.harnesses)
        return Recipe(config.source, config.build, runs, config.limits.build, (config.out,))

    def build_folder(self, flavour: str) -> Path:
        return self.store.work / "builds" / flavour

    def result(self, stage: str) -> Path:
        key = self.source_key if stage == "capture" else self.plan_key
        return self.store.work / "results" / stage / f"{key}.json"

    @property
    def stop_request(self) -> Path:
        return self.folder / "stop"

    @property
    def failure(self) -> Path:
        return self.folder / "failure.json"

    def note_outside_files(self, files: tuple[str, ...]) -> None:
        path = self.store.work / "outside.json"
        outside = [file for file in files if not Path(file).is_relative_to(self.config.source)]
        save(path, Outside(load(path, Outside).epoch, {file: _stamp(file) for file in outside}))


def open_run(config: Config, store: Store, shared: bool) -> Run:
    """Start an audit. One that is `shared` through a central scheduler joins the same audit if that is running."""
    new = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"
    try:
        store.create()
        with store.claim(digest(replace(config, jobs=0)) if shared else "", new) as holder:
            if holder.run != new:
                return load(store.work / "runs" / holder.run / RECORD, Run)
            store.set_aside_outputs()
            remove_tree(store.work / "runs")
            run = _settle(config, store, new)
            _forget_other_results(run)
            save(run.folder / RECORD, run)
            return run
    except OSError as error:
        raise AuditError(f"cannot prepare {config.out}: {error}") from error


def latest_run(store: Store) -> Run | None:
    return next((load(path, Run) for path in store.work.glob(f"runs/*/{RECORD}")), None)


def _forget_other_results(run: Run) -> None:
    """Builds are made in place, so a result for other inputs is about to stop being true."""
    is_captured = run.result("capture").exists()
    for path in run.store.work.glob("results/*/*"):
        if path != run.result(path.parent.name) or not is_captured:
            path.unlink()


def _settle(config: Config, store: Store, name: str) -> Run:
    toolchain = None
    # A missing compiler is for the build to report, as its own failure.
    with suppress(AuditError):
        toolchain = Toolchain.find()
    ours = [
        fingerprint(Path(str(package.__file__)).parent, _bytecode(package.__path__[0]))
        for package in (analyzers, fuzzcore)
    ]
    source = fingerprint(config.source, (config.out, *config.reports))
    runs = [harness.run for harness in config.harnesses]
    source_key = digest(*ours, repr(toolchain), source, config.source, config.out, config.build, runs, _epoch(store))
    reports = [(report, _stamp(report)) for report in config.reports]
    selective = Feature.REQUIRED_CODE not in config.without
    return Run(
        id=name,
        config=config,
        seed=secrets.randbits(32) if config.seed is None else config.seed,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        source_key=source_key,
        plan_key=digest(source_key, reports, config.folder, config.filters, config.classes, selective),
    )


def _bytecode(package: str) -> list[Path]:
    return list(Path(package).rglob("__pycache__"))


def _epoch(store: Store) -> int:
    path = store.work / "outside.json"
    outside = load(path, Outside) if path.exists() else Outside()
    if not path.exists() or any(_stamp(file) != stamp for file, stamp in outside.stamps.items()):
        outside = Outside(outside.epoch + 1)
        save(path, outside)
    return outside.epoch


def _stamp(file: str) -> Stamp:
    """The time of the last change, which unlike the time of modification cannot be set back."""
    try:
        status = os.stat(file)
    except OSError:
        return 0, 0
    return status.st_size, status.st_ctime_ns
