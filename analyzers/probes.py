"""The probes that a function gets whatever the findings are: its edges, its comparisons and its fuel."""

from collections import Counter
from collections.abc import Iterable

from analyzers.program import MEMORY_CALLS, Function, Kind, Program

# libstdc++'s comparisons of strings, with the positions of the arguments that are a std::string.
_STRING = "St7__cxx1112basic_stringI"
_TRAITS = "cSt11char_traitsIcESaIcEE"
_IF_CHARACTERS = "EN9__gnu_cxx11__enable_ifIXsr9__is_charIT_EE7__valueEbE6__typeE"
STRING_OBJECTS = {
    **{f"_ZNK{_STRING}{_TRAITS}{method}": (0,) for method in ("7compareEPKc", "4findEPKcm")},
    f"_ZNK{_STRING}{_TRAITS}7compareERKS4_": (0, 1),
    **{f"_ZSt{name}I{_TRAITS}bRKN{_STRING}T_T0_T1_EEPKS5_": (0,) for name in ("eq", "ne")},
    **{f"_ZSt{name}I{_TRAITS}bPKT_RKN{_STRING}S3_T0_T1_EE": (1,) for name in ("eq", "ne")},
    **{f"_ZSt{name}I{_TRAITS}bRKN{_STRING}T_T0_T1_EESA_": (0, 1) for name in ("eq", "ne")},
    f"_ZSteqIc{_IF_CHARACTERS}RKN{_STRING}S2_St11char_traitsIS2_ESaIS2_EEESC_": (0, 1),
}
# Calls whose operands are logged like a comparison's: the positions of both texts and of the length, if any.
TEXT_COMPARISONS: dict[str, tuple[int, int, int | None]] = {
    **dict.fromkeys(["memcmp", "bcmp", "strncmp", "strncasecmp"], (0, 1, 2)),
    **dict.fromkeys(["strcmp", "strcasecmp", "strcoll", "strstr", "strcasestr", *STRING_OBJECTS], (0, 1, None)),
    "memmem": (0, 2, 3),
}
# Fuel counts operations, so that it stands for time. A loop's turn costs its own, within these bounds, since one
# turn rarely runs the whole of a long body. A call costs nothing unless the function is this long, is recursive
# or copies memory, whose length is charged as well.
LOOP_FUEL = (8, 96)
COSTLY_FUNCTION = 96


def is_library(function: int, program: Program) -> bool:
    """Branches inside the C++ library's templates tell nothing about the input that their callers' do not."""
    return "/include/c++/" in program.files[program.functions[function].file]


def edges(function: Function, entered: bool) -> list[int]:
    """Each way out of a branch. All other blocks follow from these, except an entry that no direct call leads to."""
    ways = {to for block in function.branches for to in function.successors[block]}
    return sorted(ways | {0} if entered else ways)


def _loops(function: Function) -> dict[int, int]:
    """Blocks that a later one jumps back to, with the last such block. Every cycle holds one."""
    return {to: block for block, successors in enumerate(function.successors) for to in successors if to <= block}


def compares(function: Function, library: bool) -> Iterable[int]:
    loops = _loops(function)
    for position, op in enumerate(function.ops):
        # A loop's own test runs most often, and making its bound equal its counter only ends the loop.
        routine = op.type == "order" and (library or op.block in loops)
        if (op.kind == Kind.COMPARE and not routine) or op.callee in TEXT_COMPARISONS:
            yield position


def fuel(function: Function, recursive: bool) -> dict[int, int]:
    least, most = LOOP_FUEL
    sizes = Counter(op.block for op in function.ops)
    costly = recursive or len(function.ops) > COSTLY_FUNCTION or any(op.callee in MEMORY_CALLS for op in function.ops)
    costs = {0: min(max(len(function.ops), least), most)} if costly else {}
    costs.update(dict.fromkeys(function.reentries, most))
    for first, last in _loops(function).items():
        costs[first] = min(max(sum(sizes[block] for block in range(first, min(last + 1, first + most))), least), most)
    return costs


def resumes(function: Function) -> bool:
    """Whether it can go on after a longjmp or an exception has left its callees."""
    return bool(function.reentries) or any(op.callee == "__cxa_begin_catch" for op in function.ops)
