"""A stage's failure, kept in the run's folder for whichever process or machine tells the user."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from analyzers.errors import AuditError, InputError
from fuzzcore.files import load, save
from pipeline.run import Failure, Run


def raise_recorded(run: Run) -> None:
    if run.failure.exists():
        failure = load(run.failure, Failure)
        raise (InputError if failure.exit_status == InputError.exit_status else AuditError)(failure.message)


@contextmanager
def recorded(run: Run) -> Iterator[None]:
    """Once one stage has failed, no other starts."""
    raise_recorded(run)
    try:
        yield
    except Exception as error:
        if isinstance(error, AuditError):
            known = error
        elif isinstance(error, OSError):
            known = AuditError(str(error))
        else:
            known = AuditError(f"this is a bug in vouchfuzz:\n{traceback.format_exc()}")
        with suppress(AuditError):
            if not run.failure.exists():
                save(run.failure, Failure(known.exit_status, str(known).encode(errors="backslashreplace").decode()))
        raise known from None
