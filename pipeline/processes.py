"""Child processes that do not outlive their parent, however it ends."""

import ctypes
import functools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from analyzers.errors import AuditError

T = TypeVar("T")

PR_SET_PDEATHSIG = 1
INTERRUPTS = (signal.SIGINT, signal.SIGTERM)


def follow_parent(number: signal.Signals = signal.SIGKILL) -> None:
    """Have the kernel send this signal when the process that forked us ends. Does nothing in a first process."""
    if parent := multiprocessing.parent_process():
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(number))
        if os.getppid() != parent.pid:
            signal.raise_signal(number)


def start(work: Callable[[], object]) -> BaseProcess:
    """Forked, so that it has what this process has already imported and loaded."""
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    return process


def in_parallel(works: Sequence[Callable[[], T]]) -> list[T]:
    """Each in a process of its own, unless there is only one. The first error ends them all."""
    if len(works) == 1:
        return [works[0]()]
    running: dict[Connection, BaseProcess] = {}
    results: dict[Connection, T] = {}
    try:
        for work in works:
            ours, theirs = multiprocessing.Pipe(duplex=False)
            with theirs:
                running[ours] = start(functools.partial(_answer, work, theirs))
        while len(results) < len(running):
            ready = wait([pipe for pipe in running if pipe not in results])
            results.update((pipe, _receive(pipe)) for pipe in running if pipe in ready)
    finally:
        for pipe, process in running.items():
            process.kill()
            process.join()
            pipe.close()
    return [results[pipe] for pipe in running]


def _answer(work: Callable[[], T], pipe: Connection) -> None:
    follow_parent()
    try:
        pipe.send(work())
    except (AuditError, OSError) as error:
        pipe.send(error)


def _receive(pipe: Connection) -> Any:
    try:
        answer = pipe.recv()
    except EOFError:
        raise AuditError("one of the audit's processes died; the machine may be out of memory") from None
    if isinstance(answer, Exception):
        raise answer
    return answer


@contextmanager
def on_interrupt(handle: Callable[[], None]) -> Iterator[None]:
    """Call `handle` for Ctrl-C and SIGTERM, instead of ending. Signals are the main thread's business alone."""
    numbers = INTERRUPTS if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda *_: handle()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
