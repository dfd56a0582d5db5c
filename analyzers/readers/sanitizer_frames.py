"""One line of a sanitizer's stack: `#3 0x55d0 in function file:line:column`, or with `(module+0xoffset)`."""

import re
from functools import lru_cache
from typing import NamedTuple

from analyzers.model import Frame
from analyzers.readers.lines import position

FRAME = re.compile(r"#(?P<number>\d{1,6}) +(?P<address>0x[0-9a-f]{1,16})(?: +(?P<body>.*)|$)")

_BUILD_ID = re.compile(r" \(BuildId: ([0-9a-f]+)\)$")
_OFFSET = re.compile(r"\+0x([0-9a-f]{1,16})\)$")
# People annotate the frames that they paste.
_POSITION = re.compile(r":(\d+)(?::(\d+))?(?:[\s`].*)?$")
_ABSOLUTE_PATH = re.compile(r" (?:/\S|[A-Za-z]:[\\/]|\.\.?/)")
_C_FUNCTION = re.compile(r"(?!operator\b)[\w.$]+ (?=[^(<]*$)")
_FILE_NAME = re.compile(r"\.[A-Za-z+]{1,4}$")


class Code(NamedTuple):
    """Where a frame lies in its binary."""

    module: str
    offset: int
    build_id: str | None


def split_code(body: str) -> tuple[str, Code | None]:
    """What follows a frame's address, as the text before `(module+0xoffset)` and what that says."""
    build_id = _BUILD_ID.search(body)
    body = " " + (body[: build_id.start()] if build_id else body).removesuffix("(<unknown module>)")
    offset = _OFFSET.search(body)
    # A folder's name may hold a parenthesis, so the start of an absolute path is the surer sign.
    start = body.rfind(" (/") if " (/" in body else body.rfind(" (")
    if not offset or start < 0:
        return body.strip(), None
    code = Code(body[start + 2 : offset.start()], int(offset[1], 16), build_id[1] if build_id else None)
    return body[:start].strip(), code


@lru_cache(maxsize=1 << 12)
def parse_frame(body: str) -> Frame:
    text, code = split_code(body)
    named = text.startswith("in ")
    text = text.removeprefix("in ")
    if code:
        return Frame(function=text or None, module=code.module)
    place = _POSITION.search(text)
    text = text[: place.start()] if place else text
    function, file = _function_and_file(text, has_line=bool(place)) if named else ("", text)
    line, column = (position(place[1]), position(place[2])) if place else (None, None)
    return Frame(function or None, file or None, line, column)


def _function_and_file(text: str, has_line: bool) -> tuple[str, str]:
    """Signatures and paths may both hold spaces, and nothing marks where one ends."""
    if path := _ABSOLUTE_PATH.search(text):
        return text[: path.start()], text[path.start() + 1 :]
    if not has_line and not _FILE_NAME.search(text):
        return text, ""
    if name := _C_FUNCTION.match(text):
        return name[0].rstrip(), text[name.end() :]
    function, _, file = text.rpartition(" ")
    return (function, file) if function else (text, "")
