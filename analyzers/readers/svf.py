"""Reads what SVF's checkers, SABER and AE, print, and the JSON that its library writes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from analyzers.errors import InputError
from analyzers.model import BugClass, Finding, Frame, Role, State
from analyzers.readers.documents import Lazy, as_object, as_text, parse
from analyzers.readers.lines import plain_lines, position
from analyzers.readers.result import Result


class _Kind(NamedTuple):
    bug_class: BugClass
    # SABER names the allocation and nothing else; AE names the access.
    role: Role
    message: str


# By label without its spaces, which the text and the JSON place differently.
_KINDS = {
    "NeverFree": _Kind(BugClass.LEAK, Role.ALLOCATE, "Memory allocated here is never freed"),
    "PartialLeak": _Kind(BugClass.LEAK, Role.ALLOCATE, "Memory allocated here is not freed on some paths"),
    "DoubleFree": _Kind(BugClass.DOUBLE_FREE, Role.ALLOCATE, "Memory allocated here is freed twice"),
    "FileNeverClose": _Kind(BugClass.NONE, Role.ALLOCATE, "The file opened here is never closed"),
    "PartialFileClose": _Kind(BugClass.NONE, Role.ALLOCATE, "The file opened here is not closed on some paths"),
    "FullOverflow": _Kind(BugClass.OUT_OF_BOUNDS, Role.USE, "This access is out of bounds"),
    "PartialOverflow": _Kind(BugClass.OUT_OF_BOUNDS, Role.USE, "This access may be out of bounds"),
    "FullNullPtrDereference": _Kind(BugClass.NULL_DEREFERENCE, Role.USE, "A null pointer is dereferenced"),
    "PartialNullPtrDereference": _Kind(BugClass.NULL_DEREFERENCE, Role.USE, "A null pointer may be dereferenced"),
}
_JSON_LABELS = {
    "FileNeverClosed": "FileNeverClose",
    "FilePartialClose": "PartialFileClose",
    "FullBufferOverflow": "FullOverflow",
    "PartialBufferOverflow": "PartialOverflow",
}
_MARK = re.compile(r"at\s:\s\(")
_REPORT = re.compile(r"([A-Z][A-Za-z]{1,30}(?: [A-Z][a-z]{1,20}){0,3}) : ?[a-z ]{1,30} at : \((.*)")
_FIELD = re.compile(r'"?\b(ln|cl|fl|file)"?: *(?:"([^"]*)"|([^\s,})]+))')
# What is left of a run that found nothing: its statistics, or AE's count.
_CLEAN_RUN = re.compile(r"\*{5}General Stats\*{5}|\(0 found\)#{5}")
_CRASHED = re.compile(r"Assertion .{1,500} failed|Segmentation fault|Aborted")


def is_clean_svf_run(text: str) -> bool:
    return bool(_CLEAN_RUN.search(text)) and not _CRASHED.search(text)


def read_svf_text(text: str) -> Iterator[Result]:
    """AE lists its findings a second time as LLVM IR, without labels, and those are passed over."""
    for line in plain_lines(text) if _MARK.search(text) else ():
        if _MARK.search(line) and (report := _REPORT.search(line)):
            fields = {name: quoted or bare for name, quoted, bare in _FIELD.findall(report[2])}
            yield _result(report[1], dict(fields), None, "compile with -g")


def read_svf_json(document: Lazy) -> Iterator[Result]:
    defects = parse(document["Defects"])
    if type(defects) is not list:
        raise InputError("its `Defects` is not a list")
    for defect in map(as_object, defects):
        function = as_text(defect.get("Function")) or None
        advice = "its JSON omits SABER's locations, so use its text output"
        yield _result(as_text(defect.get("DefectType")), as_object(defect.get("Location")), function, advice)


def _result(label: str, location: dict[str, object], function: str | None, advice: str) -> Result:
    rule = label.replace(" ", "")
    rule = _JSON_LABELS.get(rule, rule)
    kind = _KINDS.get(rule, _Kind(BugClass.ANY, Role.USE, label))
    file = as_text(location.get("fl") or location.get("file")) or None
    frame = Frame(function, file, position(location.get("ln")), position(location.get("cl")))
    message = kind.message if frame.line else f"{kind.message} (SVF gives no line: {advice})"
    states = (State(kind.role, (frame,)),) if file or function else ()
    return Result(Finding("", "", "SVF", rule or None, kind.bug_class, file, frame.line, message, states))
