"""What fuzzing learnt about a finding, as a verdict shows it."""

from enum import StrEnum

from msgspec import Struct

from analyzers.model import Frame, Role


class Status(StrEnum):
    VALIDATED = "validated"
    OTHER_PATH = "other-path"
    REACHED = "reached"
    NOT_REACHED = "not-reached"
    UNREACHABLE = "unreachable"
    NOT_BUILT = "not-built"
    NOT_OBSERVABLE = "not-observable"


class Rung(Struct, frozen=True):
    """One target state, and how many of its frames, from the outermost, the best run had on its stack."""

    role: Role
    frames: tuple[Frame, ...]
    depth: int


class Headroom(Struct, frozen=True):
    """The closest that an operation came to failing: `distance` is 0 where one step more would have failed."""

    # What is measured, such as "bytes to the end of the object".
    measure: str
    distance: int


class VariableRange(Struct, frozen=True):
    """The values that one critical variable took. A pointer counts as an offset into its object."""

    frame: Frame
    pointer: bool
    lowest: int
    highest: int
    ranges: int


class Evidence(Struct, frozen=True, omit_defaults=True):
    # Runs that executed the finding's line, and those of them that did so in every reported state.
    hits: int = 0
    hits_in_state: int = 0
    ladder: tuple[Rung, ...] = ()
    # The branch nearest to the finding whose way towards it was never taken.
    blocking_branch: Frame | None = None
    headroom: tuple[Headroom, ...] = ()
    variables: tuple[VariableRange, ...] = ()
    # For unreachable code: the functions that lead to it, outermost first, or itself when nothing calls it.
    callers: tuple[Frame, ...] = ()
    # Runs made with this finding as the focus, and the second of fuzzing in which they last got further.
    focused_executions: int = 0
    last_progress: float | None = None


class Sample(Struct, frozen=True, array_like=True):
    """The campaign's totals at one moment."""

    seconds: float
    executions: int
    edges: int
    reached: int
    validated: int
