"""What every reader hands back."""

from msgspec import Struct

from analyzers.errors import InputError
from analyzers.model import Finding

MAX_FINDINGS = 250_000


class Result(Struct, frozen=True, gc=False):
    """A finding that has neither id nor report yet."""

    finding: Finding
    # Source text at the finding, where the report quotes it.
    snippet: str = ""


# Stands for a result that is counted and not audited: suppressed, passing, or a change outside C and C++.
LEFT_OUT = None


def check_count(findings: int) -> None:
    """Readers count ahead where they can, since reading up to the limit takes long."""
    if findings > MAX_FINDINGS:
        raise InputError(f"it has more than {MAX_FINDINGS:,} findings, which is the limit; split or filter it")
