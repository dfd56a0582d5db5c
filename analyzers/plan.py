"""The plan: where each kind of probe goes, so that one build serves every finding. A probe's id is its position."""

from collections import Counter
from collections.abc import Iterable, Sequence

import networkx as nx
from msgspec import Struct

from analyzers.checks import Check, Fault, Measure, checks, faults
from analyzers.graph import CallGraph, closure
from analyzers.model import BugClass, Role
from analyzers.program import Function, Kind, OpRef, Program
from analyzers.required import required
from analyzers.route import route
from analyzers.states import Aim, call_pattern, patterns
from analyzers.target import Target
from analyzers.termination import crossings
from analyzers.variables import critical_variables

# A position in `Program.functions`, and one of that function's blocks.
BlockRef = tuple[int, int]

# Calls whose operands are logged like a comparison's: the positions of both texts and of the length, if any.
TEXT_COMPARISONS: dict[str, tuple[int, int, int | None]] = {
    **dict.fromkeys(["memcmp", "bcmp", "strncmp", "strncasecmp"], (0, 1, 2)),
    **dict.fromkeys(["strcmp", "strcasecmp", "strcoll", "strstr", "strcasestr"], (0, 1, None)),
    "memmem": (0, 2, 3),
}
# Fuel counts operations, so that it stands for time. A loop's turn costs its own, within these bounds, since one
# turn rarely runs the whole of a long body. A call costs nothing unless the function is this long or recursive.
LOOP_FUEL = (8, 96)
COSTLY_FUNCTION = 96


class Goal(Struct, frozen=True):
    """One finding that some build could show, with the probes that serve it."""

    target: int
    aim: Aim
    # The harnesses that have a path to it.
    harnesses: tuple[int, ...]
    line: int
    checks: tuple[int, ...]
    variables: tuple[int, ...]


class Plan(Struct, frozen=True):
    targets: tuple[Target, ...]
    goals: tuple[Goal, ...]
    # The units of each harness.
    harnesses: tuple[tuple[int, ...], ...]
    # The first operation in each block of a target's statement.
    lines: tuple[tuple[OpRef, ...], ...]
    edges: tuple[BlockRef, ...]
    compares: tuple[OpRef, ...]
    cuts: tuple[BlockRef, ...]
    # Calls that are a frame of some state, and operations where a state ends.
    sites: tuple[OpRef, ...]
    arrivals: tuple[OpRef, ...]
    checks: tuple[Check, ...]
    variables: tuple[OpRef, ...]
    indirect_calls: tuple[OpRef, ...]
    address_taken: tuple[int, ...]
    fuel: tuple[tuple[BlockRef, int], ...]
    # Functions whose arrays a bounds check may be handed, and functions whose variables start as a known pattern.
    with_locals: tuple[int, ...]
    with_fill: tuple[int, ...]


def is_open_ended(target: Target) -> bool:
    """What decides the finding happens after its last state, so nothing after that state may be left out."""
    return target.finding.bug_class == BugClass.LEAK or target.states[-1].role != Role.USE


def plan(targets: Sequence[Target], program: Program, harnesses: Sequence[Sequence[int]], selective: bool) -> Plan:
    graphs = [CallGraph(program, units) for units in harnesses]
    lines: dict[tuple[OpRef, ...], int] = {}
    all_checks: dict[Check, int] = {}
    variables: dict[OpRef, int] = {}
    goals = []
    for number, target in enumerate(targets):
        if not target.states or target.finding.bug_class == BugClass.NONE:
            continue
        aim = patterns(target, program)
        ends = aim[-1].frames[-1]
        reaching = tuple(n for n, graph in enumerate(graphs) if any(f in graph.reachable for f, _ in ends))
        critical = critical_variables(ends, graphs[reaching[0]]) if reaching else []
        goals.append(
            Goal(
                target=number,
                aim=aim,
                harnesses=reaching,
                line=lines.setdefault(_block_starts(target.states[-1].places[-1].ops, program), len(lines)),
                checks=tuple(all_checks.setdefault(check, len(all_checks)) for check in checks(target, program)),
                variables=tuple(variables.setdefault(ref, len(variables)) for ref in critical),
            )
        )
    runnable = {function: graph for graph in graphs for function in sorted(graph.reachable) if function >= 0}
    covered = sorted(_covered(goals, targets, graphs) if selective else runnable)
    taken = {function for graph in graphs for function in graph.address_taken}
    entered = taken.union(*(graph.entries for graph in graphs))
    recursive = {node for graph in graphs for node in _recursive(graph)}
    functions = program.functions
    ends_of_states = {function for goal in goals for pattern in goal.aim for function, _ in pattern.frames[-1]}
    bounded = {f for goal in goals if Fault.BOUNDS in faults(targets[goal.target]) for f, _ in goal.aim[-1].frames[-1]}
    return Plan(
        targets=tuple(targets),
        goals=tuple(goals),
        harnesses=tuple(map(tuple, harnesses)),
        lines=tuple(lines),
        edges=tuple((f, b) for f in covered if not _is_library(f, program) for b in _edges(functions[f], f in entered)),
        compares=tuple((f, op) for f in covered for op in _compares(functions[f], _is_library(f, program))),
        cuts=tuple((f, block) for f in _ancestors(ends_of_states, graphs) for block in crossings(f, runnable[f])),
        sites=tuple(sorted(_sites(goals, targets, program))),
        arrivals=tuple(sorted({ref for goal in goals for ref in goal.aim[-1].frames[-1]})),
        checks=tuple(all_checks),
        variables=tuple(variables),
        indirect_calls=tuple(
            (f, n) for f in runnable for n, op in enumerate(functions[f].ops) if op.kind == Kind.CALL and not op.callee
        ),
        address_taken=tuple(sorted(taken)),
        fuel=tuple(((f, block), cost) for f in runnable for block, cost in _fuel(functions[f], f in recursive).items()),
        with_locals=tuple(_ancestors(bounded, graphs)),
        with_fill=tuple(runnable) if any(check.measure == Measure.VALUE for check in all_checks) else (),
    )


def _block_starts(ops: Iterable[OpRef], program: Program) -> tuple[OpRef, ...]:
    starts = {(f, program.functions[f].ops[op].block): (f, op) for f, op in sorted(ops, reverse=True)}
    return tuple(sorted(starts.values()))


def _covered(goals: Sequence[Goal], targets: Sequence[Target], graphs: Sequence[CallGraph]) -> set[int]:
    """Selective instrumentation: the functions that some finding requires, or may once a new call edge is learnt."""
    covered: set[int] = set()
    for number, graph in enumerate(graphs):
        mine = [goal for goal in goals if number in goal.harnesses]
        ends = {ref for goal in mine for p in goal.aim for ref in p.frames[-1] if ref[0] in graph.reachable}
        if not ends:
            continue
        steps = route((tuple(ends),), graph)
        if steps is None or any(is_open_ended(targets[goal.target]) for goal in mine):
            covered |= graph.reachable
        else:
            inner = [node for f in steps for call in graph.calls[f] if (f, call.op) in ends for node in call.callees]
            covered |= required(steps, graph).whole | steps.keys() | graph.descendants([*graph.address_taken, *inner])
    return {function for function in covered if function >= 0}


def _ancestors(functions: set[int], graphs: Sequence[CallGraph]) -> list[int]:
    found = (closure(graph.reversed, functions & graph.reachable) & graph.reachable for graph in graphs)
    return sorted(function for function in set[int]().union(*found) if function >= 0)


def _recursive(graph: CallGraph) -> Iterable[int]:
    yield from nx.nodes_with_selfloops(graph.graph)
    yield from (node for nodes in nx.strongly_connected_components(graph.graph) if len(nodes) > 1 for node in nodes)


def _is_library(function: int, program: Program) -> bool:
    """Branches inside the C++ library's templates tell nothing about the input that their callers' do not."""
    return "/include/c++/" in program.files[program.functions[function].file]


def _edges(function: Function, entered: bool) -> list[int]:
    """Each way out of a branch. All other blocks follow from these, except an entry that no direct call leads to."""
    ways = {to for block in function.branches for to in function.successors[block]}
    return sorted(ways | {0} if entered else ways)


def _loops(function: Function) -> dict[int, int]:
    """Blocks that a later one jumps back to, with the last such block. Every cycle holds one."""
    return {to: block for block, successors in enumerate(function.successors) for to in successors if to <= block}


def _compares(function: Function, library: bool) -> Iterable[int]:
    loops = _loops(function)
    for position, op in enumerate(function.ops):
        # A loop's own test runs most often, and making its bound equal its counter only ends the loop.
        routine = op.type == "order" and (library or op.block in loops)
        if (op.kind == Kind.COMPARE and not routine) or op.callee in TEXT_COMPARISONS:
            yield position


def _fuel(function: Function, recursive: bool) -> dict[int, int]:
    least, most = LOOP_FUEL
    sizes = Counter(op.block for op in function.ops)
    costs = {0: min(max(len(function.ops), least), most)} if recursive or len(function.ops) > COSTLY_FUNCTION else {}
    costs.update(dict.fromkeys(function.reentries, most))
    for first, last in _loops(function).items():
        costs[first] = min(max(sum(sizes[block] for block in range(first, min(last + 1, first + most))), least), most)
    return costs


def _sites(goals: Sequence[Goal], targets: Sequence[Target], program: Program) -> set[OpRef]:
    sites: set[OpRef] = set()
    for goal in goals:
        for pattern in (*goal.aim, call_pattern(Role.ALLOCATE, targets[goal.target].failed_allocation, program)):
            sites.update(ref for frame in pattern.frames for ref in frame)
    return {(f, op) for f, op in sites if program.functions[f].ops[op].kind == Kind.CALL}
