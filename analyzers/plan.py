"""The plan: where each kind of probe goes, so that one build serves every finding. A probe's id is its position."""

from collections.abc import Iterable, Sequence

import networkx as nx
from msgspec import Struct

from analyzers.checks import IN_OBJECTS, Check, Measure, checks, faults, sibling_checks
from analyzers.flow import Flow
from analyzers.graph import CallGraph
from analyzers.model import BugClass, Role
from analyzers.probes import compares, edges, fuel, is_library, resumes
from analyzers.program import Kind, OpRef, Program
from analyzers.required import required
from analyzers.route import route
from analyzers.shortest import closure
from analyzers.states import Aim, call_pattern, patterns
from analyzers.target import Target
from analyzers.termination import crossings
from analyzers.variables import critical_variables

# A position in `Program.functions`, and one of that function's blocks.
BlockRef = tuple[int, int]


class Goal(Struct, frozen=True):
    """One finding that some build could show, with the probes that serve it."""

    target: int
    aim: Aim
    # The harnesses that have a path to it.
    harnesses: tuple[int, ...]
    line: int
    checks: tuple[int, ...]
    variables: tuple[int, ...]
    sibling_checks: tuple[int, ...]
    gate: tuple[OpRef, ...]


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
    # Calls that are a frame of some state, and operations where a state ends or a patch is passed.
    sites: tuple[OpRef, ...]
    arrivals: tuple[OpRef, ...]
    checks: tuple[Check, ...]
    variables: tuple[OpRef, ...]
    indirect_calls: tuple[OpRef, ...]
    address_taken: tuple[int, ...]
    fuel: tuple[tuple[BlockRef, int], ...]
    # Functions whose arrays a check may be handed, and functions whose variables start as a known pattern.
    with_locals: tuple[int, ...]
    with_fill: tuple[int, ...]
    # Functions that a longjmp or an exception can come back to from inside a state's frames.
    with_rewind: tuple[int, ...]

    def target_of(self, goal: Goal) -> Target:
        return self.targets[goal.target]

    def id_of(self, goal: Goal) -> str:
        return self.target_of(goal).finding.id


def is_open_ended(target: Target) -> bool:
    """What decides the finding happens after its last state, so nothing after that state may be left out."""
    return target.finding.bug_class == BugClass.LEAK or target.states[-1].role != Role.USE


def plan(targets: Sequence[Target], program: Program, harnesses: Sequence[Sequence[int]], selective: bool) -> Plan:
    flow = Flow(program)
    graphs = [CallGraph(program, units, flow=flow) for units in harnesses]
    lines: dict[tuple[OpRef, ...], int] = {}
    all_checks: dict[Check, int] = {}
    variables: dict[OpRef, int] = {}

    def probes_of(wanted: Iterable[Check]) -> tuple[int, ...]:
        return tuple(all_checks.setdefault(check, len(all_checks)) for check in wanted)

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
                checks=probes_of(checks(target, program)),
                variables=tuple(variables.setdefault(ref, len(variables)) for ref in critical),
                sibling_checks=probes_of(sibling_checks(target, program)),
                gate=_block_starts(target.gate, program),
            )
        )
    runnable = sorted({function for graph in graphs for function in graph.reachable if function >= 0})
    covered = sorted(_covered(goals, targets, graphs) if selective else runnable)
    taken = {function for graph in graphs for function in graph.address_taken}
    entered = taken.union(*(graph.entries for graph in graphs))
    recursive = {node for graph in graphs for node in _recursive(graph)}
    functions = program.functions
    ends_of_states = {function for goal in goals for pattern in goal.aim for function, _ in pattern.frames[-1]}
    bounded = {f for goal in goals if faults(targets[goal.target]) & IN_OBJECTS for f, _ in goal.aim[-1].frames[-1]}
    sites = _sites(goals, targets, program)
    with_sites = {function for function, _ in sites}
    return Plan(
        targets=tuple(targets),
        goals=tuple(goals),
        harnesses=tuple(map(tuple, harnesses)),
        lines=tuple(lines),
        edges=tuple((f, b) for f in covered if not is_library(f, program) for b in edges(functions[f], f in entered)),
        compares=tuple((f, op) for f in covered for op in compares(functions[f], is_library(f, program))),
        cuts=tuple((f, block) for f in _ancestors(ends_of_states, graphs) for block in crossings(f, flow)),
        sites=tuple(sorted(sites)),
        arrivals=tuple(sorted({ref for goal in goals for ref in (*goal.aim[-1].frames[-1], *goal.gate)})),
        checks=tuple(all_checks),
        variables=tuple(variables),
        indirect_calls=tuple(
            (f, n) for f in runnable for n, op in enumerate(functions[f].ops) if op.kind == Kind.CALL and not op.callee
        ),
        address_taken=tuple(sorted(taken)),
        fuel=tuple(((f, block), cost) for f in runnable for block, cost in fuel(functions[f], f in recursive).items()),
        with_locals=tuple(_ancestors(bounded, graphs)),
        with_fill=tuple(runnable) if any(check.measure == Measure.VALUE for check in all_checks) else (),
        with_rewind=tuple(f for f in _ancestors(with_sites, graphs) if f in with_sites or resumes(functions[f])),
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
        if not steps.is_complete or any(is_open_ended(targets[goal.target]) for goal in mine):
            covered |= graph.reachable
        else:
            code = required(steps, graph)
            covered |= code.whole | code.partial.keys() | graph.descendants(graph.address_taken)
    return {function for function in covered if function >= 0}


def _ancestors(functions: set[int], graphs: Sequence[CallGraph]) -> list[int]:
    found = (closure(graph.callers_of, functions & graph.reachable) & graph.reachable for graph in graphs)
    return sorted(function for function in set[int]().union(*found) if function >= 0)


def _recursive(graph: CallGraph) -> Iterable[int]:
    yield from nx.nodes_with_selfloops(graph.graph)
    yield from (node for nodes in nx.strongly_connected_components(graph.graph) if len(nodes) > 1 for node in nodes)


def _sites(goals: Sequence[Goal], targets: Sequence[Target], program: Program) -> set[OpRef]:
    sites: set[OpRef] = set()
    for goal in goals:
        for pattern in (*goal.aim, call_pattern(Role.ALLOCATE, targets[goal.target].failed_allocation, program)):
            sites.update(ref for frame in pattern.frames for ref in frame)
    return {(f, op) for f, op in sites if program.functions[f].ops[op].kind == Kind.CALL}
