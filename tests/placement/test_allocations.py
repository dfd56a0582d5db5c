"""Allocations that fail or leak are tied to calls that really allocate."""

import pytest
from msgspec.structs import replace

from analyzers.model import BugClass, Role, State
from analyzers.program import Kind
from tests.placement.support import Build, dump, finding, own

SOURCE = """#include <stdlib.h>
struct hooks { void *(*allocate)(size_t); char *(*find)(int); };
void *level1(size_t n) { void *block = malloc(n); return block; }
void *level2(size_t n) { return n ? (char *)level1(n) : NULL; }
void *level3(size_t n) { return level2(n); }
char *lookup(char **table) { free(malloc(1)); return table[0]; }
int run(char **table, struct hooks *hooks) {
    char *direct = malloc(1);
    char *wrapped = level3(2);
    char *found = lookup(table);
    if (!wrapped)
        return 1;
    if (found == NULL)
        return 2;
    char *hooked = hooks->allocate(3);
    char *searched = hooks->find(4);
    return *direct;
} // end
int main(void) { return run(0, 0); }
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return Build(tmp_path_factory.mktemp("allocations"), {"a.c": SOURCE})


def calls(build, place):
    return [op.callee for op in build.ops(place) if op.kind == Kind.CALL]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*direct =", ["malloc"]),
        ("*wrapped =", ["level3"]),
        ("*hooked =", [""]),
        ("!wrapped", ["level3"]),
        ("*found =", []),
        ("found == NULL", []),
        ("*searched =", []),
    ],
)
def test_only_a_real_allocation_is_made_to_fail(build, text, expected):
    target = build.locate(finding(build.at("return *direct"), failed_allocation=(build.at(text),)))
    assert [callee for place in target.failed_allocation for callee in calls(build, place)] == expected


def test_of_two_lines_that_end_in_a_test_the_test_says_what_fails(build):
    frame = build.at("*found =")
    failed = (replace(frame, end_line=frame.line + 1),)
    target = build.locate(finding(build.at("return *direct"), failed_allocation=failed))
    assert calls(build, target.failed_allocation[-1]) == ["level3"]


@pytest.mark.parametrize(
    ("message", "expected"), [("Memory leak: wrapped", ["level3"]), ("A leak", ["malloc", "level3"])]
)
def test_a_leak_without_a_flow_gets_the_allocation_of_its_pointer(build, message, expected):
    target = build.locate(finding(build.at("return 2"), bug_class=BugClass.LEAK, message=message))
    assert [state.role for state in target.states] == [Role.ALLOCATE, Role.USE]
    assert calls(build, target.states[0].places[-1]) == expected


def test_a_leak_reported_at_its_allocation_has_no_losing_line(build):
    target = build.locate(finding(build.at("*wrapped ="), bug_class=BugClass.LEAK))
    assert [(state.role, calls(build, state.places[-1])) for state in target.states] == [(Role.ALLOCATE, ["level3"])]


def test_a_call_that_gives_no_block_is_not_the_allocation_of_a_leak(build):
    target = build.locate(finding(build.at("*found ="), bug_class=BugClass.LEAK, role=Role.ALLOCATE))
    assert [state.role for state in target.states] == [Role.USE]
    assert "no allocation" in target.note


def test_a_dump_of_a_leak_keeps_the_first_caller_that_is_no_wrapper(build):
    texts = {"main": "int main", "run": "*wrapped =", "level3": "*level3", "level2": "*level2", "level1": "*level1"}
    frames = [build.at(text, function=function) for function, text in texts.items()]
    target = build.locate(dump(*frames, bug_class=BugClass.LEAK, role=Role.ALLOCATE))
    assert [place.function for place in target.states[0].places] == ["run", "level3", "level2", "level1"]


def test_a_leak_at_a_closing_brace_without_code_is_placed_at_the_return(tmp_path):
    source = 'char *strdup();\nint f(void) {\n  char *p = strdup("");\n  return 0;\n}\nstatic void g() {\n}\n'
    build = Build(tmp_path, {"a.c": source})
    allocation = State(Role.ALLOCATE, (build.at("*p ="),))
    brace = build.at("}")
    target = build.locate(finding(brace, bug_class=BugClass.LEAK, earlier=[allocation]))
    assert ([op.kind for op in build.ops(own(target))], target.line) == ([Kind.RETURN], 5)
    assert not build.locate(finding(replace(brace, line=7), bug_class=BugClass.LEAK)).states


def test_a_leak_at_a_wrappers_call_knows_the_blocks_that_the_wrapper_does_not_hand_out(tmp_path):
    source = """#include <stdlib.h>
    struct thing { char *name; };
    void *get(size_t n) {
        char *log = malloc(1);
        return malloc(n);
    }
    struct thing *make(void) {
        char *buffer = get(64), *name = get(8);
        struct thing *made = get(sizeof *made), *result = made;
        made->name = name;
        return result;
    }
    void run(void) { free(make()); }
    """
    build = Build(tmp_path, {"a.c": source})
    target = build.locate(finding(build.at("void run", "«make()»"), bug_class=BugClass.LEAK, role=Role.ALLOCATE))
    kept = build.at("*log", "«malloc"), build.at("*buffer", "«get(64)")
    assert {(span.line, span.column) for span in target.scratch} == {(frame.line, frame.column) for frame in kept}
