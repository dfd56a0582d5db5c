"""The pieces of files that the report quotes: lines of source, and the start of each reproducer."""

from collections import defaultdict
from pathlib import Path

from pipeline.render.text import visible

# Larger than any amalgamation, such as SQLite's 9 MB.
MAX_SOURCE_BYTES = 64 << 20
# Generated tables put thousands of characters on a line.
MAX_LINE = 300
# A minimized input nearly always fits, and 10,000 of them still make a page that opens quickly.
MAX_HEX_BYTES = 512


class Sources:
    """Collects the lines that are wanted, then reads each file once. Ask only for files that the build compiled."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._wanted: dict[str, set[int]] = defaultdict(set)

    def want(self, file: str | None, line: int | None, around: int = 0) -> None:
        if file and line:
            self._wanted[file].update(range(line - around, line + around + 1))

    def read(self) -> dict[str, dict[int, str]]:
        quoted = {}
        for file, numbers in self._wanted.items():
            lines = _start(self._root / file, MAX_SOURCE_BYTES).removeprefix(b"\xef\xbb\xbf").splitlines()
            quoted[visible(file)] = {n: _shown(lines[n - 1]) for n in sorted(numbers) if 0 < n <= len(lines)}
        return quoted


def reproducer(path: Path) -> tuple[int, str] | None:
    """Its size, and its first bytes in hexadecimal."""
    try:
        return path.stat().st_size, _start(path, MAX_HEX_BYTES).hex()
    except OSError:
        return None


def _start(path: Path, limit: int) -> bytes:
    """Nothing for a file that the build generated, that has gone since, or that is a pipe."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(min(limit, path.stat().st_size))
    except (OSError, ValueError):
        return b""


def _shown(line: bytes) -> str:
    text = line.decode(errors="replace").rstrip()
    return visible(text if len(text) <= MAX_LINE else text[:MAX_LINE] + "…")
