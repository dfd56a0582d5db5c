"""The lines of a tool's output, without what terminals, CI logs and Markdown put around them."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")
# A file that had CRLF already ends its lines in two returns once it is converted again.
_LINE_END = re.compile(r"\r(?:\r?\n)?")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_TIME = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ])?{_CLOCK}"
_MARGINS = (
    rf"[^\t\n]{{1,80}}\t[^\t\n]{{1,80}}\t\ufeff?{_TIME}",  # `gh run view --log`
    rf"\[{_TIME}\]|{_TIME}(?: \d\d[OE]\+?)?",  # GitHub, Jenkins, GitLab
    rf"[A-Z][a-z]{{2}} [ \d]\d {_CLOCK} \S{{1,80}} \S{{1,80}}:",  # syslog
    r"\[ {0,8}\d{1,9}\.\d{1,9}\]",  # seconds since the start
    r"#\d{1,4} \d{1,6}\.\d{1,3}",  # docker build
    r"[\w.-]{1,80} {1,20}\|",  # docker compose
    r"\d{1,5}:(?= )",  # ctest -V
    r">",  # a Markdown quotation
)
_MARGIN = re.compile(rf"^(?:(?:{'|'.join(_MARGINS)}) ?){{1,4}}", re.MULTILINE)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def with_newlines(text: str) -> str:
    return _LINE_END.sub("\n", text)


def plain_lines(text: str) -> list[str]:
    """Indentation is kept, so that a dump can be quoted as its tool wrote it."""
    text = with_newlines(without_colour(text)).replace("\xa0", " ")
    return [line.rstrip() for line in _MARGIN.sub("", text).split("\n")]


def position(value: object) -> int | None:
    """A line or a column, which count from 1: tools write 0, -1 or nothing where they have none."""
    if type(value) is str and value.isdecimal() and len(value) < 10:
        value = int(value)
    return value if type(value) is int and 0 < value < 1 << 31 else None
