"""Starting a process that cannot outlive us and, if it is a target, cannot harm anything outside its scratch folder."""

import functools
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from analyzers.errors import AuditError
from fuzzcore.build.toolchain import RUNTIME_SOURCES, Toolchain, is_plain, plain_folder, tail
from fuzzcore.files import write_atomic

Stream = int | IO[Any] | None

LAUNCHER_FLAGS = ("-O2",)
REDIRECT_FLAGS = ("-O2", "-fPIC", "-shared", "-fno-builtin", "-ldl")
# Nothing is inherited: the audit's environment may hold secrets, and would make runs differ between machines.
FIXED_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LC_ALL": "C", "TZ": "UTC"}
# The entry of a temporary folder that a path lies in, where the path may be one of a list or an option's value.
TEMPORARY_ENTRY = re.compile(r"/(?:tmp|dev/shm)/+([^/]+)")


class Sandbox:
    """Runs targets in `scratch`. A target that fills it past `scratch_limit` ends with SIGXFSZ."""

    def __init__(
        self,
        toolchain: Toolchain,
        scratch: Path,
        writable: Sequence[Path] = (),
        confine: bool = True,
        scratch_limit: int = 1 << 30,
    ) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        self.scratch = scratch.resolve()
        self._launcher = _launcher(toolchain, LAUNCHER_FLAGS)
        self._options = ["-l", str(scratch_limit)]
        self._redirect = None
        if confine:
            _require_confinement(self._launcher)
            self._redirect = _redirect(toolchain)
            self._options.append("-c")
            for path in (self.scratch, *writable, Path(os.devnull)):
                self._options += ["-w", str(path.absolute())]
        self._ours = [str(path.absolute()) for path in (scratch, *writable, toolchain.prefix, plain_folder())]

    def spawn(
        self,
        argv: Sequence[str | Path],
        env: Mapping[str, str],
        *,
        stdin: Stream = subprocess.DEVNULL,
        stdout: Stream = subprocess.DEVNULL,
        stderr: Stream = subprocess.DEVNULL,
        pass_fds: Sequence[int] = (),
    ) -> "subprocess.Popen[bytes]":
        """Start a target. The process returned is its supervisor, which ends as it does. End it with `stop`."""
        home = str(self.scratch)
        environment = {**FIXED_ENVIRONMENT, "HOME": home, "TMPDIR": home, **env}
        options = list(self._options)
        if self._redirect:
            shared = _temporary_entries([*self._ours, *map(str, argv), *environment.values()])
            environment |= {"VOUCHFUZZ_SCRATCH": home, "VOUCHFUZZ_SHARED": "/".join(["", *shared, ""])}
            options += ["-e", f"LD_PRELOAD={self._redirect} {environment.pop('LD_PRELOAD', '')}"]
        streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr, "pass_fds": pass_fds}
        return _launch(self._launcher, options, argv, cwd=home, env=environment, **streams)


def supervise(toolchain: Toolchain, argv: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a trusted command, neither confined nor limited. `options` are those of `subprocess.Popen`."""
    return _launch(_launcher(toolchain, LAUNCHER_FLAGS), [], argv, **options)


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Kill a process from `spawn` or `supervise` with all its descendants, and wait until they are gone."""
    process.terminate()
    process.wait()


def _launch(
    launcher: Path, options: Sequence[str], argv: Sequence[str | Path], **popen: Any
) -> "subprocess.Popen[bytes]":
    # In a session of its own, the supervisor survives a signal to our process group, and cleans up after it.
    return subprocess.Popen([launcher, "-p", str(os.getpid()), *options, "--", *argv], start_new_session=True, **popen)


def _temporary_entries(texts: Sequence[str]) -> list[str]:
    """The entries of the real /tmp that the target is told about, and so must see."""
    entries = {entry for text in texts for entry in TEMPORARY_ENTRY.findall(text)}
    return sorted(entries | {entry.partition(":")[0] for entry in entries})


@functools.cache
def _launcher(toolchain: Toolchain, flags: tuple[str, ...]) -> Path:
    return toolchain.compile_cached(RUNTIME_SOURCES / "confine.c", flags)


@functools.cache
def _redirect(toolchain: Toolchain) -> Path:
    library = toolchain.compile_cached(RUNTIME_SOURCES / "redirect.c", REDIRECT_FLAGS)
    if is_plain(library):
        return library
    copy = plain_folder() / library.name  # LD_PRELOAD has no way to quote a space
    write_atomic(copy, library.read_bytes())
    return copy


@functools.cache
def _require_confinement(launcher: Path) -> None:
    trial = _launch(launcher, ["-c"], [], stderr=subprocess.PIPE)
    errors = trial.communicate()[1]
    if trial.returncode:
        raise AuditError(
            f"The target cannot be confined here ({tail(errors)}). That takes Linux 5.13 or later with Landlock "
            "enabled. If this machine is disposable, set `confine: false` in the configuration."
        )
