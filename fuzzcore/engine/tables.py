"""One aim as data for the runtime: its states, its required code, where to cut runs, and which probes to arm."""

import numpy as np

from analyzers.checks import IN_OBJECTS, Fault, faults
from analyzers.features import Feature
from analyzers.model import BugClass, Role
from analyzers.plan import Goal, is_open_ended
from analyzers.required import required
from analyzers.states import Aim, call_pattern
from analyzers.termination import is_dead
from fuzzcore.engine import layout
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.executor import Array
from fuzzcore.engine.layout import COMPARE_SLOTS


def open_record(atlas: Atlas) -> Array:
    """The record of no focus at all: every edge counts, and no run is cut."""
    record = np.zeros((), atlas.dtypes["focus"])
    record["required"] = 0xFF
    record["best"] = layout.FAR
    return record


def check_slots(goal: Goal) -> dict[int, int]:
    """The slot of each check. A statement with more checks than there are slots shares them."""
    return {probe: COMPARE_SLOTS + n % (layout.SLOTS - COMPARE_SLOTS) for n, probe in enumerate(goal.checks)}


def write_states(record: Array, atlas: Atlas, goal: Goal, aim: Aim) -> None:
    """What the runtime needs to follow a run through the states, and to check the operations at their end."""
    target, uses, armed = atlas.plan.target_of(goal), atlas.setup.uses, record["armed"]
    roles, wanted = [pattern.role for pattern in aim], faults(target)
    leaks = target.finding.bug_class == BugClass.LEAK
    binds = leaks or uses(Feature.OBJECT_BINDING)
    record["unchecked"] = bool(wanted) and not goal.checks and roles[-1] == Role.USE
    record["line"], record["states"], record["faults"], record["leaks"] = goal.line, len(aim), wanted, leaks
    record["allocates"] = binds and roles[0] == Role.ALLOCATE and (leaks or len(aim) > 1)
    record["frees"] = binds and Role.FREE in roles[int(record["allocates"]) :][:1] and len(aim) > 1
    record["needs_object"] = record["frees"] and wanted == Fault.FREED and bool(goal.checks)
    record["scores"], record["adaptive"] = uses(Feature.STATE_SCORE), uses(Feature.ADAPTIVE_RANGES)
    failing = call_pattern(Role.ALLOCATE, target.failed_allocation, atlas.program)
    positions: dict[int, list[int]] = {}
    for number, pattern in (*enumerate(aim), (layout.FAILING, failing)):
        record["sizes"][number] = len(pattern.frames)
        for position, frame in enumerate(pattern.frames[:-1] if pattern.role == Role.USE else pattern.frames):
            for probe in (atlas.sites[ref] for ref in frame if ref in atlas.sites):
                positions.setdefault(probe, [0] * layout.PATTERNS)[number] |= 1 << position
    slots: dict[tuple[int, ...], int] = {}
    for probe, bits in positions.items():
        slot = slots.setdefault(tuple(bits), len(slots)) % layout.SITE_SLOTS
        armed["sites"][probe], record["frames"][slot] = slot + 1, bits
    armed["arrivals"][[atlas.arrivals[ref] for ref in aim[-1].frames[-1] if ref in atlas.arrivals]] = 1
    for probe, slot in check_slots(goal).items():
        armed["checks"][probe] = layout.FIRST_SLOT + slot
    armed["locals"], armed["fill"] = bool(wanted & IN_OBJECTS), Fault.UNWRITTEN in wanted
    record["guiding"] = 2 ** (layout.SLOTS if uses(Feature.HEADROOM) else COMPARE_SLOTS) - 1
    if uses(Feature.CRITICAL_VARIABLES):
        record["variable_count"] = len(goal.variables)
        for variable, probe in zip(record["variables"], goal.variables, strict=False):
            function, op = atlas.plan.variables[probe]
            variable["probe"], variable["pointer"] = probe, atlas.program.functions[function].ops[op].type == "pointer"


def write_routes(record: Array, atlas: Atlas, goal: Goal, aim: Aim) -> None:
    """Required code and cuts, which depend on the call graph."""
    graph, uses = atlas.graph, atlas.setup.uses
    routes = [atlas.way(pattern.frames).route for pattern in aim]
    open_ended = is_open_ended(atlas.plan.target_of(goal))
    record["armed"]["cuts"] = record["required"] = 0
    record["required"][: len(atlas.plan.lines)] = 0xFF
    for state, steps in enumerate(routes):
        if open_ended or not steps.is_complete:
            record["required"] = 0xFF
            continue
        code = required(steps, graph)
        record["required"][len(atlas.plan.lines) : atlas.counters][graph.mask(code.whole)[atlas.edge_functions]] = 0xFF
        for function, blocks in code.partial.items():
            edges, cuts = atlas.edges_of.get(function, {}), atlas.cuts_of.get(function, {})
            record["required"][[edge for block, edge in edges.items() if block in blocks]] = 0xFF
            if uses(Feature.TERMINATION):
                record["armed"]["cuts"][[cut for b, cut in cuts.items() if is_dead(function, b, code)]] |= 1 << state
    if not uses(Feature.REQUIRED_CODE):
        record["required"] = 0xFF
