"""Inserting calls to the runtime into one module."""

from fuzzcore.build.llvm import Llvm, Ref

# The parameters of each function that we call, less its `__vf_` prefix: i is 32 bits, l is 64 and p a pointer.
SIGNATURES = {
    **dict.fromkeys(["edge", "line", "cut", "enter", "leave", "arrive", "assertion", "depth", "rewind"], "i"),
    **dict.fromkeys(["fuel", "bytes"], "l"),
    **dict.fromkeys(["variable", "divisor", "value"], "il"),
    **dict.fromkeys(["local", "fill", "global"], "pl"),
    **dict.fromkeys(["call", "memory"], "ip"),
    "compare": "illi",
    "switch": "ili",
    "texts": "ippli",
    "access": "iippl",
    "span": "iilll",
    "string": "ippi",
    "arithmetic": "iiill",
    "function": "pi",
    "flagged": "ipl",
    "frames": "",
}
# All others return nothing.
RESULTS = {"frames": "i"}


class Emitter:
    def __init__(self, llvm: Llvm, module: Ref) -> None:
        self.llvm, self.c, self.module = llvm, llvm.c, module
        c = self.c
        self.context = c.LLVMGetModuleContext(module)
        self.builder = c.LLVMCreateBuilderInContext(self.context)
        self.layout = c.LLVMGetModuleDataLayout(module)
        self.void = c.LLVMVoidTypeInContext(self.context)
        self.types = {
            "i": c.LLVMInt32TypeInContext(self.context),
            "l": c.LLVMInt64TypeInContext(self.context),
            "p": c.LLVMPointerTypeInContext(self.context, 0),
        }
        self._declared: dict[str, tuple[Ref, Ref]] = {}

    def close(self) -> None:
        self.c.LLVMDisposeBuilder(self.builder)

    def before(self, instruction: Ref) -> "Emitter":
        """Insert here from now on, after whatever was inserted here earlier."""
        self.c.LLVMPositionBuilderBefore(self.builder, instruction)
        return self

    def after(self, instruction: Ref) -> "Emitter":
        c = self.c
        if c.LLVMIsAInvokeInst(instruction):
            return self.before(self.start(c.LLVMGetNormalDest(instruction)))
        return self.before(c.LLVMGetNextInstruction(instruction))

    def start(self, block: Ref) -> Ref:
        """The first instruction of a block that anything may come before."""
        return self.movable(self.c.LLVMGetFirstInstruction(block))

    def movable(self, instruction: Ref) -> Ref:
        """This instruction, or the first after the phis, landing pad and variables that must open their block."""
        c = self.c
        while c.LLVMGetInstructionOpcode(instruction) in (c.LLVMPHI, c.LLVMLandingPad, c.LLVMAlloca):
            instruction = c.LLVMGetNextInstruction(instruction)
        return instruction

    def call(self, name: str, *arguments: Ref) -> Ref:
        """Python's integers become constants, and narrower values are extended with zeros.

        A probe is left out if a value does not fit it: a vector, a pointer into another address space, or whatever
        the program passes to a function of libc's name that it has declared in its own way.
        """
        c, letters = self.c, SIGNATURES[name]
        if not all(map(self.fits, letters, arguments)):
            return None
        kinds = [self.types[letter] for letter in letters]
        if name not in self._declared:
            result = self.types[RESULTS[name]] if name in RESULTS else self.void
            kind = c.LLVMFunctionType(result, kinds, len(kinds), False)
            self._declared[name] = kind, c.LLVMAddFunction(self.module, f"__vf_{name}".encode(), kind)
        values = [self._as(kind, argument) for kind, argument in zip(kinds, arguments, strict=True)]
        return c.LLVMBuildCall2(self.builder, *self._declared[name], values, len(values), b"")

    def fits(self, letter: str, value: Ref) -> bool:
        if isinstance(value, int):
            return letter != "p"
        kind = self.c.LLVMTypeOf(value)
        is_integer = self.c.LLVMGetTypeKind(kind) == self.c.LLVMIntegerTypeKind
        return bool(kind == self.types["p"] or (letter != "p" and is_integer))

    def signed(self, value: Ref) -> Ref:
        return self.c.LLVMBuildIntCast2(self.builder, value, self.types["l"], True, b"")

    def wide(self, value: Ref) -> Ref:
        return self._as(self.types["l"], value)

    def size_of(self, kind: Ref) -> int:
        return int(self.c.LLVMABISizeOfType(self.layout, kind)) if self.c.LLVMTypeIsSized(kind) else 0

    def start_constructor(self, unique: str) -> None:
        """Add a function that the loader runs, and insert into it from now on."""
        c = self.c
        kind = c.LLVMFunctionType(self.void, self.llvm.ffi.NULL, 0, False)
        function = c.LLVMAddFunction(self.module, b"__vf_register", kind)
        c.LLVMSetLinkage(function, c.LLVMInternalLinkage)
        c.LLVMPositionBuilderAtEnd(self.builder, c.LLVMAppendBasicBlockInContext(self.context, function, b""))
        c.LLVMSetCurrentDebugLocation2(self.builder, self.llvm.ffi.NULL)
        self.before(c.LLVMBuildRetVoid(self.builder))
        entry = c.LLVMAddGlobal(self.module, self.types["p"], f"vf_registration_{unique}".encode())
        c.LLVMSetInitializer(entry, function)
        c.LLVMSetSection(entry, b".init_array")
        c.LLVMSetLinkage(entry, c.LLVMWeakAnyLinkage)
        c.LLVMSetVisibility(entry, c.LLVMHiddenVisibility)

    def _as(self, kind: Ref, value: Ref) -> Ref:
        c = self.c
        if isinstance(value, int):
            return c.LLVMConstInt(kind, value, False)
        if c.LLVMTypeOf(value) == kind:
            return value
        if self.llvm.is_pointer(value):
            return c.LLVMBuildPtrToInt(self.builder, value, kind, b"")
        return c.LLVMBuildIntCast2(self.builder, value, kind, False, b"")
