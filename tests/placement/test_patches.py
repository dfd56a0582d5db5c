"""A change is found on either side of its patch, with the operations that it guards and no others."""

import pytest
from msgspec.structs import replace

from analyzers.readers.diff import read_patch
from tests.placement.support import Build, own
from tests.support import patch_of

SOURCE = """#include <stdlib.h>
#include <string.h>
struct box { int size; char *cells; };
static int peek(struct box *inner, int other) {
    int near = inner->cells[other];
    return inner->cells[inner->size];
}
int indexed(char *a, char *b, int i, int j) {
    int sum = 0;
    int k = i * 2;
    int loaded = a[k];
    sum = b[j] + b[loaded];
    for (int n = 0; n < i; n++)
        sum ^= b[n];
    i = j;
    return sum / i;
}
int member(struct box *box, int j) {
    int got = peek(box, j);
    return got;
}
int header(const char *data, size_t size, char *table) {
    int kind = data[3];
    return table[kind];
}
int sized(int j, char *other) {
    char name[8];
    name[j] = 1;
    return other[j];
}
int cases(char *a, char *b, int i, int kind) {
    while (kind--)
        switch (kind) {
        case 0: a[0] = 0;
            a[i] = 1;
            break;
        case 1: b[i] = 2;
        }
    return 0; // nothing here
}
int rounds(char *a, char *b, int i, int k, int n) {
    while (a[i + 1]) {
        n += a[i];
        k = a[0];
        n += b[k];
        if (n > 1) {
            i = b[i];
            n = 1; // in a branch
        }
        if (n > 2) {
            n = 2; // before leaving
            break;
        }
        switch (n) {
        case 3:
            n = 3; // in a case
            break;
        case 4: return 4;
        }
        n = 4; // before a use
        n += b[i - 1];
        n = 5; // last
    }
    return n;
}
#define SLOTS 8
#define LAST (SLOTS - 1)
#define NEXT(p) \\
    *(p)++
int macros(char *p, char *other, int j, int k) {
    char slots[SLOTS];
    other[0] = NEXT(p);
    slots[j] = other[1];
    other[2] = other[LAST];
    if (k > SLOTS)
        return other[j];
    return other[k];
}
#define EITHER(a, b) ((a) ? (a) : (b))
int wrapped(char *a, char *b, int i, int j) {
    j += EITHER(a[i], 1);
    j += EITHER(a[i], b[j]);
    return EITHER(b[j], 1);
}
static int step(char *from, int at, int by) {
    return from[at] + by;
}
int stepped(char *a, char *b, int i) {
    i = step(a, i, 1);
    return b[i];
}
int chosen(char *a, int i, int kind) {
    if (kind > 9) {
        i &= 1; // if
    } else if (kind > 8) {
        i &= 2; // else if
    }
    switch (kind) {
    case 1:
        i &= 3; // case
    }
    return a[i];
}
int warned(char *a, char *b, int i, int j) {
    if (i > 4) {
        j = 0; // warn
    }
    j = b[j];
    return a[i];
}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return Build(tmp_path_factory.mktemp("patches"), {"a.c": SOURCE})


def change(old, new):
    (result,) = read_patch(patch_of("a.c", old, new)).results
    return result.finding


def check(condition, before):
    return change(SOURCE, SOURCE.replace(before, f"    if ({condition})\n        return -1;\n{before}"))


def covered(build, found):
    """The lines on which a crash could count."""
    lines = SOURCE.split("\n")
    return [lines[line - 1].strip() for line in sorted({span.line for span in own(build.locate(found)).spans})]


def test_a_check_guards_what_is_derived_from_its_variable_until_that_is_replaced(build):
    found = check("i > 4", "    int k = i * 2;")
    assert covered(build, found) == ["int k = i * 2;", "int loaded = a[k];", "sum ^= b[n];"]
    assert "not applied" in build.locate(found).note


def test_a_checked_member_is_followed_into_a_callee_under_its_name_there(build):
    found = check("box->size > 4", "    int got = peek")
    assert covered(build, found) == ["return inner->cells[inner->size];", "int got = peek(box, j);"]
    assert own(build.locate(found)).function == "member"


def test_a_check_that_a_length_is_enough_guards_its_buffer(build):
    assert covered(build, check("size < 4", "    int kind = data")) == ["int kind = data[3];"]
    assert not build.locate(check("size > 4", "    int kind = data")).states


def test_a_changed_size_guards_the_accesses_to_that_array(build):
    assert covered(build, change(SOURCE, SOURCE.replace("name[8]", "name[16]"))) == ["name[j] = 1;"]


def test_a_check_in_one_case_does_not_guard_the_next(build):
    assert covered(build, check("i > 4", "            a[i] = 1;")) == ["a[i] = 1;"]


def test_an_applied_change_is_found_despite_an_offset_and_changed_context(build):
    older = SOURCE.replace("name[j] = 1;", "name[j & 7] = 1;")
    found = change(older, SOURCE)
    moved = replace(found.change, old_line=90, new_line=90, before=("int older;", *found.change.before[1:]))
    target = build.locate(replace(found, change=moved))
    assert (target.line, target.note) == (28, "The patch is applied in this tree.")


def test_a_patch_that_fits_neither_side_says_so(build):
    target = build.locate(
        change(SOURCE.replace("name[j] = 1", "name[j] = 2"), SOURCE.replace("name[j] = 1", "name[j] = 3"))
    )
    assert not target.states
    assert "neither" in target.note


def test_a_changed_comment_on_its_own_line_has_no_place(build):
    target = build.locate(change(SOURCE, SOURCE.replace("    name[j] = 1;", "    // j is small\n    name[j] = 1;")))
    assert not target.states
    assert "guards no operation" in target.note


def test_a_check_that_ends_a_round_guards_what_the_next_surely_runs(build):
    assert covered(build, check("i < 0", "        n = 5; // last")) == [
        "while (a[i + 1]) {",
        "n += a[i];",
        "n += b[i - 1];",
    ]


@pytest.mark.parametrize(
    ("condition", "before", "guarded"),
    [
        ("i < 0", "        n = 4; // before a use", ["n += b[i - 1];"]),
        ("i < 0", "            n = 2; // before leaving", []),
        ("k < 0", "        n = 5; // last", []),
    ],
)
def test_a_check_does_not_guard_a_round_that_it_is_not_for(build, condition, before, guarded):
    found = check(condition, before)
    assert (covered(build, found) if build.locate(found).states else []) == guarded


def test_the_break_of_a_case_does_not_end_the_rounds(tmp_path):
    source = SOURCE.replace("        n += b[i - 1];\n", "\n")
    found = change(source, source.replace("n = 3; // in a case\n", "n = 3; // in a case\nif (i < 0) return -1;\n"))
    assert covered(Build(tmp_path, {"a.c": source}), found) == ["while (a[i + 1]) {", "n += a[i];"]


@pytest.mark.parametrize("body", ["    (*(p) ? *(p)++ : 0)\n", "    !(p) ? 0 : \\\n    *(p)++\n"])
def test_a_changed_macro_stands_for_its_code_where_it_is_used(build, body):
    assert build.text(own(build.locate(change(SOURCE, SOURCE.replace("    *(p)++\n", body))))) == ["NEXT"]


def test_a_line_added_next_to_a_macro_is_no_change_of_it(build):
    for neighbour in ("#define NEXT", "int macros("):
        assert not build.locate(change(SOURCE, SOURCE.replace(neighbour, f"#define NEW 1\n{neighbour}"))).states


def test_a_changed_constant_guards_what_it_sizes_indexes_and_bounds(build):
    found = change(SOURCE, SOURCE.replace("SLOTS 8", "SLOTS 16"))
    assert covered(build, found) == ["slots[j] = other[1];", "other[2] = other[LAST];", "return other[k];"]
    assert build.text(own(build.locate(found))) == ["slots", "=", "other", "other"]


def test_an_access_in_a_macros_argument_is_guarded_unless_another_argument_can_fail_there_too(build):
    assert covered(build, check("i > 4", "    j += EITHER(a[i], 1);")) == ["j += EITHER(a[i], 1);"]


@pytest.mark.parametrize(
    ("after", "added", "gate"),
    [
        ("if (kind > 9) {\n", "if (i > 4) return -1;", ["i &= 1; // if"]),
        ("i &= 2; // else if\n", "if (i > 4) return -1;", ["i &= 2; // else if"]),
        ("i &= 3; // case\n", "if (i > 4) return -1;", ["i &= 3; // case"]),
        ("int chosen(char *a, int i, int kind) {\n", "if (i > 4) return -1;", []),
        ("i &= 2; // else if\n", "} else {\ni = 0;", []),
        ("i &= 3; // case\n", "break;\ndefault: i = 0;", []),
    ],
)
def test_only_a_change_that_a_run_can_go_round_needs_a_witness(build, after, added, gate):
    target = build.locate(change(SOURCE, SOURCE.replace(after, f"{after}{added}\n")))
    lines = {build.program.functions[function].ops[at].line for function, at in target.gate}
    assert own(target).function == "chosen"
    assert [SOURCE.split("\n")[line - 1].strip() for line in lines] == gate


def test_an_assignment_that_ends_a_round_does_not_guard_the_next(build):
    assert not build.locate(change(SOURCE, SOURCE.replace("n = 5; // last\n", "n = 5; // last\ni = 0;\n"))).states


def test_what_a_changed_statement_assigns_is_guarded_only_after_it(build):
    found = change(SOURCE, SOURCE.replace("step(a, i, 1)", "step(a, i, 2)"))
    assert covered(build, found) == ["i = step(a, i, 1);", "return b[i];"]


def test_a_new_way_out_of_an_if_guards_what_its_condition_tests(build):
    found = change(SOURCE, SOURCE.replace("// warn\n", "// warn\nreturn -1;\n"))
    assert covered(build, found) == ["return a[i];"]
    assert build.locate(found).gate


def test_what_a_change_checks_is_guarded_in_the_changed_statement_that_assigns_it(build):
    found = change(SOURCE, SOURCE.replace("i = step(a, i, 1)", "if (i < 4) i = step(a, i, 2)"))
    assert covered(build, found) == ["return from[at] + by;", "i = step(a, i, 1);", "return b[i];"]
