"""The evidence that a job has gathered about one finding."""

from collections.abc import Iterator

from analyzers.checks import Measure
from analyzers.evidence import Evidence, Headroom, Rung, VariableRange
from analyzers.model import Frame
from analyzers.program import Kind
from analyzers.states import Aim
from fuzzcore.engine import layout, tables
from fuzzcore.engine.executor import Array
from fuzzcore.engine.focus import Focus
from fuzzcore.engine.schedule import Pursuit


def observe(pursuit: Pursuit, hits: int) -> Evidence:
    """The foci must be parked."""
    exact = pursuit.foci.get(0)
    if exact is None:
        return Evidence(hits=hits, ladder=ladder(pursuit.goal.aim, 0, 0))
    foci = list(pursuit.foci.values())
    records = [focus.record() for focus in foci]
    record = records[0]
    blocking = exact.blocking_edges()[:1].tolist() if exact.reached < len(exact.aim) or not hits else []
    closest: dict[str, int] = {}
    for focus, own in zip(foci, records, strict=True):
        for measure, distance in _headroom(focus, own):
            closest[measure] = min(distance, closest.get(measure, distance))
    return Evidence(
        hits=hits,
        hits_in_state=min(int(record["hits_in_state"]), hits),
        ladder=ladder(exact.aim, int(record["best_reached"]), int(record["best_depth"])),
        blocking_branch=exact.atlas.branch_frame(blocking[0]) if blocking else None,
        headroom=tuple(Headroom(*item) for item in closest.items()),
        variables=tuple(_variables(exact, record)),
        focused_executions=sum(focus.executions for focus in foci),
        last_progress=max((focus.last_progress for focus in foci if focus.last_progress is not None), default=None),
    )


def ladder(aim: Aim, reached: int, depth: int) -> tuple[Rung, ...]:
    return tuple(
        Rung(
            pattern.role,
            tuple(Frame(place.function, place.file, place.line) for place in pattern.places),
            len(pattern.places) if state < reached else min(depth, len(pattern.places)) if state == reached else 0,
        )
        for state, pattern in enumerate(aim)
    )


def _headroom(focus: Focus, record: Array) -> Iterator[tuple[str, int]]:
    """Decodes what the runtime's checks put in each channel of a slot."""
    for probe, slot in tables.check_slots(focus.goal).items():
        check = focus.atlas.plan.checks[probe]
        op = focus.atlas.program.functions[check.op[0]].ops[check.op[1]]
        for channel, best in enumerate(record["best"][slot].tolist()):
            if best >= layout.FAR - 1:
                continue
            if check.measure == Measure.ACCESS and channel % 2 == 0:
                unit = (
                    "elements to the end of the array"
                    if channel and op.kind != Kind.CALL
                    else "bytes to the end of the object"
                )
                yield unit, 0 if best % 2 else max(best // 2 - 1, 0)
            elif check.measure == Measure.DIVISOR:
                yield "steps of the divisor towards zero", max(best - 1, 0)
            elif check.measure == Measure.ARITHMETIC:
                overflow = "times 2^32 to overflow" if op.type == "wide" else "to overflow"
                yield "to the shift's limit" if channel > 1 else overflow, max(best - 1, 0)
            elif check.measure == Measure.DEPTH:
                yield "bytes of stack left", best


def _variables(focus: Focus, record: Array) -> Iterator[VariableRange]:
    for probe, variable in zip(focus.goal.variables, record["variables"], strict=False):
        if ranges := int(variable["ranges"]).bit_count():
            frame = focus.atlas.frame(focus.atlas.plan.variables[probe])
            yield VariableRange(
                frame, bool(variable["pointer"]), int(variable["lowest"]), int(variable["highest"]), ranges
            )
