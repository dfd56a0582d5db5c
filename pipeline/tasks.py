"""The audit as Luigi tasks. Each names what it needs and what it makes, and calls a plain function.

Each worker has tasks of its own, and workers share their outputs: the first to come to a stage runs it, under a lock.
Were the tasks shared, luigid would hold a lost worker's for 16 minutes, and `luigi` would exit with an error whenever
another worker had run one.
"""

import functools
import os
import socket
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import ClassVar

import luigi

from analyzers.errors import AuditError
from fuzzcore.build.sanitizers import Sanitizer, needed
from fuzzcore.engine.kernel_cache import kernel_cache
from fuzzcore.files import digest, load, save
from pipeline import luigi_defaults, stages
from pipeline.config import Config
from pipeline.config import load as load_config
from pipeline.failures import raise_recorded, recorded
from pipeline.ingest import Ingested
from pipeline.locks import holding
from pipeline.processes import follow_parent
from pipeline.publish import publish
from pipeline.run import RECORD, Run, open_run
from pipeline.shard import fuzz_shard
from pipeline.store import VERDICTS, Store
from pipeline.triage import triage

# Containers may have the same host name and process id.
WORKER = f"{socket.gethostname()}-{os.getpid()}-{digest(os.urandom(8))[:4]}"
# Each piece of news is two calls to the scheduler, which one fuzzing job waits for.
NEWS_SECONDS = 2.0
INTERRUPTED = "the audit was interrupted, so its verdicts are only those so far"

luigi_defaults.apply()


class Stage(luigi.Task):  # type: ignore[misc]
    """One step of the audit whose run is in `folder`."""

    folder = luigi.Parameter()
    worker = luigi.Parameter(default=WORKER)
    # How many processes this worker may fuzz with.
    jobs = luigi.IntParameter(significant=False)
    # A failure ends the audit, so a worker that is kept alive must not wait for Luigi to try again.
    retry_count = 1
    label: ClassVar[str]
    needs: ClassVar[tuple[type["Stage"], ...]] = ()

    @functools.cached_property
    def audit(self) -> Run:
        return load(Path(self.folder, RECORD), Run)

    @abstractmethod
    def path(self) -> Path:
        """Where the result goes."""

    @abstractmethod
    def work(self) -> object:
        """Returns the result."""

    def has_work(self) -> bool:
        """A stage with none is left out of the progress that users see."""
        return True

    def requires(self) -> list["Stage"]:
        return [self.clone(stage) for stage in self.needs]

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(self.path())

    def run(self) -> None:
        follow_parent()
        run = self.audit
        with recorded(run), holding(run.lock(self.path())):
            raise_recorded(run)
            if not self.path().exists():
                with run.progress.stage(self.label) if self.has_work() else nullcontext():
                    save(self.path(), self.work())

    def on_failure(self, exception: BaseException) -> str:
        """What the scheduler's page shows."""
        return str(exception)


class Cached(Stage):
    """A stage whose result later audits reuse."""

    name: ClassVar[str]
    function: ClassVar[Callable[[Run], object]]

    def path(self) -> Path:
        return self.audit.result(self.name)

    def work(self) -> object:
        return type(self).function(self.audit)


class Ingest(Cached):
    name, label, function = "ingest", "read the reports", stages.read_reports


class Capture(Cached):
    # A wrong report is told before a long build, not after it.
    name, label, function, needs = "capture", "capture the build", stages.capture_build, (Ingest,)
    priority = 2


class Plan(Cached):
    name, label, function, needs = "plan", "plan", stages.make_plan, (Ingest, Capture)


class Instrument(Cached):
    name, label, function, needs = "instrument", "instrument", stages.instrument, (Plan,)
    priority = 2


class CompileWithAddressSanitizer(Cached):
    name, label, function, needs = "compile", "build with ASan", stages.compile_address, (Ingest,)


class AddressSanitizerBuild(Cached):
    name, label, needs = Sanitizer.ADDRESS, "link with ASan", (Plan, CompileWithAddressSanitizer)
    function = functools.partial(stages.sanitize, sanitizer=Sanitizer.ADDRESS)


class MemorySanitizerBuild(Cached):
    name, label, needs = Sanitizer.MEMORY, "build with MSan", (Plan,)
    function = functools.partial(stages.sanitize, sanitizer=Sanitizer.MEMORY)

    def has_work(self) -> bool:
        return Sanitizer.MEMORY in needed(load(self.audit.result("ingest"), Ingested).findings)


class Kernels(Stage):
    """Compiles this machine's mutators while the builds run."""

    label, needs, priority = "compile the mutators", (Ingest,), 1

    def path(self) -> Path:
        return self.audit.folder / f"kernels-{self.worker}.json"

    def complete(self) -> bool:
        return self.path().exists() or (kernel_cache() / "ready").exists()

    def work(self) -> object:
        from fuzzcore.engine.batches import warm_up

        warm_up()
        return None


class Fuzz(Stage):
    label, needs = "fuzz", (Ingest, Capture, Plan, Instrument, AddressSanitizerBuild, MemorySanitizerBuild, Kernels)
    _next_news = 0.0

    def path(self) -> Path:
        return self.audit.folder / f"fuzzed-{self.worker}.json"

    def work(self) -> object:
        fuzz_shard(self.audit, self.worker, self.jobs, self._tell)
        return None

    def _tell(self, fraction: float, text: str) -> None:
        """Shown on the central scheduler's web page. Fuzzing goes on without it."""
        if time.monotonic() >= self._next_news:
            self._next_news = time.monotonic() + NEWS_SECONDS
            try:
                self.set_progress_percentage(int(100 * fraction))
                self.set_status_message(text)
            except luigi.rpc.RPCError:
                self._next_news = float("inf")


class Triage(Stage):
    label, needs = "triage", (Fuzz,)

    def path(self) -> Path:
        return self.audit.verdicts

    def work(self) -> object:
        return triage(self.audit, self.jobs)


class Report(Stage):
    label, needs = "write the verdicts", (Triage,)

    def path(self) -> Path:
        return self.audit.folder / "reported.json"

    def work(self) -> object:
        publish(self.audit)
        return None


class Audit(luigi.Task):  # type: ignore[misc]
    """A whole audit. Its output is `verdicts.json`, and it is complete once this process's own run has written it."""

    config = luigi.Parameter(description="The audit.yaml.")
    budget = luigi.OptionalParameter(default=None)
    jobs = luigi.OptionalParameter(default=None, significant=False)
    seed = luigi.OptionalParameter(default=None)
    out = luigi.OptionalParameter(default=None)
    without = luigi.OptionalParameter(default=None)
    executions = luigi.OptionalParameter(default=None)
    worker = luigi.Parameter(default=WORKER, description="Tells this worker's tasks from the others'.")

    @functools.cached_property
    def settings(self) -> Config:
        given = {name: value for name, value in self.param_kwargs.items() if name not in ("config", "worker")}
        return load_config(Path(self.config), **given)

    @functools.cached_property
    def report(self) -> Report:
        run = open_run(self.settings, Store(Path(self.settings.out)), luigi_defaults.uses_central_scheduler())
        return Report(folder=str(run.folder), worker=self.worker, jobs=self.settings.jobs)

    def requires(self) -> Report:
        return self.report

    def complete(self) -> bool:
        return bool(self.report.complete()) and not self.report.audit.stop_request.exists()

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(Path(self.settings.out, VERDICTS))

    def run(self) -> None:
        self.report.audit.store.release()
        if self.report.audit.stop_request.exists():
            raise AuditError(INTERRUPTED)
