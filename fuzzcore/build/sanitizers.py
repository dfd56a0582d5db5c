"""The sanitizer builds: the user's own build with ordinary sanitizer flags, and none of the fuzzing build's probes."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from analyzers.checks import Check, checks
from analyzers.model import BugClass, Finding, Origin
from analyzers.program import Program
from analyzers.target import Target
from fuzzcore.build import runtime
from fuzzcore.build.addresses import code_of
from fuzzcore.build.bitcode import read_program
from fuzzcore.build.capture import capture_unoptimized
from fuzzcore.build.fuzzing import compile_unit
from fuzzcore.build.instrument import flag, rewriting
from fuzzcore.build.llvm import connect
from fuzzcore.build.model import Build, Executable, Recipe
from fuzzcore.build.relink import relink
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.engine import layout


class Sanitizer(StrEnum):
    ADDRESS = "address"
    MEMORY = "memory"


class SanitizerBuild(Struct, frozen=True):
    tree: str
    harnesses: tuple[Executable, ...]
    # What the sanitizer's own archive defines: such frames may lie in the executable, with no source file.
    runtime_functions: frozenset[str]
    # By finding and harness: the frames of an allocation that must fail, as the runtime reads them.
    failing: dict[str, tuple[str, ...]]


# UBSan's checks slow the build and its runs, and report much that nobody asked about, so each waits for a finding.
ALL_CHECKS = ("undefined",)
CHECKS = {
    BugClass.OUT_OF_BOUNDS: ("array-bounds",),
    BugClass.NULL_DEREFERENCE: ("nonnull-attribute",),
    BugClass.DIVISION_BY_ZERO: ("integer-divide-by-zero", "float-divide-by-zero"),
    BugClass.INTEGER_OVERFLOW: ("signed-integer-overflow", "shift"),
    BugClass.UNDEFINED_BEHAVIOR: ALL_CHECKS,
    BugClass.ANY: ("array-bounds", "integer-divide-by-zero", "signed-integer-overflow", "shift"),
}
COMMON_FLAGS = ("-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
# Eager checks of arguments would report a value in an earlier call, before the statement that the finding is about.
MEMORY_FLAGS = ("-fsanitize=memory", "-fsanitize-memory-track-origins", "-fno-sanitize-memory-param-retval")
# At -O1 ASan misses simple bugs, but C99's `inline` functions do not link at -O0. The quick instruction selector
# folds a load into whatever takes its value, so that a fault would have the column of that cast or operator.
LEVELS = (("-O0", "-mllvm", "-fast-isel=false"), ("-O1", "-fno-builtin"))
FAILING_ALLOCATORS = ("malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "strdup", "strndup")


def needed(findings: Sequence[Finding]) -> dict[Sanitizer, tuple[str, ...]]:
    """The sanitizer builds that these findings call for, each with its flags."""
    checks = {check for finding in findings for check in CHECKS.get(finding.bug_class, ())}
    if any(finding.tool == "UBSan" for finding in findings):
        checks.update(ALL_CHECKS)
    # C++ calls a method of a null object, or binds a reference to one, and faults only in some other statement.
    if any(_is_null_outside_c(finding) for finding in findings):
        checks.add("null")
    # These two need run-time type information and signatures that many builds leave out.
    address = [f"-fsanitize={','.join(['address', *sorted(checks)])}", "-fno-sanitize=vptr,function"]
    if any(f.bug_class == BugClass.NULL_DEREFERENCE and "function pointer" in f.message.lower() for f in findings):
        # A jump to null leaves ASan no caller's frame. This check reads through the pointer first, in the caller.
        address.append("-fsanitize=function")
    builds: dict[Sanitizer, tuple[str, ...]] = {Sanitizer.ADDRESS: tuple(address)}
    if any(finding.bug_class == BugClass.UNINITIALIZED for finding in findings):
        builds[Sanitizer.MEMORY] = MEMORY_FLAGS
    return builds


def _is_null_outside_c(finding: Finding) -> bool:
    is_null = finding.bug_class == BugClass.NULL_DEREFERENCE and finding.origin == Origin.ANALYZER
    return is_null and not (finding.file or ".c").endswith(".c")


def capture_sanitized(
    recipe: Recipe, folder: Path, toolchain: Toolchain, sanitizer: Sanitizer, flags: Sequence[str]
) -> Build:
    unoptimized, optimized = ([*level, *COMMON_FLAGS, *flags] for level in LEVELS)
    return capture_unoptimized(recipe, folder, toolchain, unoptimized, optimized, sanitizer)


def finish(
    build: Build,
    sanitizer: Sanitizer,
    targets: Sequence[Target],
    place: Callable[[Sequence[Finding], Program], Sequence[Target]],
    toolchain: Toolchain,
) -> SanitizerBuild:
    """Link in the driver that serves batches, and prepare the conditions that single findings need."""
    failing = [target for target in targets if target.failed_allocation]
    wraps = [f"--wrap={name}" for name in FAILING_ALLOCATORS]
    flags = MEMORY_FLAGS if sanitizer == Sanitizer.MEMORY else ()
    driver = [runtime.compile_runtime(toolchain, name, layout.sizes(None), flags) for name in runtime.SANITIZED]
    objects = _flagged_units(build, targets, place, toolchain) if sanitizer == Sanitizer.MEMORY else {}
    arguments = [*map(str, driver), *runtime.EXECUTABLE_ARGUMENTS, *wraps]
    relink(build, toolchain, objects, arguments, [*runtime.LIBRARY_ARGUMENTS, *wraps])
    places = {place for target in failing for place in target.failed_allocation}
    code = [code_of(places, [harness.path, *harness.libraries]) for harness in build.harnesses]
    return SanitizerBuild(
        tree=build.tree,
        harnesses=build.harnesses,
        runtime_functions=_runtime_functions(toolchain, sanitizer),
        failing={
            target.finding.id: tuple(
                "\n".join(_stretches(found[place]) for place in reversed(target.failed_allocation) if found[place])
                for found in code
            )
            for target in failing
        },
    )


def flag_number(finding: str) -> int:
    """What names a finding to the check of its flagged value."""
    return zlib.crc32(finding.encode())


def _stretches(code: Iterable[tuple[int, int]]) -> str:
    return " ".join(f"{start:x} {end:x}" for start, end in code)


def _flagged_units(
    build: Build,
    targets: Sequence[Target],
    place: Callable[[Sequence[Finding], Program], Sequence[Target]],
    toolchain: Toolchain,
) -> dict[str, Path]:
    """MSan lets a plain copy pass, so compile again, with a check, each unit where an analyzer flagged a value."""
    findings = [
        target.finding
        for target in targets
        if target.states
        and target.finding.bug_class == BugClass.UNINITIALIZED
        and target.finding.origin == Origin.ANALYZER
    ]
    linked = sorted({unit for harness in build.harnesses for unit in harness.units}) if findings else []
    program = read_program([Path(build.units[unit]) for unit in linked], toolchain)
    by_unit: dict[int, dict[int, list[tuple[int, Check]]]] = defaultdict(lambda: defaultdict(list))
    for target in place(findings, program):
        for check in checks(target, program) if target.states else ():
            for unit in program.functions[check.op[0]].units:
                by_unit[unit][check.op[0]].append((flag_number(target.finding.id), check))
    folder = Path(build.folder, "flagged")
    folder.mkdir(exist_ok=True)
    objects = {}
    for unit, functions in by_unit.items():
        name = linked[unit]
        with rewriting(connect(toolchain), Path(build.units[name]), folder / f"{name}.bc") as emit:
            for function, flagged in functions.items():
                flag(emit, program.functions[function], flagged)
        flags = ["-O0", "-g", "-fPIC", *MEMORY_FLAGS, *build.codegen.get(name, ())]
        objects[name] = compile_unit(toolchain, folder / f"{name}.bc", flags)
    for stale in set(folder.iterdir()) - set(objects.values()):
        stale.unlink()
    return objects


def _runtime_functions(toolchain: Toolchain, sanitizer: Sanitizer) -> frozenset[str]:
    name = "asan" if sanitizer == Sanitizer.ADDRESS else "msan"
    archives = [
        path for path in toolchain.prefix.glob(f"lib*/clang/*/lib/*/libclang_rt.{name}*.a") if "386" not in path.name
    ]
    listing = toolchain.run([toolchain.tool("llvm-nm"), "--demangle", "--defined-only", *archives]).decode()
    symbols = (line.split(" ", 2) for line in listing.splitlines())
    return frozenset(fields[2] for fields in symbols if len(fields) == 3 and fields[1] in "tTwW")
