"""The probes at a target's own operations: what each hands to the runtime's checks."""

from itertools import chain

from analyzers.checks import WHOLE, Check, Measure
from analyzers.program import Op
from fuzzcore.build.emit import Emitter
from fuzzcore.build.llvm import Llvm, Ref
from fuzzcore.engine.layout import Arithmetic

# For libc's functions that take a length: the positions of each buffer, and of the factors of its length.
BUFFERS: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    **dict.fromkeys(["memcpy", "memmove", "mempcpy", "memcmp", "bcmp", "bcopy"], ((0, 1), (2,))),
    **dict.fromkeys(["memset", "strncpy", "stpncpy"], ((0,), (2,))),
    **dict.fromkeys(["fread", "fwrite", "qsort"], ((0,), (1, 2))),
    **dict.fromkeys(["read", "pread", "write", "recv"], ((1,), (2,))),
    **dict.fromkeys(["fgets", "snprintf", "vsnprintf", "bzero"], ((0,), (1,))),
}
# For those that copy a string: whether they append it.
STRING_COPIES = {"strcpy": False, "stpcpy": False, "strcat": True}
# Only a signed sum, difference or product can overflow, and clang marks those.
SIGNED = {"Add": Arithmetic.ADD, "Sub": Arithmetic.SUBTRACT, "Mul": Arithmetic.MULTIPLY}
UNMARKED = {
    "Shl": Arithmetic.SHIFT_LEFT,
    "LShr": Arithmetic.SHIFT_RIGHT,
    "AShr": Arithmetic.SHIFT_RIGHT,
    "SDiv": Arithmetic.DIVIDE,
    "SRem": Arithmetic.DIVIDE,
}


def emit_check(emit: Emitter, probe: int, check: Check, op: Op, instruction: Ref) -> None:
    emit.before(instruction)
    match check.measure:
        case Measure.ACCESS if emit.llvm.is_call(instruction):
            _call(emit, probe, op.callee, instruction, check.operand)
        case Measure.ACCESS:
            _memory(emit, probe, instruction)
        case Measure.DIVISOR:
            _divisor(emit, probe, instruction)
            _arithmetic(emit, probe, instruction)
        case Measure.ARITHMETIC:
            _arithmetic(emit, probe, instruction)
        case Measure.VALUE:
            _values(emit, probe, check, instruction)
        case Measure.ASSERTION:
            emit.call("assertion", probe)
        case Measure.DEPTH:
            emit.call("depth", probe)


def _memory(emit: Emitter, probe: int, instruction: Ref) -> None:
    c = emit.c
    operands = emit.llvm.operands(instruction)
    is_store = c.LLVMIsAStoreInst(instruction)
    value = operands[0] if is_store else operands[-1] if len(operands) > 1 else instruction
    address = operands[1 if is_store else 0]
    _buffer(emit, probe, 0, address, c.LLVMStoreSizeOfType(emit.layout, c.LLVMTypeOf(value)))
    # An array inside a structure has bounds of its own, which UBSan checks.
    for step in _derivation(emit.llvm, address)[:-1]:
        kind, indexes = c.LLVMGetGEPSourceElementType(step), emit.llvm.operands(step)[1:]
        is_element = c.LLVMGetTypeKind(kind) == c.LLVMArrayTypeKind and len(indexes) == 2
        if is_element and c.LLVMGetArrayLength2(kind) > 1 and not c.LLVMIsAConstantInt(indexes[1]):
            emit.call("span", probe, 1, emit.signed(indexes[1]), 1, c.LLVMGetArrayLength2(kind))


def _derivation(llvm: Llvm, address: Ref) -> list[Ref]:
    """An address, each that it was computed from, and last the pointer that they all start at."""
    c = llvm.c
    steps = [address]
    while c.LLVMIsAGetElementPtrInst(steps[-1]) or (
        c.LLVMIsAConstantExpr(steps[-1]) and c.LLVMGetConstOpcode(steps[-1]) == c.LLVMGetElementPtr
    ):
        steps.append(c.LLVMGetOperand(steps[-1], 0))
    return steps


def _buffer(emit: Emitter, probe: int, lane: int, address: Ref, size: Ref) -> None:
    c = emit.c
    if not emit.fits("p", address):
        return
    *steps, base = _derivation(emit.llvm, address)
    if c.LLVMIsAAllocaInst(base):
        total = variable_size(emit, base)
    else:
        total = emit.size_of(c.LLVMGlobalGetValueType(base)) if c.LLVMIsAGlobalVariable(base) else 0
    if not (total and size):
        emit.call("access", probe, lane, base, address, size)
    elif not _always_fits(emit, steps, emit.wide(size), emit.wide(total)):
        offset = c.LLVMBuildSub(emit.builder, emit.wide(address), emit.wide(base), b"")
        emit.call("span", probe, lane, offset, size, total)


def _always_fits(emit: Emitter, steps: list[Ref], size: Ref, total: Ref) -> bool:
    """A constant access inside a variable cannot fail, and its headroom would hide that of its statement's others."""
    c, offset = emit.c, 0
    indexes = [emit.llvm.operands(step)[1:] for step in steps]
    if not all(c.LLVMIsAConstantInt(value) and emit.llvm.bits(value) for value in chain([size, total], *indexes)):
        return False
    for step, own in zip(steps, indexes, strict=True):
        kind = c.LLVMGetGEPSourceElementType(step)
        for depth, index in enumerate(map(c.LLVMConstIntGetSExtValue, own)):
            if depth and c.LLVMGetTypeKind(kind) == c.LLVMStructTypeKind:
                offset += c.LLVMOffsetOfElement(emit.layout, kind, index)
                kind = c.LLVMStructGetTypeAtIndex(kind, index)
            else:
                kind = c.LLVMGetElementType(kind) if depth else kind
                offset += index * emit.size_of(kind)
    return bool(0 <= offset <= c.LLVMConstIntGetZExtValue(total) - c.LLVMConstIntGetZExtValue(size))


def variable_size(emit: Emitter, variable: Ref) -> Ref:
    c = emit.c
    each = emit.wide(emit.size_of(c.LLVMGetAllocatedType(variable)))
    return c.LLVMBuildMul(emit.builder, emit.wide(c.LLVMGetOperand(variable, 0)), each, b"")


def _call(emit: Emitter, probe: int, callee: str, call: Ref, flagged: int) -> None:
    """A `flagged` argument that is no pointer, such as a length, stands for all of them."""
    c, llvm = emit.c, emit.llvm
    arguments = llvm.arguments(call)
    pointers = [position for position, argument in enumerate(arguments) if llvm.is_pointer(argument)]
    pointers = [flagged] if flagged in pointers else pointers
    buffers, factors = BUFFERS.get(callee, ((), ()))
    if factors and all(i < len(arguments) and llvm.bits(arguments[i]) for i in factors):
        size = emit.wide(1)
        for factor in factors:
            size = c.LLVMBuildMul(emit.builder, size, emit.wide(arguments[factor]), b"")
        for lane, position in enumerate(buffers):
            if position in pointers:
                _buffer(emit, probe, lane, arguments[position], size)
        if flagged in (WHOLE, *buffers):
            return
    for pointer in (*(arguments[position] for position in pointers), c.LLVMGetCalledValue(call)):
        if not c.LLVMIsAFunction(pointer):
            _buffer(emit, probe, 0, pointer, 0)
    if callee in STRING_COPIES and len(arguments) == 2 and 0 in pointers:
        emit.call("string", probe, *arguments, STRING_COPIES[callee])


def _divisor(emit: Emitter, probe: int, division: Ref) -> None:
    c = emit.c
    divisor = c.LLVMGetOperand(division, 1)
    if emit.llvm.bits(divisor):
        emit.call("divisor", probe, emit.signed(divisor))
    elif c.LLVMGetTypeKind(c.LLVMTypeOf(divisor)) in (c.LLVMFloatTypeKind, c.LLVMDoubleTypeKind):
        zero = c.LLVMConstNull(c.LLVMTypeOf(divisor))
        emit.call("divisor", probe, c.LLVMBuildFCmp(emit.builder, c.LLVMRealUNE, divisor, zero, b""))


def _arithmetic(emit: Emitter, probe: int, instruction: Ref) -> None:
    c = emit.c
    opcode, bits = c.LLVMGetInstructionOpcode(instruction), emit.llvm.bits(instruction)
    for name, operation in (SIGNED | UNMARKED).items():
        if bits and opcode == getattr(c, f"LLVM{name}") and (name in UNMARKED or c.LLVMGetNSW(instruction)):
            emit.call("arithmetic", probe, operation, bits, *map(emit.signed, emit.llvm.operands(instruction)))


def _values(emit: Emitter, probe: int, check: Check, instruction: Ref) -> None:
    c, llvm = emit.c, emit.llvm
    for value in _with_sources(emit, flagged_values(emit, check, instruction)):
        kind = c.LLVMTypeOf(value)
        if c.LLVMGetTypeKind(kind) in (c.LLVMFloatTypeKind, c.LLVMDoubleTypeKind):
            value = c.LLVMBuildBitCast(emit.builder, value, emit.types["i" if emit.size_of(kind) == 4 else "l"], b"")
        emit.call("value", probe, value)
    # MSan checks the memory that libc's functions read, so that is part of the witness too.
    if llvm.is_call(instruction):
        for pointer in filter(llvm.is_pointer, _flagged_arguments(emit, check, instruction).values()):
            emit.call("memory", probe, pointer)


def _with_sources(emit: Emitter, values: list[Ref]) -> list[Ref]:
    """A conversion or an operator changes the fill, so the values that it starts from are looked at too."""
    c, found = emit.c, list(values)
    for value in found:
        if c.LLVMIsACastInst(value) or c.LLVMIsABinaryOperator(value) or c.LLVMIsACmpInst(value):
            operands = (operand for operand in emit.llvm.operands(value) if c.LLVMIsAInstruction(operand))
            found += [one for one in operands if _is_scalar(emit, one) and not _is_around_bit_field(emit, one)]
    return found


def _is_scalar(emit: Emitter, value: Ref) -> bool:
    c = emit.c
    kinds = (c.LLVMPointerTypeKind, c.LLVMFloatTypeKind, c.LLVMDoubleTypeKind)
    return bool(emit.llvm.bits(value)) or c.LLVMGetTypeKind(c.LLVMTypeOf(value)) in kinds


def flagged_values(emit: Emitter, check: Check, instruction: Ref) -> list[Ref]:
    """The scalars that a finding calls uninitialized. Leaves `emit` at a place where they all exist.

    Padding and the neighbours of a bit-field may be unwritten in a correct program, so the copy of a small structure
    and the word around a bit-field are never flagged.
    """
    c, llvm = emit.c, emit.llvm
    emit.before(instruction)
    if llvm.is_call(instruction):
        arguments = _flagged_arguments(emit, check, instruction)
        values = [value for position, value in arguments.items() if _has(emit, instruction, position, b"noundef")]
    elif c.LLVMIsALoadInst(instruction):
        emit.after(instruction)
        # Calls and returns judge their own operands.
        is_handed_on = any(llvm.is_call(user) or c.LLVMIsAReturnInst(user) for user in llvm.users(instruction))
        values = [] if is_handed_on or _is_around_bit_field(emit, instruction) else [instruction]
    elif check.operand == WHOLE:
        values = [value for value in llvm.operands(instruction)[:1] if not _is_packed(emit, value)]
    elif c.LLVMIsAGetElementPtrInst(instruction):
        operands = llvm.operands(instruction)
        values = [operands[-1 if check.operand else 0]]
    else:
        values = [value for value in llvm.operands(instruction)[check.operand :][:1] if not _is_packed(emit, value)]
    return [value for value in values if _is_scalar(emit, value)]


def _flagged_arguments(emit: Emitter, check: Check, call: Ref) -> dict[int, Ref]:
    own = check.operand + _hidden_arguments(emit, call)
    return {n: value for n, value in enumerate(emit.llvm.arguments(call)) if check.operand == WHOLE or n == own}


def _has(emit: Emitter, call: Ref, argument: int, attribute: bytes) -> bool:
    kind = emit.c.LLVMGetEnumAttributeKindForName(attribute, len(attribute))
    return bool(emit.c.LLVMGetCallSiteEnumAttribute(call, argument + 1, kind))


def _hidden_arguments(emit: Emitter, call: Ref) -> int:
    """How many arguments come before the first that the source shows: the place for a result, and `this`."""
    hidden = int(_has(emit, call, 0, b"sret"))
    name = emit.llvm.name(emit.c.LLVMGetCalledValue(call))
    is_method = name.startswith("_ZN") or not name
    return hidden + (is_method and _has(emit, call, hidden, b"dereferenceable"))


def _is_around_bit_field(emit: Emitter, value: Ref) -> bool:
    """The word that a bit-field is read from or merged into, by the names that Clang gives them."""
    return emit.llvm.name(value).startswith(("bf.load", "bf.set"))


def _is_packed(emit: Emitter, value: Ref) -> bool:
    """A small structure in a register, or the word around a bit-field."""
    c = emit.c
    if c.LLVMIsAExtractValueInst(value):
        return True
    if c.LLVMIsALoadInst(value):
        source = c.LLVMGetOperand(value, 0)
        return bool(c.LLVMIsAAllocaInst(source)) and c.LLVMGetAllocatedType(source) != c.LLVMTypeOf(value)
    if emit.llvm.is_call(value):
        return not _has(emit, value, -1, b"noundef") and any(
            c.LLVMIsAStoreInst(user) and not _is_scalar_slot(emit, c.LLVMGetOperand(user, 1), value)
            for user in emit.llvm.users(value)
        )
    return _is_around_bit_field(emit, value)


def _is_scalar_slot(emit: Emitter, address: Ref, value: Ref) -> bool:
    c = emit.c
    base = _derivation(emit.llvm, address)[-1]
    return not c.LLVMIsAAllocaInst(base) or c.LLVMGetAllocatedType(base) == c.LLVMTypeOf(value)
