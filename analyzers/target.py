"""A finding as it lies in one build: its frames turned into statements and their operations."""

from msgspec import Struct

from analyzers.model import Finding, Role
from analyzers.program import OpRef


class Span(Struct, frozen=True, array_like=True, gc=False):
    """A stretch of one of `Program.files`, in the positions of debug information: byte columns, both ends included."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


class Place(Struct, frozen=True):
    """One frame of a finding in this build. `file` and `line` are where to show it."""

    function: str
    file: str
    line: int
    spans: tuple[Span, ...]
    # Every operation inside the spans, in every copy of the function. Never empty.
    ops: tuple[OpRef, ...]


class TargetState(Struct, frozen=True):
    """The frames of a state that exist in this build, outermost first. Never empty."""

    role: Role
    places: tuple[Place, ...]


class Siblings(Struct, frozen=True):
    """Operations whose failure has a target's position, and is not its bug. For a call: except by this argument."""

    ops: tuple[OpRef, ...] = ()
    argument: int | None = None


class Target(Struct, frozen=True):
    """With no states the finding has no code in this build, and `note` says why."""

    finding: Finding
    # The finding's own position, resolved to a file of this build where it could be.
    file: str | None
    line: int | None
    states: tuple[TargetState, ...] = ()
    failed_allocation: tuple[Place, ...] = ()
    # What the user should know about the placement, as whole sentences.
    note: str = ""
    # For a leak of what a wrapper returns: where the wrapper allocates other blocks, whose leak is another bug.
    scratch: tuple[Span, ...] = ()
    siblings: Siblings = Siblings()
    # For a patch that a run can go round on its way to the guarded operations: those that show it did not.
    gate: tuple[OpRef, ...] = ()
    # For a patch: it checks a depth before the calls among its operations, so a runaway recursion shows its bug.
    limits_depth: bool = False
