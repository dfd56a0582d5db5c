"""The fuzzing build: the user's build captured as bitcode, then probed, optimized and linked with the runtime."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from analyzers.plan import Plan
from analyzers.program import Program
from fuzzcore.build import runtime
from fuzzcore.build.capture import capture_unoptimized
from fuzzcore.build.instrument import instrument, probes_by_function, rewriting
from fuzzcore.build.llvm import connect
from fuzzcore.build.model import Build, Recipe
from fuzzcore.build.relink import relink
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.engine import layout
from fuzzcore.files import digest, replacing

# The optimizer must keep every allocation, comparison of texts and call, since probes and bugs both live there.
KEPT_CALLS = ("malloc", "calloc", "realloc", "free", "strdup", "strndup", "memcmp", "bcmp", "strcmp", "strncmp")
CAPTURE_FLAGS = (
    "-O1",
    "-fno-delete-null-pointer-checks",
    "-fno-optimize-sibling-calls",
    "-fno-stack-protector",
    "-fno-finite-loops",
    # Lifetime markers route every `return` and `break` through shared clean-up blocks, which hides where they lead.
    *("-Xclang", "-disable-lifetime-markers"),
    *(f"-fno-builtin-{name}" for name in KEPT_CALLS),
)
# What the user's build makes is replaced anyway, and optimizing it with debug information can take minutes a file.
# This leaves only the passes that code needs to work, such as the one for `always_inline`.
SKIP_OPTIMIZER = ("-mllvm", "-opt-bisect-limit=0")
# Every loop burns fuel and so cannot be vectorized; trying to, and unrolling, only costs compile time.
OPTIMIZE = ("-O2", "-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize", "-fPIC", "-fno-semantic-interposition")
# Code that reaches `__builtin_unreachable` then crashes there, instead of running into the next function.
TRAP = ("-mllvm", "-trap-unreachable")


def capture_for_fuzzing(recipe: Recipe, folder: Path, toolchain: Toolchain) -> Build:
    return capture_unoptimized(recipe, folder, toolchain, (*CAPTURE_FLAGS, *SKIP_OPTIMIZER), CAPTURE_FLAGS)


def build_for_fuzzing(build: Build, program: Program, plan: Plan, toolchain: Toolchain) -> None:
    """Replace the harnesses of a captured build. A unit whose probes are unchanged is not compiled again."""
    llvm, lengths = connect(toolchain), layout.sizes(plan)
    folder = Path(build.folder, "probed")
    folder.mkdir(exist_ok=True)
    probes = probes_by_function(plan)
    functions_of: dict[int, list[int]] = {unit: [] for units in plan.harnesses for unit in units}
    for function in sorted(probes):
        for unit in functions_of.keys() & program.functions[function].units:
            functions_of[unit].append(function)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        inlined = runtime.compile_runtime(toolchain, "inline", lengths, ["-emit-llvm", "-fPIC"])
        flags = [*OPTIMIZE, *TRAP, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(inlined)]
        objects = {}
        for unit in sorted(functions_of, key=lambda unit: -len(functions_of[unit])):
            name = program.units[unit].digest
            probed = folder / f"{name}.bc"
            with rewriting(llvm, Path(build.units[name]), probed) as emit:
                instrument(emit, program, unit, {function: probes[function] for function in functions_of[unit]})
            objects[name] = pool.submit(compile_unit, toolchain, probed, [*flags, *build.codegen.get(name, ())])
        ours = list(pool.map(lambda name: runtime.compile_runtime(toolchain, name, lengths), runtime.FUZZING))
        compiled = {name: future.result() for name, future in objects.items()}
    relink(build, toolchain, compiled, [*map(str, ours), *runtime.EXECUTABLE_ARGUMENTS], runtime.LIBRARY_ARGUMENTS)
    for stale in set(folder.iterdir()) - set(compiled.values()):
        stale.unlink()


def compile_unit(toolchain: Toolchain, bitcode: Path, flags: list[str]) -> Path:
    output = bitcode.with_name(f"{digest(bitcode.read_bytes(), *flags)}.o")
    if not output.exists():
        with replacing(output) as draft:
            toolchain.run([*toolchain.clang, "-Qunused-arguments", "-w", *flags, "-c", bitcode, "-o", draft])
    return output
