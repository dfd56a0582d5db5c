"""A finding, whichever tool reported it, and a crash, whichever tool saw it."""

from enum import StrEnum

from msgspec import Raw, Struct


class BugClass(StrEnum):
    OUT_OF_BOUNDS = "out-of-bounds"
    USE_AFTER_FREE = "use-after-free"
    DOUBLE_FREE = "double-free"
    INVALID_FREE = "invalid-free"
    NULL_DEREFERENCE = "null-dereference"
    DIVISION_BY_ZERO = "division-by-zero"
    INTEGER_OVERFLOW = "integer-overflow"
    UNDEFINED_BEHAVIOR = "undefined-behavior"
    UNINITIALIZED = "uninitialized"
    LEAK = "leak"
    STACK_EXHAUSTION = "stack-exhaustion"
    ASSERTION = "assertion"
    ANY = "any"
    NONE = "none"


class Role(StrEnum):
    """What happens in a state. `use` is the faulting step: also a second free, or where a leak loses its pointer."""

    ALLOCATE = "allocate"
    FREE = "free"
    USE = "use"


class Origin(StrEnum):
    ANALYZER = "analyzer"
    DUMP = "dump"
    PATCH = "patch"


class Frame(Struct, frozen=True, omit_defaults=True, gc=False):
    """One level of a call stack, with None for what the report does not say.

    Lines and columns count from 1, and `end_column` is one past the last character, as in SARIF.
    """

    function: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None
    module: str | None = None


class State(Struct, frozen=True, gc=False):
    """A call stack at one step of a bug, outermost frame first. It may start below `main` and skip frames."""

    role: Role
    frames: tuple[Frame, ...]


class Operand(Struct, frozen=True):
    """Which value an analyzer says is bad: input `index`, from 0, of an operator or of a call."""

    of_call: bool
    index: int


class Change(Struct, frozen=True):
    """One run of changed lines in a patch, with the unchanged lines around it.

    `old_line` and `new_line` are where `removed` and `added` start, or would start, on each side.
    """

    old_line: int
    new_line: int
    before: tuple[str, ...]
    removed: tuple[str, ...]
    added: tuple[str, ...]
    after: tuple[str, ...]


class Finding(Struct, frozen=True, omit_defaults=True, gc=False):
    """One reported result. Paths are as the report gives them, and states are in execution order."""

    id: str
    report: str
    tool: str
    rule: str | None
    bug_class: BugClass
    file: str | None
    line: int | None
    message: str
    states: tuple[State, ...]
    origin: Origin = Origin.ANALYZER
    level: str = "warning"
    # The call stack of an allocation that fails in the finding's own flow.
    failed_allocation: tuple[Frame, ...] = ()
    operand: Operand | None = None
    # A dump of an access that the tool could not tie to any object.
    wild: bool = False
    change: Change | None = None
    # The SARIF result and its rule as JSON, with every index into the rest of their file resolved.
    sarif_result: Raw = Raw(b"null")
    sarif_rule: Raw = Raw(b"null")


class Crash(Struct, frozen=True):
    """One error in a dump. States keep the frames of the sanitizer's runtime and of libc."""

    tool: str
    # The tool's own name for it, such as `heap-buffer-overflow`, `SEGV` or `signed-integer-overflow`.
    kind: str
    bug_class: BugClass
    message: str
    states: tuple[State, ...]
    text: str
    wild: bool = False
    # The program went on afterwards, as it does after a UBSan report.
    recovered: bool = False
