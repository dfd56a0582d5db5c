"""Marks: a section that names the units in an object, and that linkers carry along into whatever they make of it.

The compiler wrapper trades an object's embedded bitcode for its mark. That keeps archives small, and keeps bitcode
from binutils' plugins, which misread a newer LLVM's. A partial link (`ld -r`) adds its own id as the last mark.

The wrappers import this module without site-packages, so it reads ELF (System V ABI, chapter 4) by itself.
"""

import struct

BITCODE = b".llvmbc"
MARKS = b".vouchfuzz"
MARK_LENGTH = 16

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_HEADER_SIZE = 64
_SECTION = struct.Struct("<IIQQQQIIQQ")
_NAME, _TYPE, _FLAGS, _ADDRESS, _OFFSET, _SIZE, _LINK, _INFO, _ALIGN, _ENTRY_SIZE = range(10)
_E_SHOFF, _E_SHNUM = 40, 60
_SHT_NOBITS = 8
_SHN_XINDEX = 0xFFFF


def is_object(data: bytes) -> bool:
    """Whether `data` starts a relocatable object."""
    return data.startswith(_MAGIC) and data[16:18] == b"\x01\x00"


def section(data: bytes, name: bytes) -> bytes | None:
    """The content of a section, or None where `data` has none of that name or is not ELF."""
    try:
        headers, names_index = _headers(data)
    except (ValueError, IndexError, struct.error):
        return None
    index = _find(data, headers, names_index, name)
    return None if index is None else _content(data, headers[index])


def read(data: bytes) -> list[str]:
    """The marks of an object, library or program, in link order."""
    text = (section(data, MARKS) or b"").decode("ascii", errors="replace")
    return [text[start : start + MARK_LENGTH] for start in range(0, len(text), MARK_LENGTH)]


def write(data: bytes, instead_of: bytes, marks: list[str]) -> bytes:
    """The object `data`, with `marks` in the place of the section `instead_of`."""
    headers, names_index = _headers(data)
    index = _find(data, headers, names_index, instead_of)
    if index is None:
        return data
    contents = [_content(data, header) for header in headers]
    headers[index][_NAME], headers[index][_FLAGS], headers[index][_ALIGN] = len(contents[names_index]), 0, 1
    contents[names_index] += MARKS + b"\0"
    contents[index] = "".join(marks).encode()

    result = bytearray(data[:_HEADER_SIZE])
    for header, content in zip(headers[1:], contents[1:], strict=True):
        result += bytes(-len(result) % 8)
        header[_OFFSET] = len(result)
        if header[_TYPE] != _SHT_NOBITS:
            header[_SIZE] = len(content)
            result += content
    result += bytes(-len(result) % 8)
    struct.pack_into("<Q", result, _E_SHOFF, len(result))
    return bytes(result) + b"".join(_SECTION.pack(*header) for header in headers)


def _headers(data: bytes) -> tuple[list[list[int]], int]:
    if not data.startswith(_MAGIC):
        raise ValueError("not a 64-bit ELF file")
    (start,) = struct.unpack_from("<Q", data, _E_SHOFF)
    count, names_index = struct.unpack_from("<HH", data, _E_SHNUM)
    # Numbers too large for the file header are kept in the null section.
    null = _SECTION.unpack_from(data, start)
    table = data[start : start + (count or null[_SIZE]) * _SECTION.size]
    headers = [list(fields) for fields in _SECTION.iter_unpack(table)]
    names_index = null[_LINK] if names_index == _SHN_XINDEX else names_index
    if not start or names_index >= len(headers):
        raise ValueError("no section table")
    return headers, names_index


def _find(data: bytes, headers: list[list[int]], names_index: int, name: bytes) -> int | None:
    names, wanted = _content(data, headers[names_index]), name + b"\0"
    return next((index for index, header in enumerate(headers) if names.startswith(wanted, header[_NAME])), None)


def _content(data: bytes, header: list[int]) -> bytes:
    return b"" if header[_TYPE] == _SHT_NOBITS else data[header[_OFFSET] : header[_OFFSET] + header[_SIZE]]
