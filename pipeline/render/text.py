"""Text from reports and programs, made harmless to show, and numbers as people read them."""

import re

# C0 and C1 controls but for tab and newline, the marks that reorder text, line and paragraph separators, which
# some logs treat as newlines, and lone surrogates, which no encoding accepts.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys `::name` at the start of a line and `##[name]` anywhere; Azure Pipelines obeys `##vso[name]`
# and TeamCity `##teamcity[name]`.
_LEADING_COLONS = re.compile(r"^(\s*):(?=:)", re.MULTILINE)
_HASH_COMMAND = re.compile(r"#(?=#\w*\[)")


def visible(text: str) -> str:
    """Spell out the characters that would act on a display or hide from it. Tabs and newlines stay."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def printable(text: str) -> str:
    """Text that neither a terminal nor a CI runner takes for a command. Applying it twice changes nothing more."""
    return _HASH_COMMAND.sub(r"\\x23", _LEADING_COLONS.sub(r"\1\\x3a", visible(text)))


def one_line(text: str, width: int) -> str:
    """Printable text on a single line of at most `width` characters."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def duration(seconds: float) -> str:
    if seconds < 0.995:
        return f"{seconds:.2f} s"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{rest} s"
    if minutes < 60:
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if minutes else f"{hours} h"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def place(file: str | None, line: int | None) -> str:
    if file is None:
        return "(no location)"
    return f"{file}:{line}" if line else file
