"""The linker that the user's build calls: lld, which records each link under the id that its output carries."""

import os

from fuzzcore.build import marks, wrapper
from fuzzcore.build.wrapper import Settings

STRIPPING = frozenset(["-s", "-S", "--strip-all", "-strip-all", "--strip-debug", "-strip-debug"])
# Our engine goes last instead, where it cannot take the place of the program's own `main`.
ENGINES = frozenset(["-lFuzzingEngine", "-lFuzzer"])
ENGINE_FILES = ("libFuzzingEngine.a", "libFuzzer.a", "libclang_rt.fuzzer.a", "libclang_rt.fuzzer-")
SHARED = frozenset(["-shared", "--shared", "-Bshareable"])
PARTIAL = frozenset(["-r", "-i", "--relocatable", "-relocatable"])
# What GNU ld allows and lld by default does not.
LENIENCE = ["--undefined-version", "-z", "nostart-stop-gc"]
# libFuzzer and the sanitizers bring these along, and builds written for them rely on it.
IMPLIED_LIBRARIES = ("m", "stdc++")
# MSan goes on after a report if it sees this symbol, which our recoverable builds define. Wrapping hides it.
# Only an MSan build's engine holds unpoison.c.
FOR_MSAN = ["--wrap=__msan_keep_going", "--undefined=vf_unpoison"]


def main(settings_path: str, *words: str) -> int:
    settings = Settings.load(settings_path)
    args = [arg for arg in wrapper.expand(list(words)) if not _is_overruled(arg)]
    if all(arg.startswith("-") for arg in args):  # a question, such as --help
        return wrapper.run(settings, [settings.linker], args)
    is_shared, is_partial = not SHARED.isdisjoint(args), not PARTIAL.isdisjoint(args)
    engine = [] if is_shared or is_partial else ["--no-whole-archive", settings.engine]
    if wrapper.is_probe(settings, args):
        return wrapper.run(settings, [settings.linker], [*LENIENCE, *args, *engine])

    for arg in args:
        if arg.endswith(".o"):
            wrapper.keep_unit(settings, arg, os.environb.get(wrapper.CODEGEN_VARIABLE.encode(), b""))
    link = os.urandom(marks.MARK_LENGTH // 2).hex()
    ours = ["--no-fatal-warnings", f"--reproduce={os.path.join(settings.links, link)}.tar"]
    if not is_partial:
        ours.append(f"--build-id=0x{link}")
    if engine:
        ours += [*engine, *FOR_MSAN, "--as-needed", "-Bdynamic", *_implied_libraries(args)]
    if is_shared and any(flag.startswith("-fsanitize=") for flag in settings.flags):
        ours += ["-z", "undefs"]  # a sanitizer's runtime is in the executable
    status = wrapper.run(settings, [settings.linker], [*LENIENCE, *args, *ours])
    if is_partial and not status:
        _add_mark(wrapper.output_of(args) or "a.out", link)
    return status


def _is_overruled(arg: str) -> bool:
    return arg in STRIPPING or arg in ENGINES or os.path.basename(arg).startswith(ENGINE_FILES)


def _implied_libraries(args: list[str]) -> list[str]:
    folders = [arg[2:] for arg in args if arg.startswith("-L")]
    present = (name for name in IMPLIED_LIBRARIES if any(os.path.exists(f"{at}/lib{name}.so") for at in folders))
    return [f"-l{name}" for name in present]


def _add_mark(path: str, link: str) -> None:
    data = wrapper.read_file(path)
    if present := marks.read(data):
        wrapper.write_file(path, marks.write(data, marks.MARKS, [*present, link]))
