"""Reads patches, from `diff -u`, `git diff` or `git format-patch`: a finding for each run of changed lines."""

import codecs
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from unidiff import PatchSet, UnidiffParseError

from analyzers.errors import InputError
from analyzers.model import BugClass, Change, Finding, Frame, Origin, Role, State
from analyzers.readers.lines import with_newlines, without_colour
from analyzers.readers.result import LEFT_OUT, Result

_C_FILE = re.compile(r"\.(?:[ch]|[ch](?:pp|xx|\+\+)|cc|hh|inc|inl|ipp|tcc|tpp)$", re.IGNORECASE)
# Git's own prefixes, with those of `diff.mnemonicPrefix`.
_PREFIX = re.compile(r"^[abciow]/")


class Patch(NamedTuple):
    results: list[Result | None]
    # The text around it: all that is no hunk up to its last line, and what follows that.
    before: str
    after: str


def read_patch(text: str) -> Patch:
    if "\n@@@ " in text:
        raise InputError("it is the combined diff of a merge; compare with one parent: `git diff MERGE^ MERGE`")
    text = with_newlines(without_colour(text))
    try:
        files = PatchSet(text)
    # The parser meets some misplaced header lines with Python's own errors.
    except (UnidiffParseError, AttributeError, UnboundLocalError, ValueError) as error:
        raise InputError(f"the patch is damaged or cut short ({str(error).strip()})") from None
    if not files:
        raise InputError("the patch names no file; make it with `git diff` or `diff -u`")
    lines = text.split("\n")
    own = {line.diff_line_no for file in files for hunk in file for line in hunk if line.diff_line_no}
    end = max(own, default=len(lines))
    before = ("" if number in own else line for number, line in enumerate(lines[:end], 1))
    return Patch(list(_results(files)), "\n".join(before), "\n".join(lines[end:]))


def _results(files: PatchSet) -> Iterator[Result | None]:
    for file in files:
        path = _path(file.source_file, file.target_file)
        changes = [change for hunk in file for change in _changes(hunk)] if _C_FILE.search(path) else []
        yield from (_result(path, change) for change in changes)
        if not changes:
            yield LEFT_OUT


def _path(source: str, target: str) -> str:
    """The new name, or the old one beside `/dev/null` or `x.c.new`. Equal names on both sides have no prefix."""
    old, new = _unquoted(source), _unquoted(target)
    name = new if _C_FILE.search(new) else old
    return name if old == new else _PREFIX.sub("", name)


def _unquoted(name: str) -> str:
    """Git quotes an unusual name as a C string."""
    if len(name) < 2 or name[0] != '"' or name[-1] != '"':
        return name
    escape = re.compile(rb'\\(?:[0-3][0-7]{2}|[abtnvfr"\\])')
    raw = escape.sub(lambda found: codecs.decode(found[0], "unicode_escape").encode("latin-1"), name[1:-1].encode())
    return raw.decode(errors="replace")


def _changes(hunk: Any) -> Iterator[Change]:
    lines = [line for line in hunk if line.is_context or line.is_added or line.is_removed]
    runs = [list(run) for _, run in groupby(lines, key=lambda line: line.is_context)]
    # A side without lines gives the number of the line before the gap.
    old, new = hunk.source_start + (not hunk.source_length), hunk.target_start + (not hunk.target_length)
    for index, run in enumerate(runs):
        removed = _texts([line for line in run if not line.is_added])
        added = _texts([line for line in run if not line.is_removed])
        if not run[0].is_context:
            before = _texts(runs[index - 1]) if index else ()
            after = _texts(runs[index + 1]) if index + 1 < len(runs) else ()
            yield Change(old, new, before, removed, added, after)
        old, new = old + len(removed), new + len(added)


def _texts(lines: list[Any]) -> tuple[str, ...]:
    return tuple(line.value.removesuffix("\n") for line in lines)


def _result(path: str, change: Change) -> Result:
    line = max(change.new_line, 1)
    frame = Frame(None, path, line, end_line=line + max(len(change.added) - 1, 0))
    counts = [(len(change.removed), "removed"), (len(change.added), "added")]
    summary = ", ".join(f"{count} line{'s' * (count != 1)} {verb}" for count, verb in counts if count)
    first = next((text.strip() for text in (*change.added, *change.removed) if text.strip()), "")
    message = f"{summary}: {first}" if first else summary
    states = (State(Role.USE, (frame,)),)
    finding = Finding("", "", "patch", None, BugClass.ANY, path, line, message, states, Origin.PATCH, change=change)
    return Result(finding, "-".join(change.removed) + "+" + "+".join(change.added))
