"""The compiled program as planning sees it: functions, their blocks, and the operations on each source line."""

from enum import IntEnum

from msgspec import Struct

# The calls that LLVM has intrinsics for.
MEMORY_CALLS = ("memcpy", "memmove", "memset")


class Kind(IntEnum):
    """What an operation can do wrong. A read or write of a plain local variable cannot, so it is no access."""

    OTHER = 0
    LOAD = 1
    STORE = 2
    CALL = 3
    DIVIDE = 4
    # Addition, subtraction, multiplication and shifts.
    ARITHMETIC = 5
    # A comparison of integers, or a switch.
    COMPARE = 6
    # The address of an array's element, by an index that is not constant.
    INDEX = 7
    LOAD_LOCAL = 8
    STORE_LOCAL = 9
    # Any other operator with two operands: bitwise, floating-point, or a comparison of pointers.
    OPERATOR = 10
    RETURN = 11


class Op(Struct, frozen=True, array_like=True, gc=False):
    """One instruction of unoptimized IR. Code from a macro has the position of the macro's name where it is used."""

    kind: Kind
    # The instruction's position in its function, counting every instruction.
    index: int
    block: int
    # An index into `Program.files`. Columns count bytes from 1; a line or column of 0 is unknown.
    file: int
    line: int
    column: int
    # For a call: the symbol, or "" through a pointer. LLVM's memory intrinsics read as memcpy, memmove and memset.
    callee: str = ""
    # For a call through a pointer: the type that it calls. For a load: "integer", "pointer" or "".
    # For a comparison: "equality", "order" or "switch". For arithmetic on more than 32 bits: "wide".
    type: str = ""
    # For a comparison: its constant operand, or the cases of the switch, without sign.
    constants: tuple[int, ...] = ()
    # Where several operations of one kind share a position, as in a macro: the variables that its operands come from,
    # by their names in the IR. For a store, those of its address.
    variables: tuple[str, ...] = ()


class Function(Struct, frozen=True, array_like=True, gc=False):
    symbol: str
    # As written in the source, with no scope or parameters; a template keeps its arguments.
    name: str
    # Indexes into `Program.units`: several for an inline function or a template that each of them defines alike.
    units: tuple[int, ...]
    local: bool
    file: int
    line: int
    type: str
    # The successors of each block. Block 0 is the entry, and no edge is critical.
    successors: tuple[tuple[int, ...], ...]
    # Blocks that end in a conditional branch or a switch, each with its operation's position in `ops`.
    branches: dict[int, int]
    # Blocks that call setjmp or its like, and so can be entered again from any later call.
    reentries: tuple[int, ...]
    ops: tuple[Op, ...]


class Unit(Struct, frozen=True):
    """One compilation, named by the hash of its bitcode."""

    digest: str
    file: int
    # Symbols whose address is used for anything but a direct call.
    address_taken: tuple[str, ...]
    # Those of them that are handed straight to a function, with that function's symbol.
    callbacks: tuple[tuple[str, str], ...]
    # Constructors and destructors that the loader runs.
    constructors: tuple[str, ...]
    destructors: tuple[str, ...]
    aliases: dict[str, str]
    strings: tuple[bytes, ...]
    # The types of the callbacks that it hands to a library in a variable, so that any function of the type may be one.
    callback_types: tuple[str, ...] = ()
    # Functions that can be suspended, and then resumed from anywhere.
    coroutines: tuple[str, ...] = ()


class Program(Struct, frozen=True):
    """Everything that the build compiled, whether or not a harness links it."""

    # Resolved absolute paths, as in the user's own source tree, of every file that holds code or was compiled.
    files: tuple[str, ...]
    units: tuple[Unit, ...]
    functions: tuple[Function, ...]


# A position in `Program.functions`, and a position in that function's `ops`.
OpRef = tuple[int, int]
