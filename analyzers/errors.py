"""The two ways in which an audit ends without verdicts, each with its exit status."""


class AuditError(Exception):
    """The build or the run failed. The message is complete: it is shown with no traceback."""

    exit_status = 3


class InputError(AuditError):
    """The usage, the configuration or a report is wrong."""

    exit_status = 2
