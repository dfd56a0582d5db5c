"""Rewriting one unit's bitcode with the probes that a plan asks for, before any optimization."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from analyzers.checks import Check
from analyzers.plan import Plan
from analyzers.probes import STRING_OBJECTS, TEXT_COMPARISONS
from analyzers.program import MEMORY_CALLS, Function, Kind, Op, Program
from fuzzcore.build.bitcode import RETURNS_TWICE
from fuzzcore.build.checks import emit_check, flagged_values, variable_size
from fuzzcore.build.emit import Emitter
from fuzzcore.build.llvm import FUNCTION_ATTRIBUTES, Llvm, Ref

# One function's probes: for each field of the plan, the id of each probe and its operation, block or check.
Probes = dict[str, list[tuple[int, Any]]]
# Inlining a small loop into each of this many calls makes a function that takes minutes to optimize.
MANY_CALLS = 256


class Body:
    """A function of the open module, with its instructions numbered as they were before any was inserted."""

    def __init__(self, emit: Emitter, function: Function) -> None:
        self.function = function
        self.value = emit.c.LLVMGetNamedFunction(emit.module, function.symbol.encode("latin-1"))
        blocks = emit.llvm.blocks(self.value)
        self.instructions = [instruction for block in blocks for instruction in emit.llvm.instructions(block)]
        self.starts = [emit.start(block) for block in blocks]

    def each(self, probes: Iterable[tuple[int, int]]) -> Iterator[tuple[int, Op, Ref]]:
        for probe, position in probes:
            op = self.function.ops[position]
            yield probe, op, self.instructions[op.index]


def probes_by_function(plan: Plan) -> dict[int, Probes]:
    found: dict[int, Probes] = defaultdict(lambda: defaultdict(list))
    for field in ("compares", "cuts", "sites", "arrivals", "variables", "indirect_calls"):
        for probe, (function, position) in enumerate(getattr(plan, field)):
            found[function][field].append((probe, position))
    for probe, (function, block) in enumerate(plan.edges, len(plan.lines)):
        found[function]["edges"].append((probe, block))
    for probe, starts in enumerate(plan.lines):
        for function, position in starts:
            found[function]["lines"].append((probe, position))
    for probe, check in enumerate(plan.checks):
        found[check.op[0]]["checks"].append((probe, check))
    for (function, block), cost in plan.fuel:
        found[function]["fuel"].append((cost, block))
    for field in ("with_locals", "with_fill", "with_rewind", "address_taken"):
        for function in getattr(plan, field):
            found[function][field].append((function, None))
    return found


@contextmanager
def rewriting(llvm: Llvm, source: Path, destination: Path) -> Iterator[Emitter]:
    with llvm.open(source) as module, closing(Emitter(llvm, module)) as emit:
        yield emit
        llvm.write(module, destination)


def instrument(emit: Emitter, program: Program, unit: int, probes: dict[int, Probes]) -> None:
    """`probes` holds the functions of this unit."""
    c = emit.c
    # Only the sanitizer builds are ever symbolized, and compiling without debug information is a third faster.
    c.LLVMStripModuleDebugInfo(emit.module)
    variables = emit.llvm.globals(emit.module)
    taken = []
    for number, mine in probes.items():
        body = Body(emit, program.functions[number])
        _limit_inlining(emit, body)
        _after_operations(emit, body, mine)
        if mine["with_rewind"]:
            _rewind(emit, body)
        _variables(emit, body, mine)
        _at_blocks(emit, body, mine)
        _before_operations(emit, body, mine)
        if mine["address_taken"] and c.LLVMGetLinkage(body.value) != c.LLVMAvailableExternallyLinkage:
            taken.append((body.value, number))
    emit.start_constructor(program.units[unit].digest)
    for function, number in taken:
        emit.call("function", function, number)
    for variable in filter(lambda variable: _is_indexable(emit, variable), variables):
        emit.call("global", variable, emit.size_of(c.LLVMGlobalGetValueType(variable)))


def flag(emit: Emitter, function: Function, checks: Iterable[tuple[int, Check]]) -> None:
    """In an MSan build: have the value of each check tested, when the finding of that number is the one chosen."""
    c = emit.c
    body = Body(emit, function)
    slot = c.LLVMBuildAlloca(emit.before(body.instructions[0]).builder, emit.types["l"], b"")
    for finding, check in checks:
        instruction = body.instructions[function.ops[check.op[1]].index]
        for value in flagged_values(emit, check, instruction):
            c.LLVMSetCurrentDebugLocation2(emit.builder, c.LLVMInstructionGetDebugLoc(instruction))
            c.LLVMBuildStore(emit.builder, value, slot)
            emit.call("flagged", finding, slot, emit.size_of(c.LLVMTypeOf(value)))


def _limit_inlining(emit: Emitter, body: Body) -> None:
    c, calls = emit.c, [op for op in body.function.ops if op.kind == Kind.CALL]
    if len(calls) > MANY_CALLS:
        name = b"function-inline-threshold"
        only_trivial = c.LLVMCreateStringAttribute(emit.context, name, len(name), b"0", 1)
        for op in calls:
            c.LLVMAddCallSiteAttribute(body.instructions[op.index], FUNCTION_ATTRIBUTES, only_trivial)


def _is_aggregate(emit: Emitter, kind: Ref) -> bool:
    return emit.c.LLVMGetTypeKind(kind) in (emit.c.LLVMArrayTypeKind, emit.c.LLVMStructTypeKind)


def _is_indexable(emit: Emitter, variable: Ref) -> bool:
    """A named array or structure. String literals are left out: the linker overlaps them."""
    c = emit.c
    linkage = c.LLVMGetLinkage(variable)
    return (
        linkage in (c.LLVMExternalLinkage, c.LLVMInternalLinkage, c.LLVMCommonLinkage)
        and not (c.LLVMIsDeclaration(variable) or c.LLVMIsThreadLocal(variable) or c.LLVMGetComdat(variable))
        and _is_aggregate(emit, c.LLVMGlobalGetValueType(variable))
    )


def _after_operations(emit: Emitter, body: Body, probes: Probes) -> None:
    for probe, _, call in body.each(probes["sites"]):
        if not emit.llvm.is_tail_jump(call):
            emit.after(call).call("leave", probe)
    for probe, op, instruction in body.each(probes["variables"]):
        value = emit.llvm.operands(instruction)[-1] if op.kind == Kind.INDEX else instruction
        emit.after(instruction).call("variable", probe, value)


def _rewind(emit: Emitter, body: Body) -> None:
    setjmps = [body.instructions[op.index] for op in body.function.ops if op.callee in RETURNS_TWICE]
    if returns := [*setjmps, *filter(emit.c.LLVMIsALandingPadInst, body.instructions)]:
        frames = emit.before(body.starts[0]).call("frames")
        for instruction in returns:
            emit.after(instruction).call("rewind", frames)


def _variables(emit: Emitter, body: Body, probes: Probes) -> None:
    c = emit.c
    if not probes["with_locals"] and not probes["with_fill"]:
        return
    for variable in filter(c.LLVMIsAAllocaInst, body.instructions):
        size = variable_size(emit.before(emit.movable(variable)), variable)
        if probes["with_fill"]:
            emit.call("fill", variable, size)
        is_array = not c.LLVMIsAConstantInt(size) or _holds_array(emit, c.LLVMGetAllocatedType(variable))
        if probes["with_locals"] and is_array:
            emit.call("local", variable, size)


def _holds_array(emit: Emitter, kind: Ref) -> bool:
    c = emit.c
    if c.LLVMGetTypeKind(kind) == c.LLVMStructTypeKind:
        members = (c.LLVMStructGetTypeAtIndex(kind, i) for i in range(c.LLVMCountStructElementTypes(kind)))
        return any(_holds_array(emit, member) for member in members)
    return bool(c.LLVMGetTypeKind(kind) == c.LLVMArrayTypeKind)


def _at_blocks(emit: Emitter, body: Body, probes: Probes) -> None:
    for field, name in (("edges", "edge"), ("cuts", "cut"), ("fuel", "fuel")):
        for argument, block in probes[field]:
            emit.before(body.starts[block]).call(name, argument)


def _before_operations(emit: Emitter, body: Body, probes: Probes) -> None:
    c, ops = emit.c, body.function.ops
    for field, name in (("lines", "line"), ("arrivals", "arrive")):
        for probe, _, instruction in body.each(probes[field]):
            emit.before(emit.movable(instruction)).call(name, probe)
    for probe, check in probes["checks"]:
        op = ops[check.op[1]]
        emit_check(emit, probe, check, op, body.instructions[op.index])
    for probe, op, instruction in body.each(probes["compares"]):
        _compare(emit.before(instruction), probe, op, instruction)
    for probe, _, call in body.each(probes["indirect_calls"]):
        emit.before(call).call("call", probe, c.LLVMGetCalledValue(call))
    for probe, _, call in body.each(probes["sites"]):
        emit.before(call).call("enter", probe)
    for _, _, call in body.each((0, position) for position, op in enumerate(ops) if op.callee in MEMORY_CALLS):
        for size in emit.llvm.arguments(call)[2:3]:
            if emit.llvm.bits(size) and not c.LLVMIsAConstantInt(size):
                emit.before(call).call("bytes", size)


def _compare(emit: Emitter, probe: int, op: Op, instruction: Ref) -> None:
    llvm = emit.llvm
    if op.kind == Kind.CALL:
        left, right, length = TEXT_COMPARISONS[op.callee]
        arguments = llvm.arguments(instruction)
        if len(arguments) > max(right, length or 0):
            most = 2**32 if length is None else arguments[length]
            for position in STRING_OBJECTS.get(op.callee, ()):
                # A std::string starts with the address of its characters.
                arguments[position] = emit.c.LLVMBuildLoad2(emit.builder, emit.types["p"], arguments[position], b"")
            terminated = not op.callee.startswith(("mem", "bcmp"))
            emit.call("texts", probe, arguments[left], arguments[right], most, terminated)
        return
    left_value, right_value = (emit.c.LLVMGetOperand(instruction, i) for i in range(2))
    width = llvm.bits(left_value) // 8
    if op.type == "switch":
        emit.call("switch", probe, left_value, width)
    else:
        emit.call("compare", probe, left_value, right_value, width)
