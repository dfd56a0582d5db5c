"""Whatever the program does, the campaign goes on, validates a deep bug, and validates nothing by mistake."""

import json

import psutil
import pytest

from benchmarks import restore_fidelity
from fuzzcore.engine.layout import Complaint, Outcome
from fuzzcore.engine.probed import MODE_REASONS
from tests.method.lab import Lab, bug
from tests.suite.markers import SARIF, read_markers
from tests.support import ROOT, audit, write_files

SOURCE = (ROOT / "tests/data/runtime/unruly.c").read_text()
TAGS = {
    "PLAIN": "GOOD LIAR NULL ABRT LEAK HUGE EATS SPIN LOUD",
    "SYSTEM": "GOOD LIAR FORK SHUT FILL ZERO ONES JUNK",
    "UNSTABLE": "GOOD",
}


def run_audit(folder, flavour, executions):
    config = {
        "build": f"$CC $CFLAGS -w -D{flavour} unruly.c $LIB_FUZZING_ENGINE -o fuzz",
        "harnesses": [{"run": "./fuzz", "seeds": "seeds"}],
        "reports": [SARIF],
        "limits": {"memory": "128 MiB", "scratch": "1 MiB"},
    }
    seeds = {f"seeds/{tag}": tag + "\1abcdefghijklmno" for tag in TAGS[flavour].split()}
    write_files(folder, {"unruly.c": SOURCE, "labels.yaml": "{}", "audit.yaml": json.dumps(config), **seeds})
    write_files(folder, {SARIF: json.dumps({"version": "2.1.0", "runs": read_markers(folder)[0]})})
    done = audit(folder / "audit.yaml", "--jobs", 1, "--seed", 1, "--executions", executions, "--budget", "5m")
    assert done.verdicts["audit"]["ended"] == "executions"
    return done


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return run_audit(tmp_path_factory.mktemp("plain"), "PLAIN", 30_000)


def test_the_deep_bug_is_validated_and_a_forged_report_validates_nothing(plain):
    assert [finding["status"] for finding in plain.findings] == ["reached", "validated"]


def test_each_distinct_failure_is_listed_once_among_the_other_crashes(plain):
    tags = [(plain.out / crash["reproducer"]).read_bytes()[:4] for crash in plain.verdicts["other_crashes"]]
    assert sorted(tags) == [b"ABRT", b"EATS", b"HUGE", b"LEAK", b"NULL", b"SPIN"]


def test_none_of_that_needs_a_fork_or_reaches_the_terminal(plain):
    assert [harness["mode"] for harness in plain.verdicts["audit"]["harnesses"]] == ["restore"]
    assert len(plain.output) < 20_000


def test_a_program_that_forks_closes_fills_and_scribbles_leaves_nothing_behind(tmp_path):
    done = run_audit(tmp_path, "SYSTEM", 5000)
    assert [finding["status"] for finding in done.findings] == ["reached", "validated"]
    commands = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
    assert [command for command in commands if str(tmp_path) in " ".join(command)] == []
    assert list(tmp_path.rglob("filler")) == []


def test_a_run_that_scribbles_on_shared_memory_is_singled_out_and_nothing_else_is_lost(tmp_path):
    lab = Lab(tmp_path, {"a.c": f"#define SYSTEM\n{SOURCE}"}, {"every": bug("leak", "every")})
    with lab.session() as session:
        assert session.news(b"GOOD1")
        assert session.run(b"ONES1").outcome.tolist() == [Outcome.CRASH]
        results = session.run(b"GOOD1", b"GOOD2", b"ZERO1", b"GOOD3", b"JUNK\1", b"GOOD4")
        assert (results.outcome == Outcome.CRASH).nonzero()[0].tolist() == [2, 4]
        assert not session.news(b"GOOD1")
        assert session.shared["hits"][lab.goals["every"].line] == 6


def test_a_corpus_covers_the_same_when_restored_as_in_fresh_processes(plain):
    ((_, found),) = restore_fidelity.check(plain.out)
    assert found.inputs > 3
    assert (found.different, found.erratic, found.complaint) == ([], 0, Complaint.NONE)


def test_a_program_that_differs_when_restored_is_forked_and_the_output_says_why(tmp_path):
    done = run_audit(tmp_path, "UNSTABLE", 100)
    (harness,) = done.verdicts["audit"]["harnesses"]
    assert (harness["mode"], harness["mode_reason"]) == ("fork", MODE_REASONS[Complaint.UNSTABLE])
    ((_, found),) = restore_fidelity.check(done.out)
    assert found.different
