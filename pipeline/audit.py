"""`vouchfuzz audit`: runs the Luigi tasks in a worker process, and shows their progress in this one."""

import logging
import multiprocessing
import os
import signal
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

import luigi

from analyzers.errors import AuditError, InputError
from fuzzcore.build.toolchain import cache_folder
from fuzzcore.files import load
from pipeline import processes
from pipeline.config import Config
from pipeline.failures import raise_recorded, recorded
from pipeline.run import Run, open_run
from pipeline.shard import others_are_fuzzing
from pipeline.store import VERDICTS, Store
from pipeline.tasks import INTERRUPTED, WORKER, Fuzz, Report
from pipeline.verdicts import History, Verdicts

# The captured build, the sanitizer's and the mutators' compilation do not wait for each other.
TASKS_AT_ONCE = 3
# For the central scheduler to answer: at the start, and when it is told that the last task is done.
ANSWER_SECONDS = 5.0


def audit(config: Config, scheduler: str | None) -> int:
    if scheduler:
        _check_scheduler(scheduler)
    run = open_run(config, Store(Path(config.out)), shared=scheduler is not None)
    # Where it cannot be written, a temporary one stands in, which only this process lives to delete.
    cache_folder()
    report = Report(folder=str(run.folder), jobs=config.jobs)
    worker = processes.start(lambda: _work(report, run, scheduler))
    interrupts: list[bool] = []

    def interrupt() -> None:
        """Fuzzing stops and its verdicts are written. Before it, or the second time, everything stops at once."""
        snapshot = run.progress.read()
        if interrupts or Fuzz.label not in snapshot.running | snapshot.stages or others_are_fuzzing(run, WORKER):
            _kill(worker)
        else:
            run.stop_request.touch()
        interrupts.append(True)

    try:
        with processes.on_interrupt(interrupt):
            with suppress(OSError):
                os.setpgid(_pid(worker), _pid(worker))
            # Imported while the worker is already busy.
            from pipeline.render.terminal import follow, print_verdicts

            follow(run.progress, lambda: worker.is_alive() and not run.failure.exists() and not report.complete())
        if scheduler and not run.failure.exists():
            worker.join(ANSWER_SECONDS)
    finally:
        _kill(worker)
        worker.join()
    if not report.complete():
        raise_recorded(run)
        if interrupts and others_are_fuzzing(run, WORKER):
            raise AuditError("this worker was interrupted; the others go on, and write the verdicts")
        cause = "was interrupted" if interrupts else "lost a process, perhaps for want of memory"
        raise AuditError(f"the audit {cause}; run it again to go on from here")
    verdicts = load(run.store.out / VERDICTS, Verdicts)
    print_verdicts(verdicts, run.store.out)
    return _exit_status(verdicts, config)


def _exit_status(verdicts: Verdicts, config: Config) -> int:
    if any(v.reproducer and (config.fail_on == "any" or v.history == History.NEW) for v in verdicts.findings):
        return 1
    if verdicts.audit.ended == "interrupted":
        raise AuditError(INTERRUPTED)
    return 0


def _check_scheduler(url: str) -> None:
    """Luigi itself would retry in silence for a minute."""
    if not url.startswith(("http://", "https://")):
        raise InputError(f"--scheduler: {url} is not a URL such as http://localhost:8082")
    fetcher = luigi.rpc.URLLibFetcher()
    try:
        fetcher.fetch(f"{url.rstrip('/')}/api/is_paused", {"data": "{}"}, ANSWER_SECONDS)
    except fetcher.raises as error:
        raise AuditError(f"no luigid answers at {url}: {error}") from error


def _work(report: luigi.Task, run: Run, scheduler: str | None) -> None:
    """In a process group of its own, so that Ctrl-C reaches only its parent, and so that it can be ended whole."""
    os.setpgid(0, 0)
    signal.signal(signal.SIGHUP, lambda *_: os.killpg(0, signal.SIGKILL))
    processes.follow_parent(signal.SIGHUP)
    multiprocessing.set_start_method("fork", force=True)
    logging.disable()
    # Otherwise a worker leaves when the central scheduler is paused.
    luigi.configuration.get_config().set("worker", "keep_alive", str(scheduler is not None))
    with suppress(AuditError), recorded(run):
        try:
            luigi.build([report], workers=TASKS_AT_ONCE, local_scheduler=not scheduler, scheduler_url=scheduler or "")
        except luigi.rpc.RPCError as error:
            raise AuditError(f"lost the scheduler at {scheduler}: {error.sub_exception or error}") from error


def _kill(worker: BaseProcess) -> None:
    with suppress(ProcessLookupError):
        os.killpg(_pid(worker), signal.SIGKILL)


def _pid(worker: BaseProcess) -> int:
    assert worker.pid is not None
    return worker.pid
