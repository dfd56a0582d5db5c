"""One confined process that serves batches of inputs. Nothing that it writes to shared memory is trusted."""

import fcntl
import mmap
import os
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from analyzers.errors import AuditError
from fuzzcore.build.model import Executable
from fuzzcore.build.toolchain import tail
from fuzzcore.engine import layout
from fuzzcore.engine.layout import Complaint, Outcome, Task
from fuzzcore.sandbox import Sandbox, Stream, stop

Array = np.ndarray[Any, Any]

# Room for one batch's inputs. More would not stay in the processor's cache between writing and running them.
DATA_BYTES = 2 << 20
INPUT_NAME = "input"
UNLIMITED = 2**62
# How often a long batch looks at the clock.
POLL_SECONDS = 0.05
# Ends each shared memory, where a write that runs away through it is bound to pass.
SEAL = b"vf-seal!"


class StartError(AuditError):
    """The program ended, or hung, before it was ready for its first input."""


class SharedMemory:
    def __init__(self, size: int) -> None:
        size += len(SEAL)
        self.descriptor = os.memfd_create("vouchfuzz", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC)
        os.ftruncate(self.descriptor, size)
        # A target that could shrink it would kill us with SIGBUS.
        fcntl.fcntl(self.descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
        self.memory = mmap.mmap(self.descriptor, size)
        self.reseal()

    def reseal(self) -> bool:
        """Returns whether the seal was broken."""
        found, self.memory[-len(SEAL) :] = self.memory[-len(SEAL) :], SEAL
        return found != SEAL

    def view(self, kind: np.dtype[Any]) -> Array:
        return np.ndarray((), kind, self.memory)


def command(executable: Executable, scratch: Path) -> tuple[list[str], dict[str, str]]:
    """The arguments and environment with which a program reads the input file in its scratch folder, or stdin."""
    path = str(scratch / INPUT_NAME)
    argv = [argument.replace("@@", path) for argument in executable.argv]
    by_name = {"VF_INPUT": path} if argv != list(executable.argv) else {}
    # Binding lazily would write to the program's tables in each run, and be undone after it.
    return argv, {**executable.env, **by_name, "LD_BIND_NOW": "1"}


class Executor:
    """Starts the program when a batch needs it, and again after it died or hung."""

    def __init__(
        self,
        sandbox: Sandbox,
        executable: Executable,
        max_input: int,
        start_seconds: float,
        env: Mapping[str, str] = {},
        shared: np.dtype[Any] | None = None,
    ) -> None:
        kind = layout.dtypes(layout.sizes(None))["batch"]
        self.sandbox, self.executable, self.env, self.start_seconds = sandbox, executable, env, start_seconds
        self._memories = {"VF_BATCH": SharedMemory(kind.itemsize + DATA_BYTES + 2 * max_input)}
        self.batch = self._memories["VF_BATCH"].view(kind)
        self.results = self.batch["results"]
        self.data = np.frombuffer(self._memories["VF_BATCH"].memory, np.uint8, offset=kind.itemsize)[: -len(SEAL)]
        # What the runtime has learnt is put back if the program scribbles on it. Once it has, so are the inputs.
        self._learnt = self.data[:0]
        self._scribbles = False
        if shared:
            self._memories["VF_SHARED"] = SharedMemory(shared.itemsize)
            self.shared = self._memories["VF_SHARED"].view(shared)
            lasting = shared.itemsize if shared.fields is None else shared.fields["kept"][1]
            self._learnt = np.frombuffer(self._memories["VF_SHARED"].memory, np.uint8, lasting)
        # Our own copies, from which inputs are read back.
        self.offsets = np.zeros(layout.INPUTS, np.uint32)
        self.sizes = np.zeros(layout.INPUTS, np.uint32)
        self.per_fork = 0
        self.complaint = Complaint.NONE
        # The last batch ended with the process's death or a timeout, so nothing was judged of its last run.
        self.lost = False
        self.waited = 0.0
        self.should_stop: Callable[[], bool] = lambda: False
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop()
        while self._memories:
            os.close(self._memories.popitem()[1].descriptor)

    def stop(self) -> None:
        if self._process:
            stop(self._process)
            self._channel.close()
            self._process = None

    def fall_back(self, complaint: Complaint) -> None:
        """Fork for each run from now on, or with NONE restore again."""
        self.stop()
        self.complaint, self.per_fork = complaint, int(complaint != Complaint.NONE)

    def load(self, inputs: Sequence[bytes], capacity: int = 0) -> int:
        """Put as many of `inputs` in place as fit, at least one, and return how many."""
        offset = 0
        for count, data in enumerate(inputs):
            room = max(len(data), capacity)
            if count == layout.INPUTS or offset + room > len(self.data):
                return count
            self.data[offset : offset + len(data)] = np.frombuffer(data, np.uint8)
            self.offsets[count], self.sizes[count] = offset, len(data)
            offset += room
        return len(inputs)

    def input(self, index: int) -> bytes:
        offset = int(self.offsets[index])
        return self.data[offset : offset + int(self.sizes[index])].tobytes()

    def run(
        self, count: int, timeout: float, task: Task = Task.FUZZ, fuel: int = UNLIMITED, budget: int = UNLIMITED
    ) -> int:
        """Run the first `count` inputs until `budget` is spent, and return how many ran."""
        batch = self.batch
        while True:
            self.start()
            batch["offsets"][:count], batch["sizes"][:count] = self.offsets[:count], self.sizes[:count]
            batch["task"], batch["count"], batch["fuel"], batch["budget"] = task, count, fuel, budget
            batch["done"] = batch["kept"] = batch["spent"] = 0
            batch["per_fork"] = self.per_fork
            inputs = self.data[: int(self.offsets[count - 1] + self.sizes[count - 1]) * self._scribbles]
            copies = [(memory, memory.copy()) for memory in (self._learnt, inputs)]
            started = time.perf_counter()
            failure = self._serve(timeout)
            self.waited += time.perf_counter() - started
            if sum(memory.reseal() for memory in self._memories.values()):
                self.stop()
                for memory, copy in copies:
                    memory[:] = copy
                # Nothing tells which run it was, so fewer are tried until it is the first.
                if self._scribbles and count > 1:
                    count //= 2
                    continue
                batch[...] = np.zeros_like(batch)
                self._scribbles, failure = True, Outcome.CRASH
            done, self.lost = min(int(batch["done"]), count), failure is not None
            if failure is None:
                return done
            self.stop()
            if not self._heed_complaint():
                last = min(done, count - 1)
                self.results["outcome"][last], self.results["cost"][last] = failure, min(fuel, budget, 2**32)
                return last + 1

    def start(self) -> None:
        while not self._process and not self._start(subprocess.DEVNULL):
            if not self._heed_complaint():
                with tempfile.TemporaryFile() as output:
                    self._start(output)
                    self.stop()
                    output.seek(max(0, output.tell() - 4096))
                    said = tail(output.read())
                raise StartError(f"`{self.executable.run}` ended or hung before its first input\n{said}".strip())

    def _start(self, output: Stream) -> bool:
        self.batch["per_fork"], self.batch["complaint"] = self.per_fork, self.complaint
        self._channel, theirs = socket.socketpair()
        descriptors = {name: memory.descriptor for name, memory in self._memories.items()}
        descriptors["VF_CHANNEL"] = theirs.fileno()
        argv, env = command(self.executable, self.sandbox.scratch)
        env |= {**self.env, **{name: str(descriptor) for name, descriptor in descriptors.items()}}
        with theirs:
            self._process = self.sandbox.spawn(argv, env, stderr=output, pass_fds=list(descriptors.values()))
        self._poll = select.poll()
        self._poll.register(self._channel, select.POLLIN)
        if self._poll.poll(self.start_seconds * 1000) and self._answered():
            return True
        self.stop()
        return False

    def _answered(self) -> bool:
        try:
            return bool(self._channel.recv(4096))
        except OSError:
            return False

    def _serve(self, timeout: float) -> Outcome | None:
        """Have the batch run. Returns what became of the current run if the process did not see it through."""
        try:
            self._channel.send(b"\0")
        except OSError:
            return Outcome.CRASH
        seen, since = -1, 0.0
        while not self._poll.poll(POLL_SECONDS * 1000):
            done, now = int(self.batch["done"]), time.monotonic()
            if done != seen:
                seen, since = done, now
            elif now - since > timeout:
                return Outcome.TIMEOUT
            if self.should_stop():
                self.batch["count"] = 0
        if self._answered():
            return None
        # A program that has closed the channel is still on its way to complain about that.
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(timeout)
        return Outcome.CRASH

    def _heed_complaint(self) -> bool:
        said = int(self.batch["complaint"])
        if self.per_fork or not Complaint.NONE < said <= max(Complaint):
            return False
        self.fall_back(Complaint(said))
        return True
