"""Reading the bitcode of a build into a `Program`."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from analyzers.program import MEMORY_CALLS, Function, Kind, Op, Program, Unit
from fuzzcore.build.llvm import Llvm, Ref, connect
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.build.variables import name_variables

OPCODES = {
    Kind.LOAD: "Load",
    Kind.STORE: "Store AtomicRMW AtomicCmpXchg",
    Kind.CALL: "Call Invoke",
    Kind.DIVIDE: "SDiv UDiv SRem URem FDiv",
    Kind.ARITHMETIC: "Add Sub Mul Shl LShr AShr",
    Kind.COMPARE: "ICmp Switch",
    Kind.INDEX: "GetElementPtr",
    Kind.OPERATOR: "And Or Xor FAdd FSub FMul FRem FCmp",
    Kind.RETURN: "Ret",
}
RETURNS_TWICE = frozenset({"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "getcontext", "vfork"})
# Library functions that call back: the position of the callback, and the types that it may have. `sigaction` is
# given its handler in a structure, and `std::thread` in an object.
CALLBACKS: dict[str, tuple[int, tuple[str, ...]]] = {
    **dict.fromkeys(["atexit", "at_quick_exit"], (0, ("",))),
    **dict.fromkeys(["pthread_once", "call_once"], (1, ("",))),
    **dict.fromkeys(["signal", "__sysv_signal"], (1, ("i",))),
    **dict.fromkeys(["pthread_key_create", "thrd_create", "tdestroy"], (1, ("p",))),
    **dict.fromkeys(["tsearch", "tfind", "tdelete"], (2, ("p,p",))),
    **dict.fromkeys(["bsearch", "lfind", "lsearch"], (4, ("p,p",))),
    "on_exit": (0, ("i,p",)),
    "sigaction": (1, ("i", "i,p,p")),
    "pthread_create": (2, ("p",)),
    "qsort": (3, ("p,p",)),
    "qsort_r": (3, ("p,p,p",)),
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE": (1, ("p",)),
}
# Longer string constants are messages rather than keywords of the input's format.
LONGEST_STRING = 32

Position = tuple[int, int, int]


def read_program(paths: Iterable[Path], toolchain: Toolchain, headers: Iterable[str] = ()) -> Program:
    """Read units that are named by their digest, as `DIGEST.bc`. They name only those `headers` that hold code."""
    reader = _Reader(connect(toolchain))
    units = [reader.unit(index, Path(path)) for index, path in enumerate(paths)]
    return Program(tuple(dict.fromkeys([*reader.files, *headers])), tuple(units), tuple(reader.functions))


class _Reader:
    def __init__(self, llvm: Llvm) -> None:
        self.llvm, self.c = llvm, llvm.c
        self.kinds = {getattr(self.c, f"LLVM{name}"): kind for kind, names in OPCODES.items() for name in names.split()}
        self.files: dict[str, int] = {}
        self.functions: list[Function] = []
        # Where in `functions` an inline function of this symbol and these block sizes already is.
        self.shared: dict[tuple[str, tuple[int, ...]], int] = {}
        # What the metadata and values of the open module stand for.
        self.positions: dict[Ref, Position] = {}
        self.file_ids: dict[Ref, int] = {}
        self.symbols: dict[Ref, str] = {}

    def unit(self, index: int, path: Path) -> Unit:
        c, llvm = self.c, self.llvm
        with llvm.open(path) as module:
            self.positions, self.file_ids = {}, {}
            functions, aliases = llvm.functions(module), llvm.aliases(module)
            self.symbols = {value: llvm.name(value) for value in functions + aliases}
            file = self._main_file(module)
            # A naked function is assembly, with no room for a probe.
            defined = [f for f in functions if not c.LLVMIsDeclaration(f) and not llvm.has_attribute(f, b"naked")]
            for function in defined:
                self._function(function, index, file)
            constructors, destructors = (self._listed(module, name) for name in (b"ctors", b"dtors"))
            taken, callbacks = self._escapes()
            return Unit(
                digest=path.stem,
                file=file,
                address_taken=tuple(symbol for symbol in taken if symbol not in constructors + destructors),
                callbacks=callbacks,
                constructors=constructors,
                destructors=destructors,
                aliases={self.symbols[alias]: llvm.name(c.LLVMAliasGetAliasee(alias)) for alias in aliases},
                strings=self._strings(module),
                callback_types=self._callback_types(),
                coroutines=tuple(self.symbols[f] for f in defined if llvm.has_attribute(f, b"presplitcoroutine")),
            )

    def _main_file(self, module: Ref) -> int:
        c = self.c
        count = c.LLVMGetNamedMetadataNumOperands(module, b"llvm.dbg.cu")
        if not count:
            return self._path_id(self.llvm.sized_bytes(c.LLVMGetSourceFileName, module, "size_t"))
        nodes = self.llvm.ffi.new("LLVMValueRef[]", count)
        c.LLVMGetNamedMetadataOperands(module, b"llvm.dbg.cu", nodes)
        return self._file_id(c.LLVMValueAsMetadata(nodes[0]))

    def _path_id(self, path: bytes) -> int:
        return self.files.setdefault(os.path.realpath(path).decode(errors="replace"), len(self.files))

    def _file_id(self, scope: Ref) -> int:
        file = self.c.LLVMDIScopeGetFile(scope)
        if file not in self.file_ids:
            folder = self.llvm.sized_bytes(self.c.LLVMDIFileGetDirectory, file)
            name = self.llvm.sized_bytes(self.c.LLVMDIFileGetFilename, file)
            self.file_ids[file] = self._path_id(os.path.join(folder, name))
        return self.file_ids[file]

    def _position(self, location: Ref) -> Position:
        c = self.c
        file = self._file_id(c.LLVMDILocationGetScope(location))
        self.positions[location] = file, c.LLVMDILocationGetLine(location), c.LLVMDILocationGetColumn(location)
        return self.positions[location]

    def _function(self, function: Ref, unit: int, file: int) -> None:
        c, llvm = self.c, self.llvm
        symbol = self.symbols[function]
        blocks = llvm.blocks(function)
        bodies = [llvm.instructions(block) for block in blocks]
        linkage = c.LLVMGetLinkage(function)
        if linkage in (c.LLVMLinkOnceODRLinkage, c.LLVMWeakODRLinkage, c.LLVMAvailableExternallyLinkage):
            earlier = self.shared.setdefault((symbol, tuple(map(len, bodies))), len(self.functions))
            if earlier < len(self.functions):
                twin = self.functions[earlier]
                self.functions[earlier] = msgspec.structs.replace(twin, units=(*twin.units, unit))
                return
        name, line = symbol, 0
        if subprogram := c.LLVMGetSubprogram(function):
            file, line = self._file_id(subprogram), c.LLVMDISubprogramGetLine(subprogram)
            node = c.LLVMMetadataAsValue(c.LLVMGetTypeContext(c.LLVMTypeOf(function)), subprogram)
            # A DISubprogram's operands start with its file, its scope and its name.
            if text := c.LLVMGetOperand(node, 2):
                name = llvm.sized_bytes(c.LLVMGetMDString, text).decode(errors="replace")
        numbers = {block: number for number, block in enumerate(blocks)}
        successors = tuple(
            tuple(dict.fromkeys(numbers[c.LLVMGetSuccessor(end, i)] for i in range(c.LLVMGetNumSuccessors(end))))
            for *_, end in bodies
        )
        ops, branches = self._ops(bodies, successors, (file, 0, 0))
        self.functions.append(
            Function(
                symbol=symbol,
                name=name,
                units=(unit,),
                local=linkage in (c.LLVMInternalLinkage, c.LLVMPrivateLinkage),
                file=file,
                line=line,
                type=self._type(c.LLVMGlobalGetValueType(function)),
                successors=successors,
                branches=branches,
                reentries=tuple(dict.fromkeys(op.block for op in ops if op.callee in RETURNS_TWICE)),
                ops=tuple(ops),
            )
        )

    def _ops(
        self, bodies: list[list[Ref]], successors: tuple[tuple[int, ...], ...], nowhere: Position
    ) -> tuple[list[Op], dict[int, int]]:
        """Every operation of a kind, every branch, and at least one instruction of each line in each block."""
        c, kinds, positions = self.c, self.kinds, self.positions
        opcode_of, location_of = c.LLVMGetInstructionOpcode, c.LLVMInstructionGetDebugLoc
        ops: list[Op] = []
        branches: dict[int, int] = {}
        index = -1
        for block, body in enumerate(bodies):
            last_line = 0
            jumps = len(body) > 1 and self.llvm.is_tail_jump(body[-2])
            for instruction in body:
                index += 1
                if jumps and instruction is body[-1]:
                    continue
                opcode, location = opcode_of(instruction), location_of(instruction)
                position = (positions.get(location) or self._position(location)) if location else nowhere
                kind, *details = self._details(kinds.get(opcode, Kind.OTHER), opcode, instruction)
                if instruction is body[-1] and len(successors[block]) > 1 and opcode != c.LLVMInvoke:
                    branches[block] = len(ops)
                elif kind != Kind.CALL and (not position[1] or (kind == Kind.OTHER and position[1] == last_line)):
                    continue
                last_line = position[1]
                ops.append(Op(kind, index, block, *position, *details))
        name_variables(self.llvm, ops, bodies, positions)
        return ops, branches

    def _details(self, kind: Kind, opcode: int, instruction: Ref) -> tuple[Ref, ...]:
        """The exact kind, followed by the fields of `Op` that this kind fills."""
        c, llvm = self.c, self.llvm
        if kind == Kind.LOAD:
            kind = Kind.LOAD_LOCAL if c.LLVMIsAAllocaInst(c.LLVMGetOperand(instruction, 0)) else kind
            return kind, "", "pointer" if llvm.is_pointer(instruction) else "integer" if llvm.bits(instruction) else ""
        if opcode == c.LLVMStore and c.LLVMIsAAllocaInst(c.LLVMGetOperand(instruction, 1)):
            return (Kind.STORE_LOCAL,)
        if kind == Kind.INDEX and all(map(c.LLVMIsAConstantInt, llvm.operands(instruction)[1:])):
            return (Kind.OTHER,)
        if kind == Kind.ARITHMETIC and llvm.bits(instruction) > 32:
            return kind, "", "wide"
        if kind == Kind.COMPARE:
            operands = llvm.operands(instruction)
            if llvm.bits(operands[0]) < 8:
                return (Kind.OPERATOR,)
            constants = tuple(c.LLVMConstIntGetZExtValue(value) for value in operands if c.LLVMIsAConstantInt(value))
            if opcode == c.LLVMSwitch:
                return kind, "", "switch", constants
            equality = c.LLVMGetICmpPredicate(instruction) in (c.LLVMIntEQ, c.LLVMIntNE)
            return kind, "", "equality" if equality else "order", constants
        if kind == Kind.CALL:
            called = c.LLVMGetCalledValue(instruction)
            symbol = self.symbols.get(called)
            if symbol is None:
                if c.LLVMIsAInlineAsm(called):
                    return (Kind.OTHER,)
                return kind, "", self._type(c.LLVMGetCalledFunctionType(instruction))
            if symbol.startswith("llvm."):
                symbol = symbol.split(".")[1]
                return (kind, symbol) if symbol in MEMORY_CALLS else (Kind.OTHER,)
            return kind, symbol
        return (kind,)

    def _type(self, function_type: Ref) -> str:
        """A function's parameters. What it returns is left out, since callers through a cast ignore it."""
        c, ffi = self.c, self.llvm.ffi
        parameters = ffi.new("LLVMTypeRef[]", c.LLVMCountParamTypes(function_type))
        c.LLVMGetParamTypes(function_type, parameters)
        letters = {c.LLVMIntegerTypeKind: "i", c.LLVMPointerTypeKind: "p"}
        return ",".join(letters.get(kind, str(kind)) for kind in map(c.LLVMGetTypeKind, parameters))

    def _escapes(self) -> tuple[list[str], tuple[tuple[str, str], ...]]:
        """The symbols whose address is taken, and those of them that are a call's argument, with the callee."""
        c, llvm = self.c, self.llvm
        taken: dict[str, None] = {}
        callbacks: dict[tuple[str, str], None] = {}
        for value, symbol in self.symbols.items():
            if symbol.startswith("llvm."):
                continue
            for user in llvm.users(value):
                if llvm.is_call(user):
                    called = c.LLVMGetCalledValue(user)
                    if called != value or value in llvm.arguments(user):
                        taken[symbol] = callbacks[symbol, self.symbols.get(called, "")] = None
                elif not (c.LLVMIsAGlobalAlias(user) or c.LLVMIsABlockAddress(user) or c.LLVMIsAFunction(user)):
                    taken[symbol] = None
        return list(taken), tuple(callbacks)

    def _callback_types(self) -> tuple[str, ...]:
        types: set[str] = set()
        for value, symbol in self.symbols.items():
            position, kinds = CALLBACKS.get(symbol, (0, ()))
            for call in filter(self.llvm.is_call, self.llvm.users(value) if kinds else ()):
                given = self.llvm.arguments(call)[position : position + 1]
                if any(not self.c.LLVMIsAConstant(one) or self.c.LLVMIsAGlobalVariable(one) for one in given):
                    types.update(kinds)
        return tuple(sorted(types))

    def _listed(self, module: Ref, name: bytes) -> tuple[str, ...]:
        c = self.c
        table = c.LLVMGetNamedGlobal(module, b"llvm.global_" + name)
        entries = self.llvm.operands(c.LLVMGetInitializer(table)) if table else []
        return tuple(self.llvm.name(c.LLVMGetOperand(entry, 1)) for entry in entries)

    def _strings(self, module: Ref) -> tuple[bytes, ...]:
        c, llvm = self.c, self.llvm
        values = (c.LLVMGetInitializer(variable) for variable in llvm.globals(module))
        texts = (
            llvm.sized_bytes(c.LLVMGetAsString, value, "size_t").removesuffix(b"\0")
            for value in values
            if value and c.LLVMIsAConstantDataArray(value) and c.LLVMIsConstantString(value)
        )
        return tuple(dict.fromkeys(text for text in texts if 1 < len(text) <= LONGEST_STRING))
