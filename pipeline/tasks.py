"""The audit as Luigi tasks. Each names what it needs and what it makes, and calls a plain function."""

import functools
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import luigi

from fuzzcore.build.sanitizers import Sanitizer
from fuzzcore.engine.kernel_cache import kernel_cache
from fuzzcore.files import load, save
from pipeline import config, luigi_defaults, stages
from pipeline.failures import recorded
from pipeline.processes import follow_parent
from pipeline.render import write_all
from pipeline.run import RECORD, Run, open_run
from pipeline.shard import fuzz_shard
from pipeline.store import VERDICTS, Store
from pipeline.triage import triage
from pipeline.verdicts import Verdicts

luigi_defaults.apply()


class Stage(luigi.Task):  # type: ignore[misc]
    """One step of the audit whose run is in `folder`."""

    folder = luigi.Parameter()
    # How many processes this machine may use, which other machines of the same audit need not share.
    jobs = luigi.IntParameter(significant=False)
    # A lost worker counts as a failure of its task. A real failure is recorded, and repeats at once.
    retry_count = 8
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

    def requires(self) -> list["Stage"]:
        return [self.clone(stage) for stage in self.needs]

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(self.path())

    def run(self) -> None:
        follow_parent()
        with recorded(self.audit), self.audit.progress.stage(self.label):
            save(self.path(), self.work())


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
    name, label, needs = Sanitizer.MEMORY, "build with MSan, if needed", (Plan,)
    function = functools.partial(stages.sanitize, sanitizer=Sanitizer.MEMORY)


class Kernels(Stage):
    """Compiles the mutators while the builds run. A machine that skips it compiles them when it starts to fuzz."""

    label, needs, priority = "compile the mutators", (Ingest,), 1

    def path(self) -> Path:
        return self.audit.folder / "kernels.json"

    def complete(self) -> bool:
        return self.path().exists() or (kernel_cache() / "ready").exists()

    def work(self) -> object:
        from fuzzcore.engine.batches import warm_up

        return warm_up()


class Fuzz(Stage):
    shard = luigi.IntParameter()
    label, needs = "fuzz", (Ingest, Capture, Plan, Instrument, AddressSanitizerBuild, MemorySanitizerBuild, Kernels)

    def path(self) -> Path:
        return self.audit.folder / f"shard-{self.shard}.json"

    def work(self) -> object:
        return fuzz_shard(self.audit, self.shard, self.jobs, self._tell)

    def _tell(self, fraction: float, text: str) -> None:
        """Shown on the central scheduler's web page. Each is a call to it, so only changes are sent."""
        if (percent := int(100 * fraction)) != getattr(self, "_percent", None):
            self._percent = percent
            self.set_progress_percentage(percent)
            self.set_status_message(text)


class Triage(Stage):
    label = "triage"

    def path(self) -> Path:
        return self.audit.folder / VERDICTS

    def requires(self) -> list[Stage]:
        return [self.clone(Fuzz, shard=shard) for shard in range(self.audit.config.shards)]

    def work(self) -> object:
        return triage(self.audit, self.jobs)


class Report(Stage):
    label, needs = "write the verdicts", (Triage,)

    def path(self) -> Path:
        return self.audit.folder / "reported.json"

    def work(self) -> object:
        run = self.audit
        verdicts = load(run.folder / VERDICTS, Verdicts)
        write_all(verdicts, load(run.result("ingest"), stages.Ingested).findings, run.store.out)
        return save(run.store.out / VERDICTS, verdicts)


class Audit(luigi.Task):  # type: ignore[misc]
    """A whole audit. Its output is `verdicts.json`, and it is complete once this process's own run has written it."""

    config = luigi.Parameter(description="The audit.yaml.")
    budget = luigi.OptionalParameter(default=None)
    jobs = luigi.OptionalParameter(default=None, significant=False)
    seed = luigi.OptionalParameter(default=None)
    out = luigi.OptionalParameter(default=None)
    without = luigi.OptionalParameter(default=None)
    executions = luigi.OptionalParameter(default=None)
    shards = luigi.OptionalParameter(default=None)

    @functools.cached_property
    def report(self) -> Report:
        given: dict[str, Any] = {name: value for name, value in self.param_kwargs.items() if name != "config"}
        settings = config.load(Path(self.config), **given)
        self.store = Store(Path(settings.out))
        return last_stage(open_run(settings, self.store, luigi_defaults.uses_central_scheduler()), settings.jobs)

    def requires(self) -> Report:
        return self.report

    def complete(self) -> bool:
        return bool(self.report.complete())

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(self.report.audit.store.out / VERDICTS)

    def run(self) -> None:
        self.store.release()


def last_stage(run: Run, jobs: int) -> Report:
    return Report(folder=str(run.folder), jobs=jobs)
