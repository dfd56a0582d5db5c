"""Luigi's settings where its own defaults would lose a failure or bury its message."""

import logging
import re

import luigi
from luigi.cmdline_parser import CmdlineParser

from analyzers.errors import AuditError, InputError
from pipeline.render.text import printable

# Until all of these are set, `luigi` exits with 0 after a task has failed. The user's luigi.cfg still wins.
EXIT_STATUSES = {
    **dict.fromkeys(["unhandled_exception", "missing_data", "task_failed", "not_run"], AuditError.exit_status),
    **dict.fromkeys(["scheduling_error", "already_running"], InputError.exit_status),
}
# Luigi logs an error in `complete()` as the text of a traceback.
OURS_IN_TRACEBACK = re.compile(rf".*\n{re.escape(AuditError.__module__)}\.\w+: (.*)", re.DOTALL)


def apply() -> None:
    settings = luigi.configuration.get_config()
    for name, status in EXIT_STATUSES.items():
        if not settings.has_option("retcode", name):
            settings.set("retcode", name, str(status))
    logging.getLogger("luigi-interface").addFilter(_PlainErrors())


def uses_central_scheduler() -> bool:
    """Whether this is the `luigi` command, without --local-scheduler."""
    return CmdlineParser.get_instance() is not None and not luigi.interface.core().local_scheduler


class _PlainErrors(logging.Filter):
    """Our errors are whole messages, which a traceback would only bury. Each later stage repeats the first one's."""

    last = ""

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        quoted = OURS_IN_TRACEBACK.match(record.getMessage())
        message = str(error) if isinstance(error, AuditError) else quoted and quoted[1].strip()
        if not message:
            return True
        record.msg, record.args, record.exc_info = "vouchfuzz: %s", (printable(message),), None
        is_new, self.last = message != self.last, message
        return is_new
