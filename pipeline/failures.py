"""A stage's failure, kept in the run's folder for whichever process or machine tells the user."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from analyzers.errors import AuditError, InputError
from fuzzcore.files import load
from pipeline.errors import explained
from pipeline.run import Run


class Failure(msgspec.Struct, frozen=True):
    exit_status: int
    message: str


def raise_recorded(run: Run) -> None:
    if run.failure.exists():
        failure = load(run.failure, Failure)
        raise (InputError if failure.exit_status == InputError.exit_status else AuditError)(failure.message)


@contextmanager
def recorded(run: Run) -> Iterator[None]:
    """Once one stage has failed, no other starts, and all give its message."""
    raise_recorded(run)
    try:
        yield
    except Exception as error:
        known = explained(error)
        # Only the first to fail gets the room.
        with suppress(OSError):
            draft = run.room_for_failure.rename(run.failure.with_suffix(".draft"))
            with draft.open("r+b") as file:
                message = str(known).encode(errors="backslashreplace").decode()
                file.write(msgspec.json.encode(Failure(known.exit_status, message)))
            draft.rename(run.failure)
        raise_recorded(run)
        raise known from None
