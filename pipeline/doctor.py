"""`vouchfuzz doctor`: whether this machine can run an audit, and how to fix what it lacks."""

import importlib
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from analyzers.errors import AuditError
from fuzzcore.build.llvm import connect
from fuzzcore.build.toolchain import HOW_TO_INSTALL, Toolchain, tail
from fuzzcore.sandbox import Sandbox, stop
from pipeline.render.text import printable

# Those with compiled parts, which an upgrade of Python or of numpy can break.
LIBRARIES = ("numpy", "numba", "psutil", "cffi", "luigi")
# A canary takes milliseconds; a sanitizer that cannot map its memory may spin for ever.
CANARY_SECONDS = 30

# Each sanitizer's flag, the body of a `main(int n, char **v)` with its kind of bug, and what it must report.
CANARIES = {
    "AddressSanitizer": ("address", "char *p = malloc(1); return p[n];", "heap-buffer-overflow"),
    "LeakSanitizer": ("address", "for (int i = 0; i < 99; i++) v[0] = malloc(7); return 0;", "detected memory leaks"),
    "UndefinedBehaviorSanitizer": ("undefined", "return 2147483647 + n;", "signed integer overflow"),
    "MemorySanitizer": ("memory", "int *p = malloc(4); if (*p) return 1; return 0;", "use-of-uninitialized-value"),
}
SANITIZER_FIX = (
    "Sanitizers need unlimited address space (`ulimit -v unlimited`), no debugger or tracer attached, and on some "
    "kernels `sysctl vm.mmap_rnd_bits=28`."
)


def doctor() -> int:
    """Print one line for each check, with the fix under any that fails. Returns the exit status."""
    passed = [_check("Python", _python), _check("LLVM", _llvm)]
    if passed[-1]:
        with tempfile.TemporaryDirectory(prefix="vouchfuzz-doctor-") as name:
            toolchain, folder = Toolchain.find(), Path(name)
            passed.append(_check("C and C++", partial(_compilers, toolchain, folder)))
            if passed[-1]:
                confined = _check("Confinement", partial(_confinement, toolchain, folder))
                passed.append(confined)
                passed += [_check(name, partial(_sanitizer, name, toolchain, folder, confined)) for name in CANARIES]
    print("\nThis machine can run audits." if all(passed) else "\nFix what failed, then run `vouchfuzz doctor` again.")
    return 0 if all(passed) else AuditError.exit_status


def _check(name: str, check: Callable[[], str]) -> bool:
    try:
        print(printable(f"ok      {name}: {check()}"), flush=True)
    except (AuditError, OSError) as error:
        print(printable(f"FAILED  {name}: {error}").replace("\n", "\n        "), flush=True)
        return False
    return True


def _python() -> str:
    if sys.platform != "linux":
        raise AuditError("Audits run on Linux only. Use a Linux machine, or the Dockerfile.")
    for name in LIBRARIES:
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise AuditError(f"{name} does not load ({error}). Install vouchfuzz into a new environment.") from error
    return f"{platform.python_version()} on {platform.machine()}, and its libraries load"


def _llvm() -> str:
    toolchain = Toolchain.find()
    connect(toolchain)
    return f"{toolchain.version} in {toolchain.prefix}"


def _compile(toolchain: Toolchain, source: Path, text: str, *flags: str) -> Path:
    source.write_text(text)
    compiler = toolchain.clang if source.suffix == ".c" else toolchain.clangxx
    program = source.with_suffix("")
    toolchain.run([*compiler, "-g", "-w", *flags, f"--ld-path={toolchain.tool('ld.lld')}", source, "-o", program])
    return program


def _run(sandbox: Sandbox, *argv: str | Path, **environment: str) -> bytes:
    """What the program wrote to its standard error."""
    process = sandbox.spawn(argv, environment, stderr=subprocess.PIPE)
    try:
        return process.communicate(timeout=CANARY_SECONDS)[1]
    except subprocess.TimeoutExpired:
        return f"It did not end within {CANARY_SECONDS} s.".encode()
    finally:
        stop(process)


def _compilers(toolchain: Toolchain, folder: Path) -> str:
    try:
        _compile(toolchain, folder / "c.c", '#include <stdio.h>\nint main(void) { return puts(""); }')
        _compile(toolchain, folder / "cxx.cc", "#include <string>\nint main() { return std::string().size(); }")
    except AuditError as error:
        raise AuditError(f"{error}\nInstall the system's C and C++ libraries: `apt install libc6-dev g++`.") from error
    return "programs compile and link"


def _confinement(toolchain: Toolchain, folder: Path) -> str:
    sandbox = Sandbox(toolchain, folder / "scratch")
    errors = _run(sandbox, "/bin/sh", "-c", 'echo >inside; echo >"$1"', "sh", folder / "outside")
    if not (sandbox.scratch / "inside").exists():
        raise AuditError(f"a confined program does not run. Set TMPDIR to a local, writable folder.\n{tail(errors)}")
    if (folder / "outside").exists():
        raise AuditError("a confined program wrote outside its scratch folder. Audit on a disposable machine only.")
    return "a program writes in its scratch folder and not beside it"


def _sanitizer(name: str, toolchain: Toolchain, folder: Path, confined: bool) -> str:
    flag, body, expected = CANARIES[name]
    text = f"#include <stdlib.h>\nint main(int n, char **v) {{ {body} }}\n"
    try:
        program = _compile(toolchain, folder / "canary.c", text, f"-fsanitize={flag}")
    except AuditError as error:
        raise AuditError(f"{error}\n{HOW_TO_INSTALL}") from error
    options = f"external_symbolizer_path='{toolchain.tool('llvm-symbolizer')}'"
    sandbox = Sandbox(toolchain, folder / "scratch", confine=confined)
    report = _run(sandbox, program, ASAN_OPTIONS=options, UBSAN_OPTIONS=options, MSAN_OPTIONS=options)
    if expected.encode() not in report or b"canary.c:2" not in report:
        raise AuditError(f"it did not report a planted bug and its line. {SANITIZER_FIX}\n{tail(report)}".strip())
    return "reports a planted bug and its line"
