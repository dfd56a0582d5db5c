"""Finds the stack dumps in any text, and turns them into findings."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from analyzers.model import Crash, Finding, Frame, Origin, State
from analyzers.readers.frames import project_frames
from analyzers.readers.gdb import read_gdb
from analyzers.readers.lines import plain_lines
from analyzers.readers.result import LEFT_OUT, Result
from analyzers.readers.sanitizers import HEADER_WORD, read_bare_stack, read_sanitizers
from analyzers.readers.valgrind import read_valgrind

# A text without these marks is not worth a reader's pass over its lines.
_READERS = (
    (HEADER_WORD, read_sanitizers),
    (re.compile(r" at 0x[0-9A-Fa-f]+: "), read_valgrind),
    (re.compile(r" \((?:\w+=|\)|\.\.\.\)|\r?\n)"), read_gdb),
)


def read_crashes(text: str) -> list[Crash]:
    """Every error of a sanitizer, of Valgrind or of gdb in the text, in order of appearance."""
    lines = plain_lines(text)
    text = "\n".join(lines)
    found = [entry for mark, reader in _READERS if mark.search(text) for entry in reader(lines)]
    if not found and (bare := read_bare_stack(lines)):
        return [bare]
    return [crash for _, crash in sorted(found, key=lambda entry: entry[0])]


def dump_results(crashes: Sequence[Crash]) -> Iterator[Result | None]:
    """One finding a bug. An indirect leak goes away with the direct one that holds it, if there is one."""
    has_direct_leak = any(crash.kind in ("direct-leak", "Leak_DefinitelyLost") for crash in crashes)
    for crash in _without_echoes(crashes):
        states = _project_states(crash)
        place = states[-1].frames[-1] if states else Frame()
        finding = Finding(
            "",
            "",
            crash.tool,
            crash.kind,
            crash.bug_class,
            place.file,
            place.line,
            crash.message,
            states,
            Origin.DUMP,
            level="error",
            wild=crash.wild,
        )
        yield LEFT_OUT if has_direct_leak and crash.kind == "indirect-leak" else Result(finding)


def _project_states(crash: Crash) -> tuple[State, ...]:
    """Without the faulting stack, the others would pass for a report of an allocation alone."""
    states = [State(state.role, project_frames(state.frames)) for state in crash.states]
    return tuple(state for state in states if state.frames) if states and states[-1].frames else ()


def _without_echoes(crashes: Sequence[Crash]) -> list[Crash]:
    """A signal may follow UBSan's report of the same fault, and a debugger's backtrace the sanitizer's own."""
    kept: list[Crash] = []
    for crash in crashes:
        if kept and _echoes(crash, kept[-1]):
            if kept[-1].recovered:
                fuller = max(kept[-1], crash, key=lambda seen: sum(len(state.frames) for state in seen.states))
                kept[-1] = replace(kept[-1], states=fuller.states, recovered=False)
        else:
            kept.append(crash)
    return kept


def _echoes(crash: Crash, earlier: Crash) -> bool:
    after_check = earlier.recovered and not crash.recovered and crash.bug_class == earlier.bug_class
    after_report = crash.tool == "gdb" and earlier.tool != "gdb"
    if not (after_check or after_report):
        return False
    first, second = _project_states(earlier), _project_states(crash)
    if not first or not second:
        return after_check and bool(first)
    one, other = first[-1].frames[-1], second[-1].frames[-1]
    shorter, longer = sorted((f"/{(frame.file or '').lstrip('./')}" for frame in (one, other)), key=len)
    return one.line == other.line and longer.endswith(shorter)
