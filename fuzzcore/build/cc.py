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
EVERY_UNIT = ["-g", "-Xclang", "-fembed-bitcode=bitcode", "-Wno-unknown-warning-option"]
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
SANITIZER_SYMBOLS = (b"__asan_", b"__msan_", b"__ubsan_", b"__lsan_")
UNKNOWN_FLAG = ("error: unknown argument: '", "error: unknown argument '")


def main(settings_path: str, language: str, *words: str) -> int:
    settings = Settings.load(settings_path)
    args = _without(wrapper.expand(list(words)), OVERRULED, OVERRULED_WORDS)
    compiler = [*settings.compilers[language], *LENIENCE]
    ours = [*EVERY_COMMAND, "-fuse-ld=lld", f"--ld-path={settings.linker_wrapper}"]
    if all(arg.startswith("-") and arg != "-" for arg in args):  # a question, such as --version
        return wrapper.run(settings, compiler, [*args, *ours])
    if wrapper.is_probe(settings, args):
        return _probe(settings, compiler, [*args, *ours])
    return _compile(settings, compiler, _without(args, FATAL_WARNINGS), ours)


def _probe(settings: Settings, compiler: list[str], args: list[str]) -> int:
    """Answer without sanitizers, whose runtimes define functions that libc lacks, unless a library needs them."""
    status, errors = _run_quietly(settings, compiler, args)
    if status and any(symbol in errors for symbol in SANITIZER_SYMBOLS):
        return wrapper.run(settings, compiler, [*args, *settings.flags, *settings.link_flags])
    _show(errors)
    return status


def _compile(settings: Settings, compiler: list[str], args: list[str], ours: list[str]) -> int:
    ours = [*ours, *EVERY_UNIT, *settings.flags, *settings.link_flags]
    codegen = wrapper.join_response(_codegen(args))
    os.environb[wrapper.CODEGEN_VARIABLE.encode()] = codegen[: wrapper.MAX_COMMAND_LENGTH // 2].rpartition(b"\n")[0]
    status, errors = _run_quietly(settings, compiler, args + ours)
    if status and (unknown := _unknown_flags(errors)):  # a build written for GCC
        status, errors = _run_quietly(settings, compiler, _without(args, (), unknown) + ours)
    _show(errors)
    if not status and "-c" in args:
        for path in _objects(args):
            wrapper.keep_unit(settings, path, codegen)
    return status


def _without(args: list[str], prefixes: tuple[str, ...], words: frozenset[str] = frozenset()) -> list[str]:
    return [
        arg
        for previous, arg in zip(["", *args], args, strict=False)
        if previous in PASS_THROUGH or not (arg in words or arg.startswith(prefixes))
    ]


def _unknown_flags(errors: bytes) -> frozenset[str]:
    lines = os.fsdecode(errors).splitlines()
    flags = (line.partition(opening)[2].partition("'")[0] for line in lines for opening in UNKNOWN_FLAG)
    return frozenset(flag for flag in flags if flag.startswith(("-f", "-m", "-g")))


def _codegen(args: list[str]) -> list[str]:
    """The flags that compiling this command's bitcode will need, from any folder."""
    flags = [arg for arg in args if arg.startswith(CODEGEN)]
    # Inline assembly looks in these folders for what it names in .incbin and .include.
    folders = ["."] + [
        arg[2:] or following for arg, following in zip(args, [*args[1:], ""], strict=True) if arg.startswith("-I")
    ]
    return flags + [word for folder in folders for word in ("-Xclang", f"-I{os.path.abspath(folder)}")]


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
    with open(2, "wb", closefd=False) as stream:
        stream.write(errors)
