"""What every reader hands back."""

from msgspec import Struct

from analyzers.model import Finding


class Result(Struct, frozen=True, gc=False):
    """A finding that has neither id nor report yet."""

    finding: Finding
    # Source text at the finding, where the report quotes it.
    snippet: str = ""


# Stands for a result that is counted and not audited: suppressed, passing, or a change outside C and C++.
LEFT_OUT = None
