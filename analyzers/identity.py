"""Gives each finding an id that survives shifted lines, another checkout folder and another run of the tool."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import msgspec

from analyzers.model import Finding, Origin
from analyzers.readers.result import Result

# 40 bits. Two findings whose digests collide are told apart like any two that are equal.
DIGEST_BYTES = 5
# Folders above a file that may tell it from another of its name.
FOLDERS = 8

_FOLDER = re.compile(r"(?<![^\s'\"`(\[])[^\s'\"`(\[]*[/\\]")
# Any number may be a line, an address, a process or a value from one particular input.
_NUMBER = re.compile(r"\b(?:0x[0-9a-fA-F]+|\d+)\b")


def assign_ids(results: Sequence[Result]) -> list[str]:
    """One id for each result, all different.

    An id comes from the finding alone, unless another is equal in all that it uses. Then none of them keeps the
    plain id, so that the one that remains after a fix does not take over the id of the one that is gone.
    """
    findings = [result.finding for result in results]
    ids = [_digest(_essence(result)) for result in results]
    for group in _equal(range(len(ids)), ids.__getitem__):
        _tell_apart(group, findings, ids, _DETAILS)
    seen: dict[str, int] = {}
    for index, name in enumerate(ids):
        seen[name] = seen.get(name, 0) + 1
        if seen[name] > 1:  # the same result, reported again
            ids[index] = f"{name}-{seen[name]}"
    return ids


def _digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=DIGEST_BYTES).hexdigest()


@lru_cache(maxsize=1 << 12)
def _steady(text: str) -> str:
    if "/" in text or "\\" in text:
        text = _FOLDER.sub("", text)
    return _NUMBER.sub("0", text)


@lru_cache(maxsize=1 << 12)
def _components(file: str | None) -> list[str]:
    """Base name first."""
    return (file or "").replace("\\", "/").split("/")[::-1]


def _essence(result: Result) -> object:
    finding = result.finding
    # A dump's message holds sizes and directions that change with the input.
    message = _steady(finding.message) if finding.origin == Origin.ANALYZER else ""
    steps = [(state.role, state.frames[-1].function, state.frames[-1].column) for state in finding.states]
    tool = finding.tool.partition(" ")[0]  # `GNU C17` is `GNU C23` a release later
    return tool, finding.rule, _components(finding.file)[0], message, steps, "".join(result.snippet.split())


def _callers(finding: Finding) -> object:
    return [[(frame.function, frame.column, frame.end_column) for frame in state.frames] for state in finding.states]


class _Message(msgspec.Struct):
    text: str = ""


class _Location(msgspec.Struct):
    message: _Message | None = None


class _Step(msgspec.Struct):
    location: _Location | None = None


class _Thread(msgspec.Struct):
    locations: list[_Step] = []


class _Flow(msgspec.Struct, rename="camel"):
    thread_flows: list[_Thread] = []


class _Flows(msgspec.Struct, rename="camel"):
    code_flows: list[_Flow] = []


_FLOWS = msgspec.json.Decoder(_Flows)


def _flow(finding: Finding) -> object:
    """What the steps say, or the lines around a change."""
    if finding.change:
        return finding.change.before[-1:], finding.change.after[:1]
    try:
        flows = _FLOWS.decode(finding.sarif_result).code_flows
    except msgspec.DecodeError:
        return None
    steps = (step.location for flow in flows[:1] for thread in flow.thread_flows for step in thread.locations)
    return [_steady(step.message.text) for step in steps if step and step.message]


def _folder(depth: int) -> Callable[[Finding], object]:
    return lambda finding: _components(finding.file)[depth : depth + 1]


_DETAILS = (*(_folder(depth) for depth in range(1, FOLDERS + 1)), _callers, _flow)


def _equal(indexes: Sequence[int], key: Callable[[int], str]) -> Iterator[list[int]]:
    groups = defaultdict(list)
    for index in indexes:
        groups[key(index)].append(index)
    return (group for group in groups.values() if len(group) > 1)


def _tell_apart(
    group: list[int], findings: Sequence[Finding], ids: list[str], details: Sequence[Callable[[Finding], object]]
) -> None:
    """Only a detail in which the findings differ enters their ids, so a checkout's folder never does needlessly."""
    if len({findings[index].file for index in group}) == 1:
        details = [detail for detail in details if detail in (_callers, _flow)]
    for position, detail in enumerate(details):
        values = [detail(findings[index]) for index in group]
        if any(value != values[0] for value in values):
            for index, value in zip(group, values, strict=True):
                ids[index] = _digest((ids[index], value))
            for smaller in _equal(group, ids.__getitem__):
                _tell_apart(smaller, findings, ids, details[position + 1 :])
            return
    ranks = {line: rank for rank, line in enumerate(sorted({findings[index].line or 0 for index in group}))}
    if len(ranks) > 1:
        for index in group:
            ids[index] = _digest((ids[index], ranks[findings[index].line or 0], len(ranks)))
