"""What every reader hands back."""

from msgspec import Struct

from analyzers.model import Finding


class Result(Struct, frozen=True, gc=False):
    """A finding that has neither id nor report yet, with what the configuration and the id are matched against."""

    finding: Finding
    cwes: tuple[int, ...] = ()
    # Source text at the finding, where the report quotes it.
    snippet: str = ""
    # Suppressed, passing, or about something other than C and C++.
    left_out: bool = False
