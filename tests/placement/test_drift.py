"""A dump of another version is placed by function, and says so."""

import pytest
from msgspec.structs import replace

from analyzers.model import BugClass, Frame, Role, State
from analyzers.program import Kind
from tests.placement.support import Build, dump, own

SOURCE = """#include <stdlib.h>
int get(char *p, int i) {
    int first = p[0];
    int more = p[i];
#ifdef TRACE
    more += p[i + 1];
#endif
    return first + more;
}
void drop(char *p) {
    free(p);
}
int run(char *p, int i) {
    get(p, 1);
    get(p, i);
    drop(p);
    return 0;
}
int main(void) {
    return run(malloc(4), 4);
}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return Build(tmp_path_factory.mktemp("drift"), {"a.c": SOURCE})


@pytest.fixture
def stack(build):
    return [
        build.at("return run", "«run", "main"),
        build.at("get(p, i)", "«get", "run"),
        build.at("p[i]", "«p[i]", "get"),
    ]


def lines(build, target):
    return [build.lines(place) for place in target.states[-1].places]


def test_a_dump_of_this_version_stays_where_it_is(build, stack):
    target = build.locate(dump(*stack))
    assert (lines(build, target), target.note) == ([[20], [15], [4]], "")


@pytest.mark.parametrize("shift", [-1, 1, 7, 300])
@pytest.mark.parametrize("columns", [True, False])
def test_frames_that_moved_together_are_found_again(build, stack, shift, columns):
    frames = [replace(frame, line=frame.line + shift, column=frame.column if columns else None) for frame in stack]
    target = build.locate(dump(*frames))
    callers, inner = lines(build, target)[1:]
    assert (15 in callers, 4 in inner) == (True, True)
    assert not columns or (inner, target.line) == ([4], 4)
    assert "moved" in target.note


def test_a_dump_without_lines_is_placed_by_its_functions(build):
    target = build.locate(dump(Frame("main"), Frame("run", "a.c"), Frame("get")))
    assert lines(build, target) == [[20], [14, 15], [3, 4]]
    assert "no line" in target.note


def test_a_dump_of_code_that_is_compiled_out_has_not_moved(build, stack):
    target = build.locate(dump(*stack[:2], build.at("p[i + 1]", "«p[i + 1]", "get")))
    assert not target.states
    assert "compiled out" in target.note


def test_a_function_with_no_operation_of_the_class_is_not_a_place(build):
    assert not build.locate(dump(Frame("get", "a.c", 40, 5), bug_class=BugClass.DIVISION_BY_ZERO)).states


def test_the_frame_of_another_harness_of_the_same_name_is_dropped(build, stack):
    target = build.locate(dump(Frame("main", "a.c", 31, 9), stack[-1]))
    assert (lines(build, target), target.note) == ([[4]], "")


def test_a_frame_that_optimization_lost_is_no_sign_of_moved_lines(build, stack):
    freed = State(Role.FREE, (build.at("drop(p)", "«drop", "run"),))
    target = build.locate(dump(stack[0], stack[2], bug_class=BugClass.USE_AFTER_FREE, earlier=[freed]))
    assert (build.text(target.states[0].places[0]), build.text(own(target)), target.note) == (["drop"], ["p"], "")


def test_without_debug_information_a_headers_function_has_the_name_of_its_unit(tmp_path):
    sources = {
        "a.c": '#include "a.h"\nint f(int *p) { return get(p); }',
        "a.h": "static int get(int *p) { return *p; }",
    }
    assert Build(tmp_path, sources).locate(dump(Frame("f", "a.c"), Frame("get", "a.c"))).file == str(tmp_path / "a.h")


FOLDED = """struct s { int x, y; };
long f(struct s *p, struct s *q, int n) {
    long wide = p->x;
    n = p->y + q->y;
    return wide + (char)q->x;
}
"""


@pytest.mark.parametrize(("marked", "line"), [("wide = «p->x", 3), ("y «+ q->y", 4), ("wide + «(char)q->x", 5)])
def test_a_fault_with_the_column_of_what_takes_the_load_has_not_moved(tmp_path, marked, line):
    build = Build(tmp_path, {"a.c": FOLDED})
    frame = build.at(marked.replace("«", ""), marked, "f")
    target = build.locate(dump(frame, bug_class=BugClass.NULL_DEREFERENCE, rule="SEGV"))
    loads = [op.line for op in build.ops(own(target)) if op.kind == Kind.LOAD]
    assert (loads, target.note) == ([line], "")
