"""Running commands on pinned cores, so that none outlives its trial."""

import os
import queue
import secrets
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from analyzers.errors import AuditError, InputError
from fuzzcore.build.toolchain import tail

# AFL++'s fork server starts a session of its own and leaves stopped children, so neither the process group nor the
# tree finds them all. They do inherit this variable, whose value is new for each command.
MARK = "VOUCHFUZZ_COMPARE_COMMAND"
# Settings that the user's shell must not slip into a measurement.
FOREIGN_SETTINGS = ("AFL_", "ASAN_", "UBSAN_", "LSAN_", "MSAN_")
# How soon a command notices Ctrl-C, or that another trial failed.
POLL_SECONDS = 0.2
# Time for a fuzzer that is asked to stop to release its shared memory.
GRACE_SECONDS = 2.0

_stopping = threading.Event()


@dataclass(frozen=True)
class Finished:
    """`status` is None where the time limit ended the command."""

    status: int | None
    seconds: float
    log: Path

    def failure(self, what: str) -> AuditError:
        cause = "ran out of time" if self.status is None else f"ended with status {self.status}"
        return AuditError(f"{what} {cause}:\n{tail(self.log.read_bytes())}")


def run(argv: Sequence[str | Path], *, cwd: Path, log: Path, limit: float, env: Mapping[str, str] = {}) -> Finished:
    """Run a command for at most `limit` seconds, then end every process that it started."""
    mark = secrets.token_hex(16)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_SETTINGS)}
    started = time.monotonic()
    with log.open("wb") as output:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**inherited, **env, MARK: mark},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        while process.poll() is None and (left := started + limit - time.monotonic()) > 0:
            if _stopping.is_set():
                raise KeyboardInterrupt
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(left, POLL_SECONDS))
        return Finished(process.returncode, time.monotonic() - started, log)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
        while _kill_marked(mark):
            process.poll()
        process.wait()


def _kill_marked(mark: str) -> bool:
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == mark:
                process.kill()
                found = True
    return found


def run_pinned(jobs: Sequence[Callable[[], None]], parallel: int) -> None:
    """Run the jobs in order, `parallel` at a time, each with all that it starts on a core of its own."""
    cores = sorted(os.sched_getaffinity(0))
    if parallel > len(cores):
        raise InputError(f"--parallel {parallel} needs as many cores, and there are {len(cores)}")
    free: queue.SimpleQueue[int] = queue.SimpleQueue()
    # The highest numbers first: core 0 tends to serve the interrupts.
    for core in reversed(cores):
        free.put(core)
    _stopping.clear()
    # Affinity belongs to the thread, and its child processes inherit it.
    with ThreadPoolExecutor(parallel, initializer=lambda: os.sched_setaffinity(0, {free.get()})) as pool:
        try:
            for done in as_completed([pool.submit(job) for job in jobs]):
                done.result()
        except BaseException:
            _stopping.set()
            pool.shutdown(cancel_futures=True)
            raise
