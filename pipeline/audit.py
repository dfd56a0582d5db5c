"""`vouchfuzz audit`: runs the Luigi tasks in a worker process, and shows their progress in this one."""

import logging
import os
import signal
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

import luigi

from analyzers.errors import AuditError
from fuzzcore.files import load
from pipeline import processes
from pipeline.config import Config
from pipeline.failures import raise_recorded, recorded
from pipeline.render.terminal import follow, print_verdicts
from pipeline.run import Run, open_run
from pipeline.store import VERDICTS, Store
from pipeline.tasks import Fuzz, last_stage
from pipeline.verdicts import History, Verdicts

# The captured build, the sanitizer's and the mutators' compilation do not wait for each other.
LOCAL_WORKERS = 3
# For a worker to tell the central scheduler that its last task is done.
FAREWELL_SECONDS = 2.0


def audit(config: Config, scheduler: str | None) -> int:
    run = open_run(config, Store(Path(config.out)), shared=scheduler is not None)
    report = last_stage(run, config.jobs)
    worker = processes.start(lambda: _work(report, run, scheduler))
    with suppress(OSError):
        os.setpgid(_pid(worker), _pid(worker))
    try:
        with processes.on_interrupt(lambda: _interrupt(run, worker)):
            follow(run.progress, lambda: worker.is_alive() and not run.failure.exists() and not report.complete())
    finally:
        worker.join(FAREWELL_SECONDS if scheduler else 0)
        _kill(worker)
    raise_recorded(run)
    if not report.complete():
        cause = "was interrupted before fuzzing began" if run.stop_request.exists() else "lost its worker process"
        raise AuditError(f"the audit {cause}; run it again to go on from here")
    verdicts = load(run.store.out / VERDICTS, Verdicts)
    print_verdicts(verdicts, run.store.out)
    return _exit_status(verdicts, config)


def _exit_status(verdicts: Verdicts, config: Config) -> int:
    if any(v.reproducer and (config.fail_on == "any" or v.history == History.NEW) for v in verdicts.findings):
        return 1
    if verdicts.audit.ended == "interrupted":
        raise AuditError("the audit was interrupted, so these verdicts are only those so far")
    return 0


def _work(report: luigi.Task, run: Run, scheduler: str | None) -> None:
    """In a process group of its own, so that Ctrl-C reaches only its parent, and so that it can be ended whole."""
    os.setpgid(0, 0)
    signal.signal(signal.SIGHUP, lambda *_: os.killpg(0, signal.SIGKILL))
    processes.follow_parent(signal.SIGHUP)
    logging.disable()
    # Otherwise a worker leaves as soon as another has the only task that can run.
    luigi.configuration.get_config().set("worker", "keep_alive", str(scheduler is not None))
    # With a central scheduler, a machine takes one shard at a time and leaves the others to the other machines.
    where = (
        {"scheduler_url": scheduler, "workers": 1} if scheduler else {"local_scheduler": True, "workers": LOCAL_WORKERS}
    )
    with suppress(AuditError), recorded(run):
        try:
            luigi.build([report], **where)
        except luigi.rpc.RPCError as error:
            raise AuditError(f"cannot reach the scheduler at {scheduler}: {error.sub_exception or error}") from error


def _interrupt(run: Run, worker: BaseProcess) -> None:
    """Fuzzing stops and its verdicts are written. Before it, or the second time, everything stops at once."""
    snapshot, again = run.progress.read(), run.stop_request.exists()
    run.stop_request.touch()
    if again or Fuzz.label not in snapshot.running | snapshot.stages:
        _kill(worker)


def _kill(worker: BaseProcess) -> None:
    with suppress(ProcessLookupError):
        os.killpg(_pid(worker), signal.SIGKILL)
    worker.join()


def _pid(worker: BaseProcess) -> int:
    assert worker.pid is not None
    return worker.pid
