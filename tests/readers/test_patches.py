"""A patch gives a finding for each run of changed lines."""

import json
from itertools import permutations

import pytest

from analyzers.errors import InputError
from analyzers.model import Change
from tests.readers.support import findings, log, result, results, sample

PATCH = """diff --git a/src/a.c b/src/a.c
index 1111111..2222222 100644
--- a/src/a.c
+++ b/src/a.c
@@ -10,5 +10,6 @@ int f(void)
 one
-two
+2
+2.5
 three
+3.5
 four
-five
diff --git a/README b/README
--- a/README
+++ b/README
@@ -1 +1 @@
-a
+b
"""


def test_each_run_of_changed_lines_is_a_finding_and_other_files_are_left_out():
    assert results(PATCH)[-1] is None
    assert [(found.file, found.line, found.bug_class, found.change) for found in findings(PATCH)] == [
        ("src/a.c", 11, "any", Change(11, 11, ("one",), ("two",), ("2", "2.5"), ("three",))),
        ("src/a.c", 14, "any", Change(13, 14, ("three",), (), ("3.5",), ("four",))),
        ("src/a.c", 16, "any", Change(14, 16, ("four",), ("five",), (), ())),
    ]


def test_a_dump_in_a_commit_message_is_not_a_finding():
    mail = f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nSubject: Fix\n\n"
    mail += f"{sample('asan/gcc-null.txt')}---\n{PATCH}-- \n2.39\n"
    assert findings(mail) == findings(PATCH)


@pytest.mark.parametrize("end", ["\r\n", "\r", "\r\r\n"])
def test_line_ends_and_colour_change_nothing(end):
    assert findings("".join(f"\x1b[32m{line}\x1b[m{end}" for line in PATCH.splitlines())) == findings(PATCH)


def test_a_hunk_without_context_says_where_its_lines_would_start():
    [found] = findings(
        "--- a.c.orig\t2025-01-01\n+++ a.c\t2025-01-02\n@@ -4,0 +5 @@\n+x\n\\ No newline at end of file\n"
    )
    assert (found.file, found.change) == ("a.c", Change(5, 5, (), (), ("x",), ()))


def test_a_quoted_name_is_unquoted():
    [found] = findings('--- "a/\\303\\251 x.c"\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n')
    assert found.file == "é x.c"


def test_a_patch_that_is_cut_short_is_refused():
    with pytest.raises(InputError, match="cut short"):
        findings(PATCH[: PATCH.index(" three")])


DUMP = sample("asan/gcc-null.txt")
SARIF = json.dumps(log(result()), indent=1)


@pytest.mark.parametrize(
    "parts", [*permutations([DUMP, PATCH, SARIF], 2), *permutations([DUMP, PATCH, SARIF])], ids=len
)
def test_every_kind_of_report_in_one_file_is_read_in_its_order(parts):
    pasted = "".join(f"And this:\n```\n{part}\n```\n" for part in parts)
    assert findings("\n".join(parts)) == findings(pasted) == [found for part in parts for found in findings(part)]


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_patch_after_a_dump_is_read_with_any_line_ends(end):
    assert findings((DUMP + PATCH).replace("\n", end)) == findings(DUMP + PATCH)


def test_a_dump_after_a_commit_is_read():
    assert findings(f"commit {'a' * 40}\n\n{PATCH}{DUMP}") == findings(PATCH) + findings(DUMP)


@pytest.mark.parametrize("added", [DUMP, SARIF], ids=["dump", "sarif"])
def test_a_report_that_a_patch_adds_to_the_project_is_not_read(added):
    lines = [f"+{line}\n" for line in added.splitlines()]
    hunk = f"--- /dev/null\n+++ b/expected.txt\n@@ -0,0 +1,{len(lines)} @@\n{''.join(lines)}"
    assert findings(f"My fix:\n{PATCH}{hunk}") == findings(PATCH)


def test_a_scrap_of_a_patch_beside_a_dump_is_counted_as_left_out():
    assert results(DUMP + PATCH[: PATCH.index(" three")]) == [*results(DUMP), None]
