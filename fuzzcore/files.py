"""Files that appear whole or not at all, and the short hashes that name them."""

import hashlib
import os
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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a new name beside `path`; what is written there replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomic(path: Path, data: bytes) -> None:
    """Write `data`, making the folder if need be. A failure, such as a full disk, leaves the old file intact."""
    try:
        with replacing(path) as draft:
            draft.write_bytes(data)
    except OSError as error:
        raise AuditError(f"cannot write {path}: {error.strerror}") from error


def save(path: Path, value: object) -> None:
    """Store a msgspec value as JSON."""
    write_atomic(path, msgspec.json.encode(value))


def load(path: Path, type: type[T]) -> T:
    """Read back what `save` stored."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=type)
    except msgspec.DecodeError as error:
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
    return msgspec.json.encode(part, enc_hook=os.fspath, order="deterministic")
