"""Compiling our C runtime for one build."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fuzzcore.build.toolchain import RUNTIME_SOURCES, Toolchain, cache_folder
from fuzzcore.engine import layout
from fuzzcore.files import digest, write_atomic

DRIVER = ("driver", "files")
FUZZING = (*DRIVER, "process", "signals", "restore", "heap", "objects", "states", "checks", "operands", "judge")
SANITIZED = (*DRIVER, "sanitized")
# The runtime defines malloc and calls memcpy on memory that a sanitizer watches, so neither may be optimized away.
FLAGS = ("-c", "-O2", "-std=gnu2x", "-D_GNU_SOURCE", "-fPIE", "-fno-builtin-malloc", "-fno-builtin-calloc")
# The executable's main() is the driver, and the project's shared libraries find the probes in the executable.
EXECUTABLE_ARGUMENTS = ("--wrap=main", "--export-dynamic-symbol=__vf*", "--export-dynamic-symbol=__wrap_*")
LIBRARY_ARGUMENTS = ("-z", "undefs")


def compile_runtime(toolchain: Toolchain, name: str, lengths: Mapping[str, int], flags: Sequence[str] = ()) -> Path:
    text = layout.header(lengths)
    header = cache_folder() / "compiled" / f"layout-{digest(text)}.h"
    if not header.is_file() or header.read_text() != text:
        write_atomic(header, text.encode())
    return toolchain.compile_cached(RUNTIME_SOURCES / f"{name}.c", [*FLAGS, "-include", str(header), *flags])
