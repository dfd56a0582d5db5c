"""Statements, operands and names are found from text alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analyzers.placement.expressions import Tree
from analyzers.placement.names import bare_name
from analyzers.statements import Source


def on_line(text, line):
    return [" ".join(token.text for token in found) for found in Source(text.encode()).statements_on(line)]


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("if (p) a = 1; else b = 2;", 1, ["if ( p )", "a = 1 ;", "else", "b = 2 ;"]),
        ("a;\nb;\nfor (i = 0;\n i < n;\n i++)\n f(i);", 5, ["for ( i = 0 ; i < n ; i ++ )"]),
        ("a;\nb;\nfor (i = 0;\n i < n;\n i++)\n f(i);\ng();", 7, ["g ( ) ;"]),
        ("x = f(a,\n  b);\ny = 1;", 2, ["x = f ( a , b ) ;"]),
        (
            "switch (x) { case A: f(); default: g(); }",
            1,
            ["switch ( x )", "{", "case A :", "f ( ) ;", "default :", "g ( ) ;", "}"],
        ),
        ("out: x = c ? a : b;", 1, ["out :", "x = c ? a : b ;"]),
        ("int v[] = {\n 1,\n a[i] };", 2, ["int v [ ] = { 1 , a [ i ] } ;"]),
        ("f([&] {\n a = 1;\n});", 2, ["a = 1 ;"]),
        ("TRACE(x)\na[i] = 1;", 1, ["TRACE ( x )"]),
        ("LOCK\na[i] = 1;", 2, ["a [ i ] = 1 ;"]),
        ("FOR_EACH(p, list) *p = 0;", 1, ["FOR_EACH ( p , list )", "* p = 0 ;"]),
        ("a; /* b;\n c; */ d; // e; \\\n f;", 2, ["d ;"]),
        ("a; // e; \\\n f;", 2, []),
        ("f(\";{\", ';', 1'000); g();", 1, ["f ( \"  \" , ' ' , 1'000 ) ;", "g ( ) ;"]),
        ('s = R"x(;")x"; t;', 1, ['s = R "      " ;', "t ;"]),
        ("#define A \\\n  a; b;\nc;", 2, []),
        ("#error don't\r\nc;\r\nd('x');\r\n", 2, ["c ;"]),
        ("#if A\nif (a &&\n#else\nif (b &&\n#endif\n c)\n d;", 7, ["d ;"]),
        ("a;", 9, []),
    ],
)
def test_a_line_has_the_statements_that_touch_it(text, line, expected):
    assert on_line(text, line) == expected


def test_columns_of_characters_and_of_tab_stops_become_bytes():
    source = Source("/*żó*/ a;\n\tb;".encode())
    assert (source.byte_column(1, 8), source.byte_column(2, 9, tab_width=8), source.byte_column(2, 2)) == (10, 2, 2)


@pytest.mark.parametrize(
    ("statement", "target"),
    [
        ("char *p = q;", "p"),
        ("struct s **p = q;", "p"),
        ("const char *const p = q;", "p"),
        ("*p = q;", "*p"),
        ("p->a[i] += (int)*q;", "p->a[i]"),
        ("std::vector<int> v = w;", "v"),
    ],
)
def test_an_assignment_has_its_target_whatever_is_declared(statement, target):
    tree = Tree(Source(statement.encode()).statements_on(1)[0])
    assert [tree.text(found) for found, _ in tree.assignments()] == [target]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(
        st.sampled_from([*"(){}[];:*&<>=,.?\"'#\\\n", "->", "::", "if", "case", "a", "1", "delete", "/*", "é"]),
        max_size=30,
    )
)
def test_any_text_parses_into_nodes_that_lie_within_their_parents(pieces):
    source = Source(" ".join(pieces).encode())
    for statement in source.statements_between(1, len(source.lines)):
        tree = Tree(statement)
        for node in tree.root.walk():
            outer = node.parent or node
            assert 0 <= outer.first <= node.first <= node.anchor <= node.last <= outer.last < len(statement)


@pytest.mark.parametrize(
    ("name", "bare"),
    [
        ("parse", "parse"),
        ("parse.isra.0", "parse"),
        ("parse(int) [clone .cold]", "parse"),
        ("int ns::Box<std::pair<int, char> >::get<2>(char*) const &", "get"),
        ("(anonymous namespace)::f(void (*)(int))", "f"),
        ("name[abi:cxx11](int)", "name"),
        ("Box<int>::~Box()", "~Box"),
        ("main::$_0::operator()(int) const", "operator()"),
        ("f(int)::{lambda(int)#1}::operator()(int) const", "operator()"),
        ("A::operator()(int)::Local::run()", "run"),
        ("bool operator< <int>(A<int>, A<int>)", "operator<"),
        ("A::operator->() const", "operator->"),
        ("A::operator bool() const", "operator"),
        ("operator_table", "operator_table"),
    ],
)
def test_every_spelling_of_a_function_has_one_bare_name(name, bare):
    assert bare_name(name) == bare
    assert bare_name(bare) == bare
