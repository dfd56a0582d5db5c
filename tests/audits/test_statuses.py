"""One audit with every status, every condition and several harnesses, and `replay` on what it found."""

import io
import json
import os
import zipfile

import pytest

from tests.audits.support import ENTRY, HASH, HEADERS, Project, hashed
from tests.support import vouchfuzz

SECRET = "hunter2-c0ffee-d00d"
WORDS = {"folder": b"from-folder!", "archive": b"from-archive", "beside": b"from-beside!", "words": b"a-dictionary"}

LIBRARY = f"""{HEADERS}
volatile int sink, zero;
{HASH}
void guarded(uint64_t key) {{
    if (key == {hashed(WORDS["folder"])})
        sink = 1 / zero; //! validated division-by-zero name=folder
    if (key == {hashed(WORDS["archive"])})
        sink = 2 / zero; //! validated division-by-zero name=archive
    if (key == {hashed(WORDS["beside"])})
        sink = 3 / zero; //! validated division-by-zero name=beside
    if (key == {hashed(WORDS["words"])})
        sink = 4 / zero; //! validated division-by-zero name=words
}}
void lengthy(size_t size) {{
    if (size > 40)
        sink = 5 / zero; //! not-reached division-by-zero name=long
}}
static void divide(int by) {{
    sink = 6 / by; //! other-path division-by-zero name=other use=safe
}}
static void safe(void) {{
    divide(1); //@safe `divide(1)`
}}
static void unsafe(void) {{ divide(zero); }}
static void leak(void) {{
    char *note = malloc(9); //@note `malloc(9)`
    sink = note != 0;
    return; //! validated leak name=note allocate=note
}}
static void unchecked(void) {{
    char *text = malloc(7); //@text `malloc(7)`
    *text = 0; //! validated null-dereference `*text` name=text fails=text
    free(text);
}}
static void unwritten(void) {{
    int *cell = malloc(4);
    int copy = *cell; //! validated uninitialized `*cell` name=cell
    sink = copy;
    free(cell);
}}
static void edge(int index) {{
    char *row = calloc(8, 1);
    sink = row[index & 7]; //! reached out-of-bounds `row[index & 7]` name=edge
    free(row);
}}
void mixed(const uint8_t *data) {{
    safe();
    switch (data[0]) {{
    case 'O': unsafe(); break;
    case 'L': leak(); break;
    case 'F': unchecked(); break;
    case 'U': unwritten(); break;
    case 'E': edge(data[1]); break;
    case 'X': abort();
    }}
}}
static void inner(void) {{
    sink = 7 / zero; //! unreachable division-by-zero name=orphan
}}
void outer(void) {{
    int unused = 1; //! not-observable none name=style
    inner();
#if 0
    sink = 8 / zero; //! not-built division-by-zero name=out
#endif
}}
"""
DECLARED = f"""{HEADERS}uint64_t hash(const uint8_t *, size_t);
void guarded(uint64_t), lengthy(size_t), mixed(const uint8_t *);
"""


def archive(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        file.writestr("../seed", content)
    return packed.getvalue()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {
        "code.c": LIBRARY,
        "keys.c": f"{DECLARED}{ENTRY} {{ guarded(hash(data, size)); lengthy(size); return 0; }}",
        "mixed.c": f"{DECLARED}{ENTRY} {{ if (size > 1) mixed(data); return 0; }}",
        "windows.c": f"int private_{SECRET[:7]}; //! not-built null-dereference name=uncompiled\n",
        "seeds/one": WORDS["folder"],
        "more.zip": archive(WORDS["archive"]),
        "keys_seed_corpus.zip": archive(WORDS["beside"]),
        "keys.options": "[libfuzzer]\nmax_len = 16\n",
        "words.dict": f'word="{WORDS["words"].decode()}"\n',
    }
    link = "for name in keys mixed; do $CC $CFLAGS $name.c code.o $LIB_FUZZING_ENGINE -o $name; done"
    return Project(
        tmp_path_factory.mktemp("statuses"),
        files,
        build=f"echo $API_TOKEN; env; $CC $CFLAGS -c code.c && {link}",
        harnesses=[{"run": "./keys", "seeds": ["seeds", "more.zip"], "dictionary": "words.dict"}, {"run": "./mixed"}],
    )


@pytest.fixture(scope="module")
def done(project):
    return project.audit("--executions", 600_000, env={**os.environ, "API_TOKEN": SECRET, "DATABASE": SECRET})


@pytest.fixture(scope="module")
def named(done):
    return {finding["message"].split("'")[-2]: finding for finding in done.findings}


@pytest.mark.parametrize("source", WORDS)
def test_seeds_archives_and_dictionaries_take_effect(done, named, source):
    assert named[source]["validated"]
    assert (done.out / named[source]["reproducer"]).read_bytes() == WORDS[source]


def test_each_finding_goes_to_the_harness_that_reaches_it(done, named):
    assert (named["folder"]["harness"], named["note"]["harness"]) == ("./keys", "./mixed")
    assert [harness["run"] for harness in done.verdicts["audit"]["harnesses"]] == ["./keys", "./mixed"]


def test_a_line_that_max_len_rules_out_is_not_reached_and_names_its_branch(named):
    assert named["long"]["status"] == "not-reached"
    branch = named["long"]["evidence"]["blocking_branch"]
    assert (branch["file"], branch["line"]) == ("code.c", named["long"]["line"] - 1)


def test_a_validated_finding_has_its_input_its_report_and_its_cost(done, named):
    finding = named["folder"]
    assert f"code.c:{finding['line']}" in finding["sanitizer_report"]
    assert finding["replay"] == f"vouchfuzz replay {done.out} {finding['id']}"
    assert finding["seconds"] >= 0 < finding["executions"]


def test_another_path_has_a_reproducer_and_is_not_validated(done, named):
    assert (named["other"]["status"], named["other"]["validated"]) == ("other-path", False)
    assert (done.out / named["other"]["reproducer"]).read_bytes().startswith(b"O")


def test_a_reached_line_says_how_often_it_ran_and_how_close_it_came(named):
    finding = named["edge"]
    assert (finding["status"], finding["reproducer"], finding["seconds"]) == ("reached", None, None)
    assert finding["evidence"]["hits"] > 0
    assert min(headroom["distance"] for headroom in finding["evidence"]["headroom"]) == 0


def test_unreachable_code_names_its_callers_and_costs_no_runs(named):
    assert named["orphan"]["status"] == "unreachable"
    assert [caller["function"] for caller in named["orphan"]["evidence"]["callers"]] == ["outer"]
    assert "focused_executions" not in named["orphan"]["evidence"]


def test_what_has_no_code_or_no_check_says_why(named):
    assert [named[name]["status"] for name in ("out", "uncompiled", "style")] == [*["not-built"] * 2, "not-observable"]
    assert named["out"]["reason"] != named["uncompiled"]["reason"]
    assert named["uncompiled"]["file"] == "windows.c"
    assert "deadcode.DeadStores" in named["style"]["reason"]


def test_a_file_that_was_not_compiled_is_never_quoted(done):
    assert not [path for path in done.out.glob("*.*") if b"private_" in path.read_bytes()]


def test_no_secret_of_the_environment_is_written(done):
    assert SECRET not in done.output
    assert not [path for path in done.out.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_msan_is_built_for_the_finding_that_needs_it(project, done):
    assert project.builds() == ["address", "memory", "none"]


@pytest.mark.parametrize(
    ("name", "condition", "report"),
    [
        ("folder", "Running ./keys", "division by zero"),
        ("note", "Condition: detect_leaks=1", "Direct leak of 9 byte"),
        ("text", "Condition: the allocation that the report says fails", "SEGV"),
        ("cell", "Condition: built with MemorySanitizer", "use-of-uninitialized-value"),
    ],
)
def test_replay_provides_the_conditions_that_a_failure_needs(done, named, name, condition, report):
    replayed = vouchfuzz("replay", done.out, named[name]["id"])
    assert replayed.returncode == 1, replayed.stdout
    assert condition in replayed.stdout
    assert report in replayed.stdout


def test_a_crash_in_no_report_is_listed_and_replays(done):
    (crash,) = done.verdicts["other_crashes"]
    assert (crash["function"], crash["harness"]) == ("mixed", "./mixed")
    assert json.loads((done.out / f"{crash['reproducer']}.json").read_text())["harness"] == "./mixed"
    assert "ABRT" in vouchfuzz("replay", done.out, crash["id"]).stdout


def test_replay_refuses_an_id_with_no_reproducer(done, named):
    refused = vouchfuzz("replay", done.out, named["edge"]["id"])
    assert (refused.returncode, len(refused.stdout.splitlines())) == (2, 1)
