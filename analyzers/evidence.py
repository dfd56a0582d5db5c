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


class HarnessRun(Struct, frozen=True):
    run: str
    # `restore` or `fork`, and why.
    mode: str
    mode_reason: str
    executions: int
    corpus: int


class Sample(Struct, frozen=True, array_like=True):
    """The campaign's totals at one moment."""

    seconds: float
    executions: int
    edges: int
    reached: int
    validated: int


def merge(first: Evidence, second: Evidence) -> Evidence:
    """The evidence of two jobs, or of two harnesses, about one finding."""
    furthest = max(first, second, key=lambda evidence: sum(rung.depth for rung in evidence.ladder))
    headroom = sorted((*first.headroom, *second.headroom), key=lambda found: -found.distance)
    variables = {variable.frame: variable for variable in first.variables}
    for new in second.variables:
        old = variables.get(new.frame, new)
        extent = min(old.lowest, new.lowest), max(old.highest, new.highest), max(old.ranges, new.ranges)
        variables[new.frame] = VariableRange(new.frame, new.pointer, *extent)
    return Evidence(
        hits=first.hits + second.hits,
        hits_in_state=first.hits_in_state + second.hits_in_state,
        ladder=furthest.ladder,
        blocking_branch=furthest.blocking_branch,
        headroom=tuple({found.measure: found for found in headroom}.values()),
        variables=tuple(variables.values()),
        focused_executions=first.focused_executions + second.focused_executions,
        last_progress=max((e.last_progress for e in (first, second) if e.last_progress is not None), default=None),
    )
