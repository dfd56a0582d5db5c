"""Recovers the call stack at each step of an analyzer's flow, from messages, function names and nesting levels."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from analyzers.model import Frame

# Clang marks calls and returns in words alone. `Returning zero` and its like are steps inside the callee.
_CLANG_CALL = re.compile(r"Calling (?:'(.+)'|[a-z ]*?(constructor|destructor) for '(.+)'|anonymous block)$")
_CLANG_RETURN = re.compile(r"Returning(?:;| from | to caller)|Returned (?:allocated|released) memory|Reallocation of ")
_CALLER = re.compile(r"Entered call from '(.+)'$")
# For the other tools these words are a call only if the next step lies deeper.
_CALL = re.compile(r"(?:when calling|in call to|[Cc]alling|[Cc]all to) [`'\"]?([\w:~]+)")


class Step(Struct, gc=False):
    frame: Frame
    text: str = ""
    kinds: Sequence[Any] = ()
    level: int | None = None
    # Set by `link`: the call in which the step runs. A chain keeps a deep flow's memory linear.
    call: "Call | None" = None


class Call(Struct, gc=False):
    """One activation of a function, and the step of its caller that started it."""

    function: str | None
    site: Step | None = None


def stack(step: Step, innermost: Frame | None = None) -> tuple[Frame, ...]:
    """The frames at a step, outermost first. `innermost` replaces the step's own position."""
    frames = []
    at: Step | None = step
    while at:
        frame, innermost = innermost or at.frame, None
        function = (at.call and at.call.function) or frame.function
        if function or frame.file:
            frames.append(Frame(function, frame.file, frame.line, frame.column, frame.end_line, frame.end_column))
        at = at.call.site if at.call else None
    return tuple(reversed(frames))


@lru_cache(maxsize=1 << 12)
def _words(text: str) -> tuple[str, str | None]:
    """What a message says about calls, and the function that it names."""
    if call := _CLANG_CALL.match(text):
        owner = (call[3] or "").partition("<")[0].rpartition("::")[2]
        return "enters", call[1] or (f"{call[3]}::{'~' * (call[2] == 'destructor')}{owner}" if owner else None)
    if _CLANG_RETURN.match(text):
        return "returns", None
    if caller := _CALLER.match(text):
        return "caller", caller[1]
    if call := _CALL.search(text):
        return "calls", call[1]
    return "", None


def link(steps: Sequence[Step]) -> None:
    """Gives each step its call. A deeper level alone is no call: Semgrep and csdiff nest for other reasons."""
    call = Call(None)
    previous: Step | None = None
    said, named = "", None
    for step in steps:
        entered = previous is not None and (said == "enters" or _enters(previous, step, said))
        if entered:
            call = Call(step.frame.function or named, previous)
        said, named = _words(step.text)
        if call.site and (said == "returns" or (step.text == "Reallocation failed" and step.frame == call.site.frame)):
            call = call.site.call or call
        elif not entered:
            call = _unwound(call, step)
        if said == "caller" and call.site and call.site.call:
            call.site.call.function = named
        step.call, previous = call, step


def _enters(previous: Step, step: Step, said: str) -> bool:
    deeper = step.level is not None and step.level > (previous.level or 0)
    renamed = bool(step.frame.function and previous.frame.function not in (None, step.frame.function))
    if said == "calls" or ("call" in previous.kinds and "return" not in previous.kinds):
        return deeper or "enter" in step.kinds or (renamed and "call" in previous.kinds)
    return deeper and renamed and not (previous.call and _activation(previous.call, step.frame.function))


def _activation(call: Call, function: str | None) -> Call | None:
    """The innermost running call of a function."""
    at: Call | None = call
    while at and at.function != function:
        at = at.site.call if at.site else None
    return at


def _unwound(call: Call, step: Step) -> Call:
    """The call that a step belongs to. Names are trusted over levels, which GCC gets wrong around inlined calls."""
    function = step.frame.function
    if "return" in step.kinds and "call" not in step.kinds and call.site and call.site.call:
        in_caller = step.level <= (call.site.level or 0) if step.level is not None else function != call.function
        call = call.site.call if in_caller or step.frame == call.site.frame else call
    if function and (running := _activation(call, function)):
        return running
    while step.level is not None and call.site and call.site.call and step.level <= (call.site.level or 0):
        call = call.site.call
    if function and call.function is None:
        call.function = function
    return Call(function) if function and function != call.function else call
