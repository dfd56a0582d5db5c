"""Static archives in ar's System V format, regular and thin, in which several members may have one name."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

REGULAR, THIN = b"!<arch>\n", b"!<thin>\n"
HEADER_SIZE = 60
INDEXES = (b"/", b"/SYM64/")
LONG_NAMES = b"//"


class Member(NamedTuple):
    name: str
    data: bytes


def is_archive(data: bytes) -> bool:
    return data.startswith((REGULAR, THIN))


def read_archive(data: bytes, read_outside: Callable[[str], bytes]) -> Iterator[Member]:
    """The members in order. A thin archive only names them, and `read_outside` gives their content."""
    position, long_names = len(REGULAR), b""
    while position + HEADER_SIZE <= len(data):
        name, size = data[position : position + 16].rstrip(), int(data[position + 48 : position + 58])
        position += HEADER_SIZE
        is_member = name not in (*INDEXES, LONG_NAMES)
        stored = 0 if is_member and data.startswith(THIN) else size
        content = data[position : position + stored]
        position += stored + stored % 2
        if name == LONG_NAMES:
            long_names = content
        elif is_member:
            if name.startswith(b"/"):
                start = int(name[1:].rstrip(b"/ "))
                name = long_names[start : long_names.index(b"\n", start)]
            text = os.fsdecode(name.removesuffix(b"/"))
            yield Member(text, content if stored == size else read_outside(text))


def write_archive(members: Iterable[Member]) -> bytes:
    """A regular archive for lld, which needs no index, and shows names only in its messages."""
    parts = [REGULAR]
    for name, data in members:
        label = os.fsencode(os.path.basename(name))[-15:] + b"/"
        parts += [b"%-16s%-12d%-6d%-6d%-8d%-10d`\n" % (label, 0, 0, 0, 644, len(data)), data, b"\n" * (len(data) % 2)]
    return b"".join(parts)
