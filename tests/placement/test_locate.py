"""Every finding gets a place in the build, or a note that says why it has none."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analyzers.locate import locate
from analyzers.model import BugClass, Change, Frame, Origin, Role, State
from analyzers.program import Kind
from tests.placement.support import Build, dump, finding, own

MAIN = """#include <stdlib.h>
#define GET(p, i) \\
    ((p)[i])
#define SECOND(p) GET(p, 1)
#ifdef SAFE
#define PUT(p) 0
#else
#define PUT(p) (*(p) = 0)
#endif
#define DEFINE(a, b) int a(int *p) { return p[1]; } int b(int *p) { return p[2]; }
int core(int *), net(int *);
DEFINE(left, right)
static int unused(int *p) {
    return p[9];
}
int one(int *p) { return GET(p, 0) + p[5]; }
int two(int *p) { return SECOND(p) + PUT(p); }
int recurse(int n)
{
    return n ? recurse(n - 1) : 0;
}
int run(int *p) {
    int declared;
    // A comment.
    p[0] = core(
        7 ? p : 0
    );
#ifdef TRACE
    p[3] = 1;
#endif
    return net(p);
}
"""
UTIL = "static int get(int *p) { return *p; }\nint %s(int *p) { return p[1] + get(p); }\n"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    sources = {
        "main.c": MAIN,
        "core/util.c": UTIL % "core",
        "net/util.c": UTIL % "net",
        "core/lone.c": "int lone(int *p) { return *p; }",
        "core/only.c": "int g(int *p) { return *p; }",
    }
    return Build(tmp_path_factory.mktemp("locate"), sources, {"vendor/x/only.c": "int h(int *p) { return *p; }"})


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        ((), "no location"),
        ((Frame(None, "main.c"),), "no line"),
        ((Frame(None, "/etc/passwd", 1),), "is unknown"),
        ((Frame(None, "/ci/vendor/x/only.c", 1),), "vendor/x/only.c is not compiled"),
        ((Frame(None, "only.c", 1),), "ambiguous"),
        ((Frame("unzip", "/ci/zip/main.c", 16),), "main.c has no unzip"),
        ((Frame(None, "/opt/zip/lone.c", 1),), "core/lone.c is in another folder"),
        ((Frame(None, "util.c", 2),), "ambiguous: it may be core/util.c or net/util.c"),
        ((Frame("get", "util.c", 1),), "ambiguous"),
        ((Frame("inflate", module="/lib/libz.so.1"),), "in libz.so.1"),
        ((Frame(None, "main.c", 9999),), "no code"),
    ],
)
def test_a_finding_outside_the_build_says_why(build, frames, words):
    target = build.locate(finding(*frames))
    assert not target.states
    assert words in target.note


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("p[3]", "compiled out"),
        ("p[9]", "no code"),
        ("int declared", "no code"),
        ("A comment", "no code"),
        ("define PUT(p) 0", "several definitions"),
    ],
)
def test_a_line_without_code_never_snaps_to_the_statement_next_door(build, text, words):
    target = build.locate(finding(build.at(text)))
    assert (target.states, target.file) == ((), str(build.folder / "main.c"))
    assert words in target.note


def test_a_line_without_code_snaps_within_its_statement(build):
    frame = build.at("    );")
    target = build.locate(finding(frame))
    assert build.lines(own(target)) == [frame.line - 2, frame.line - 1]
    assert target.line == frame.line
    assert "no code of its own" in target.note


def test_a_finding_that_cannot_be_observed_still_has_its_file(build):
    target = build.locate(finding(Frame(None, "C:\\ci\\net\\util.c", 2), bug_class=BugClass.NONE))
    assert (target.file, target.line) == (str(build.folder / "net/util.c"), 2)


def test_functions_decide_between_two_files_of_one_name(build):
    by_caller = finding(build.at("return net"), Frame(None, "util.c", 2))
    by_other_frame = finding(Frame("net", "util.c", 2), Frame("get", "util.c", 1))
    for found in (finding(Frame("net", "util.c", 2)), by_caller, by_other_frame):
        assert build.locate(found).file == str(build.folder / "net/util.c")


@pytest.mark.parametrize(
    "frame",
    [
        *(Frame(None, path, 1) for path in ("lone.c", "../lone.c", "/ci/core/lone.c", "/ci/core-1.2/lone.c")),
        Frame("lone", "/ci/work/lone.c", 1),
    ],
)
def test_a_path_from_another_machine_is_the_file_unless_only_its_base_name_says_so(build, frame):
    assert own(build.locate(finding(frame))).function == "lone"


def test_frames_and_earlier_states_that_this_build_lacks_are_dropped(build):
    freed = State(Role.FREE, (build.at("return net"), Frame("release", "gone.c", 3)))
    frames = (Frame("main", "other.c", 4), build.at("return net"), Frame("net", "net/util.c", 2), Frame("memcpy"))
    target = build.locate(finding(*frames, earlier=[freed]))
    assert [[place.function for place in state.places] for state in target.states] == [["run", "net"]]


def test_a_finding_whose_own_frame_is_absent_does_not_move_to_its_caller(build):
    assert not build.locate(finding(build.at("return net"), Frame("gone", "gone.c", 2))).states


def test_a_line_in_a_macro_stands_for_its_uses_even_through_other_macros(build):
    target = build.locate(finding(build.at("((p)[i])")))
    assert (build.text(own(target)), own(target).function) == (["GET", "SECOND"], "one, two")
    assert own(build.locate(finding(build.at("((p)[i])", function="two")))).function == "two"


def test_a_function_name_decides_between_those_that_one_macro_defines(build):
    assert own(build.locate(finding(build.at("DEFINE(left", function="right")))).function == "right"


def test_a_recursion_reported_at_its_function_is_placed_at_the_calls(build):
    target = build.locate(finding(build.at("int recurse"), bug_class=BugClass.STACK_EXHAUSTION))
    assert [op.callee for op in build.ops(own(target)) if op.kind == Kind.CALL] == ["recurse"]


def test_a_file_that_cannot_be_read_is_placed_by_whole_lines(build):
    def read(file):
        raise PermissionError(file)

    (target,) = locate([finding(build.at("int one", "«p[5]»"))], build.program, build.tree, read)
    assert sum(op.kind == Kind.LOAD for op in build.ops(own(target))) == 2
    assert "cannot be read" in target.note


def test_a_build_without_columns_is_placed_by_whole_lines(tmp_path):
    build = Build(tmp_path, {"a.c": "int f(int *p) {\n  return p[1];\n}"}, flags=["-gno-column-info"])
    assert build.lines(own(build.locate(finding(build.at("p[1]", "«p[1]»"))))) == [2]


GENERATED = (
    'int f(int *p, int *q) {\n  p[0] = 1;\n#line 2 "rules.y"\n  q[1] = p[2];\n#line 6 "rules.c"\n  return p[3];\n}\n'
)


@pytest.mark.parametrize("frame", [Frame(None, "rules.c", 4, 10, 4, 14), Frame(None, "rules.y", 2, 10, 2, 14)])
def test_a_report_may_give_the_physical_or_the_presumed_line(tmp_path, frame):
    build = Build(tmp_path, {"rules.c": GENERATED}, {"rules.y": "%%\nrule: { $$ = $2; }\n"})
    place = own(build.locate(finding(frame)))
    assert {(span.file, span.line, span.column) for span in place.spans} == {(str(tmp_path / "rules.y"), 2, 10)}


def test_where_both_lines_have_code_an_editor_means_the_physical_and_a_dump_the_presumed(tmp_path):
    build = Build(tmp_path, {"a.c": "int f(int *p) {\n#line 4\n  p[1] = 1;\n  return p[2];\n}\n"})
    assert build.lines(own(build.locate(finding(Frame(None, "a.c", 4))))) == [5]
    assert build.lines(own(build.locate(dump(Frame("f", "a.c", 4))))) == [4]


NUMBERS = st.none() | st.integers(1, 40)
FRAMES = st.builds(
    Frame,
    st.sampled_from([None, "run", "one", "get", "x<"]),
    st.sampled_from([None, "main.c", "util.c", ""]),
    *[NUMBERS] * 4,
)
LINES = st.lists(st.sampled_from([*MAIN.split("\n"), "if (", "}"]), max_size=2).map(tuple)
CHANGES = st.none() | st.builds(Change, st.integers(0, 40), st.integers(0, 40), LINES, LINES, LINES, LINES)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(FRAMES, max_size=3), st.sampled_from(BugClass), st.sampled_from(Origin), st.sampled_from(Role), CHANGES)
def test_any_finding_whatever_gets_operations_or_a_note(build, frames, bug_class, origin, role, change):
    found = finding(
        *frames, bug_class=bug_class, origin=origin, role=role, change=change, failed_allocation=tuple(frames)
    )
    target = build.locate(found)
    assert target.states or target.note or bug_class == BugClass.NONE
    assert all(state.places and all(place.ops for place in state.places) for state in target.states)
