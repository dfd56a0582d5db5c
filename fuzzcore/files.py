"""Files that appear whole or not at all, and the short hashes that name them."""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from analyzers.errors import AuditError

T = TypeVar("T")

# 64 bits: among the 200,000 seeds of the largest corpus, the odds of one collision are about 1 in 10^9.
DIGEST_BYTES = 8
ESCAPED_SURROGATE = re.compile(rb"\\ud[89a-f]")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a new name beside `path`; what is written there replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        yield draft
        os.replace(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def write_atomic(path: Path, data: bytes) -> None:
    """Write `data`, making the folder if need be. A failure, such as a full disk, leaves the old file intact."""
    try:
        with replacing(path) as draft:
            draft.write_bytes(data)
    except OSError as error:
        raise AuditError(f"cannot write {path}: {error.strerror}") from error


def save(path: Path, value: object) -> None:
    """Store a msgspec value as JSON."""
    write_atomic(path, _encode(value))


def load(path: Path, type: type[T]) -> T:
    """Read back what `save` stored."""
    data = path.read_bytes()
    try:
        if ESCAPED_SURROGATE.search(data):  # see _encode
            return msgspec.convert(json.loads(data), type, str_keys=True)
        return msgspec.json.decode(data, type=type)
    except (msgspec.DecodeError, ValueError) as error:
        raise AuditError(f"{path} is damaged or from another version ({error}): delete it and run again") from error


def digest(*parts: object) -> str:
    """Hash bytes, strings, paths and whatever `save` can store. Where one part ends and the next begins counts."""
    state = hashlib.sha256()
    for part in parts:
        data = _as_bytes(part)
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.digest()[:DIGEST_BYTES].hex()


def _as_bytes(part: object) -> bytes:
    if isinstance(part, bytes | bytearray | memoryview):
        return bytes(part)
    if isinstance(part, str | Path):
        return str(part).encode(errors="surrogatepass")
    return _encode(msgspec.to_builtins(part, enc_hook=os.fspath, order="deterministic"))


def _encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=os.fspath)
    except UnicodeEncodeError:  # a file name that is not UTF-8, which only the slower library can escape
        return json.dumps(msgspec.to_builtins(value, str_keys=True, enc_hook=os.fspath)).encode()
