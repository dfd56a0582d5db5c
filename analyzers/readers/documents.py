"""Finds the JSON documents in a text, and reaches into them without trusting their shape."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from analyzers.errors import InputError

Json = dict[str, Any]
# An object whose values are parsed only when they are needed, which keeps a large report out of memory.
Lazy = dict[str, Raw]

_START = re.compile(r'\{\s*"(?:\$schema|version|runs|properties|inlineExternalProperties|Defects)"\s*:')
_OPENS = re.compile(r'\s*(?=\{\s*(?:"|$))')
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_LAZY = msgspec.json.Decoder(Lazy)


def starts_as_json(text: str) -> bool:
    return bool(_OPENS.match(text))


def documents_and_text(text: str) -> Iterator[Lazy | str]:
    """In order. GCC writes one document after another, and build tools talk before and between them."""
    if "\\ud" in text or "\\uD" in text:  # half a surrogate pair is valid JSON, but is no character
        text = _ESCAPE.sub(lambda escape: "\\ufffd" if escape[1] else escape[0], text)
    try:
        whole = _LAZY.decode(text)
    except msgspec.DecodeError:
        yield from _embedded(text)
    else:
        yield whole


def _embedded(text: str) -> Iterator[Lazy | str]:
    skimmer = json.JSONDecoder(object_pairs_hook=len, parse_int=len)  # finds the end, and keeps nothing
    end = 0
    while True:
        if adjacent := _OPENS.match(text, end):
            start = adjacent.end()
        elif later := _START.search(text, end):
            start = later.start()
            yield text[end:start]
        else:
            yield text[end:]
            return
        try:
            end = skimmer.raw_decode(text, start)[1]
            yield _LAZY.decode(text[start:end])
        except json.JSONDecodeError as error:
            cut_short = error.msg.startswith("Unterminated") or not re.search(r"[}\]]", text[error.pos :])
            cause = "is cut short" if cut_short else "is malformed"
            raise InputError(f"its JSON {cause} (line {error.lineno}, column {error.colno}: {error.msg})") from None
        except msgspec.DecodeError as error:
            raise InputError(str(error)) from None


def parse(raw: Raw | None, shape: Any = Any) -> Any:
    """The value, or None if it is absent or has another shape."""
    try:
        return None if raw is None else msgspec.json.decode(raw, type=shape)
    except msgspec.DecodeError:
        return None


def as_object(value: object) -> Json:
    return value if type(value) is dict else {}


def as_objects(value: object) -> list[Json]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def as_list(value: object) -> list[Any]:
    return value if type(value) is list else []


def as_text(value: object) -> str:
    return value if type(value) is str else ""


def item_at(items: list[Any], index: object) -> Json:
    return as_object(items[index]) if type(index) is int and 0 <= index < len(items) else {}
