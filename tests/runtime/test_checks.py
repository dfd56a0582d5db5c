"""Each check trips exactly where a sanitizer would report, and measures the headroom until then."""

import struct

import pytest

from fuzzcore.engine import layout
from fuzzcore.engine.layout import News, Outcome
from fuzzcore.engine.observe import observe
from fuzzcore.engine.schedule import Pursuit
from tests.method.lab import HEADERS, bug
from tests.runtime.support import checked_lab

INT_MAX, LONG_MAX = 2**31 - 1, 2**63 - 1
BYTES, ELEMENTS = "bytes to the end of the object", "elements to the end of the array"
# For each: the class, what comes before, the flagged statement, values of n that pass, and values that fail.
CASES = {
    "heap": ("out-of-bounds", "char *p = malloc(24);", "sink = p[n];", [0, 23], [24, -1, 4096]),
    "wide": ("out-of-bounds", "char *p = malloc(10);", "sink = *(int *)(p + n);", [6], [7]),
    "stack": ("out-of-bounds", "int a[6] = {0};", "sink = a[n];", [0, 5], [6, -1]),
    "handed_stack": ("out-of-bounds", "char a[9] = {0}, *p = pass(a);", "sink = p[n];", [0, 8], [9, -1]),
    "vla": ("out-of-bounds", "char a[zero + 5]; pass(a);", "sink = a[n];", [4], [5]),
    "global": ("out-of-bounds", "", "sink = table[n];", [0, 6], [7, -1]),
    "handed_global": ("out-of-bounds", "int *p = pass(table);", "sink = p[n];", [0, 6], [7, -1]),
    "member": ("out-of-bounds", "struct record *r = calloc(1, sizeof *r);", "sink = r->name[n];", [3], [4, -1]),
    "flexible": ("out-of-bounds", "struct record *r = calloc(1, sizeof *r + 8);", "sink = r->tail[n];", [11], [12]),
    "memcpy_to": ("out-of-bounds", "char *p = malloc(12);", "memcpy(p, text, n);", [0, 12], [13]),
    "memcpy_from": ("out-of-bounds", "char *p = malloc(12), a[64];", "memcpy(a, p, n);", [12], [13]),
    "memset": ("out-of-bounds", "char *p = malloc(12);", "memset(p + 2, 0, n);", [10], [11]),
    "snprintf": ("out-of-bounds", "char *p = malloc(12);", 'snprintf(p, n, "%s", pass(text));', [12], [13]),
    "strcpy": ("out-of-bounds", "char *p = malloc(8); text[n] = 0;", "strcpy(p, text);", [7], [8]),
    "strcat": ("out-of-bounds", 'char *p = malloc(8); strcpy(p, "ab"); text[n] = 0;', "strcat(p, text);", [5], [6]),
    "null": ("null-dereference", "struct record *r = n ? calloc(1, 64) : 0;", "sink = r->count;", [1], [0]),
    "freed": ("use-after-free", "int *p = malloc(4); if (n) free(p);", "sink = *p;", [0], [1]),
    "reallocated": ("use-after-free", "int *p = malloc(4); if (n) pass(realloc(p, 8));", "sink = *p;", [0], [1]),
    "twice": ("double-free", "int *p = malloc(4); if (n) free(p);", "free(p);", [0], [1]),
    "interior": ("invalid-free", "char *p = n < 0 ? text : (char *)malloc(8) + n;", "free(p);", [0], [1, -1]),
    "divisor": ("division-by-zero", "int d = n - 40;", "sink = 7 / d;", [39, 41], [40]),
    "remainder": ("division-by-zero", "", "sink = 7ul % n;", [-1, 1 << 32], [0]),
    "real": ("division-by-zero", "double d = n;", "real = 7 / d;", [1], [0]),
    "sum": ("integer-overflow", "int i = n;", "sink = i + 10;", [INT_MAX - 10, -INT_MAX], [INT_MAX - 9]),
    "difference": ("integer-overflow", "", "sink = n - 10;", [-LONG_MAX + 9], [-LONG_MAX + 8]),
    "product": ("integer-overflow", "int i = n;", "sink = i * i;", [46340, -46340], [46341]),
    "quotient": ("integer-overflow", "int i = n, d = zero - 1;", "sink = i / d;", [-INT_MAX], [-INT_MAX - 1]),
    "unsigned_sum": ("integer-overflow", "unsigned u = n;", "sink = u + 10;", [INT_MAX, -1], []),
    "shift": ("undefined-behavior", "int i = n;", "sink = 1000 >> i;", [0, 31], [32, -1]),
    "assertion": ("assertion", "", "assert(n != 3);", [2], [3]),
    "unwritten": ("uninitialized", "int i; if (n) i = 1;", "sink = i;", [1], [0]),
    "unwritten_source": ("uninitialized", "int i; if (n) i = 1;", "real = 2.0 * ~i;", [1], [0]),
    "unwritten_heap": (
        "uninitialized",
        "char *p = calloc(1, 4); p = realloc(p, 9000);",
        "sink = p[n];",
        [3],
        [4, 8999],
    ),
}
SOURCE = (
    f"""{HEADERS}
struct record {{ char name[4]; int count; char tail[1]; }};
volatile long sink, zero;
double real;
int table[7];
char text[] = "abcdefghijklmnopqrstuvwxyz";
void *pass(void *volatile pointer) {{ return pointer; }}
void deep(long n) {{
  char frame[256];
  if (n) deep(n - 1); //@deep
  pass(frame);
}}
"""
    + "".join(f"void in_{name}(long n) {{\n{case[1]}\n{case[2]} //@{name}\n}}\n" for name, case in CASES.items())
    + "int LLVMFuzzerTestOneInput(const long *data, size_t size) {\n"
    + "".join(f"  if (data[0] == {number}) in_{name}(data[1]);\n" for number, name in enumerate(CASES))
    + f"  if (data[0] == {len(CASES)}) deep(data[1]);\n  return 0;\n}}\n"
)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    bugs = {name: bug(case[0], name) for name, case in CASES.items()} | {"deep": bug("stack-exhaustion", "deep")}
    with checked_lab(tmp_path_factory.mktemp("checks"), {"a.c": SOURCE}, bugs).session() as session:
        yield session


def given(name, *values):
    return [struct.pack("qq", [*CASES, "deep"].index(name), value) for value in values]


@pytest.mark.parametrize("name", CASES)
def test_a_check_trips_on_the_first_value_that_fails(session, name):
    *_, passing, failing = CASES[name]
    session.aim_at(name)
    results = session.run(*given(name, *passing, *failing))
    assert results.tripped.tolist() == [False] * len(passing) + [True] * len(failing)
    assert Outcome.CRASH not in results.outcome[: len(passing)]


@pytest.mark.parametrize(
    ("name", "values", "measure", "left"),
    [
        ("heap", [12, 20, 21], BYTES, 2),
        ("handed_stack", [5, 6], BYTES, 2),
        ("global", [3, 4], BYTES, 8),
        ("handed_global", [3, 5], BYTES, 4),
        ("member", [1, 2], ELEMENTS, 1),
        ("memcpy_to", [3, 9], BYTES, 3),
        ("strcat", [1, 3], BYTES, 2),
        ("divisor", [100, 30, 45], "steps of the divisor towards zero", 4),
        ("sum", [0, INT_MAX - 100], "to overflow", 90),
        ("difference", [0, -LONG_MAX + (3 << 32) + 10], "times 2^32 to overflow", 3),
        ("shift", [20, 29], "to the shift's limit", 2),
    ],
)
def test_each_input_with_less_headroom_is_kept_and_the_least_is_the_evidence(session, name, values, measure, left):
    session.aim_at(name)
    assert all(session.news(data) & News.CLOSER for data in given(name, *values))
    assert not any(session.news(data) & News.CLOSER for data in given(name, *values))
    session.focus.park(session.shared["focus"])
    evidence = observe(Pursuit(session.atlas, session.goal, 1, {0: session.focus}), hits=1)
    assert {room.measure: room.distance for room in evidence.headroom}[measure] == left


def test_an_access_just_past_the_edge_is_closer_than_one_far_beyond_it(session):
    session.aim_at("heap")
    assert [bool(session.news(data) & News.CLOSER) for data in given("heap", 0, 900, 24, 900)] == [1, 0, 1, 0]


def test_deeper_recursion_is_closer_and_an_exhausted_stack_is_survived(session):
    session.aim_at("deep")
    assert all(session.news(data) & News.CLOSER for data in given("deep", 10, 11, 50))
    results = session.run(*given("deep", 50, 2000, -1, 50))
    assert results.tripped.tolist() == [False, True, True, False]
    assert results.outcome.tolist() == [Outcome.DONE, Outcome.DONE, Outcome.CRASH, Outcome.DONE]
    assert not session.executor.lost


def test_the_witness_changes_with_the_fill_only_if_the_value_was_never_written(session):
    session.aim_at("unwritten")
    witnesses = []
    for fill in (0x11, layout.FILL):
        session.shared["fill"] = fill
        witnesses.append(session.run(*given("unwritten", 1, 0)).witness)
    assert (witnesses[0] == witnesses[1]).tolist() == [True, False]


def test_a_finding_that_is_not_the_focus_still_trips(session):
    session.aim_at(None)
    probes = list(session.lab.goals["heap"].checks)
    session.shared["passive"][probes], session.shared["wanted"][probes] = 1, layout.Fault.BOUNDS
    assert [bool(session.news(data) & News.TRIP) for data in given("heap", 23, 24)] == [False, True]
