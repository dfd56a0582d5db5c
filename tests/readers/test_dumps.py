"""Shapes of stack dumps that the captured reports do not show."""

import pytest

from analyzers.model import Frame
from analyzers.readers.dumps import read_crashes
from analyzers.readers.frames import is_runtime
from analyzers.readers.sanitizer_frames import parse_frame
from tests.readers.support import findings, results, sample, spelled

STACK = "    #0 0x51 in f /p/a.c:3:9\n    #1 0x52 in main /p/a.c:8:2\n"


@pytest.mark.parametrize(
    ("body", "frame"),
    [
        ("in A::f(int, char) (/p/x+0x1f) (BuildId: 0a1b)", Frame("A::f(int, char)", module="/p/x")),
        ("in (anonymous namespace)::f(int) src/a.cc:3", Frame("(anonymous namespace)::f(int)", "src/a.cc", 3)),
        ("in g()::$_0::operator()() const /p/a.cc:3:1", Frame("g()::$_0::operator()() const", "/p/a.cc", 3, 1)),
        ("in operator() a.cc:3", Frame("operator()", "a.cc", 3)),
        ("in A::size() const", Frame("A::size() const")),
        ("in A::size() const (/p/x+0x1f)", Frame("A::size() const", module="/p/x")),
        ("in f /my code/a (1).c:3:1", Frame("f", "/my code/a (1).c", 3, 1)),
        ("in f my code/a.c:3", Frame("f", "my code/a.c", 3)),
        ("in f C:\\my code\\a.c:3", Frame("f", "C:\\my code\\a.c", 3)),
        ("in f /p/a.c:3:1  <-- here", Frame("f", "/p/a.c", 3, 1)),
        ("in f /p/a.c:0:0", Frame("f", "/p/a.c")),
        ("(/my (old) build/x+0x1f)", Frame(module="/my (old) build/x")),
        ("(<unknown module>)", Frame()),
    ],
)
def test_a_frame_is_split_into_function_and_place(body, frame):
    assert parse_frame(body) == frame


@pytest.mark.parametrize(
    ("header", "bug_class", "wild"),
    [
        ("SEGV on unknown address 0x00000000ffff (pc 0x1)", "null-dereference", False),
        ("SEGV on unknown address 0x000000010000 (pc 0x1)", "out-of-bounds", True),
        ("SEGV on unknown address (pc 0x1)", "out-of-bounds", True),
        ("SEGV on unknown address 0x0 (pc 0x1)\nHint: a dereference of a high value address", "out-of-bounds", True),
        ("BUS on unknown address 0x000000000000 (pc 0x1)", "out-of-bounds", True),
        ("unknown-crash on address 0x7f0000000000", "out-of-bounds", True),
        ("stack-use-after-scope on address 0x7f0000000000", "use-after-free", False),
        ("requested allocation size 0xffffffffff exceeds maximum supported size", "none", False),
        ("specified RSS limit exceeded, currently set to soft_rss_limit_mb=1", "none", False),
        ("some-new-error on address 0x1", "any", False),
    ],
)
def test_an_error_is_classed_by_its_header(header, bug_class, wild):
    [crash] = read_crashes(f"==1==ERROR: AddressSanitizer: {header}\n{STACK}")
    assert (crash.bug_class, crash.wild) == (bug_class, wild)


def test_blank_lines_may_part_a_leak_from_its_frames():
    text = f"Direct leak of 1 byte(s) in 1 object(s) allocated from:\n\n\n{STACK}".replace("9\n", "9\n\n")
    assert [spelled(found) for found in findings(text)] == ["allocate main:8>f:3"]


def test_an_indirect_leak_is_a_finding_only_when_no_direct_one_holds_it():
    direct, indirect = (
        f"{kind} leak of 1 byte(s) in 1 object(s) allocated from:\n{STACK}" for kind in ("Direct", "Indirect")
    )
    assert [crash.kind for crash in read_crashes(direct + indirect)] == ["direct-leak", "indirect-leak"]
    assert [bool(each) for each in results(direct + indirect)] == [True, False]
    assert len(findings(indirect)) == 1


def test_running_out_of_memory_after_a_failed_check_is_an_error_of_its_own():
    text = "a.c:3:7: runtime error: shift exponent 40 is too large\n==1== ERROR: libFuzzer: out-of-memory (used: 9Mb)\n"
    assert [(f.rule, f.bug_class, f.line) for f in findings(text)] == [
        ("invalid-shift-exponent", "undefined-behavior", 3),
        ("out-of-memory", "none", None),
    ]


def test_an_empty_stack_does_not_take_the_next_one():
    text = f"==1==ERROR: AddressSanitizer: heap-use-after-free\n{STACK}freed by thread T0 here:\n    <empty stack>\n\n"
    [found] = findings(text + "previously allocated by thread T0 here:\n    #0 0x53 in g /p/a.c:1:1\n")
    assert spelled(found) == "allocate g:1; use main:8>f:3"


def test_the_stack_that_started_a_thread_is_no_state():
    text = f"==1==ERROR: AddressSanitizer: heap-buffer-overflow\n{STACK}Thread T1 created by T0 here:\n"
    assert spelled(findings(text + "    #0 0x53 in g /p/a.c:1:1\n")[0]) == "use main:8>f:3"


def test_a_call_through_a_null_pointer_is_found_at_its_caller():
    text = "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000000 (pc 0x000000000000)\n"
    [found] = findings(text + "    #0 0x0  (<unknown module>)\n    #1 0x52 in main /p/a.c:8:2\n")
    assert (found.bug_class, spelled(found)) == ("null-dereference", "use main:8")


def test_a_failed_check_takes_its_column_from_the_stack():
    [crash] = read_crashes(f"a.c:3:1: runtime error: index 4 out of bounds for type 'int[4]'\n{STACK}")
    assert (crash.tool, crash.kind, crash.recovered) == ("UBSan", "out-of-bounds-index", True)
    assert crash.states[0].frames[-1] == Frame("f", "/p/a.c", 3, 9)


def test_a_signal_after_a_failed_check_is_a_crash_of_its_own_but_no_second_finding():
    assert [crash.kind for crash in read_crashes(sample("ubsan/clang-null.txt"))] == ["null-pointer-use", "SEGV"]


def test_a_crash_keeps_the_frames_of_the_runtime():
    innermost = read_crashes(sample("asan/clang-double-free.txt"))[0].states[-1].frames[-1]
    assert innermost == Frame("free", module="/build/clang-asan")


def test_frames_without_a_header_are_a_finding_of_any_class():
    assert [(found.bug_class, spelled(found)) for found in findings(STACK)] == [("any", "use main:8>f:3")]


def test_the_main_of_libfuzzer_is_not_the_project():
    frames = ["LLVMFuzzerTestOneInput /p/a.c:3:1", "fuzzer::FuzzerDriver(int*) (/p/x+0x1)", "main (/p/x+0x2)"]
    text = "==1== ERROR: libFuzzer: deadly signal\n" + "".join(f"#{n} 0x5 in {f}\n" for n, f in enumerate(frames))
    assert spelled(findings(text)[0]) == "use LLVMFuzzerTestOneInput:3"


def test_valgrind_tells_a_second_free_from_a_bad_one():
    text = "==1== Invalid free() / delete\n==1==    at 0x1: f (a.c:3)\n"
    text += "==1==  Address 0x9 is 0 bytes inside a block of size 4 {}\n==1==    at 0x2: g (a.c:1)\n"
    assert [(f.bug_class, spelled(f)) for f in findings(text.format("free'd") + text.format("alloc'd"))] == [
        ("double-free", "free g:1; use f:3"),
        ("invalid-free", "allocate g:1; use f:3"),
    ]


def test_a_clean_valgrind_run_has_no_findings():
    assert findings("==1== ERROR SUMMARY: 0 errors from 0 contexts\n") == []


def test_gdb_gives_only_the_thread_that_crashed():
    text = """Thread 2 "w" received signal SIGSEGV, Segmentation fault.
Thread 2 (Thread 0x7f (LWP 2) "w"):
#0  0x01 in work (s=0x5 "a) at b.c:9 (", n=...) at a.c:3
        local = {x = 1}
#1  0x02 in std::function<void ()>::operator() (this=0x1) at /usr/include/c++/12/bits/std_function.h:591
Thread 1 (Thread 0x7e (LWP 1) "m"):
#0  0x03 in main () at a.c:8
(gdb) p $_siginfo._sifields._sigfault
$1 = {si_addr = 0x8}
"""
    assert [(found.bug_class, spelled(found)) for found in findings(text)] == [("null-dereference", "use work:3")]


def test_a_core_file_prints_its_first_frame_twice_and_gives_one_finding():
    first = "#0  0x01 in f () at a.c:3\n"
    text = f"Program terminated with signal SIGFPE, Arithmetic exception.\n{first}"
    text += f"(gdb) bt\n{first}#1  0x02 in main () at a.c:8\n"
    assert [spelled(found) for found in findings(text)] == ["use main:8>f:3"]


def test_gdb_skips_the_programs_own_signal_handler():
    text = "#0  on_crash (n=11) at a.c:1\n#1  <signal handler called>\n#2  0x01 in f () at a.c:3 <-- here\n"
    assert spelled(findings(text)[0]) == "use f:3"


def test_each_new_first_frame_starts_a_stack():
    text = "#0  f () at a.c:3\n#1  0x01 in main () at a.c:8\n#0  f () at a.c:3\n#1  0x02 in g () at a.c:5\n"
    assert [spelled(found) for found in findings(text)] == ["use main:8>f:3", "use g:5>f:3"]


@pytest.mark.parametrize(
    "frame",
    [
        Frame("strlen", module="/p/x"),
        Frame("operator new(unsigned long)", module="/p/x"),
        Frame(module="/lib/x86_64-linux-gnu/libc.so.6"),
        Frame("printf_common(void*)", "asan_interceptors.cpp.o"),
        Frame("abort", "stdlib/abort.c", 79),
        Frame("malloc", "vg_replace_malloc.c", 381),
        Frame("operator[]", "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits/stl_vector.h", 1),
        Frame("memcpy", "/usr/include/x86_64-linux-gnu/bits/string_fortified.h", 29),
        Frame("main", "/site-packages/fuzzcore/runtime/driver.c", 9),
        Frame("__wrap_malloc", module="/p/x"),
    ],
)
def test_a_frame_of_the_runtime_is_known(frame):
    assert is_runtime(frame)


@pytest.mark.parametrize(
    "frame",
    [
        Frame("strlen", "/p/string/strlen.c", 3),
        Frame("strlen", "string/strlen.c", 3),
        Frame("free", "heap.c", 3),
        Frame("free", "/p/malloc/malloc.c", 3),
        Frame("vf_open", "/p/filters/vf.c", 3),
        Frame("__wrap_malloc", "/p/tests/mock.c", 3),
        Frame("std::hash<Key>::operator()(Key const&) const", "/p/key.h", 3),
        Frame("get", "/p/include/bits/reader.h", 3),
        Frame("stbi_load", "/usr/include/stb/stb_image.h", 3),
        Frame("parse", module="/p/libcrypto.so.3"),
    ],
)
def test_a_projects_function_is_not_runtime_whatever_its_name(frame):
    assert not is_runtime(frame)
