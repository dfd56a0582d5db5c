"""The operands of one macro use, library call or copy share a position, and are told apart all the same."""

import pytest

from analyzers.model import BugClass, Operand
from analyzers.program import Kind
from tests.placement.support import Build, dump, finding, own

SOURCE = """
#include <string.h>
struct s { int x, y; };
#define COPY(from, to) memcpy(to, from, 4)
int table[8], take(int, int);
#define SUM(a, b) ((a) + (b))
#define SET(a, b) ((a) = (b))
#define PAIR(p, i) (p[i] + p[i + 1])
#define HELD(a, b) ({ struct s *held = a; held->x + (b)->y; })
int f(int *a, int *b, struct s *p, struct s *q, int i, int j) {
    static int kept[4];
    i += SUM(a[i], b[i]);
    i += SUM(p->x, q->x);
    i += SUM(p->x, p->y);
    i += SUM(100 / i, 100 / j);
    i += SUM(table[i], kept[i]);
    i += SUM(SUM(*a, 1), *b);
    SET(p->y, q->y);
    i += PAIR(a, j);
    i += HELD(p, q);
    i += take(a[j], b[j]);
    for (int k = 0; k < 2; k++) i++;
    for (int k = 0; k < 2; k++) i += SUM(a[k], a[j]);
    memcpy(a, b, j);
    i = strcmp((char *)p, (char *)q);
    strcpy((char *)b, (char *)a);
    COPY(a, b);
    p[i] = q[j];
    struct s copy;
    copy = q[i];
    return i;
}
"""
BOUNDS, NULL, ZERO = BugClass.OUT_OF_BOUNDS, BugClass.NULL_DEREFERENCE, BugClass.DIVISION_BY_ZERO


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return Build(tmp_path_factory.mktemp("macros"), {"a.c": SOURCE})


def frame(build, marked):
    return build.at(marked.replace("«", "").replace("»", ""), marked)


def checked(build, target):
    """The variables of each operation that can fail."""
    kinds = {Kind.DIVIDE} if target.finding.bug_class == ZERO else {Kind.LOAD, Kind.STORE}
    return [" ".join(op.variables).replace(".addr", "") for op in build.ops(own(target)) if op.kind in kinds]


@pytest.mark.parametrize(
    ("marked", "bug_class", "message", "expected"),
    [
        ("SUM(«a[i]», b[i])", BOUNDS, "", ["a i"]),
        ("SUM(a[i], b«[i])", BOUNDS, "", ["b i"]),
        ("SUM(p->x, «q»->x)", NULL, "", ["q"]),
        ("«SUM(p->x, q->x)»", NULL, "Access to field 'x' of a null pointer (loaded from variable 'p')", ["p"]),
        ("«SUM(p->x, q->x)", NULL, "Null pointer dereference: q", ["q"]),
        ("«SUM(p->x, q->x)", NULL, "dereference of NULL \u2018q\u2019", ["q"]),
        ("SUM(100 / i, 100 «/ j)", ZERO, "", ["j"]),
        ("SUM(«table[i]», kept[i])", BOUNDS, "", ["i table"]),
        ("SUM(table[i], «kept[i]»)", BOUNDS, "", ["f.kept i"]),
        ("SUM(SUM(«*a», 1), *b)", NULL, "", ["a"]),
        ("SET(«p->y», q->y)", NULL, "", ["p"]),
        ("SET(p->y, «q->y»)", NULL, "", ["q"]),
        ("SUM(a[k], «a[j]»)", BOUNDS, "", ["a j"]),
    ],
)
def test_a_flagged_argument_leaves_out_the_operations_on_the_others(build, marked, bug_class, message, expected):
    target = build.locate(finding(frame(build, marked), bug_class=bug_class, message=message))
    assert (checked(build, target), bool(target.siblings.ops)) == (expected, True)


def test_a_variable_is_known_in_a_later_scope_too(build):
    target = build.locate(finding(frame(build, "SUM(«a[k]», a[j])")))
    assert [variables[:3] for variables in checked(build, target)] == ["a k"]


@pytest.mark.parametrize(
    ("marked", "count"),
    [
        ("«SUM(p->x, q->x)»", 2),
        ("SUM(«p->x», p->y)", 2),
        ("PAIR(a, «j»)", 2),
        ("HELD(«p», q)", 2),
        ("take(«a[j]», b[j])", 1),
    ],
)
def test_nothing_is_left_out_that_the_report_may_mean(build, marked, count):
    target = build.locate(finding(frame(build, marked), bug_class=NULL))
    assert (len(checked(build, target)), bool(target.siblings.ops)) == (count, False)


def test_a_dump_means_the_whole_use(build):
    assert not build.locate(dump(frame(build, "«SUM(p->x, q->x)"), message="in variable 'p'")).siblings.ops


@pytest.mark.parametrize(
    ("marked", "bug_class", "said", "argument"),
    [
        ("«memcpy(a, b, j)»", NULL, {"operand": Operand(True, 1)}, 1),
        ("«memcpy(a, b, j)»", BOUNDS, {"operand": Operand(True, 0)}, 0),
        ("«memcpy(a, b, j)»", BOUNDS, {}, None),
        ("memcpy(«a», b, j)", BOUNDS, {}, 0),
        ("memcpy(a, «b», j)", BOUNDS, {}, None),
        ("memcpy(a, «b», j)", NULL, {}, 1),
        ("«memcpy(a, b, j)", BugClass.USE_AFTER_FREE, {"message": "use after 'free' of 'b'"}, 1),
        ("«strcmp((char *)p, (char *)q)", NULL, {"message": "use of NULL 'p' where non-null expected"}, 0),
        ("«i = strcmp((char *)p, (char *)q)", NULL, {}, None),
        ("strcpy((char *)«b», (char *)a)", BOUNDS, {}, None),
        ("COPY(«a», b)", NULL, {}, None),
        ("«COPY(a, b)»", NULL, {"operand": Operand(True, 1)}, 1),
        ("«p[i]» = q[j]", BOUNDS, {}, 0),
        ("p[i] = q[«j»]", BOUNDS, {}, 1),
        ("«p[i] = q[j]»", BOUNDS, {}, None),
        ("«copy = q[i]", BOUNDS, {}, None),
        ("take(«a[j]», b[j])", NULL, {"operand": Operand(True, 0)}, None),
    ],
)
def test_the_flagged_argument_of_a_library_call_or_a_copy_is_known(build, marked, bug_class, said, argument):
    assert build.locate(finding(frame(build, marked), bug_class=bug_class, **said)).siblings.argument == argument


def test_an_expression_of_thousands_of_terms_is_read(tmp_path):
    source = f"int f(int **t, int i) {{ return t[{' + '.join(['i'] * 2000)}][i]; }}"
    (function,) = Build(tmp_path, {"a.c": source}).program.functions
    assert "t.addr" in [op for op in function.ops if op.kind == Kind.LOAD][-1].variables
