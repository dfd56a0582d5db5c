"""`vouchfuzz init`: a first `audit.yaml` for a project, from what its folder holds."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import yaml
from msgspec import Struct
from msgspec.structs import replace

from analyzers.errors import InputError
from pipeline.survey import CXX_SUFFIXES, File, Survey, is_product

# Each harness takes a share of the budget, and a longer list is better chosen by hand.
MAX_HARNESSES = 8
MAX_PATCHES = 5
# Headers of common system libraries, and what links each.
LIBRARIES = {
    "zlib.h": "-lz",
    "bzlib.h": "-lbz2",
    "lzma.h": "-llzma",
    "zstd.h": "-lzstd",
    "png.h": "-lpng",
    "jpeglib.h": "-ljpeg",
    "expat.h": "-lexpat",
}
# A command that runs a compiler, by its name or its variable, up to its `-o`. Other tools have that option too.
LINKS = (
    r"\t.*?(?:\$[({]\w*(?:CC|CXX|CPP|LD|LINK|COMPILE)[\w.]*[)}]|(?<![\w=\"])(?:g?cc|[cg]\+\+|clang)(?!\w))"
    r"(?:.|\\\n)*?-o"
)
# A makefile names a program after that `-o`, as the target of a rule with `-o $@`, or in a customary variable.
MAKE_PROGRAM = (
    rf"^{LINKS}\s+([\w+-]+)(?!\S)|^([\w+-]+)\s*:.*\n(?:\t.*\n)*?{LINKS}\s*\$@"
    r"|^(?:TARGET|PROG|PROGRAM|BIN|EXE|EXEC)\s*[:?]?=\s*([\w+-]+)$"
)


class System(Struct, frozen=True):
    """A build system: how to run it, and the files and pattern by which it declares a program's name."""

    name: str
    commands: tuple[str, ...]
    scripts: tuple[str, ...] = ()
    program: str = ""


class Draft(Struct, frozen=True):
    about: str
    commands: Sequence[str]
    # Each harness's `run`, by the name under which its seeds and dictionary may be filed.
    runs: dict[str, str]


def init(folder: Path) -> Path:
    """Write `audit.yaml` into `folder`, unless there is one, and return its path."""
    path = folder / "audit.yaml"
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    text = "\n".join(_lines(Survey(folder))) + "\n"
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists already; edit it, or move it away to start again") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path


def _lines(survey: Survey) -> Iterator[str]:
    draft = _draft(survey)
    yield "# Run with: vouchfuzz audit audit.yaml"
    yield "# Paths are relative to this file. The tree is copied and never written to."
    yield "source: ."
    yield f"\n# {draft.about}"
    yield "# It runs in the copy, with CC, CXX, CFLAGS, CXXFLAGS, LIB_FUZZING_ENGINE, OUT and WORK set."
    yield "build: |"
    yield from (f"  {command}" for command in ("set -e", *draft.commands))
    yield "\n# A libFuzzer-style program, or a command that reads the file @@ or else its standard input."
    yield "# The program is looked for in the copy and in $OUT."
    yield "harnesses:"
    for number, (name, run) in enumerate(draft.runs.items()):
        lines = [f"- run: {_yaml(run)}"]
        seeds, dictionary = survey.seeds(name), survey.dictionary(name)
        lines.append(f"  seeds: {_yaml(list(map(str, seeds)))}" if seeds else "  # seeds: samples/  # these help most")
        if dictionary:
            lines.append(f"  dictionary: {_yaml(str(dictionary))}")
        yield from (f"  {line}" if number < MAX_HARNESSES else f"  # {line}" for line in lines)
    yield "\n# SARIF files, crash dumps and patches. Globs work, in quotes."
    reports = survey.reports()
    if not reports:
        yield "# None was found. Clang's analyzer writes one with:"
        yield "#   clang --analyze --analyzer-output sarif -o scan.sarif FILE.c"
    yield "reports:"
    yield from (f"  - {_yaml(str(report))}" for report in reports or [File("*.sarif")])
    yield from (f"  # - {_yaml(str(patch))}" for patch in survey.patches()[:MAX_PATCHES])
    yield "\n# Fuzzing time for the whole audit. It ends sooner once every finding is decided."
    yield "budget: 10m"


def _yaml(value: str | list[str]) -> str:
    text = yaml.safe_dump(value, default_flow_style=True, allow_unicode=True, width=float("inf"))
    return text.removesuffix("...\n").strip()


def _system(survey: Survey) -> System | None:
    if survey.has("CMakeLists.txt"):
        commands = ('cmake -S . -B "$WORK" -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF', 'cmake --build "$WORK"')
        return System("CMake", commands, ("CMakeLists.txt",), r"(?i)\badd_executable\s*\(\s*([\w.+-]+)")
    if survey.has("meson.build"):
        commands = ('meson setup "$WORK" --default-library=static -Db_lundef=false', 'meson compile -C "$WORK"')
        return System("Meson", commands, ("meson.build",), r"\bexecutable\s*\(\s*'([\w.+-]+)'")
    if survey.has("configure") or survey.has("configure.ac"):
        generate = () if survey.has("configure") else ("autoreconf -fi",)
        static = " --disable-shared" if "--disable-shared" in survey.text("configure") or generate else ""
        pattern = rf"^s?bin_PROGRAMS\s*\+?=\s*([\w.+/-]+)|{MAKE_PROGRAM}"
        return System("configure", (*generate, f"./configure{static}", "make"), ("Makefile.am", "Makefile.in"), pattern)
    makefiles = ("GNUmakefile", "Makefile", "makefile")
    return System("make", ("make",), makefiles, MAKE_PROGRAM) if any(map(survey.has, makefiles)) else None


def _draft(survey: Survey) -> Draft:
    system = _system(survey)
    harnesses = _by_name(survey.harnesses)
    if harnesses and "$OUT" in survey.text("build.sh").replace("${OUT}", "$OUT"):
        return Draft("The project's OSS-Fuzz script.", ["bash -eu build.sh"], {n: f"./{n}" for n in harnesses})
    if harnesses:
        return _with_harnesses(survey, system, harnesses)
    if survey.mains:
        return _with_programs(survey, system)
    about = "No program and no harness was found. Write fuzz.c, which defines LLVMFuzzerTestOneInput, and init again."
    return _with_harnesses(survey, system, {"fuzz": File("fuzz.c")}, about)


def _with_harnesses(survey: Survey, system: System | None, harnesses: dict[str, File], about: str = "") -> Draft:
    """Harnesses are linked here, since a project's own build leaves them out unless it is told how."""
    runs = {name: f"./{name}" for name in harnesses}
    if system and system.name == "make":
        makefile = "".join(map(survey.text, system.scripts))
        if all(re.search(rf"^{re.escape(name)}\s*:.*\.\w", makefile, re.MULTILINE) for name in harnesses):
            commands = [shlex.join(["make", *harnesses])]
            return Draft("make builds the harnesses.", commands, runs)
        if not re.search(r"\.[oa]\b", makefile):
            system = None
        else:
            system = replace(system, commands=("make -k || true  # the link below fails if a needed target did",))
    if system is None:
        commands = _compiled_here(survey, harnesses, "$LIB_FUZZING_ENGINE")
        return Draft(about or "Every library source is compiled with each harness.", commands, runs)
    commands = [
        *system.commands,
        "# Archives first, then every loose object: the linker takes only what a harness needs.",
        'find . "$WORK" -name \'*.o\' -exec ar qcs "$OUT/objects.a" {} +',
        'mapfile -t libraries < <(find . "$WORK" -name \'*.a\' | sort; find "$OUT" -name objects.a)',
        *_linked(survey, harnesses, '$LIB_FUZZING_ENGINE "${libraries[@]}"'),
    ]
    return Draft(about or f"{system.name} builds the library, and each harness is linked with it.", commands, runs)


def _with_programs(survey: Survey, system: System | None) -> Draft:
    def run(name: str) -> str:
        main = next((file for file in survey.mains if name in (file.stem, file.parent.name)), survey.mains[0])
        # Once declares the arguments, and twice uses them.
        return f"./{name} @@" if survey.code(main).count("argv") > 1 else f"./{name}"

    names = list(_declared(survey, system)) if system else []
    if not system or not names:
        programs = _by_name(survey.mains)
        about = "No harness was found, so each program is compiled from its sources and fuzzed."
        return Draft(about, _compiled_here(survey, programs, ""), {name: run(name) for name in programs})
    # The default goal may leave a program out.
    top = "".join(map(survey.text, system.scripts)) if system.commands[-1] == "make" else ""
    goals = [name for name in names if re.search(rf"^{re.escape(name)}\s*:", top, re.MULTILINE)]
    makes = [shlex.join(["make", *goals])] if goals else []
    copies = [f'find . "$WORK" -type f -executable -name {name} -exec cp {{}} "$OUT" \\;' for name in names]
    about = f"No harness was found, so the programs that {system.name} builds are fuzzed. Add their options below."
    return Draft(about, [*system.commands, *makes, *copies], {name: run(name) for name in names})


def _declared(survey: Survey, system: System) -> Iterable[str]:
    """The names of the programs in the build's own files, less tests and examples."""
    scripts = (survey.text(script) for script in survey.named(*system.scripts) if is_product(script))
    matches = (match for text in scripts for match in re.finditer(system.program, text, re.MULTILINE))
    names = (File(next(filter(None, match.groups()))) for match in matches)
    return dict.fromkeys(name.name for name in names if is_product(name))


def _compiled_here(survey: Survey, entries: dict[str, File], engine: str) -> list[str]:
    flags = _include_flags(survey, survey.library)
    commands = [
        f'{_compiler(file)} {flags}-c {_word(file)} -o "$WORK/{number}.o"' for number, file in enumerate(survey.library)
    ]
    if not commands:
        return list(_linked(survey, entries, engine))
    archive = 'ar qcs "$WORK/project.a" "$WORK"/*.o'
    return [*commands, archive, *_linked(survey, entries, f'{engine} "$WORK/project.a"'.strip())]


def _linked(survey: Survey, entries: dict[str, File], libraries: str) -> Iterator[str]:
    missing = survey.includes(survey.library)[1]
    extra = ["-lm", "-pthread", *(flag for header, flag in LIBRARIES.items() if header in missing)]
    if any(file.suffix in CXX_SUFFIXES for file in survey.library):
        extra.append("-lstdc++")
    for name, file in entries.items():
        words = [f"{_compiler(file)} {_include_flags(survey, [file])}{_word(file)}", libraries, *extra]
        yield f'{" ".join(filter(None, words))} -o "$OUT/{name}"'


def _include_flags(survey: Survey, files: Sequence[File]) -> str:
    folders, missing = survey.includes(files)
    flags = [f"-I{_word(folder)}" for folder in folders]
    for header in map(File, missing):
        # A header that the build generates lies wherever the build put it.
        if header.name == "config.h" or survey.named(*(header.name + end for end in (".in", ".cmake", ".cmakein"))):
            up = "/.." * (len(header.parts) - 1)
            flags.append(f"$(find . \"$WORK\" -path {shlex.quote(f'*/{header}')} -printf '-I%h{up} ')")
    return "".join(f"{flag} " for flag in flags)


def _by_name(files: Iterable[File]) -> dict[str, File]:
    """Each file under a distinct name that a program can have."""
    named: dict[str, File] = {}
    for file in files:
        name = file.stem if file.stem not in named else str(file)
        named[re.sub(r"[^A-Za-z0-9_+-]", "_", name)] = file
    return named


def _compiler(file: File) -> str:
    return "$CXX $CXXFLAGS" if file.suffix in CXX_SUFFIXES else "$CC $CFLAGS"


def _word(file: File) -> str:
    return shlex.quote(f"./{file}" if str(file).startswith(("-", "@")) else str(file))
