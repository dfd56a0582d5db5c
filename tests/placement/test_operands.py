"""Columns narrow a statement to the positions at which the flagged operation can fail."""

import pytest

from analyzers.model import BugClass, Operand
from analyzers.program import Kind
from tests.placement.support import Build, finding, own

SOURCE = """
#include <string.h>
struct s { int x, v[4]; struct s *next; char name[8]; };
int *global, take(int, int);
#define AT(p, i) p[i]
int f(int *a, int *b, struct s *p, struct s *q, int i, int j) {
    a[i] = b[j];
    p->next->x = q->x;
    p->v[i] += a[b[j]];
    (*a)++, *b++ = 1;
    p[i] = q[j];
    j = *global + *a;
    strcpy(p->name, q->next->name);
    memcpy(&a[i], b, q->x);
    AT(a, i) = b[1];
\tj = i / j + a[2] % b[2];
    int copy = i;
    j = take(i, j) + (i - j);
    return copy;
}
"""
BOUNDS, NULL, ZERO = BugClass.OUT_OF_BOUNDS, BugClass.NULL_DEREFERENCE, BugClass.DIVISION_BY_ZERO


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return Build(tmp_path_factory.mktemp("operands"), {"a.c": SOURCE})


def place_of(build, marked, **rest):
    return own(build.locate(finding(build.at(marked.replace("«", "").replace("»", ""), marked), **rest)))


def failing(build, place):
    """The line from each operation that can fail onwards, cut short."""
    lines = SOURCE.split("\n")
    ops = [op for op in build.ops(place) if op.kind in (Kind.LOAD, Kind.STORE, Kind.CALL, Kind.DIVIDE)]
    return [lines[line - 1][column - 1 :][:4] for line, column in sorted({(op.line, op.column) for op in ops})]


@pytest.mark.parametrize(
    ("marked", "bug_class", "expected"),
    [
        ("«a[i]» = b[j]", BOUNDS, ["= b["]),
        ("«a[i] = b[j]", BOUNDS, ["= b["]),
        ("a«[i] = b[j]", BOUNDS, ["= b["]),
        ("a[«i»] = b[j]", BOUNDS, ["= b["]),
        ("a[i] «= b[j]", NULL, ["= b["]),
        ("a[i] = «b[j]»", BOUNDS, ["b[j]"]),
        ("«a[i] = b[j];»", BOUNDS, ["= b[", "b[j]"]),
        ("«    a[i] = b[j]", BOUNDS, ["= b[", "b[j]"]),
        ("a[i] = «b[j]»", ZERO, ["= b[", "b[j]"]),
        ("«p->next»->x = q->x", NULL, ["next"]),
        ("«p->next->x» = q->x", NULL, ["= q-"]),
        ("p->next->x = «q»->x", NULL, ["x;"]),
        ("«p->v»[i] += a[b[j]]", NULL, ["+= a"]),
        ("p->v[i] += «a[b[j]]»", BOUNDS, ["a[b["]),
        ("p->v[i] += a[«b[j]»]", BOUNDS, ["b[j]"]),
        ("p->v[i] += «a[b[j]]»", BugClass.USE_AFTER_FREE, ["a[b["]),
        ("(«*a»)++, *b++ = 1", NULL, ["++, "]),
        ("(*a)++, *«b++ = 1", NULL, ["= 1;"]),
        ("«p[i]» = q[j]", BOUNDS, ["q[j]"]),
        ("j = *«global» + *a", NULL, ["*glo", "glob"]),
        ("strcpy(«p->name», q->next->name)", NULL, ["strc"]),
        ("«strcpy(p->name, q->next->name)»", BOUNDS, ["strc"]),
        ("memcpy(&«a[i]», b, q->x)", BOUNDS, ["memc"]),
        ("memcpy(&a[i], b, «q->x»)", BOUNDS, ["memc", "x);"]),
        ("memcpy(&a[i], b, «q->x»)", NULL, ["x);"]),
        ("AT(a, «i») = b[1]", BOUNDS, ["= b["]),
        ("j = i / j + a[2] % «b[2]»", ZERO, ["% b[", "b[2]"]),
        ("j = «i / j + a[2] % b[2]", ZERO, ["/ j "]),
    ],
)
def test_a_flagged_operand_leaves_out_its_siblings(build, marked, bug_class, expected):
    assert failing(build, place_of(build, marked, bug_class=bug_class)) == expected


def test_gcc_counts_a_tab_as_eight_columns(build):
    frame = build.at("i / j")
    frame = type(frame)(None, frame.file, frame.line, 13, None, 18)
    assert failing(build, own(build.locate(finding(frame, bug_class=ZERO, tool="GNU C17")))) == ["/ j "]


@pytest.mark.parametrize(
    ("marked", "operand", "taker", "other"),
    [
        ("int copy = «i»", None, Kind.STORE_LOCAL, Kind.CALL),
        ("«int copy» = i", None, Kind.STORE_LOCAL, Kind.CALL),
        ("return «copy»", None, Kind.RETURN, Kind.CALL),
        ("take(i, «j») + (i - j)", None, Kind.CALL, Kind.ARITHMETIC),
        ("«take(i, j)» + (i - j)", Operand(True, 1), Kind.CALL, Kind.ARITHMETIC),
        ("take(i, j) «+ (i - j)", Operand(False, 1), Kind.ARITHMETIC, Kind.CALL),
    ],
)
def test_an_uninitialized_value_comes_with_the_operation_that_takes_it(build, marked, operand, taker, other):
    kinds = [op.kind for op in build.ops(place_of(build, marked, bug_class=BugClass.UNINITIALIZED, operand=operand))]
    assert (kinds.count(taker), kinds.count(other)) == (1, 0)


@pytest.mark.parametrize(
    ("marked", "message", "expected"),
    [
        ("«j = *global + *a;»", "Returning/dereferencing 'a' after it is deallocated", ["*a;"]),
        ("«p->next->x = q->x;»", "dereference of NULL 'q'", ["x;"]),
        ("«p->next->x» = q->x", "dereference of NULL 'q'", ["= q-"]),
        ("«a[i] = b[j];»", "dereference of NULL 'other'", ["= b[", "b[j]"]),
    ],
)
def test_the_pointer_that_a_message_names_narrows_what_the_columns_leave(build, marked, message, expected):
    assert failing(build, place_of(build, marked, bug_class=NULL, message=message)) == expected


def test_the_uninitialized_variable_that_a_message_names_is_flagged_wherever_the_report_points(build):
    place = place_of(build, "int «copy = i", bug_class=BugClass.UNINITIALIZED, message="use of uninitialized value 'i'")
    assert Kind.LOAD_LOCAL in [op.kind for op in build.ops(place)]
    place = place_of(build, "(i «- j)", bug_class=BugClass.UNINITIALIZED, message="use of uninitialized value 'j'")
    assert [op.kind for op in build.ops(place)] == [Kind.LOAD_LOCAL, Kind.ARITHMETIC]
