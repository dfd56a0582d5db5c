"""One audit's settled inputs, and where each of its stages keeps its result.

A build's file is named by a hash of what it depends on, and a campaign's by the run, so a rerun fuzzes again and
rebuilds nothing.
"""

import secrets
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Raw, Struct
from msgspec.structs import replace

from analyzers.errors import AuditError
from fuzzcore.build.model import Recipe
from fuzzcore.files import digest, load, save, write_atomic
from pipeline import keys
from pipeline.config import Config
from pipeline.progress import Progress
from pipeline.store import VERDICTS, Store, load_or

RECORD = "run.json"
# Holds the message of a failed build, with the end of its log.
FAILURE_BYTES = 32 << 10


class Run(Struct, frozen=True):
    id: str
    config: Config
    seed: int
    started: str
    source_key: str
    plan_key: str
    # Workers on other machines may join it.
    shared: bool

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

    def lock(self, path: Path) -> Path:
        """Held by whoever is making that file."""
        return self.folder / "locks" / digest(path)

    @property
    def verdicts(self) -> Path:
        """As triage leaves them, before they are published."""
        return self.folder / VERDICTS

    @property
    def stop_request(self) -> Path:
        return self.folder / "stop"

    @property
    def failure(self) -> Path:
        return self.folder / "failure.json"

    @property
    def room_for_failure(self) -> Path:
        """Set aside at the start, so that a full disk can still be reported."""
        return self.folder / "room"


def open_run(config: Config, store: Store, shared: bool) -> Run:
    """Start an audit. One that is `shared` through a central scheduler joins the same audit if that is running."""
    now = datetime.now(UTC)
    new = f"{now:%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"
    try:
        store.create()
        # A user's pipeline may go on after an audit of its own has failed.
        if (last := latest_run(store)) and last.failure.exists():
            store.release()
        with store.claim(digest(replace(config, jobs=0)) if shared else "", new) as holder:
            if holder.run != new:
                return load(store.work / "runs" / holder.run / RECORD, Run)
            seed = secrets.randbits(32) if config.seed is None else config.seed
            key = keys.source_key(config, store)
            run = Run(new, config, seed, now.isoformat(timespec="seconds"), key, keys.plan_key(config, key), shared)
            _forget_other_results(run)
            write_atomic(run.room_for_failure, b" " * FAILURE_BYTES)
            save(run.folder / RECORD, run)
            return run
    except OSError as error:
        raise AuditError(f"cannot prepare {config.out}: {error}") from error


def latest_run(store: Store) -> Run | None:
    # The next audit may be deleting it.
    with suppress(FileNotFoundError):
        return next((load_or(path, Run, None) for path in store.work.glob(f"runs/*/{RECORD}")), None)
    return None


def _forget_other_results(run: Run) -> None:
    """Builds are made in place, so a result for other inputs is about to stop being true. A torn one never was."""
    results = list(run.store.work.glob("results/*/*"))
    current = {path for path in results if path == run.result(path.parent.name)}
    is_sound = run.result("capture") in current and all(load_or(path, Raw, None) is not None for path in current)
    for path in results:
        if not is_sound or path not in current:
            path.unlink()
