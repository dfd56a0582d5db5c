"""The folders, wrappers and variables that the user's build command finds around it."""

import fnmatch
import os
import platform
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzcore.build.archives import Member, write_archive
from fuzzcore.build.toolchain import RUNTIME_SOURCES, Toolchain
from fuzzcore.build.wrapper import Settings

# A wrapper's names on PATH -> its module, and the arguments that come before the build's own.
WRAPPERS = {
    ("cc", "gcc", "clang", "c99", f"{platform.machine()}-linux-gnu-gcc"): ("cc", "c"),
    ("c++", "g++", "clang++", f"{platform.machine()}-linux-gnu-g++"): ("cc", "c++"),
    ("ld", "ld.lld"): ("ld",),
}
VERSIONED_COMPILER = re.compile(r"(gcc|g\+\+|clang|clang\+\+)-\d+")
HARMLESS = ("strip", "llvm-strip")
# The variables that tell a build where things are. Any other is passed on only if the command names it.
INHERITED = (
    *("*PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_*", "TZ", "SOURCE_DATE_EPOCH", "VIRTUAL_ENV", "LIBS"),
    *("*_ROOT", "*_DIR", "*_DIRS", "*_HOME", "*_PREFIX", "*_CFLAGS", "*_LIBS", "CPPFLAGS", "LDFLAGS", "PERL5LIB"),
    *("CMAKE_GENERATOR", "PKG_CONFIG*", "*_proxy", "*_PROXY", "SSL_CERT_FILE", "*_CA_BUNDLE"),
)
SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|KEY|^GIT_", re.IGNORECASE)
URL_CREDENTIALS = re.compile(rb"(?<=://)[^/\s@]+(?=@)")
# Shorter values are words and numbers that a log holds for other reasons.
MIN_SECRET_LENGTH = 6
# A generator or test that the build runs must do its job, whatever a sanitizer thinks of it.
TOLERANT_SANITIZERS = {
    "ASAN_OPTIONS": "halt_on_error=0:detect_leaks=0:detect_odr_violation=0:allocator_may_return_null=1:symbolize=0",
    "MSAN_OPTIONS": "halt_on_error=0:exitcode=0:symbolize=0",
    "UBSAN_OPTIONS": "halt_on_error=0:symbolize=0",
    "LSAN_OPTIONS": "detect_leaks=0",
}
# This lets halt_on_error=0 work. Without that option, a program still ends at its first report.
RECOVERABLE = "-fsanitize-recover=address,memory"
ENGINE_FLAGS = ("-c", "-O1", "-fPIC", "-fno-omit-frame-pointer")
# OSS-Fuzz's images have libc++, and some of its scripts ask for it by name. Without it, libstdc++ serves.
LIBCXX_FLAGS = ("-stdlib=libc++", "-lc++", "-lc++abi")


@dataclass(frozen=True)
class Workspace:
    """The layout of one build's folder. `root` is a plain path."""

    root: Path
    source: Path

    @property
    def tree(self) -> Path:
        return self.root / "src" / (re.sub(r"[^A-Za-z0-9_.-]", "_", self.source.name) or "root")

    @property
    def out(self) -> Path:
        return self.root / "out"

    @property
    def units(self) -> Path:
        return self.root / "units"

    @property
    def log(self) -> Path:
        return self.root / "build.log"

    @property
    def headers(self) -> Path:
        """Where the compiler wrapper lists every header that clang reads."""
        return self.root / "headers"

    @property
    def engine(self) -> Path:
        return self.root / "lib" / "libFuzzingEngine.a"

    @property
    def places(self) -> dict[str, str]:
        """OSS-Fuzz's folders. A tree with a build.sh and a checkout of its own name is itself laid out as $SRC."""
        is_src = (self.source / "build.sh").exists() and (self.source / self.tree.name).is_dir()
        src = self.tree if is_src else self.tree.parent
        return {"SRC": str(src), "OUT": str(self.out), "WORK": str(self.root / "work")}

    def prepare(self, toolchain: Toolchain, flags: Sequence[str]) -> None:
        """Make everything around the copied tree."""
        for name in ("out", "work", "units", "links", "bin", "lib", "tmp"):
            (self.root / name).mkdir()
        # Both $SRC/project/file and $SRC/file work.
        aliases = [name for name in sorted(os.listdir(self.tree)) if name not in (self.tree.name, ".git")]
        for name in aliases:
            (self.tree.parent / name).symlink_to(Path(self.tree.name, name))
        # The last match wins, and clang matches by characters rather than by components.
        prefixes = {self.tree.parent: self.source, self.tree: self.source}
        prefixes |= {self.tree.parent / name: self.source / name for name in aliases if name.startswith(self.tree.name)}

        settings = Settings()
        settings.root = str(self.root)
        settings.compilers = {"c": toolchain.clang, "c++": toolchain.clangxx}
        settings.linker, settings.linker_wrapper = toolchain.tool("ld.lld"), str(self.root / "bin" / "ld.lld")
        settings.flags = [RECOVERABLE, *flags, *(f"-fdebug-prefix-map={old}={new}" for old, new in prefixes.items())]
        has_libcxx = any(Path(prefix, "include/c++/v1/vector").exists() for prefix in (toolchain.prefix, "/usr"))
        settings.unavailable = [] if has_libcxx else list(LIBCXX_FLAGS)
        settings.engine, settings.units = str(self.engine), str(self.units)
        settings.links, settings.temporary = str(self.root / "links"), str(self.root / "tmp")
        settings.headers = str(self.headers)
        settings.save(str(self.root / "settings"))
        self.headers.touch()
        self._write_wrappers()
        self._write_engine(toolchain, flags)

    def environment(self, command: str, flags: Sequence[str], sanitizer: str | None, jobs: int) -> dict[str, str]:
        """The build's variables: some of ours inherited, and those that OSS-Fuzz gives a build.sh."""
        inherited = {name: value for name, value in os.environ.items() if _is_inherited(name) or _names(command, name)}
        # The wrapper adds the flags that count. Scripts look for the sanitizer's here, to switch off assembly.
        cflags = " ".join(["-g", "-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION", *_starting(flags, "-O", "-fsanitize=")])
        return {
            **inherited,
            **self.places,
            **TOLERANT_SANITIZERS,
            "PATH": f"{self.root / 'bin'}:{os.environ.get('PATH', os.defpath)}",
            "TMPDIR": str(self.root / "tmp"),
            "CC": str(self.root / "bin" / "clang"),
            "CXX": str(self.root / "bin" / "clang++"),
            "CFLAGS": cflags,
            "CXXFLAGS": cflags,
            "LIB_FUZZING_ENGINE": str(self.engine),
            "SANITIZER": sanitizer or "none",
            "FUZZING_ENGINE": "libfuzzer",
            "FUZZING_LANGUAGE": "c++",
            "ARCHITECTURE": platform.machine(),
            "MAKEFLAGS": f"-j{jobs}",
            "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs),
            "CCACHE_DISABLE": "1",  # a cached object would bypass the wrapper
            "GIT_CEILING_DIRECTORIES": str(self.root),  # the output folder may lie in the user's repository
        }

    def _write_wrappers(self) -> None:
        packages = str(Path(__file__).parents[2])
        scripts = dict.fromkeys(HARMLESS, _STRIP)
        for names, (module, *arguments) in WRAPPERS.items():
            code = (
                f"import os, sys; sys.path.append({packages!a}); "
                f"from fuzzcore.build.{module} import main; os._exit(main(*sys.argv[1:]))"
            )
            command = [sys.executable, "-I", "-S", "-c", code, str(self.root / "settings"), *arguments]
            scripts |= dict.fromkeys(names, f'exec {shlex.join(command)} "$@"')
        for folder in filter(os.path.isdir, os.get_exec_path()):
            for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
                if versioned := VERSIONED_COMPILER.fullmatch(name):
                    scripts[name] = scripts[versioned[1]]
        for name, script in scripts.items():
            (self.root / "bin" / name).write_bytes(os.fsencode(f"#!/bin/sh\n{script}\n"))
            (self.root / "bin" / name).chmod(0o755)

    def _write_engine(self, toolchain: Toolchain, flags: Sequence[str]) -> None:
        # Under MSan, a function's caller says that its arguments are initialized, and the callee that its result is.
        msan = _starting(flags, "-fsanitize=memory", "-fsanitize-memory", "-fno-sanitize-memory")
        sources = [("standalone.c", msan), ("standalone.c", ["-DVF_MUTATE_ONLY"])]
        sources += [("unpoison.c", msan)] if msan else []
        objects = (toolchain.compile_cached(RUNTIME_SOURCES / name, [*ENGINE_FLAGS, *more]) for name, more in sources)
        self.engine.write_bytes(write_archive(Member(path.name, path.read_bytes()) for path in objects))


# Strips nothing, but still makes the copy that `strip -o` promises.
_STRIP = """while [ $# -gt 0 ]; do
  case $1 in -o) shift; output=$1 ;; -*) ;; *) input=$1 ;; esac
  shift
done
[ -z "$output" ] || cp "$input" "$output\""""


def redact(text: bytes, command: str) -> bytes:
    """The output of `command`, less the environment's values that may be secrets."""
    names = (name for name in os.environ if _names(command, name) and not _is_inherited(name) and name != "PWD")
    for value in sorted((os.fsencode(os.environ[name]) for name in names), key=len, reverse=True):
        if len(value) >= MIN_SECRET_LENGTH:
            text = text.replace(value, b"[hidden]")
    return URL_CREDENTIALS.sub(b"[hidden]", text)


def _is_inherited(name: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in INHERITED) and not SECRET_NAME.search(name)


def _names(command: str, variable: str) -> bool:
    return re.search(rf"\$\{{?{re.escape(variable)}\b", command) is not None


def _starting(flags: Sequence[str], *prefixes: str) -> list[str]:
    return [flag for flag in flags if flag.startswith(prefixes)]
