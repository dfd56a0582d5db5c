"""The readers and the symbolizer against what Clang and its sanitizers print now."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from analyzers.errors import InputError
from analyzers.readers.dumps import read_crashes
from analyzers.readers.frames import project_frames
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.symbolize import Symbolizer
from pipeline.ingest import ingest
from tests.readers.support import findings, spelled

PROGRAM = """#include <assert.h>
#include <stdlib.h>
#include <string.h>
static inline __attribute__((always_inline)) int get(char *p, int i) { return p[i]; }
static int deep(int n) { volatile char b[99]; b[0] = n; return deep(n + 1) + b[0]; }
int main(int argc, char **argv) {
    char *p = malloc(8); volatile int zero = 0, big = 2147483647;
    switch (argv[1][0]) {
    case 'o': return get(p, 8);
    case 'a': assert(zero); break;
    case 'b': abort();
    case 'd': return deep(0);
    case 'n': memcpy(p, argv[0], zero - 1); break;
    case 'f': free(p + 1); break;
    case 'm': memcpy(p, p + 1, 4 + zero); break;
    case 'i': big = big + 1; break;
    case 'w': return *(int *)(0xdeadbeefdeadbee0 + zero);
    case 'u': if (p[1]) return 1; break;
    case 'p': free(p); int printf(const char *, ...); printf("%s.", p); break;
    }
    free(p);
}
"""
LEAKS = """#include <stdlib.h>
int second(void) {
    char *a = malloc(4);
    if (!a) return 1;
    char *b = malloc(4);
    if (!b) return 2;
    free(a); free(b); return 0;
}
int grow(void) {
    char *a = malloc(4);
    if (!a) return 1;
    a = realloc(a, 9);
    if (!a) return 1;
    free(a); return 0;
}
int use(void) {
    char *p = malloc(4);

    if (p == NULL) rand();
    *p = 1; free(p); return 0;
}
"""


def build(folder, sanitizers, *flags):
    toolchain = Toolchain.find()
    (folder / "a.c").write_text(PROGRAM)
    toolchain.run(
        [*toolchain.clang, "-g", "-w", f"-fsanitize={sanitizers}", *flags, folder / "a.c", "-o", folder / "prog"]
    )
    return folder / "prog"


def dump(program, case, symbolize):
    symbolizer = Toolchain.find().tool("llvm-symbolizer")
    options = f"handle_abort=1:print_stacktrace=1:symbolize={int(symbolize)}:external_symbolizer_path={symbolizer}"
    environment = {f"{tool}_OPTIONS": options for tool in ("ASAN", "UBSAN", "MSAN")}
    return subprocess.run([program, case], env=environment, capture_output=True, text=True, timeout=60).stderr


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("with space"), "address,undefined", "-Wl,--build-id")


@pytest.fixture(scope="module")
def symbolizer():
    with Symbolizer(Toolchain.find().tool("llvm-symbolizer")) as running:
        yield running


@pytest.mark.parametrize(
    ("case", "bug_class", "line"),
    [
        ("o", "out-of-bounds", 4),
        ("a", "assertion", 10),
        ("b", "any", 11),
        ("d", "stack-exhaustion", 5),
        ("n", "out-of-bounds", 13),
        ("f", "invalid-free", 14),
        ("m", "undefined-behavior", 15),
        ("i", "integer-overflow", 16),
        ("w", "out-of-bounds", 17),
        ("p", "use-after-free", 19),
    ],
)
def test_a_real_crash_has_its_class_and_line(program, symbolizer, case, bug_class, line):
    [crash] = read_crashes(symbolizer.symbolize(dump(program, case, symbolize=False)))
    assert (crash.bug_class, project_frames(crash.states[-1].frames)[-1].line) == (bug_class, line)
    assert crash.wild == (case == "w")


def test_the_origin_of_an_uninitialized_value_is_its_allocation(tmp_path):
    program = build(tmp_path, "memory", "-fsanitize-memory-track-origins=2")
    [found] = findings(dump(program, "u", symbolize=True))
    assert (found.tool, found.bug_class, spelled(found)) == ("MSan", "uninitialized", "allocate main:7; use main:18")


@pytest.mark.parametrize("case", "oaiw")
def test_frames_are_written_as_the_sanitizer_writes_them(program, symbolizer, case):
    def frames(text):
        # Only the sanitizer reads libc's separate debug information, where that is installed.
        found = re.findall(r"^ +#\d+ 0x\w+ (.*)", text, re.MULTILINE)
        return [frame for frame in found if not re.search(r"libc\.so|\b(csu|nptl|signal|stdlib|assert)/", frame)]

    expected = frames(dump(program, case, symbolize=True))
    assert expected
    assert frames(symbolizer.symbolize(dump(program, case, symbolize=False))) == expected


@pytest.mark.parametrize("script", ["exec sleep 60", "exit 1", "echo nonsense"])
def test_a_hung_or_dead_symbolizer_leaves_the_text_as_it_is(tmp_path, script):
    fake = tmp_path / "symbolizer"
    fake.write_text(f"#!/bin/sh\n{script}\n")
    fake.chmod(0o755)
    text = "".join(f"    #{n} 0x{n}1  ({fake}+0x{n}1)\n" for n in range(200))
    start = time.monotonic()
    with Symbolizer(fake, timeout=0.1) as broken:
        assert broken.symbolize(text) == text
    assert time.monotonic() - start < 10


@pytest.mark.parametrize("folder", ["reports", "source/out"])
def test_a_dumps_binary_is_found_beside_it_or_under_the_source(program, tmp_path, folder):
    for name in ("reports", "source/out"):
        (tmp_path / name).mkdir(parents=True)
    report = tmp_path / "reports/crash.txt"
    report.write_text(dump(program, "o", symbolize=False).replace(str(program), "/elsewhere/prog"))
    shutil.copy(program, tmp_path / folder)
    [found] = ingest([report], tmp_path, tmp_path / "source").findings
    assert spelled(found) == "allocate main:7; use main:9>get:4"


def test_another_build_of_the_binary_is_not_used(program, tmp_path):
    report = tmp_path / "crash.txt"
    report.write_text(re.sub(r"BuildId: \w+", "BuildId: 0123", dump(program, "o", symbolize=False)))
    with pytest.raises(InputError, match="not symbolized"):
        ingest([report], tmp_path, None)


def test_clangs_flows_name_the_allocation_that_fails_or_the_test_of_its_result(tmp_path):
    toolchain = Toolchain.find()
    (tmp_path / "a.c").write_text(LEAKS)
    toolchain.run([*toolchain.clang, "--analyze", "--analyzer-output", "sarif", "a.c", "-o", "a.sarif"], cwd=tmp_path)
    found = findings(Path(tmp_path, "a.sarif").read_bytes())
    assert [(each.bug_class, each.line, each.failed_allocation[-1].line) for each in found] == [
        ("leak", 6, 6),
        ("leak", 13, 12),
        ("null-dereference", 20, 17),
    ]
