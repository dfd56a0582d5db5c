"""LLVM's C API as llvmcpy binds it, and modules opened so that every stage numbers their instructions alike."""

import functools
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from analyzers.errors import AuditError
from fuzzcore.build.toolchain import MAJOR, Toolchain, cache_folder, tail

# A pointer of the C API. They are used bare: llvmcpy's wrapper objects triple the time to walk a module.
Ref = Any
# The index of a function's own attributes, as against those of its result and parameters.
FUNCTION_ATTRIBUTES = 2**32 - 1


class Llvm:
    def __init__(self, binding: Any) -> None:
        self.ffi = binding.ffi
        self.c = next(value for name, value in vars(binding).items() if name.startswith("libLLVM"))

    def _chain(self, first: Ref, following: Any) -> list[Ref]:
        found = []
        while first:
            found.append(first)
            first = following(first)
        return found

    def functions(self, module: Ref) -> list[Ref]:
        return self._chain(self.c.LLVMGetFirstFunction(module), self.c.LLVMGetNextFunction)

    def globals(self, module: Ref) -> list[Ref]:
        return self._chain(self.c.LLVMGetFirstGlobal(module), self.c.LLVMGetNextGlobal)

    def aliases(self, module: Ref) -> list[Ref]:
        return self._chain(self.c.LLVMGetFirstGlobalAlias(module), self.c.LLVMGetNextGlobalAlias)

    def blocks(self, function: Ref) -> list[Ref]:
        return self._chain(self.c.LLVMGetFirstBasicBlock(function), self.c.LLVMGetNextBasicBlock)

    def instructions(self, block: Ref) -> list[Ref]:
        return self._chain(self.c.LLVMGetFirstInstruction(block), self.c.LLVMGetNextInstruction)

    def users(self, value: Ref) -> list[Ref]:
        return [self.c.LLVMGetUser(use) for use in self._chain(self.c.LLVMGetFirstUse(value), self.c.LLVMGetNextUse)]

    def operands(self, value: Ref) -> list[Ref]:
        return [self.c.LLVMGetOperand(value, i) for i in range(self.c.LLVMGetNumOperands(value))]

    def arguments(self, call: Ref) -> list[Ref]:
        return [self.c.LLVMGetOperand(call, i) for i in range(self.c.LLVMGetNumArgOperands(call))]

    def is_call(self, value: Ref) -> bool:
        return bool(self.c.LLVMIsACallInst(value) or self.c.LLVMIsAInvokeInst(value))

    def is_tail_jump(self, value: Ref) -> bool:
        """A `musttail` call. Nothing may come between it and its return."""
        c = self.c
        return bool(c.LLVMIsACallInst(value) and c.LLVMGetTailCallKind(value) == c.LLVMTailCallKindMustTail)

    def has_attribute(self, function: Ref, name: bytes) -> bool:
        kind = self.c.LLVMGetEnumAttributeKindForName(name, len(name))
        return bool(self.c.LLVMGetEnumAttributeAtIndex(function, FUNCTION_ATTRIBUTES, kind))

    def is_pointer(self, value: Ref) -> bool:
        return bool(self.c.LLVMGetTypeKind(self.c.LLVMTypeOf(value)) == self.c.LLVMPointerTypeKind)

    def bits(self, value: Ref) -> int:
        """The width of an integer that fits a register, or 0 for any other value."""
        kind = self.c.LLVMTypeOf(value)
        width = self.c.LLVMGetIntTypeWidth(kind) if self.c.LLVMGetTypeKind(kind) == self.c.LLVMIntegerTypeKind else 0
        return width if width <= 64 else 0

    def sized_bytes(self, getter: Any, value: Ref, length_type: str = "unsigned") -> bytes:
        """The result of a getter that returns characters and writes their number."""
        length = self.ffi.new(f"{length_type} *")
        characters = getter(value, length)
        return bytes(self.ffi.unpack(characters, length[0])) if characters else b""

    def name(self, value: Ref) -> str:
        return self.sized_bytes(self.c.LLVMGetValueName2, value, "size_t").decode("latin-1")

    @contextmanager
    def open(self, path: Path) -> Iterator[Ref]:
        """Parse a bitcode file and split its critical edges, so that each way out of a branch has its own block."""
        c, ffi = self.c, self.ffi
        context = c.LLVMContextCreate()
        try:
            data = path.read_bytes()
            module, message = ffi.new("LLVMModuleRef *"), ffi.new("char **")
            if c.LLVMParseIRInContext(
                context, c.LLVMCreateMemoryBufferWithMemoryRangeCopy(data, len(data), b""), module, message
            ):
                raise AuditError(f"cannot read the bitcode in {path}: {ffi.string(message[0]).decode('latin-1')}")
            options = c.LLVMCreatePassBuilderOptions()
            c.LLVMRunPasses(module[0], b"break-crit-edges", ffi.NULL, options)
            c.LLVMDisposePassBuilderOptions(options)
            yield module[0]
        finally:
            c.LLVMContextDispose(context)

    def write(self, module: Ref, path: Path) -> None:
        """Broken IR is refused here, since the compiler might turn it into a program that quietly does otherwise."""
        message = self.ffi.new("char **")
        if self.c.LLVMVerifyModule(module, self.c.LLVMReturnStatusAction, message):
            source = self.sized_bytes(self.c.LLVMGetSourceFileName, module, "size_t").decode(errors="replace")
            raise AuditError(f"our probes broke {source}, a bug in vouchfuzz:\n{tail(self.ffi.string(message[0]))}")
        if self.c.LLVMWriteBitcodeToFile(module, os.fsencode(path)):
            raise AuditError(f"cannot write {path}")


@functools.cache
def connect(toolchain: Toolchain) -> Llvm:
    """Bind the toolchain's own library. llvmcpy writes its binding in place, so it is made aside and then moved."""
    home = cache_folder() / f"llvmcpy-{toolchain.version}-{str(toolchain.prefix).replace('/', '-')}"
    try:
        return _bind(toolchain, home) if home.is_dir() else _generate(toolchain, home)
    except (SyntaxError, ValueError, StopIteration, AttributeError):
        shutil.rmtree(home, ignore_errors=True)
        return _generate(toolchain, home)


def _generate(toolchain: Toolchain, home: Path) -> Llvm:
    with tempfile.TemporaryDirectory(dir=home.parent) as draft:
        made = Path(draft, "binding")
        try:
            llvm = _bind(toolchain, made)
        except Exception as error:
            raise AuditError(f"cannot load LLVM's C API ({error}); is llvm-{MAJOR}-dev installed?") from error
        if not home.exists():
            shutil.move(made, home)
        return llvm


def _bind(toolchain: Toolchain, home: Path) -> Llvm:
    from llvmcpy import LLVMCPy

    # llvmcpy takes its cache folder and its preprocessor from the environment alone.
    settings = {"XDG_CACHE_HOME": str(home), "CPP": toolchain.tool("clang")}
    with mock.patch.dict(os.environ, settings), warnings.catch_warnings(action="ignore"):
        return Llvm(LLVMCPy(toolchain.tool("llvm-config")))
