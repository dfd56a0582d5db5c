"""Running inputs on the sanitizer builds of one harness, and reading what the sanitizer logged."""

import functools
import os
import re
import select
import signal
import subprocess
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import psutil
from msgspec.structs import replace

from analyzers.errors import AuditError
from analyzers.model import Crash, Frame
from analyzers.readers.dumps import read_crashes
from fuzzcore.build.sanitizers import Sanitizer, SanitizerBuild
from fuzzcore.build.toolchain import tail
from fuzzcore.build.tree import remove_tree
from fuzzcore.engine.conditions import LOG_NAME, Conditions
from fuzzcore.engine.executor import INPUT_NAME, Executor, StartError, command
from fuzzcore.engine.layout import INPUTS, Outcome
from fuzzcore.engine.setup import Workshop, empty_scratch
from fuzzcore.sandbox import Sandbox, stop
from fuzzcore.symbolize import Symbolizer

# Each set of conditions has a server of its own, of some tens of megabytes.
SERVERS = 6
# A stack of 250 frames for each of a few dozen reports.
LOG_BYTES = 1 << 20
REMEMBERED_LOGS = 4096
# What two logs of the same errors share: kinds, frames, and whether an address was near null.
ESSENCE = re.compile(r"\+0x[0-9a-f]+\)|SUMMARY: \w+: [\w-]+|address 0x00000000|runtime error: [a-z ]+|hard rss")
REFUSALS = re.compile(r"^==\d+==WARNING: \w+ failed to allocate.*\n", re.MULTILINE)
WATCH_SECONDS = 0.05
# ASan looks at its memory ten times a second, and gets this much more in which to report it before it is killed.
MEMORY_GRACE = 1 << 30


# The errors of one run, in order.
Crashes = tuple[Crash, ...]


class Sanitized:
    def __init__(
        self, builds: Mapping[Sanitizer, SanitizerBuild], harness: int, workshop: Workshop, symbolizer: Symbolizer
    ) -> None:
        self.builds, self.harness, self.workshop, self.symbolizer = builds, harness, workshop, symbolizer
        self.limits = workshop.limits
        self.logs = workshop.new_folder()
        # What has been spent here, for the campaign's accounts.
        self.forks = self.starts = self.timeouts = 0
        self.waited = 0.0
        self._sandboxes: dict[Sanitizer, Sandbox] = {}
        self._servers: OrderedDict[Conditions, Executor] = OrderedDict()
        self._parsed: dict[tuple[str, ...], Crashes] = {}
        self._last_runs: dict[tuple[bytes, Conditions], list[Crashes]] = {}

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close()

    def prepare(self, conditions: Conditions, symbols: Sequence[str]) -> None:
        self._server(conditions)
        self._sandbox(conditions.sanitizer)
        self.symbolizer.prepare(self.builds[conditions.sanitizer].harnesses[self.harness].path, symbols)

    def screen(
        self,
        inputs: Sequence[bytes],
        conditions: Conditions,
        timeout: float,
        should_stop: Callable[[], bool] = bool,
        likely: bool = False,
    ) -> Iterator[tuple[int, Crashes]]:
        """Quickly, in children of one server: the inputs that had errors. Equal errors share one parsed report.

        An input that is `likely` to fail gets a fresh process, which then counts towards confirming it.
        """
        position = 0
        while position < len(inputs) and not should_stop():
            # LeakSanitizer needs a process's own exit, and cannot see the stack of a forked one.
            server = None if conditions.leaks or likely else self._server(conditions)
            if server is None:
                if crashes := next(self.fresh_runs(inputs[position], conditions, timeout)):
                    yield position, crashes
                position += 1
                continue
            waited, server.should_stop = server.waited, should_stop
            done = max(1, server.run(server.load(inputs[position : position + INPUTS]), timeout))
            last_of = {int(pid): index for index, pid in enumerate(server.results["pid"][:done])}
            self.waited += server.waited - waited
            self.forks += len(last_of)
            self.timeouts += server.lost and server.results["outcome"][done - 1] == Outcome.TIMEOUT
            logs = self._take_logs()
            for pid, index in last_of.items():
                if crashes := self._read(logs.get(pid, ""), conditions, remember=True):
                    yield position + index, crashes
            position += done

    def fresh_runs(self, data: bytes, conditions: Conditions, timeout: float | None) -> Iterator[Crashes]:
        """Run after run. Those of the last input are remembered, since one input often shows several findings."""
        made = self._last_runs.get((data, conditions), [])
        self._last_runs = {(data, conditions): made}
        yield from made
        while True:
            made.append(self.fresh(data, conditions, timeout))
            yield made[-1]

    def fresh(self, data: bytes, conditions: Conditions, timeout: float | None = None) -> Crashes:
        """One run in a new process, as a user would start it."""
        started = time.perf_counter()
        self.starts += 1
        sandbox, build = self._sandbox(conditions.sanitizer), self.builds[conditions.sanitizer]
        executable = build.harnesses[self.harness]
        path = sandbox.scratch / INPUT_NAME
        empty_scratch(sandbox)
        path.write_bytes(data)
        argv, env = command(executable, sandbox.scratch)
        argv += [str(path)] if executable.is_harness and "VF_INPUT" not in env else []
        env |= self._environment(conditions)
        # Its watching thread would not survive a fork, so the servers go without.
        env["ASAN_OPTIONS"] += f":hard_rss_limit_mb={self.limits.memory >> 20}"
        with path.open("rb") as stream:
            stdin = subprocess.DEVNULL if "VF_INPUT" in env else stream
            process = sandbox.spawn(argv, env, stdin=stdin)
        try:
            self._watch(process, conditions.patience or timeout or self.limits.run, ask=bool(conditions.patience))
        finally:
            stop(process)
        self.waited += time.perf_counter() - started
        return self._read("".join(self._take_logs().values()), conditions, remember=False)

    def _watch(self, process: "subprocess.Popen[bytes]", timeout: float, ask: bool) -> None:
        """Wait for the run to end, or to pass a limit. If asked, have the sanitizer say where it is by then."""
        deadline = time.monotonic() + timeout
        with suppress(psutil.Error):
            while not _ends_within(process, WATCH_SECONDS):
                family = psutil.Process(process.pid).children(recursive=True)
                if sum(member.memory_info().rss for member in family) > self.limits.memory + MEMORY_GRACE:
                    return
                if time.monotonic() > deadline:
                    self.timeouts += 1
                    if ask and family:
                        family[0].send_signal(signal.SIGABRT)
                        _ends_within(process, timeout)
                    return

    def _sandbox(self, sanitizer: Sanitizer) -> Sandbox:
        if sanitizer not in self._sandboxes:
            self._sandboxes[sanitizer] = self.workshop.sandbox(self.builds[sanitizer].tree, self.logs)
        return self._sandboxes[sanitizer]

    def _environment(self, conditions: Conditions) -> dict[str, str]:
        return conditions.environment(self.builds[conditions.sanitizer], self.harness, self.logs, self.limits.memory)

    def _server(self, conditions: Conditions) -> Executor | None:
        """None for a program with an error before its first input. Starting one also proves that the sanitizer runs."""
        if conditions not in self._servers:
            if len(self._servers) == SERVERS:
                oldest = self._servers.popitem(last=False)[1]
                oldest.close()
                remove_tree(oldest.sandbox.scratch)
            build = self.builds[conditions.sanitizer]
            sandbox, executable = self.workshop.sandbox(build.tree, self.logs), build.harnesses[self.harness]
            server = Executor(sandbox, executable, self.limits.input, self.limits.run, self._environment(conditions))
            # Runs of a harness share a child, unless each must count its own allocations.
            server.per_fork = INPUTS if executable.is_harness and not conditions.failing else 1
            self._servers[conditions] = server
            self.starts += 1
        self._servers.move_to_end(conditions)
        try:
            self._servers[conditions].start()
        except StartError as error:
            log = "".join(self._take_logs().values())
            if not self._read(log, conditions, remember=True):
                raise AuditError(
                    f"on the {conditions.sanitizer} sanitizer build, {error}\n{tail(log.encode())}"
                ) from None
            return None
        return self._servers[conditions]

    def _take_logs(self) -> dict[int, str]:
        """By process, in the order of their start."""
        logs = {}
        for path in self.logs.iterdir():
            name, _, pid = path.name.partition(".")
            with suppress(OSError):
                if name == LOG_NAME and pid.isdigit() and path.is_file():
                    with path.open("rb") as log:
                        logs[int(pid)] = log.read(LOG_BYTES).decode(errors="replace")
                path.unlink()
        return dict(sorted(logs.items()))

    def _read(self, log: str, conditions: Conditions, remember: bool) -> Crashes:
        key = tuple(ESSENCE.findall(log))
        if not key:
            return ()
        if not remember or key not in self._parsed:
            if len(self._parsed) == REMEMBERED_LOGS:
                self._parsed.clear()
            # A library that was loaded by a relative path is named by it, and the scratch folder mirrors the tree.
            tree = self.builds[conditions.sanitizer].tree
            text = self.symbolizer.symbolize(REFUSALS.sub("", log), lambda code: os.path.join(tree, code.module))
            self._parsed[key] = tuple(map(_resolved, read_crashes(text)))
        return self._parsed[key]


def _ends_within(process: "subprocess.Popen[bytes]", seconds: float) -> bool:
    """`Popen.wait` sleeps between looks, which would double the time of a short run."""
    descriptor = os.pidfd_open(process.pid)
    try:
        poll = select.poll()
        poll.register(descriptor)
        return bool(poll.poll(seconds * 1000))
    finally:
        os.close(descriptor)


def _resolved(crash: Crash) -> Crash:
    """With the paths that `Program.files` has."""
    return replace(crash, states=tuple(replace(s, frames=tuple(map(_resolved_frame, s.frames))) for s in crash.states))


@functools.lru_cache(1 << 14)
def _resolved_frame(frame: Frame) -> Frame:
    return replace(frame, file=os.path.realpath(frame.file)) if frame.file and os.path.isabs(frame.file) else frame
