"""Reads the reports of ASan, UBSan, MSan, LSan and libFuzzer, as Clang's and GCC's runtimes print them."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from analyzers.model import BugClass, Crash, Frame, Role, State
from analyzers.readers.frames import is_runtime
from analyzers.readers.gdb import is_gdb_frame
from analyzers.readers.lines import position
from analyzers.readers.sanitizer_frames import FRAME, parse_frame
from analyzers.readers.sanitizer_kinds import CLASS_OF_KIND, UNNAMED_CHECK, check_name, header_kind
from analyzers.readers.signals import abort_class, bad_access, lines_before

_TOOLS = {
    "AddressSanitizer": "ASan",
    "HWAddressSanitizer": "HWASan",
    "LeakSanitizer": "LSan",
    "MemorySanitizer": "MSan",
    "UndefinedBehaviorSanitizer": "UBSan",
    "libFuzzer": "libFuzzer",
}
_ERROR = re.compile(
    rf"(?:ERROR: |WARNING: (?=MemorySanitizer: )|==(?=\w+: hard rss))({'|'.join(_TOOLS)})(?::| (?=failed to all)) *(.+)"
)
_LEAK = re.compile(r"(Direct|Indirect) leak of \d+ byte\(s\) in \d+ object\(s\)")
_CHECK = re.compile(r"(?::(\d+)(?::(\d+))?|\)|<unknown>): runtime error: (.*)")
# Every header holds one of these words, which are far cheaper to look for.
HEADER_WORD = re.compile(r"Sanitizer|libFuzzer|irect leak of|runtime error: ")
_SUMMARY = re.compile(r"SUMMARY: \w+: (\S+)")
_ROLES = (
    (re.compile(r"freed by thread"), Role.FREE),
    (re.compile(r"allocated by thread|Uninitialized value was created by|was marked as uninitialized"), Role.ALLOCATE),
    (re.compile(r"(?:Member fields were|Virtual table ptr was) destroyed"), Role.ALLOCATE),
)
_OTHER_STACK = re.compile(r"was stored to memory at|created by T\d+|is located in stack of")
_DETAIL = re.compile(
    r"(?:READ|WRITE) of size \d+|(?:READ|WRITE) memory access"
    r"|(?<=is located )\d+ bytes [a-z ]{5,20} (?:\d+-byte region|global variable '[^']{1,200}')"
)
_ADDRESS = re.compile(r"on unknown address (0x[0-9a-f]+)")
_WILD = re.compile(r"is a wild pointer|wild memory access suspected")
# The kernel gives no address for a non-canonical pointer, and older runtimes print that as address 0.
_HIGH_ADDRESS = "dereference of a high value address"


def read_sanitizers(lines: Sequence[str]) -> Iterator[tuple[int, Crash]]:
    """Each error with the index of its first line."""
    starts = [index for index, line in enumerate(lines) if _is_header(line)]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        block = _until_summary(lines[start:end])
        if error := _ERROR.search(block[0]):
            if not error[2].startswith("detected memory leaks"):
                yield start, _error(_TOOLS[error[1]], error[2], block, lines_before(lines, start))
        elif check := _CHECK.search(block[0]):
            yield start, _failed_check(check, block)
        elif leak := _LEAK.search(block[0]):
            states = _states(block, Role.ALLOCATE)
            yield start, Crash("LSan", f"{leak[1].lower()}-leak", BugClass.LEAK, leak[0], states, _text(block))


def read_bare_stack(lines: Sequence[str]) -> Crash | None:
    """A stack that was pasted without the line that says what went wrong."""
    start = next((index for index, line in enumerate(lines) if FRAME.search(line)), len(lines))
    block = _until_summary(lines[start:])
    if not _states(block, Role.USE):
        return None
    summary = _SUMMARY.search(block[-1])
    kind = summary[1] if summary and summary[1] in CLASS_OF_KIND else "stack"
    return _error("sanitizer", kind, block, ())


def _is_header(line: str) -> bool:
    return bool(HEADER_WORD.search(line) and (_ERROR.search(line) or _CHECK.search(line) or _LEAK.search(line)))


def _until_summary(block: Sequence[str]) -> Sequence[str]:
    """GCC's UBSan prints no summary, and a pasted dump may lack it: then the last frame ends the report."""
    end = 0
    for index, line in enumerate(block):
        if index and "SUMMARY: " in line:
            return block[: index + 1]
        if FRAME.search(line) or _DETAIL.search(line):
            end = index
    return block[: end + 1]


def _text(block: Sequence[str]) -> str:
    return "\n".join(block).rstrip() + "\n"


def _states(block: Sequence[str], first: Role) -> tuple[State, ...]:
    """The first stack of each role, in execution order, which is the reverse of the printed one."""
    stacks: dict[Role, list[Frame]] = {}
    role: Role | None = first
    frames: list[Frame] = []
    last = -1
    for line in block:
        if (frame := FRAME.search(line)) and not is_gdb_frame(line):
            number = int(frame["number"])
            if role is not None:
                frames = stacks.setdefault(role, []) if role not in stacks else []
            elif number <= last:
                frames = []
            frames.append(parse_frame(frame["body"] or ""))
            role, last = None, number
        elif labelled := next((role for label, role in _ROLES if label.search(line)), None):
            role = labelled
        elif "<empty stack>" in line or _OTHER_STACK.search(line):
            role, frames = None, []
    return tuple(State(role, tuple(reversed(stacks[role]))) for role in Role if role in stacks)


def _error(tool: str, description: str, block: Sequence[str], before: Sequence[str]) -> Crash:
    kind = header_kind(description)
    states = _states(block, Role.USE)
    text = _text(block)
    bug_class, wild = CLASS_OF_KIND.get(kind, BugClass.ANY), bool(_WILD.search(text))
    if kind in ("SEGV", "access-violation"):
        address = _ADDRESS.search(description)
        bug_class, wild = bad_access(int(address[1], 16) if address and _HIGH_ADDRESS not in text else None)
    elif kind in ("BUS", "unknown-crash") or kind.startswith("wild-"):
        bug_class, wild = bad_access(None)
    elif kind in ("ABRT", "deadly-signal"):
        bug_class = abort_class(states[-1].frames if states else (), before)
    elif kind.endswith("-param-overlap"):
        bug_class = BugClass.UNDEFINED_BEHAVIOR
    details = ", ".join(dict.fromkeys(_DETAIL.findall(text)))
    return Crash(tool, kind, bug_class, f"{kind}: {details}" if details else kind, states, text, wild)


def _failed_check(check: re.Match[str], block: Sequence[str]) -> Crash:
    message = check[3]
    summary = _SUMMARY.search(block[-1]) if "UndefinedBehaviorSanitizer" in block[-1] else None
    kind = summary[1] if summary and summary[1] != UNNAMED_CHECK else check_name(message)
    stack = _states(block, Role.USE)
    frames = list(stack[-1].frames) if stack else []
    if position(check[1]):
        _place(frames, Frame(None, _header_path(block[0][: check.start()]), position(check[1]), position(check[2])))
    states = (State(Role.USE, tuple(frames)),) if frames else ()
    bug_class = CLASS_OF_KIND.get(kind, BugClass.UNDEFINED_BEHAVIOR)
    return Crash("UBSan", kind, bug_class, message, states, _text(block), recovered=True)


def _place(frames: list[Frame], header: Frame) -> None:
    """Gives the header's position to a stack that lacks one. The header's column is the operand's, not the code's."""
    if not frames:
        frames.append(header)
    elif frames[-1].line is None and not is_runtime(frames[-1]):
        frames[-1] = replace(frames[-1], file=header.file, line=header.line, column=header.column)


def _header_path(text: str) -> str | None:
    """The path at the end of a line that may start with the program's own output."""
    text = re.split(r"[\x00-\x1f\x7f\ufffd`]", text)[-1].strip()
    if text.startswith(("/", "./", "../")):
        return text
    start = text.find(" /")
    return text[start + 1 if start >= 0 else text.rfind(" ") + 1 :] or None
