"""Which variables an operation works on, for those that their position does not tell apart."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain

from msgspec.structs import replace

from analyzers.program import Kind, Op
from fuzzcore.build.llvm import Llvm, Ref


def name_variables(llvm: Llvm, ops: list[Op], blocks: list[list[Ref]], positions: Mapping[Ref, object]) -> None:
    """Fill in `Op.variables` for one function. `positions` has the file, line and column of each debug location."""
    c = llvm.c
    counts = Counter((op.file, op.line, op.column, op.kind) for op in ops if op.line and op.kind != Kind.OTHER)
    crowded = {key[:3] for key, count in counts.items() if count > 1}
    known: dict[Ref, frozenset[str]] = {}

    def behind(value: Ref) -> frozenset[str]:
        while c.LLVMIsAConstantExpr(value):
            value = c.LLVMGetOperand(value, 0)
        if value not in known and (c.LLVMIsAAllocaInst(value) or c.LLVMIsAGlobalVariable(value)):
            known[value] = frozenset({llvm.name(value)})
        return known.get(value, frozenset())

    numbers = {op.index: number for number, op in enumerate(ops) if op.kind != Kind.OTHER}
    for index, instruction in enumerate(chain.from_iterable(blocks) if crowded else ()):
        if positions.get(c.LLVMInstructionGetDebugLoc(instruction)) in crowded and not c.LLVMIsAAllocaInst(instruction):
            operands = llvm.operands(instruction)[bool(c.LLVMIsAStoreInst(instruction)) :]
            known[instruction] = frozenset[str]().union(*map(behind, operands))
            if index in numbers:
                ops[numbers[index]] = replace(ops[numbers[index]], variables=tuple(sorted(known[instruction])))
