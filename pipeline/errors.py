"""Any exception as a message with an exit status. Python's own status, 1, would read as a reproducer."""

import traceback

from analyzers.errors import AuditError


def explained(error: Exception) -> AuditError:
    if isinstance(error, AuditError):
        return error
    if isinstance(error, OSError):
        return AuditError(str(error))
    return AuditError(f"this is a bug in vouchfuzz:\n{''.join(traceback.format_exception(error))}")
