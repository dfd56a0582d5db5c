"""Finding LLVM 19, running its tools, and caching what we compile from our own C sources."""

import atexit
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from analyzers.errors import AuditError
from fuzzcore.files import digest, replacing

MAJOR = 19
RUNTIME_SOURCES = Path(__file__).parent.parent / "runtime"
REQUIRED_TOOLS = ("clang", "clang++", "ld.lld", "llvm-config", "llvm-ar", "llvm-objcopy", "llvm-symbolizer")
HOW_TO_INSTALL = (
    f"Install LLVM {MAJOR}: `apt install clang-{MAJOR} libclang-rt-{MAJOR}-dev llvm-{MAJOR} llvm-{MAJOR}-dev "
    f"lld-{MAJOR}`, or conda-forge's `clang clangxx compiler-rt llvmdev llvm-tools lld` at {MAJOR} with "
    "VOUCHFUZZ_LLVM set to that prefix."
)
# Enough for a compiler's last few errors, and still one screen.
TAIL_LINES = 30
TAIL_LINE_LENGTH = 400


@dataclass(frozen=True)
class Toolchain:
    """One installation of LLVM, whose tools all have the same version."""

    prefix: Path
    version: str

    @staticmethod
    def find() -> "Toolchain":
        """The first complete LLVM 19 among the usual places, or the one that $VOUCHFUZZ_LLVM names."""
        return _find(os.environ.get("VOUCHFUZZ_LLVM", ""))

    def tool(self, name: str) -> str:
        """The absolute path of one of LLVM's programs."""
        path = _tool(self.prefix, name)
        if path is None:
            raise AuditError(f"{name} is missing from {self.prefix / 'bin'}. {HOW_TO_INSTALL}")
        return str(path)

    @property
    def clang(self) -> list[str]:
        """The start of a C compiler's command."""
        return [self.tool("clang"), *self._driver_flags]

    @property
    def clangxx(self) -> list[str]:
        """The start of a C++ compiler's command."""
        return [self.tool("clang++"), *self._driver_flags]

    @property
    def _driver_flags(self) -> list[str]:
        # conda-forge's clang looks in a sysroot of its own, which holds none of the user's libraries.
        return ["--no-default-config", "--sysroot=/"] if (self.prefix / "conda-meta").is_dir() else []

    def run(self, argv: Sequence[str | Path], **options: Any) -> bytes:
        """Run a tool to its end and return its standard output. `options` are those of `subprocess.run`."""
        name = Path(argv[0]).name
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        try:
            done = subprocess.run(argv, capture_output=True, check=False, **options)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise AuditError(f"cannot run {name}: {error}") from error
        if done.returncode:
            command = shlex.join(map(str, argv))[:TAIL_LINE_LENGTH]
            output = tail(done.stderr or done.stdout)
            raise AuditError(f"{name} failed with status {done.returncode}: {command}\n{output}")
        return bytes(done.stdout)

    def compile_cached(self, source: Path, flags: Sequence[str]) -> Path:
        """Compile one of our C files, once: to an object if `flags` has -c, else to a program or shared library."""
        headers = [header.read_bytes() for header in sorted(source.parent.glob("*.h"))]
        key = digest(self.prefix, self.version, source.read_bytes(), *headers, *flags)
        is_object = "-c" in flags
        output = cache_folder() / "compiled" / f"{source.stem}-{key}{'.o' if is_object else ''}"
        # A crash of the machine can leave a renamed file with no content.
        if not output.is_file() or not output.stat().st_size:
            linker = [] if is_object else [f"--ld-path={self.tool('ld.lld')}"]
            with replacing(output) as draft:
                self.run([*self.clang, source, *flags, *linker, "-o", draft])
        return output


def tail(output: bytes) -> str:
    """The end of a program's output, fit for an error message."""
    lines = output.decode(errors="replace").splitlines()[-TAIL_LINES:]
    return "\n".join(line[:TAIL_LINE_LENGTH] for line in lines)


def cache_folder() -> Path:
    """The user's cache folder, or a private one that lasts as long as this process where that cannot be written."""
    return _writable(platformdirs.user_cache_path("vouchfuzz"))


def is_plain(path: Path) -> bool:
    """Whether `path` survives make, libtool and a shell that does not quote it."""
    return re.fullmatch(r"[A-Za-z0-9_./-]+", str(path)) is not None


def plain_folder() -> Path:
    """A lasting folder of this user's own, whose real path is plain."""
    if is_plain(folder := cache_folder().resolve()):
        return folder
    folder = Path("/var/tmp" if os.access("/var/tmp", os.W_OK) else "/tmp").resolve() / f"vouchfuzz-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise AuditError(f"{folder} belongs to another user. Set XDG_CACHE_HOME to a path with no spaces or accents.")
    return folder


@functools.cache
def _writable(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="vouchfuzz-cache-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def _find(chosen: str) -> Toolchain:
    problems = []
    for prefix in [Path(chosen).absolute()] if chosen else _usual_prefixes():
        missing = [name for name in REQUIRED_TOOLS if _tool(prefix, name) is None]
        if not any(prefix.glob(f"lib*/clang/{MAJOR}*/lib/*/libclang_rt.asan*.a")):
            missing.append("compiler-rt")
        if missing:
            problems.append(f"{prefix} lacks {', '.join(missing)}.")
            continue
        unchecked = Toolchain(prefix, "")
        version = unchecked.run([unchecked.tool("llvm-config"), "--version"]).decode().strip()
        if version.startswith(f"{MAJOR}."):
            return Toolchain(prefix, version)
        problems.append(f"{prefix} holds LLVM {version}.")
    raise AuditError(" ".join([f"No complete LLVM {MAJOR} was found.", *problems, HOW_TO_INSTALL]))


def _usual_prefixes() -> Iterator[Path]:
    yield from filter(Path.is_dir, [Path(sys.prefix, "llvm"), Path(f"/usr/lib/llvm-{MAJOR}")])
    for found in filter(None, map(shutil.which, [f"clang-{MAJOR}", "clang"])):
        yield Path(found).resolve().parent.parent


def _tool(prefix: Path, name: str) -> Path | None:
    return next(filter(Path.is_file, [prefix / "bin" / f"{name}-{MAJOR}", prefix / "bin" / name]), None)
