"""The compiler that the user's build calls: clang, less the flags that would defeat us, with ours last."""

import os

from fuzzcore.build import wrapper
from fuzzcore.build.wrapper import Settings

# Prefixes of the flags that we decide, whatever the build says.
OVERRULED = (
    *("-fsanitize", "-fno-sanitize", "-shared-libsan", "-shared-libasan", "-static-libasan", "-static-libubsan"),
    *("--coverage", "-coverage", "-fprofile-", "-ftest-coverage", "-fcoverage-", "-finstrument-functions"),
    *("-flto", "-fwhole-program", "-ffat-lto-objects", "-fno-fat-lto-objects", "-fembed-bitcode", "-fthinlto"),
    *("-fvirtual-function-elimination", "-fuse-linker-plugin", "-fuse-ld=", "--ld-path=", "-save-temps"),
    *("-fdebug-prefix-map", "-ffile-prefix-map", "-fdebug-compilation-dir", "-ffile-compilation-dir"),
    *("-gsplit-dwarf", "-gno-", "-gz", "-gline-", "-gmlt", "-gstabs"),
    *("-D_FORTIFY_SOURCE", "-Wp,-D_FORTIFY_SOURCE", "-Wp,-U_FORTIFY_SOURCE"),
)
# The runtime and the sanitizers replace malloc, which takes a dynamically linked libc.
OVERRULED_WORDS = frozenset(["-static", "--static", "-static-pie", "-s", "-pg"])
# A build that is clean under its own compiler and flags need not be under ours.
FATAL_WARNINGS = ("-Werror", "-pedantic-errors", "--pedantic-errors")
# Home-made configure scripts, which we cannot tell from a build, learn from these errors what the system declares.
STILL_FATAL = ["-Werror=implicit-function-declaration", "-Werror=int-conversion"]
ASKS_FOR_STRICTNESS = frozenset(["-Werror", "-Werror-implicit-function-declaration", STILL_FATAL[0]])
# Flags whose next word belongs to another tool, and is not ours to judge.
PASS_THROUGH = frozenset(["-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-mllvm", "-o"])
# Errors since clang 15 or 16 that are warnings for the compilers that most C and C++ was written for.
LENIENCE = [
    f"-Wno-error={name}"
    for name in (
        *("implicit-function-declaration", "implicit-int", "int-conversion", "incompatible-function-pointer-types"),
        *("return-type", "register", "c++11-narrowing", "enum-constexpr-conversion", "reserved-user-defined-literal"),
    )
]
EVERY_COMMAND = ["-Qunused-arguments", "-fno-lto", "-U_FORTIFY_SOURCE"]
# The driver's own -fembed-bitcode refuses flags as common as -ffunction-sections. This form embeds unoptimized IR.
# The names of its values tell variables, and the words around bit-fields, apart.
EVERY_UNIT = ["-g", "-fno-discard-value-names", "-Xclang", "-fembed-bitcode=bitcode", "-Wno-unknown-warning-option"]
# Prefixes of the flags that act after the IR and leave no trace in it.
CODEGEN = (
    "-ffunction-sections",
    "-fdata-sections",
    "-femulated-tls",
    "-fno-integrated-as",
    "-no-integrated-as",
    "-Wa,",
)
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CPP", ".i", ".ii", ".s", ".S")
# LLVM says this of every pass that the fuzzing build skips.
SKIPPED_PASS = b"BISECT: "
SANITIZER_SYMBOLS = (b"__asan_", b"__msan_", b"__ubsan_", b"__lsan_")
ASSEMBLY_FILE_MISSING = ("error: Could not find incbin file '", "error: Could not find include file '")
UNKNOWN_FLAG = ("error: unknown argument: '", "error: unknown argument '")


def main(settings_path: str, language: str, *words: str) -> int:
    settings = Settings.load(settings_path)
    args = _without(wrapper.expand(list(words)), OVERRULED, OVERRULED_WORDS.union(settings.unavailable))
    compiler = [*settings.compilers[language], *LENIENCE]
    ours = [*EVERY_COMMAND, "-fuse-ld=lld", f"--ld-path={settings.linker_wrapper}"]
    if all(arg.startswith("-") and arg != "-" for arg in args):  # a question, such as --version
        return wrapper.run(settings, compiler, [*args, *ours])
    if wrapper.is_probe(settings, args):
        return _probe(settings, compiler, [*args, *ours])
    return _compile(settings, compiler, args, ours)


def _probe(settings: Settings, compiler: list[str], args: list[str]) -> int:
    """Answer without sanitizers, whose runtimes define functions that libc lacks, unless a library needs them."""
    status, errors = _run_quietly(settings, compiler, args)
    if status and any(symbol in errors for symbol in SANITIZER_SYMBOLS):
        return wrapper.run(settings, compiler, [*args, *settings.flags])
    _show(errors)
    return status


def _compile(settings: Settings, compiler: list[str], args: list[str], ours: list[str]) -> int:
    if not ASKS_FOR_STRICTNESS.isdisjoint(args):
        compiler = [*compiler, *STILL_FATAL]
    args = _without(args, FATAL_WARNINGS)
    ours = [*ours, *EVERY_UNIT, *settings.flags]
    codegen = wrapper.join_response(_codegen(args))
    os.environb[wrapper.CODEGEN_VARIABLE.encode()] = codegen
    listing = os.path.join(settings.temporary, f"{os.getpid()}.headers")
    os.environ.update(CC_PRINT_HEADERS="1", CC_PRINT_HEADERS_FILE=listing)
    while True:
        status, errors = _run_quietly(settings, compiler, args + ours)
        if not status:
            break
        known = _without(args, (), _unknown_flags(errors))  # a build may be written for GCC
        if known == args and not _bring_assembly_files(args, errors):
            break
        args = known
    _show(errors)
    _keep_headers(settings, listing)
    if not status and "-c" in args:
        for path in _objects(args):
            wrapper.keep_unit(settings, path, codegen)
    return status


def _keep_headers(settings: Settings, listing: str) -> None:
    """Clang names headers from the current folder. Parallel compilers share the list, so each adds to it at once."""
    if os.path.exists(listing):
        folder, names = os.getcwdb(), set(wrapper.read_file(listing).splitlines())
        with open(settings.headers, "ab", buffering=0) as headers:
            headers.write(b"".join(os.path.join(folder, name) + b"\n" for name in names))
        os.unlink(listing)


def _without(args: list[str], prefixes: tuple[str, ...], words: frozenset[str] = frozenset()) -> list[str]:
    return [
        arg
        for previous, arg in zip(["", *args], args, strict=False)
        if previous in PASS_THROUGH or not (arg in words or arg.startswith(prefixes))
    ]


def _quoted_after(openings: tuple[str, ...], errors: bytes) -> set[str]:
    lines = os.fsdecode(errors).splitlines()
    return {line.partition(opening)[2].partition("'")[0] for line in lines for opening in openings} - {""}


def _unknown_flags(errors: bytes) -> frozenset[str]:
    return frozenset(flag for flag in _quoted_after(UNKNOWN_FLAG, errors) if flag.startswith(("-f", "-m", "-g")))


def _bring_assembly_files(args: list[str], errors: bytes) -> bool:
    """Embedding bitcode parses file-level assembly without the -I folders. Link what it misses into the current one."""
    folders = [arg[2:] or after for arg, after in zip(args, [*args[1:], ""], strict=True) if arg.startswith("-I")]
    for name in _quoted_after(ASSEMBLY_FILE_MISSING, errors):
        for path in (os.path.abspath(os.path.join(folder, name)) for folder in folders):
            if os.path.isfile(path) and not os.path.lexists(name):
                os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
                os.symlink(path, name)
                return True
    return False


def _codegen(args: list[str]) -> list[str]:
    """The flags that compiling this command's bitcode will need, from any folder."""
    # Inline assembly looks in the current folder for what it names in .incbin and .include.
    return [*(arg for arg in args if arg.startswith(CODEGEN)), "-Xclang", f"-I{os.getcwd()}"]


def _objects(args: list[str]) -> list[str]:
    if output := wrapper.output_of(args):
        return [output]
    return [os.path.splitext(os.path.basename(arg))[0] + ".o" for arg in args if arg.endswith(SOURCE_SUFFIXES)]


def _run_quietly(settings: Settings, compiler: list[str], args: list[str]) -> tuple[int, bytes]:
    with open(os.memfd_create("errors"), "w+b") as errors:
        status = wrapper.run(settings, compiler, args, errors.fileno())
        errors.seek(0)
        return status, errors.read()


def _show(errors: bytes) -> None:
    errors = b"".join(line for line in errors.splitlines(keepends=True) if not line.startswith(SKIPPED_PASS))
    with open(2, "wb", closefd=False) as stream:
        stream.write(errors)
