"""The user's build runs unchanged under our compilers, or fails with its cause."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from analyzers.errors import InputError
from fuzzcore.build.model import BuildError
from fuzzcore.build.toolchain import Toolchain
from tests.building.support import (
    ASAN,
    HARNESS,
    WORDY,
    build,
    eventually,
    execute,
    is_gone,
    printed,
    relink_with_new_word,
    shell,
    snapshot,
)
from tests.support import ROOT, write_files

BUILD = "$CC main.c word.c -o prog"
OVERFLOW = {"bug.c": "int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {\n  return data[size];\n}\n"}


@pytest.mark.parametrize("engine", ["", "$LIB_FUZZING_ENGINE", "-fsanitize=fuzzer,address", "-lFuzzingEngine"])
def test_a_harness_links_however_it_asks_for_an_engine(tmp_path, engine):
    made = build(tmp_path, {"h.c": HARNESS, "long": "x" * 200_000}, f"$CC {engine} h.c -o prog")
    assert made.harnesses[0].is_harness
    assert printed(made, tmp_path / "source/long", "-runs=1", os.devnull) == "200000\n0"
    assert b"__asan_init" not in Path(made.harnesses[0].path).read_bytes()


def test_a_program_keeps_its_own_main(tmp_path):
    main = 'long LLVMFuzzerMutate(char *, long, long);\nint main() { puts("own"); return LLVMFuzzerMutate(0, 0, 0); }'
    made = build(tmp_path, {"h.c": HARNESS + main}, "$CC $LIB_FUZZING_ENGINE h.c -o prog")
    assert (printed(made), made.harnesses[0].is_harness) == ("own", False)


def test_a_harness_is_initialized_and_may_rely_on_libfuzzers_libraries(tmp_path):
    start = 'double cbrt(double); int LLVMFuzzerInitialize(int *n, char ***v) { return printf("%g ", cbrt(*n * 4)); }'
    made = build(tmp_path, {"h.c": HARNESS + start}, "$CC -fsanitize=fuzzer h.c -o prog")
    assert printed(made, os.devnull) == "2 0"


@pytest.mark.parametrize("file", ["bug.c", "$PWD/bug.c", "$SRC/bug.c", "$SRC/source/bug.c", "$SRC/source_too.c"])
def test_a_sanitizer_report_names_the_users_own_file_whatever_the_builds_flags(tmp_path, file):
    files = {**OVERFLOW, "source_too.c": OVERFLOW["bug.c"], "input": "abc"}
    command = f"$CC -O3 -g0 -s -ffile-prefix-map=$PWD=/x -fno-sanitize=all {file} -o prog && strip prog"
    made = build(tmp_path, files, command, flags=ASAN, folder="é b")
    report = execute(made.harnesses[0], tmp_path / "source/input").stderr
    assert "heap-buffer-overflow" in report and f"{tmp_path}/source/{Path(file).name}:2" in report


def test_a_sanitized_library_links_despite_no_undefined(tmp_path):
    command = "$CC -fPIC -shared -Wl,-z,defs word.c -o libw.so && $CC main.c -L. -lw -o prog"
    assert printed(build(tmp_path, WORDY, command, flags=ASAN)) == "OLD"


@pytest.mark.parametrize("sanitizer", ["address", "memory"])
def test_a_faulty_generator_that_the_build_runs_does_its_job(tmp_path, sanitizer):
    generator = """#include <stdio.h>\n#include <stdlib.h>
        int main() { char *p = malloc(1); if (p[0] + p[1] == 999) return 1; p = 0; puts("int main() {}"); }"""
    command = "$CC gen.c -o gen && ./gen > main.c && $CC main.c -o prog"
    made = build(tmp_path, {"gen.c": generator}, command, flags=("-O0", f"-fsanitize={sanitizer}"))
    assert (len(made.units), len(made.harnesses[0].units)) == (2, 1)
    assert len(list(Path(made.folder, "links").iterdir())) == 1


def test_msan_stops_at_its_first_report_once_the_build_is_over(tmp_path):
    main = '#include <stdio.h>\nint main() { int x; if (x == 7) puts(""); fputs("went on", stderr); }'
    made = build(tmp_path, {"main.c": main}, "$CC main.c -o prog", flags=("-O0", "-fsanitize=memory"))
    errors = execute(made.harnesses[0]).stderr
    assert "use-of-uninitialized-value" in errors and "went on" not in errors


def test_msan_knows_that_stat_initializes_its_result(tmp_path):
    main = '#include <sys/stat.h>\nint main() { struct stat s; if (!stat("/", &s) && s.st_nlink) return 0; return 1; }'
    made = build(tmp_path, {"main.c": main}, "$CC main.c -o prog", flags=("-O0", "-fsanitize=memory"))
    assert printed(made) == ""


def test_a_home_made_probe_still_learns_that_a_function_is_undeclared(tmp_path):
    files = WORDY | {"try.c": "int main() { return undeclared(); }"}
    assert printed(build(tmp_path, files, "! $CC -Werror -c try.c && " + BUILD)) == "OLD"


def test_a_script_that_names_libcxx_builds_with_or_without_it(tmp_path):
    files = {"main.cc": '#include <iostream>\nint main() { std::cout << "streams"; }'}
    assert printed(build(tmp_path, files, "$CXX -stdlib=libc++ main.cc -lc++ -o prog")) == "streams"


def test_probes_get_a_plain_compilers_answers_and_are_not_units(tmp_path):
    probes = {"no_main": "int x;", "warning": "int main() { int unused; }"}
    probes["only_in_the_sanitizer"] = "int xdr_quad_t(); int main() { return xdr_quad_t(); }"
    command = "".join(f"cp {name} conftest.c; $CC -Wall -Werror conftest.c -o conftest && exit 1; " for name in probes)
    command += "echo 'int main() { return 3; }' > conftest.c; $CC -c conftest.c && " + BUILD
    assert len(build(tmp_path, WORDY | probes, command, flags=ASAN).units) == 2


def test_a_probe_links_a_sanitized_library_that_the_build_made(tmp_path):
    command = "$CC -c word.c && cp main.c conftest.c && $CC conftest.c word.o -o conftest && ./conftest && " + BUILD
    assert printed(build(tmp_path, WORDY, command, flags=ASAN)) == "OLD"


def test_warnings_and_old_c_do_not_fail_the_build(tmp_path):
    files = {"main.c": '#include <stdio.h>\nmain() { int unused; puts("old"); return 0; }'}
    command = "$CC -std=c89 -pedantic-errors -Wall -Werror -Werror=unused-variable main.c -o prog"
    assert printed(build(tmp_path, files, command)) == "old"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("$CC missing.c -o prog", r"(?s)failed with status 1.*no such file.*missing\.c"),
        ("$CC main.c word.c -o other", "did not make ./prog.*It made: other"),
        ("{clang} main.c word.c -o prog", "not linked by our compilers|no code from our compilers"),
        ("{clang} -c main.c word.c && $CC main.o word.o -o prog", "no code from our compilers"),
        ("echo '#!/bin/sh' > prog", "is a script"),
        ("ln -s /bin/cat prog", "not linked by our compilers"),
    ],
)
def test_a_build_that_gives_nothing_to_instrument_says_why(tmp_path, command, cause):
    with pytest.raises(BuildError, match=cause):
        build(tmp_path, WORDY, command.format(clang=" ".join(Toolchain.find().clang)))


def test_a_hanging_build_is_ended_with_all_it_started(tmp_path):
    command = f"echo waiting; setsid sleep 100 & echo $! > {tmp_path}/pid; wait"
    with pytest.raises(BuildError, match=r"(?s)did not finish within 2 s.*waiting"):
        build(tmp_path, WORDY, command, timeout=2)
    assert is_gone(int((tmp_path / "pid").read_text()))


def test_a_killed_audit_leaves_no_build_running(tmp_path):
    pid = tmp_path / "pid"
    script = (
        "import sys, pathlib, tests.building.support as s; s.build(pathlib.Path(sys.argv[1]), s.WORDY, sys.argv[2])"
    )
    audit = subprocess.Popen([sys.executable, "-c", script, tmp_path, f"sleep 100 & echo $! > {pid}; wait"], cwd=ROOT)
    assert eventually(lambda: pid.exists() and pid.read_text())
    audit.kill()
    audit.wait()
    assert eventually(lambda: is_gone(int(pid.read_text())))


def test_no_secret_reaches_the_log_or_the_builds_files(tmp_path, monkeypatch):
    monkeypatch.setenv("UNASSUMING", "hunter2-unnamed")
    monkeypatch.setenv("NEEDED", "hunter2-named")
    monkeypatch.setenv("https_proxy", "http://me:hunter2-proxy@proxy.invalid")
    with pytest.raises(BuildError) as failure:
        build(tmp_path, WORDY, "env; env | grep -v -e NEEDED -e proxy > kept; echo got $NEEDED; false")
    assert "got [hidden]" in str(failure.value)
    assert not [path for path in (tmp_path / "build").rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_makefile_that_cannot_run_in_parallel_builds(tmp_path):
    makefile = "all: first prog\nfirst:\n\tsleep 0.3; cp word.c made.c\nprog:\n\t$(CC) main.c made.c -o prog\n"
    assert printed(build(tmp_path, WORDY | {"Makefile": makefile}, "make")) == "OLD"


def test_products_of_an_earlier_make_do_not_stand_in_for_the_build(tmp_path):
    makefile = "prog: main.o libw.a\n\t$(CC) $^ -o $@\nlibw.a:\n\t$(CC) -c word.c && ar rcs $@ word.o\n"
    write_files(tmp_path / "source", WORDY | {"Makefile": makefile})
    shell(tmp_path / "source", "make")
    assert printed(relink_with_new_word(build(tmp_path, {}, "make"))) == "NEW"


def test_an_earlier_cmake_configuration_does_not_lead_back_to_the_original(tmp_path):
    write_files(tmp_path / "source", WORDY | {"CMakeLists.txt": "project(p C)\nadd_executable(prog main.c word.c)"})
    shell(tmp_path / "source", "cmake -B b && cmake --build b")
    before = snapshot(tmp_path / "source")
    made = build(tmp_path, {}, "mkdir b && cd b && cmake .. && make", run="b/prog")
    assert len(made.units) == 2
    with pytest.raises(BuildError, match="must configure as well"):
        build(tmp_path, {}, "make -C b", run="b/prog")
    assert snapshot(tmp_path / "source") == before


def test_a_generated_makefile_with_the_originals_path_builds_the_copy(tmp_path):
    makefile = f"top = {tmp_path}/source\nall:\n\tcd $(top) && $(CC) main.c word.c -o prog\n"
    assert printed(build(tmp_path, WORDY | {"Makefile": makefile}, "make")) == "OLD"
    assert not (tmp_path / "source/prog").exists()


@pytest.mark.parametrize("name", ["libw.a", "libw.so", "word.o"])
def test_a_prebuilt_library_is_linked_and_named(tmp_path, name):
    write_files(tmp_path / "source", WORDY)
    shell(tmp_path / "source", "$CC -fPIC -c word.c && ar rcs libw.a word.o && $CC -shared word.o -o libw.so")
    made = build(tmp_path, {}, f"$CC main.c ./{name} -o prog")
    assert (made.harnesses[0].prebuilt, len(made.units)) == ((name,), 1)
    assert printed(relink_with_new_word(made)) == "OLD"


def test_each_harness_has_the_units_of_its_own_link(tmp_path):
    made = build(tmp_path, WORDY | {"h.c": HARNESS}, BUILD + " && $CC h.c -o $OUT/h", run=("./prog", "$OUT/h"))
    first, second = made.harnesses
    assert (len(first.units), len(second.units), len({*first.units, *second.units})) == (2, 1, 3)


def test_a_run_line_is_anchored_to_the_tree(tmp_path):
    files = WORDY | {"a b.cfg": "", "test/x": ""}
    runs = ("MODE='x;y' CFG='a b.cfg' ./prog test --with='a b.cfg' test/ -C . --in=@@", "prog -v < @@")
    first, second = (made := build(tmp_path, files, BUILD, run=runs)).harnesses
    tree = made.tree
    assert first.argv == (f"{tree}/prog", "test", f"--with={tree}/a b.cfg", f"{tree}/test", "-C", ".", "--in=@@")
    assert first.env == {"MODE": "x;y", "CFG": f"{tree}/a b.cfg"}
    assert second.argv == (f"{tree}/prog", "-v")


@pytest.mark.parametrize(
    "run", ["./prog | cat", "./prog > out", "cd x && ./prog", './prog "$HOME"', "./prog 'x", "A=1"]
)
def test_shell_syntax_in_a_run_line_is_refused_before_building(tmp_path, run):
    with pytest.raises(InputError, match="run: "):
        build(tmp_path, WORDY, BUILD, run=run)
    assert not (tmp_path / "build").exists()


def test_a_harness_in_out_is_found_when_the_build_folder_lies_inside_the_source(tmp_path):
    made = build(tmp_path, {"h.c": HARNESS}, "$CC h.c -o $OUT/h", run="$OUT/h", folder="source/out/build")
    assert made.harnesses[0].is_harness
