"""Where numba keeps the compiled kernels. Asking does not import numba, which is slow."""

from pathlib import Path

from fuzzcore.build.toolchain import cache_folder
from fuzzcore.files import digest

# numba notices a change to a kernel's own file, but not to the helpers and constants that it takes from the others.
SOURCES = ("kernels.py", "mutate.py", "operands.py", "layout.py")


def kernel_cache() -> Path:
    paths = [Path(__file__).with_name(name) for name in SOURCES]
    return cache_folder() / "kernels" / digest(*paths, *(path.stat().st_mtime_ns for path in paths))
