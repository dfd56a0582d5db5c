"""A finding in a `#define` stands for the uses of that definition, and not of a namesake."""

import pytest

from tests.placement.support import Build, finding, own

SOURCES = {
    "one.c": """#include "plain.h"
#include "left.h"
#define LOCAL(p) p[1]
int one_local(int *p) { return LOCAL(p); }
int one_plain(int *p) { return PLAIN(p); }
int one_side(int *p) { return SIDE(p); }
#define AGAIN(p) p[2]
int first(int *p) { return AGAIN(p); }
#undef AGAIN
#define AGAIN(p) p[3]
int second(int *p) { return AGAIN(p); }
""",
    "two.c": """#include "right.h"
#define LOCAL(p) p[4]
#define PLAIN(p) p[5]
int two_local(int *p) { return LOCAL(p); }
int two_plain(int *p) { return PLAIN(p); }
int two_side(int *p) { return SIDE(p); }
""",
    "plain.h": "#ifndef PLAIN_H\n#define PLAIN_H\n#define PLAIN(p) p[6]\nstruct unused { int x; };\n#endif\n",
    "left.h": "#define SIDE(p) p[7]\n",
    "right.h": "#define SIDE(p) p[8]\n",
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return Build(tmp_path_factory.mktemp("macros"), SOURCES)


@pytest.mark.parametrize(
    ("file", "text", "functions"),
    [
        ("one.c", "p[1]", "one_local"),
        ("one.c", "p[2]", "first"),
        ("one.c", "p[3]", "second"),
        ("two.c", "p[4]", "two_local"),
        ("two.c", "p[5]", "two_plain"),
        ("plain.h", "p[6]", "one_plain"),
    ],
)
def test_a_definition_stands_for_its_own_uses(build, file, text, functions):
    assert own(build.locate(finding(build.at(text, file=file)))).function == functions


def test_between_two_headers_only_the_reports_function_decides(build):
    assert not build.locate(finding(build.at("p[7]", file="left.h"))).states
    assert own(build.locate(finding(build.at("p[7]", file="left.h", function="one_side")))).function == "one_side"


def test_an_include_guard_compiles_nothing_out(build):
    assert "has no code" in build.locate(finding(build.at("struct unused", file="plain.h"))).note
