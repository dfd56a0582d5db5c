"""Reads the text output of Valgrind's Memcheck."""

import re
from collections.abc import Iterator, Sequence

from analyzers.model import BugClass, Crash, Frame, Role, State
from analyzers.readers.lines import position
from analyzers.readers.signals import abort_class, bad_access, lines_before

# `--time-stamp=yes` puts the elapsed time before the process id.
_PREFIX = re.compile(r"==(?:[\d:.]{1,20} )?(\d+)==(?: |$)")
_FRAME = re.compile(r"\s*(at|by) 0x[0-9A-Fa-f]+: (.*)")
_SOURCE = re.compile(r"(.+):(\d+)")
# Kinds are those of Valgrind's XML output.
_HEADERS = (
    (r"Invalid read of size", "InvalidRead", BugClass.OUT_OF_BOUNDS),
    (r"Invalid write of size", "InvalidWrite", BugClass.OUT_OF_BOUNDS),
    (r"Jump to the invalid address", "InvalidJump", BugClass.OUT_OF_BOUNDS),
    (r"Syscall param .* unaddressable", "SyscallParam", BugClass.OUT_OF_BOUNDS),
    (r"Syscall param .* uninitialised", "SyscallParam", BugClass.UNINITIALIZED),
    (r"Invalid free\(\)", "InvalidFree", BugClass.INVALID_FREE),
    (r"Mismatched (?:free\(\)|new/delete)", "MismatchedFree", BugClass.INVALID_FREE),
    (r"Conditional jump or move depends", "UninitCondition", BugClass.UNINITIALIZED),
    (r"Use of uninitialised value", "UninitValue", BugClass.UNINITIALIZED),
    (r"Source and destination overlap", "Overlap", BugClass.UNDEFINED_BEHAVIOR),
    (r"Argument '\w+' of function \w+ has a fishy", "FishyValue", BugClass.NONE),
    (r"[\d,]+ .*are definitely lost in", "Leak_DefinitelyLost", BugClass.LEAK),
    (r"[\d,]+ .*are possibly lost in", "Leak_PossiblyLost", BugClass.LEAK),
    (r"[\d,]+ .*are indirectly lost in", "indirect-leak", BugClass.LEAK),
    (r"Process terminating with default action of signal", "signal", BugClass.ANY),
)
_HEADER = re.compile("|".join(f"({pattern})" for pattern, _, _ in _HEADERS))
_FREED = re.compile(r"Address \S+ is [\d,]+ bytes (inside|after|before) a block of size [\d,]+ free'd")
_ALLOCATED = re.compile(r"alloc'd(?: at)?$|Uninitialised value was created by")
_NO_OBJECT = re.compile(r"Address (0x[0-9A-Fa-f]+) is not stack'd|(?:mapped region|Fault) at address (0x[0-9A-Fa-f]+)")
_SIGNAL = re.compile(r"\((SIG\w+)\)")
# What `-v` and `-s` print from here on repeats the errors above.
_REPEATS = re.compile(r"\d+ errors? in context \d+ of")


def read_valgrind(lines: Sequence[str]) -> Iterator[tuple[int, Crash]]:
    """Each error once: the stack of a fatal access is printed again with the signal."""
    previous: dict[str, Crash] = {}
    for process, start, header, block in _blocks(lines):
        crash = _crash(header, block, lines_before(lines, start))
        earlier = previous.get(process)
        repeated = crash.kind.startswith("SIG") and earlier and earlier.states[-1] == next(reversed(crash.states), None)
        if crash.states and not repeated:
            previous[process] = crash
            yield start, crash


def _blocks(lines: Sequence[str]) -> list[tuple[str, int, int, list[str]]]:
    """Process, first line, row of `_HEADERS` and text of each error. Processes may write at the same time."""
    blocks: list[tuple[str, int, int, list[str]]] = []
    current: dict[str, list[str]] = {}
    repeating: set[str] = set()
    for index, line in enumerate(lines):
        prefix = _PREFIX.search(line)
        process, text = (prefix[1], line[prefix.end() :]) if prefix else ("", line)
        if _REPEATS.match(text):
            repeating.add(process)
        elif (header := _HEADER.match(text)) and process not in repeating:
            current[process] = [text]
            blocks.append((process, index, (header.lastindex or 1) - 1, current[process]))
        elif not text:
            current.pop(process, None)
            repeating.discard(process)
        elif process in current:
            current[process].append(text)
    return blocks


def _frame(text: str) -> Frame:
    function, place = text, ""
    start = text.rfind(" (")
    if start >= 0 and text.endswith(")"):
        function, place = text[:start], text[start + 2 : -1]
    name = None if function == "???" else function
    if place.startswith("in "):
        return Frame(name, module=place[3:])
    source = _SOURCE.fullmatch(place)
    return Frame(name, source[1], position(source[2])) if source else Frame(None if text == "???" else text)


def _states(block: Sequence[str], first: Role) -> tuple[State, ...]:
    stacks: dict[Role, list[Frame]] = {}
    role: Role | None = first
    frames: list[Frame] = []
    for line in block:
        if frame := _FRAME.match(line):
            if frame[1] == "at":
                frames = stacks.setdefault(role, []) if role and role not in stacks else []
                role = None
            frames.append(_frame(frame[2]))
        elif _FREED.search(line):
            role = Role.FREE
        elif _ALLOCATED.search(line):
            role = Role.ALLOCATE
    return tuple(State(role, tuple(reversed(stacks[role]))) for role in Role if role in stacks)


def _crash(header: int, block: Sequence[str], before: Sequence[str]) -> Crash:
    _, kind, bug_class = _HEADERS[header]
    text = "\n".join(block) + "\n"
    states = _states(block, Role.ALLOCATE if bug_class == BugClass.LEAK else Role.USE)
    freed, no_object, wild = _FREED.search(text), _NO_OBJECT.search(text), False
    if kind == "signal":
        signal = _SIGNAL.search(text)
        kind = signal[1] if signal else "SIGNAL"
    if kind == "SIGFPE":
        bug_class = BugClass.DIVISION_BY_ZERO
    elif kind == "SIGABRT":
        bug_class = abort_class(states[-1].frames if states else (), before)
    elif kind == "SIGSEGV" and any("can't grow stack" in line for line in (*before, *block)):
        bug_class = BugClass.STACK_EXHAUSTION
    elif kind in ("SIGSEGV", "SIGBUS") or (no_object and bug_class == BugClass.OUT_OF_BOUNDS):
        known = no_object and "General Protection" not in text
        bug_class, wild = bad_access(int(no_object[1] or no_object[2], 16) if no_object and known else None)
    elif freed and freed[1] == "inside":
        bug_class = BugClass.DOUBLE_FREE if bug_class == BugClass.INVALID_FREE else BugClass.USE_AFTER_FREE
    elif freed:  # an overflow that landed beside some freed block
        states = tuple(state for state in states if state.role == Role.USE)
    return Crash("Valgrind", kind, bug_class, block[0].partition(" in loss record")[0], states, text, wild)
