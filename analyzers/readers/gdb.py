"""Reads gdb's backtraces, with the signal or the breakpoint at which each was taken."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from analyzers.model import BugClass, Crash, Frame, Role, State
from analyzers.readers.lines import position
from analyzers.readers.signals import abort_class, bad_access, lines_before

_START = re.compile(r"(?:^\s*+|\(gdb\) |`)#(\d{1,7}) +(?:0x[0-9a-f]+ in )?(?!0x)(.*)")
# The argument list, as against the parentheses of a C++ name or a sanitizer's `(module+0x1f)`.
_ARGUMENTS = re.compile(r" \((?: ?[\w$#@]+=|(?:\.\.\.)?\)(?: at | from |`*$)|$)")
_PLACE = re.compile(r"at (.+?):(\d+)\b|from ([^`]+)")
_CONTINUES = re.compile(r"at |from |\((?!gdb\))|\w+=")
_HANDLER = "<signal handler called>"
_SIGNAL = re.compile(
    r"(?:Thread (\d+)[^\n]{0,80} received|Program received|terminated with) signal (SIG\w+)(, [\w /-]+)?"
)
_BREAKPOINT = re.compile(r"(?:^|hit |\(gdb\) )(?:Temporary b|B)reakpoint [\d.]+, ")
_THREAD = re.compile(r"^Thread (\d+) \(|\[Current thread is (\d+)")
_FAULT_ADDRESS = re.compile(r"si_addr = (0x[0-9a-f]+)")
_NEW_RUN = re.compile(r"Starting program: |\[Inferior \d+ ")
# gdb echoes the line at which it stops, and that is all that tells a breakpoint's role.
_ECHOED = (
    (re.compile(r"^\d+\s.*(?:free ?\(|\bdelete\b)"), Role.FREE),
    (re.compile(r"^\d+\s.*(?:(?:alloc|strn?dup) ?\(|\bnew )"), Role.ALLOCATE),
)
# A frame wrapped over more lines than this is not one.
_WRAPPED_LINES = 64
# No program nests this deep but by running out of stack.
_RUNAWAY_DEPTH = 2000


@dataclass
class _Stop:
    """One halt of the program, with the stack of the thread that halted."""

    start: int
    end: int
    signal: str | None = None
    description: str = "backtrace"
    thread: str = "1"
    role: Role = Role.USE
    at_breakpoint: bool = False
    run: int = 0
    frames: list[Frame] = field(default_factory=list)  # innermost first
    depth: int = 0


def is_gdb_frame(line: str) -> bool:
    start = _START.search(line)
    return bool(start and (_ARGUMENTS.search(start[2]) or start[2] == _HANDLER))


def read_gdb(lines: Sequence[str]) -> Iterator[tuple[int, Crash]]:
    """Breakpoints at an allocation and a free become states of the stop that follows them in the same run."""
    steps: list[_Stop] = []
    for stop in _stops(lines):
        if not stop.frames:
            continue
        if steps and not _continues(steps, stop):
            yield steps[0].start, _crash(steps, lines)
            steps = []
        steps.append(stop)
    if steps:
        yield steps[0].start, _crash(steps, lines)


def _continues(steps: list[_Stop], stop: _Stop) -> bool:
    last = steps[-1]
    return last.run == stop.run and last.role != Role.USE and stop.role != Role.ALLOCATE and not _frees_twice(steps)


def _frees_twice(steps: list[_Stop]) -> bool:
    return [step.role for step in steps[-2:]] == [Role.FREE, Role.FREE]


def _stops(lines: Sequence[str]) -> list[_Stop]:
    stops = [_Stop(0, 0)]
    thread: str | None = None
    run = 0
    for index, line in enumerate(map(str.lstrip, lines)):
        stop = stops[-1]
        if "#" in line and (found := _frame(lines, index)):
            if thread in (None, stop.thread):
                _add(stops, index, *found)
        elif signal := _SIGNAL.search(line):
            stops.append(_Stop(index, index, signal[2], signal[2] + (signal[3] or ""), signal[1] or "1", run=run))
            thread = None
        elif _BREAKPOINT.search(line):
            stops.append(_Stop(index, index, description="breakpoint", at_breakpoint=True, run=run))
            thread = None
        elif named := _THREAD.search(line):
            thread, stop.thread = named[1], named[2] or stop.thread
        elif _NEW_RUN.search(line):
            run += 1
        elif "si_addr" in line:
            stop.end = index + 1
        elif stop.at_breakpoint and not stop.frames:
            stop.role = next((role for echo, role in _ECHOED if echo.search(line)), stop.role)
    return stops


def _add(stops: list[_Stop], index: int, number: int, frame: Frame, end: int) -> None:
    """A second `#0` repeats the stop's stack (a core file, `bt full`) if it is the same, and else starts another."""
    stop = stops[-1]
    announced = stop.signal or stop.at_breakpoint
    if number == 0 and stop.frames and (frame != stop.frames[0] or (stop.depth and not announced)):
        stops.append(stop := _Stop(index, index, run=stop.run))
    if number > stop.depth or not stop.frames:
        stop.start = stop.start if stop.frames or announced else index
        stop.frames.append(frame)
        stop.depth, stop.end = number, end


def _frame(lines: Sequence[str], index: int) -> tuple[int, Frame, int] | None:
    """The frame that starts on a line, with its number and the index of the line after it."""
    start = _START.search(lines[index])
    if not start:
        return None
    text, end = start[2], index + 1
    if text == _HANDLER:
        return int(start[1]), Frame(_HANDLER), end
    for line in lines[end : end + _WRAPPED_LINES]:
        more = line.strip()
        if _place(text) or not (_CONTINUES.match(more) or (text.endswith((",", "(")) and more[:1] != "#")):
            break
        text, end = f"{text} {more}", end + 1
    arguments = _ARGUMENTS.search(text)
    if not arguments:
        return None
    function = text[: arguments.start()]
    place = _place(text)
    file, line_number, module = place.groups() if place else (None, None, None)
    return int(start[1]), Frame(None if function == "??" else function, file, position(line_number), module=module), end


def _place(text: str) -> re.Match[str] | None:
    start = max(text.rfind(") at "), text.rfind(") from "))
    return _PLACE.match(text, start + 2) if start >= 0 else None


def _stack(stop: _Stop) -> tuple[Frame, ...]:
    """Outermost first, and without the program's own signal handler."""
    frames = stop.frames[::-1]
    handler = next((index for index, frame in enumerate(frames) if frame.function == _HANDLER), len(frames))
    return tuple(frames[:handler])


def _crash(steps: list[_Stop], lines: Sequence[str]) -> Crash:
    last = steps[-1]
    states = [State(step.role, _stack(step)) for step in steps]
    block = lines[steps[0].start : last.end]
    text = "\n".join(block) + "\n"
    bug_class, wild = BugClass.ANY, False
    if _frees_twice(steps) or last.role == Role.FREE:
        states[-1] = State(Role.USE, states[-1].frames)
    if _frees_twice(steps):
        bug_class = BugClass.DOUBLE_FREE
    elif last.signal == "SIGFPE":
        bug_class = BugClass.DIVISION_BY_ZERO
    elif last.signal in ("SIGABRT", None) and not last.at_breakpoint:
        bug_class = abort_class(last.frames, [*lines_before(lines, last.start), *lines[last.start : last.end]])
    elif any(state.role == Role.FREE for state in states):
        bug_class = BugClass.USE_AFTER_FREE
    elif last.signal == "SIGSEGV" and last.depth > _RUNAWAY_DEPTH:
        bug_class = BugClass.STACK_EXHAUSTION
    elif last.signal == "SIGSEGV" and (address := _FAULT_ADDRESS.search(text)):
        bug_class, wild = bad_access(int(address[1], 16))
    kind = last.signal or last.description
    return Crash("gdb", kind, bug_class, last.description, tuple(state for state in states if state.frames), text, wild)
