"""Critical variables (CSFuzz, Algorithm 1): the integers and pointers near a target that ASan's checks depend on."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from analyzers.graph import CallGraph
from analyzers.program import Kind, Op, OpRef
from analyzers.shortest import layers

# The paper's threshold h: a variable is fewer than this many calls from the target.
CALL_DISTANCE = 3
# A run reports the variables that it wrote as the bits of one word, and each costs a store wherever it is.
MAX_VARIABLES = 32


def critical_variables(goals: Iterable[OpRef], graph: CallGraph) -> list[OpRef]:
    """The nearest variables that meet both strategies."""
    found: list[OpRef] = []
    for ref in _near(goals, graph):
        if _asan_checks(graph.program.functions[ref[0]].ops[ref[1]]):
            found.append(ref)
            if len(found) == MAX_VARIABLES:
                break
    return found


def _asan_checks(op: Op) -> bool:
    """Strategy 2: an address that ASan checks, which an index stands for, or a value loaded from such an address."""
    return op.kind == Kind.INDEX or (op.kind == Kind.LOAD and bool(op.type))


def _near(goals: Iterable[OpRef], graph: CallGraph) -> Iterator[OpRef]:
    """Strategy 1, nearest first: operations that can reach the target, or the call on a shortest way to it."""
    own: dict[int, list[int]] = defaultdict(list)
    for function, op in goals:
        if function in graph.reachable:
            own[function].append(op)
    for function, steps in own.items():
        yield from ((function, op) for op in _before(function, steps, graph))
    level, seen = set(own), set(own)
    for _ in range(1, CALL_DISTANCE):
        entered = level.union(hub for function in level for hub in graph.callers_of[function] if hub < 0)
        level = set[int]().union(*(graph.callers_of[node] for node in entered)) & graph.reachable
        level -= seen | entered
        seen |= level
        for caller in sorted(level):
            steps = [call.op for call in graph.calls[caller] if not entered.isdisjoint(call.callees)]
            yield from ((caller, op) for op in _before(caller, steps, graph))


def _before(function: int, steps: list[int], graph: CallGraph) -> Iterator[int]:
    ops = graph.program.functions[function].ops
    last = {ops[step].block: step for step in sorted(steps)}
    for layer in layers(graph.flow.predecessors(function), last):
        for block in sorted(layer, reverse=True):
            start = bisect_left(ops, block, key=lambda op: op.block)
            end = last[block] + 1 if block in last else bisect_right(ops, block, key=lambda op: op.block)
            yield from reversed(range(start, end))
