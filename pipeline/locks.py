"""Locks on files, which the kernel releases however their holder ends. A forked child shares its parent's."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from analyzers.errors import AuditError


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Wait until nobody else holds the lock, and hold it for the block."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        take(file, fcntl.LOCK_EX)
        yield


def is_held(path: Path) -> bool:
    with path.open("ab") as file:
        return not take(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def take(file: IO[bytes], operation: int) -> bool:
    """False if the operation does not wait and another process has the lock."""
    try:
        fcntl.flock(file, operation)
    except BlockingIOError:
        return False
    except OSError as error:
        raise AuditError(f"cannot lock {file.name}: {error.strerror}") from error
    return True
