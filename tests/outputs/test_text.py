"""Report text cannot act on a terminal or a CI runner."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.render.text import duration, one_line, printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2Jgone", r"\x1b[2Jgone"),
        ("a\rb\x9bc", r"a\rb\x9bc"),
        ("a\u202eb", r"a\u202eb"),
        ("a\udc80", r"a\udc80"),
        ("x\n  ::error::boom", "x\n  \\x3a:error::boom"),
        ("see ##[error]x and ##vso[task.complete]", r"see \x23#[error]x and \x23#vso[task.complete]"),
        ("std::vector é 漢\tx\r\ny", "std::vector é 漢\tx\ny"),
    ],
)
def test_what_could_act_is_spelled_out(text, shown):
    assert printable(text) == shown


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from(":#[ \n\r\x1b\x85\udc80a")))
def test_printable_text_encodes_and_is_stable(text):
    shown = printable(text)
    assert printable(shown) == shown == shown.encode().decode()
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in shown.splitlines())


def test_one_line_joins_and_cuts():
    assert one_line("a\n  b cdef", 6) == "a b c…"


def test_durations_round_without_showing_sixty_seconds():
    assert [duration(s) for s in (0.613, 2.44, 59.7, 90, 5400)] == [
        "0.61 s",
        "2.4 s",
        "1 min",
        "1 min 30 s",
        "1 h 30 min",
    ]
