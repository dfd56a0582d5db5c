"""Target states as patterns over the call stack, and SDFuzz's score for how far a run got through them."""

from msgspec import Struct

from analyzers.checks import checks
from analyzers.graph import CallGraph
from analyzers.model import BugClass, Role
from analyzers.program import Kind, OpRef, Program
from analyzers.stacks import DEPTH
from analyzers.target import Place, Target

# Allocate, free and use.
MAX_STATES = 3
# Deeper stacks keep their innermost frames: the runtime matches a state's frames as the bits of one word.
MAX_FRAMES = 16


class Pattern(Struct, frozen=True):
    """A stack is in this state when it holds one operation of each frame, in order, with any frames between them."""

    role: Role
    frames: tuple[tuple[OpRef, ...], ...]
    places: tuple[Place, ...]

    def innermost(self, count: int) -> "Pattern":
        return Pattern(self.role, self.frames[-count:], self.places[-count:])


# The states that a run should pass through, in order.
Aim = tuple[Pattern, ...]


def call_pattern(role: Role, places: tuple[Place, ...], program: Program) -> Pattern:
    """The calls of each place. A place with none cannot be on a stack, and is left out."""
    calls = [tuple(ref for ref in place.ops if _is_call(ref, program)) for place in places]
    kept = tuple(place for place, refs in zip(places, calls, strict=True) if refs)
    return Pattern(role, tuple(filter(None, calls)), kept).innermost(MAX_FRAMES)


def patterns(target: Target, program: Program) -> Aim:
    """The target's states as reported. A use ends at the operations that can fail, the other roles at a call."""
    *earlier, last = target.states
    found = [call_pattern(state.role, state.places, program) for state in earlier]
    callers, own = call_pattern(last.role, last.places[:-1], program), last.places[-1]
    if last.role == Role.USE:
        goals = tuple(dict.fromkeys(check.op for check in checks(target, program)))
    else:
        goals = tuple(ref for ref in own.ops if _is_call(ref, program))
    final = Pattern(last.role, (*callers.frames, goals or own.ops), (*callers.places, own)).innermost(MAX_FRAMES)
    # An earlier state that ends in no call, such as a variable's declaration, is no event that a run can have.
    events = [
        p for p, state in zip(found, earlier, strict=True) if state.role != Role.USE and _ends_at(p, state.places)
    ]
    if target.finding.bug_class == BugClass.LEAK and events and set(events[0].frames[-1]) & set(final.frames[-1]):
        # The pointer is lost by the very statement that allocates.
        return (events[0],)
    return (*events, final)[-MAX_STATES:]


def aims(reported: Aim, graph: CallGraph, leak: bool) -> list[Aim]:
    """The reported states as far as this harness can run them, then ever looser ones, down to the line alone.

    A leak is known by its allocation, so it keeps that state.
    """
    exact = tuple(_runnable(pattern, graph) for pattern in reported if _can_run(pattern.frames[-1], graph))
    decisive = tuple(pattern.innermost(DEPTH) for pattern in exact)
    loose = tuple(pattern.innermost(1) for pattern in (exact if leak else exact[-1:]))
    return list(dict.fromkeys([exact, decisive, loose]))


def score(aim: Aim, reached: int, depth: int) -> float:
    """Algorithm 2: the states reached, plus the matched share of the next one's frames, over the number of states."""
    if reached >= len(aim):
        return 1.0
    return (depth / len(aim[reached].frames) + reached) / len(aim)


def _ends_at(pattern: Pattern, places: tuple[Place, ...]) -> bool:
    return pattern.places[-1:] == places[-1:]


def _is_call(ref: OpRef, program: Program) -> bool:
    return program.functions[ref[0]].ops[ref[1]].kind == Kind.CALL


def _can_run(frame: tuple[OpRef, ...], graph: CallGraph) -> bool:
    return any(function in graph.reachable for function, _ in frame)


def _runnable(pattern: Pattern, graph: CallGraph) -> Pattern:
    kept = [i for i, frame in enumerate(pattern.frames) if _can_run(frame, graph)]
    frames = tuple(tuple(ref for ref in pattern.frames[i] if ref[0] in graph.reachable) for i in kept)
    return Pattern(pattern.role, frames, tuple(pattern.places[i] for i in kept))
