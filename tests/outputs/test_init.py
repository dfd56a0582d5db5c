"""The configuration that `init` writes builds a working harness as it stands."""

import subprocess
from pathlib import Path

import pytest

from analyzers.errors import InputError
from fuzzcore.build.capture import capture
from fuzzcore.build.model import Recipe
from fuzzcore.build.toolchain import Toolchain
from pipeline import config
from pipeline.init import init
from tests.support import write_files

LIBRARY = {
    "include/tiny/tiny.h": "int tiny(const char *text);\n",
    "src/tiny.c": '#include <stdio.h>\n#include "tiny/tiny.h"\n'
    'int tiny(const char *text) { return printf("got %c", *text); }\n',
    "scan.sarif": '{"runs": []}',
}
HARNESS = {
    "fuzz/fuzz_tiny.c": "#include <tiny/tiny.h>\n#include <stddef.h>\n"
    "int LLVMFuzzerTestOneInput(const char *data, size_t size) { return size && !tiny(data); }\n"
}
PROGRAM = {
    "src/main.c": '#include <stdio.h>\n#include "tiny/tiny.h"\n'
    'int main(int argc, char **argv) { char c = fgetc(fopen(argv[1], "r")); return !tiny(&c); }\n'
}
CMAKE = (
    "cmake_minimum_required(VERSION 3.13)\nproject(tiny C)\nadd_library(tiny SHARED src/tiny.c)\n"
    "target_include_directories(tiny PUBLIC include)\n"
)
PROJECTS = {
    "sources and a harness": HARNESS,
    "sources and a program": PROGRAM,
    "make, which leaves the harness out": HARNESS
    | {"Makefile": "CFLAGS += -Iinclude\nlibtiny.a: src/tiny.o\n\tar rcs $@ $^\n"},
    "make, which builds the harness": HARNESS
    | {"Makefile": "fuzz_tiny: fuzz/fuzz_tiny.c src/tiny.c\n\tclang -fsanitize=fuzzer -Iinclude $^ -o $@\n"},
    "make and a program": PROGRAM | {"Makefile": "tool: src/main.c src/tiny.c\n\t$(CC) -Iinclude $^ -o $@\n"},
    "make, whose default goal leaves the program out and whose other tools have -o": PROGRAM
    | {
        "Makefile": "all:\nfuzz:\n\tafl-fuzz -o findings ./tool\nmanual:\n\tpandoc a.md -o $@\n"
        "tool: src/main.c src/tiny.c\n\t@$(CC) -Iinclude \\\n\t  $^ -o $@\n"
    },
    "CMake with a shared library and a generated header": HARNESS
    | {
        "CMakeLists.txt": CMAKE
        + "configure_file(version.h.in gen/tiny/version.h)\ninclude_directories(${CMAKE_BINARY_DIR}/gen)\n",
        "version.h.in": "#define VERSION 1\n",
        "include/tiny/tiny.h": '#include "tiny/version.h"\nint tiny(const char *text);\n',
    },
    "CMake and a program": PROGRAM
    | {"CMakeLists.txt": CMAKE + "add_executable(tool src/main.c)\ntarget_link_libraries(tool tiny)\n"},
    "Meson": HARNESS
    | {"meson.build": "project('tiny', 'c')\nlibrary('tiny', 'src/tiny.c', include_directories: 'include')\n"},
    "autotools": HARNESS
    | {
        "configure.ac": "AC_INIT([tiny], [1])\nAM_INIT_AUTOMAKE([foreign subdir-objects])\nAC_PROG_CC\nAC_PROG_RANLIB\n"
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "AM_CPPFLAGS = -Iinclude\nlib_LIBRARIES = libtiny.a\nlibtiny_a_SOURCES = src/tiny.c\n",
    },
    "OSS-Fuzz": HARNESS
    | {"build.sh": "$CC $CFLAGS -Iinclude src/tiny.c fuzz/fuzz_tiny.c $LIB_FUZZING_ENGINE -o $OUT/fuzz_tiny\n"},
}


@pytest.mark.parametrize("project", PROJECTS)
def test_the_written_configuration_builds_a_harness_that_reaches_the_library(tmp_path, project):
    write_files(
        tmp_path, {"input": "X"} | {f"tiny/{name}": text for name, text in (LIBRARY | PROJECTS[project]).items()}
    )
    loaded = config.load(init(tmp_path / "tiny"))
    recipe = Recipe(
        loaded.source, loaded.build, tuple(harness.run for harness in loaded.harnesses), loaded.limits.build
    )
    (built,) = capture(recipe, Path(loaded.out) / "build", Toolchain.find(), ["-O1"]).harnesses
    argv = [tmp_path / "input" if word == "@@" else word for word in built.argv]
    assert subprocess.run(argv, input=b"X", capture_output=True, timeout=60).stdout == b"got X"
    assert len(built.units) == 2


def test_seeds_dictionaries_and_reports_are_found_and_earlier_output_is_not(tmp_path):
    files = {
        "fuzz/fuzz_other.c": HARNESS["fuzz/fuzz_tiny.c"],
        "fuzz/corpus/fuzz_tiny/a": "a",
        "fuzz/corpus/png/b": "b",
        "fuzz/fuzz_tiny.dict": '"a"',
        "fuzz/unrelated.dict": '"b"',
        "crashes/no: 1.txt": "==1==ERROR: AddressSanitizer: SEGV",
        "notes.txt": "nothing",
        "vouchfuzz-out/verdicts.sarif": "{}",
    }
    write_files(tmp_path, LIBRARY | HARNESS | files)
    loaded = config.load(init(tmp_path))
    assert loaded.reports == (str(tmp_path / "scan.sarif"), str(tmp_path / "crashes/no: 1.txt"))
    assert loaded.harnesses == (
        config.Harness("./fuzz_other", (str(tmp_path / "fuzz/corpus"),)),
        config.Harness(
            "./fuzz_tiny", (str(tmp_path / "fuzz/corpus/fuzz_tiny"),), str(tmp_path / "fuzz/fuzz_tiny.dict")
        ),
    )


def test_an_empty_folder_gets_a_file_that_says_what_is_missing(tmp_path):
    text = init(tmp_path).read_text()
    assert "LLVMFuzzerTestOneInput" in text
    assert "clang --analyze" in text
    with pytest.raises(InputError, match=r"reports.*nothing matches"):
        config.load(tmp_path / "audit.yaml")


def test_an_existing_file_is_never_overwritten(tmp_path):
    (tmp_path / "audit.yaml").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        init(tmp_path)
    assert (tmp_path / "audit.yaml").read_text() == "mine"
