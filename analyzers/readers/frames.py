"""Tells a project's frames from those of the sanitizer, the standard libraries and the fuzzing driver."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from analyzers.model import Frame


class _Table:
    def __init__(self) -> None:
        table = tomllib.loads(Path(__file__).parent.with_name("runtime_frames.toml").read_text("utf-8"))
        self.intercepted = frozenset(table.pop("intercepted").split())
        self.patterns = {name: re.compile("|".join(entries)) for name, entries in table.items()}

    def finds(self, name: str, text: str) -> bool:
        return self.patterns[name].search(text) is not None

    def names(self, name: str, text: str) -> bool:
        return self.patterns[name].fullmatch(text) is not None


_table = cache(_Table)


def is_runtime(frame: Frame) -> bool:
    """Where the frame has a path, a name alone never decides: a project may define its own `strlen` or `free`."""
    return _is_runtime(frame.function or "", frame.file or "", frame.module or "", bool(frame.line))


@lru_cache(maxsize=1 << 14)
def _is_runtime(function: str, file: str, module: str, has_line: bool) -> bool:
    table = _table()
    file = file.replace("\\", "/")
    function = function.partition("@")[0]  # a symbol's version
    if table.names("modules", module.replace("\\", "/").rpartition("/")[2]):
        return True
    if "/" not in file and table.names("reserved_functions", function):
        return True
    if table.finds("files", file) or (table.finds("libc_files", file) and table.names("libc_functions", function)):
        return True
    # For a static function without lines, the symbolizer gives the last file name in the symbol table, of any object.
    if file and (has_line or "/" in file):
        return False
    return function in table.intercepted or table.names("linked_functions", function)


def project_frames(frames: Iterable[Frame]) -> tuple[Frame, ...]:
    """The frames that say something about the project's code, outermost first as they came."""
    kept: list[Frame] = []
    for frame in frames:
        if (frame.function or "").startswith("fuzzer::FuzzerDriver"):
            kept.clear()  # the `main` above it is libFuzzer's
        elif (frame.function or frame.file) and not is_runtime(frame):
            kept.append(frame)
    return tuple(kept)
