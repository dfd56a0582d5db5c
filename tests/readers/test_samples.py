"""What real tools say about the demo program, all through one checker."""

import pytest

from analyzers.errors import InputError
from tests.readers.support import REPORTS, findings, sample, spelled

MAIN = "main:49>dispatch:37>"
UAF = "allocate {0}run_session:6>session_new:6; free {0}run_session:8>session_close:15; use {0}run_session:9"
TWICE = "allocate {0}reset_session:17>session_new:6; free {0}reset_session:19>session_close:15; use {0}reset_session:20"
FULL_UAF = ("use-after-free", UAF.format(MAIN) + ">session_id:25")
OVERFLOW = ("out-of-bounds", f"allocate {MAIN}copy_name:7; use {MAIN}copy_name:11")
NULL = ("null-dereference", f"use {MAIN}find_key:22")
DIVISION = ("division-by-zero", f"use {MAIN}average:30")
LEAK = ("leak", f"allocate {MAIN}keep_note:35")
SECOND_FREE = ("double-free", f"use {MAIN}reset_session:20>session_close:15")
OPTIMIZED_UAF = ("use-after-free", f"allocate session_new:6; free run_session:8; use {MAIN}run_session:9>session_id:25")

EXPECTED = {
    "asan/clang-uaf.txt": [FULL_UAF],
    "asan/clang-uaf.O1.txt": [OPTIMIZED_UAF],
    "asan/clang-double-free.txt": [("double-free", TWICE.format(MAIN) + ">session_close:15")],
    "asan/clang-overflow.txt": [OVERFLOW],
    "asan/clang-null.txt": [NULL],
    "asan/clang-div-zero.txt": [DIVISION],
    "asan/clang-leak.txt": [LEAK],
    "asan/gcc-uaf.txt": [FULL_UAF],
    "asan/gcc-uaf.O2.txt": [OPTIMIZED_UAF],
    "asan/gcc-overflow.txt": [OVERFLOW],
    "asan/gcc-null.txt": [NULL],
    "lsan/gcc-leak.txt": [LEAK],
    "ubsan/clang-null.txt": [NULL],
    "ubsan/clang-div-zero.default.txt": [DIVISION],
    "ubsan/gcc-div-zero.default.txt": [("division-by-zero", "use ?:30")],
    "ubsan/gcc-null.txt": [NULL],
    "valgrind/uaf.txt": [FULL_UAF],
    "valgrind/overflow.txt": [OVERFLOW],
    "valgrind/null.txt": [NULL],
    "valgrind/div-zero.txt": [DIVISION],
    "valgrind/leak.txt": [LEAK],
    "gdb/div-zero.txt": [DIVISION],
    "gdb/double-free.txt": [SECOND_FREE],
    "gdb/double-free-wrapped.txt": [SECOND_FREE],
    "gdb/leak.txt": [("any", LEAK[1])],
    "gdb/null.txt": [("any", NULL[1])],
    "gdb/overflow.txt": [("any", f"use {MAIN}copy_name:11")],
    "gdb/uaf-three-states.txt": [FULL_UAF],
    "clang/main.sarif": [],
    "clang/unity.sarif": [
        ("use-after-free", UAF.format("?:49>dispatch:37>")),
        ("use-after-free", TWICE.format("?:49>dispatch:37>")),
        ("out-of-bounds", "use ?:11"),
        ("null-dereference", "use ?:22"),
        ("division-by-zero", "use ?:30"),
        ("leak", "allocate ?:35; use ?:37"),
        ("null-dereference", "use ?:48"),
    ],
    "clang/diagnostics-format.txt": [
        ("none", "use ?:9"),
        ("none", "use ?:46"),
        ("any", "use ?:37"),
        ("any", "use ?:43"),
    ],
    "codechecker/ctu.sarif": [
        ("out-of-bounds", f"use {MAIN}copy_name:11"),
        NULL,
        DIVISION,
        ("leak", f"{LEAK[1]}; use {MAIN}keep_note:37"),
        ("null-dereference", f"use {MAIN}parity:48"),
        ("use-after-free", UAF.format(MAIN)),
        ("use-after-free", TWICE.format(MAIN)),
    ],
    "gcc15/unity-O2.sarif": [
        ("use-after-free", UAF.format("") + ">session_id:25"),
        ("double-free", TWICE.format("") + ">session_close:15"),
        ("null-dereference", "use find_key:22"),
        DIVISION,
        ("null-dereference", "use parity:48"),
    ],
    "gcc15/multi-file.sarif": [
        ("out-of-bounds", "allocate copy_name:7; use copy_name:11"),
        ("null-dereference", "use find_key:22"),
        ("leak", "allocate keep_note:35; use keep_note:37"),
        ("null-dereference", "use parity:48"),
    ],
    "cppcheck/2.22.sarif": [
        ("out-of-bounds", "use ?:11"),
        ("leak", "use ?:37"),
        ("null-dereference", "use ?:22"),
        ("null-dereference", "use ?:48"),
        ("division-by-zero", "use ?:30"),
    ],
    "flawfinder/flawfinder.sarif": [
        ("out-of-bounds", "use ?:42"),
        ("none", "use ?:43"),
        ("any", "use ?:46"),
        ("any", "use ?:49"),
        ("out-of-bounds", "use ?:7"),
    ],
    "semgrep/taint-1.90.sarif": [("use-after-free", "free ?:8; use ?:9"), ("division-by-zero", "use ?:30")],
    "svf/ae-null-deref-mem2reg.txt": [("null-dereference", "use ?:43"), ("null-dereference", "use ?:27")],
    "svf/extra-ae-overflow.txt": [("out-of-bounds", "use ?:6")],
    "svf/extra-saber-dfree.txt": [("double-free", "allocate ?:23")],
    "svf/extra-saber-dfree.json": [("double-free", "allocate main:?")],
    "svf/extra-saber-fileck.txt": [("none", "allocate ?:14"), ("none", "allocate ?:15")],
    "svf/saber-leak-with-stats.txt": [("leak", "allocate ?:6"), ("leak", "allocate ?:35")],
    "svf/saber-dfree.txt": [],
}
TEXTS = [name for name in EXPECTED if name.endswith(".txt") and EXPECTED[name] and not name.startswith("clang/")]


def each_line(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True)).encode()


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "chatter": lambda text: f"make[1]: Entering directory '/src'\n{text}\nmake: *** [all] Error 1\n".encode(),
}
PASTED = {
    "colour": lambda text: "".join(f"\x1b[1m\x1b[31m{line}\x1b[0m\n" for line in text.split("\n")).encode(),
    "binary": lambda text: b"\xff\xfe\x00" + bytes(range(256)) + text.encode(),
    "markdown": lambda text: f"### Crash\n\nSee #12 (again):\n\n```text\n{text}\n```\n\nThanks!\n".encode(),
    "web page": lambda text: text.replace(" ", "\xa0").encode(),
    "quoted": each_line("> "),
    "indented": each_line("    "),
    "github": each_line("2025-03-04T05:06:07.1234567Z "),
    "jenkins": each_line("[2025-03-04T05:06:07.123Z] "),
    "docker": each_line("#12 3.456 "),
    "ctest": each_line("7: "),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_report_gives_the_states_that_its_tool_reported(name):
    assert [(found.bug_class, spelled(found)) for found in findings((REPORTS / name).read_bytes())] == EXPECTED[name]


@pytest.mark.parametrize("way", SAVED)
def test_how_a_report_was_saved_changes_nothing(way):
    for name in filter(EXPECTED.get, EXPECTED):
        assert findings(SAVED[way](sample(name))) == findings(sample(name)), name


@pytest.mark.parametrize("way", PASTED)
def test_what_surrounds_a_dump_changes_nothing(way):
    for name in TEXTS:
        assert findings(PASTED[way](sample(name))) == findings(sample(name)), name


def test_dumps_of_several_tools_in_one_log_come_in_order():
    names = ["gdb/div-zero.txt", "asan/gcc-uaf.txt", "valgrind/leak.txt", "ubsan/gcc-null.txt", "asan/clang-leak.txt"]
    assert findings("\n".join(map(sample, names))) == [findings(sample(name))[0] for name in names]


def test_a_dump_without_debug_information_gives_its_functions():
    [found] = findings(sample("asan/clang-uaf.nodebug.txt"))
    assert spelled(found).endswith("use main:?>dispatch:?>run_session:?>session_id:?")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("asan/clang-uaf.nosym.txt", "not symbolized, and no copy of /build/clang-asan"),
        ("gcc12/net-util.json", "GCC 13 or later with `-fdiagnostics-format=sarif-file`"),
    ],
)
def test_a_report_that_cannot_be_used_names_the_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        findings(sample(name))


def test_svf_json_says_that_it_holds_no_line():
    assert "use its text output" in findings(sample("svf/extra-saber-dfree.json"))[0].message
