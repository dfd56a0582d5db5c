"""What a fatal signal says about the bug, whichever tool saw it."""

import re
from collections.abc import Iterable, Sequence

from analyzers.model import BugClass, Frame

# Linux maps nothing below 64 KiB (vm.mmap_min_addr), so a fault there is a null pointer plus a member's offset.
NULL_PAGES = 1 << 16
# Where UBSan looks for the signature of a function that is called through a null pointer.
BEFORE_NULL_FUNCTION = 2**64 - 8
# How far above a dump the C library's last words are looked for.
LAST_WORDS_LINES = 8

_ASSERT = re.compile(
    r"(?:__GI_)?__assert(?:_fail|_fail_base|_perror_fail|_rtn|_func|2)?\b|_wassert\b|g_assertion_message"
    r"|std::(?:__\w+::)?(?:__glibcxx_assert_fail|__replacement_assert|__libcpp_verbose_abort)\b"
)
_LAST_WORDS = (
    (re.compile(r"double free (?:detected|or corruption \((?:fasttop|top|!prev)\))"), BugClass.DOUBLE_FREE),
    (re.compile(r"(?:free|munmap_chunk|realloc)\(\): invalid pointer"), BugClass.INVALID_FREE),
    (re.compile(r"\*\*\* buffer overflow detected"), BugClass.OUT_OF_BOUNDS),
    (re.compile(r"Assertion [`'].{0,500}' failed|Assertion failed: "), BugClass.ASSERTION),
)


def bad_access(address: int | None) -> tuple[BugClass, bool]:
    """The class of a fault at an address that belongs to no object, and whether it is wild."""
    if address is not None and (address < NULL_PAGES or address == BEFORE_NULL_FUNCTION):
        return BugClass.NULL_DEREFERENCE, False
    return BugClass.OUT_OF_BOUNDS, True


def abort_class(frames: Iterable[Frame], output: Sequence[str]) -> BugClass:
    """Why the program aborted, from its stack or else from what the C library printed."""
    if any(_ASSERT.match(frame.function or "") for frame in frames):
        return BugClass.ASSERTION
    text = "\n".join(output)
    return next((bug_class for words, bug_class in _LAST_WORDS if words.search(text)), BugClass.ANY)


def lines_before(lines: Sequence[str], index: int) -> Sequence[str]:
    return lines[max(0, index - LAST_WORDS_LINES) : index]
