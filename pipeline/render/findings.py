"""Shows what was understood of the reports, as a table or as JSON."""

import json
import shutil
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

from analyzers.model import BugClass, Finding, Frame
from pipeline.ingest import Ingested, SourceTree
from pipeline.render.text import counted, one_line, place

_HEADINGS = ("ID", "CLASS", "PLACE", "RULE", "STATES", "MESSAGE")
# One long path or rule must not push the other columns off the screen.
_CELL_WIDTH = 60
_MIN_MESSAGE_WIDTH = 30
_PIPED_MESSAGE_WIDTH = 300

Resolver = Callable[[str | None], str | None]


def print_findings(ingested: Ingested, source: Path | None, as_json: bool) -> None:
    resolve = cache(SourceTree(source).resolve)
    if as_json:
        # One finding a line. Everything outside ASCII is escaped, and so is what a CI runner would obey.
        entries = (json.dumps(_entry(finding, resolve)).replace("##", "#\\u0023") for finding in ingested.findings)
        print("[" + ",\n ".join(entries) + "]")
        return
    lines = [*_table(ingested, resolve), _summary(ingested)]
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))


def _entry(finding: Finding, resolve: Resolver) -> dict[str, object]:
    def frame_entry(frame: Frame) -> dict[str, object]:
        return {"function": frame.function, "file": resolve(frame.file), "line": frame.line}

    return {
        "id": finding.id,
        "report": finding.report,
        "tool": finding.tool,
        "rule": finding.rule,
        "bug_class": finding.bug_class,
        "file": resolve(finding.file),
        "line": finding.line,
        "message": finding.message,
        "states": [{"role": state.role, "frames": list(map(frame_entry, state.frames))} for state in finding.states],
    }


def _row(finding: Finding, resolve: Resolver) -> list[str]:
    where = place(resolve(finding.file), finding.line)
    if len(where) > _CELL_WIDTH:  # a path's end says the most
        where = "…" + where[1 - _CELL_WIDTH :]
    states = " ".join(f"{state.role}({len(state.frames)})" for state in finding.states)
    cells = (finding.id, finding.bug_class, where, finding.rule or finding.tool, states or "-")
    return [one_line(cell, _CELL_WIDTH) for cell in cells]


def _table(ingested: Ingested, resolve: Resolver) -> list[str]:
    """Plain padding, since a quarter of a million rows must print in seconds."""
    if not ingested.findings:
        return []
    rows = [list(_HEADINGS[:-1]), *(_row(finding, resolve) for finding in ingested.findings)]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    room = max(shutil.get_terminal_size().columns - sum(widths), _MIN_MESSAGE_WIDTH)
    width = room if sys.stdout.isatty() else _PIPED_MESSAGE_WIDTH
    messages = [_HEADINGS[-1], *(one_line(finding.message, width) for finding in ingested.findings)]
    lines = ("".join(map(str.ljust, row, widths)) + message for row, message in zip(rows, messages, strict=True))
    return [*lines, ""]


def _summary(ingested: Ingested) -> str:
    classes = Counter(finding.bug_class for finding in ingested.findings)
    parts = [counted(len(ingested.findings), "finding")]
    if classes[BugClass.NONE]:
        parts.append(f"{classes[BugClass.NONE]:,} of them with nothing to observe at run time")
    if ingested.left_out:
        parts.append(f"{ingested.left_out:,} left out (suppressed, passing, filtered, or not C or C++)")
    return ", ".join(parts) + "."
