"""Reads a crash's call stacks in terms of the project: which frames are its own, and where it went wrong."""

from collections.abc import Sequence

from msgspec import Struct

from analyzers.model import BugClass, Crash, Frame, Role
from analyzers.readers.frames import is_runtime

# How many of the innermost frames tell one path to a bug from another.
DEPTH = 3


class Scope(Struct, frozen=True):
    """`files` are `Program.files`. The sanitizer's `runtime_functions` may lie in the main binary and have no line."""

    files: frozenset[str]
    runtime_functions: frozenset[str]

    def owns(self, frame: Frame) -> bool:
        """The C++ library's headers are among the compiled files, and yet not the project's."""
        return frame.file in self.files and not is_runtime(frame)

    def skips(self, frame: Frame) -> bool:
        return is_runtime(frame) or (not frame.line and frame.function in self.runtime_functions)


def stack_of(crash: Crash, role: Role) -> tuple[Frame, ...]:
    return next((state.frames for state in crash.states if state.role == role), ())


def project_stack(crash: Crash, role: Role, scope: Scope) -> list[Frame]:
    return [frame for frame in stack_of(crash, role) if scope.owns(frame)]


def innermost(crash: Crash, scope: Scope) -> Frame | None:
    """The project's frame in which the error happened, or a leak was allocated. None if that was in another library."""
    frames = crash.states[-1].frames if crash.states else ()
    frame = next((frame for frame in reversed(frames) if not scope.skips(frame)), None)
    return frame if frame and scope.owns(frame) else None


def cycle(frames: Sequence[Frame]) -> list[Frame]:
    """The calls of a runaway recursion, each once and outermost first: those in both halves of the stack.

    A recursion that ends, and on which the stack happened to run out, is only in the inner half.
    """
    middle = len(frames) // 2
    inner = set(frames[middle:])
    return [frame for frame in dict.fromkeys(frames[:middle]) if frame in inner]


def signature(crash: Crash, scope: Scope) -> str:
    """A key that two crashes share if they are the same bug. It holds no address, size or value."""
    frames = project_stack(crash, crash.states[-1].role, scope) if crash.states else []
    if crash.bug_class == BugClass.STACK_EXHAUSTION and (calls := cycle(frames)):
        # The stack runs out anywhere in the cycle, and inputs mix its call sites freely.
        places = sorted({f"{frame.file}:{frame.function}" for frame in calls})
    else:
        # What UBSan reports is a fault of one operation, whoever called it.
        deciding = frames[-1:] if crash.recovered else frames[-DEPTH:]
        places = [f"{frame.file}:{frame.line}:{frame.column}" for frame in deciding]
    # These classes gather unrelated errors. Within any other, the kind depends on where an access happens to land.
    mixed = crash.bug_class in (BugClass.UNDEFINED_BEHAVIOR, BugClass.ANY, BugClass.NONE)
    return " ".join([crash.kind if mixed else crash.bug_class, *places])
