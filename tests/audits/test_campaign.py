"""How a campaign is bounded, repeated and shared between jobs."""

import json

from tests.audits.support import ENTRY, HEADERS, OUTPUTS, Project, luigi, statuses

TIMES = ("seconds", "sanitizer_report", "last_progress")


def untimed(value):
    """Less what depends on the clock and on addresses."""
    if isinstance(value, dict):
        return {key: untimed(item) for key, item in value.items() if key not in TIMES}
    return list(map(untimed, value)) if isinstance(value, list) else value


def test_one_seed_gives_the_same_verdicts_and_reproducers_through_either_command(parser):
    findings, reproducers = parser.audit().findings, parser.reproducers()
    assert statuses(findings) == ["validated", "validated", "reached"]
    parser.forget()
    options = ("--jobs", 1, "--seed", 1, "--executions", 20_000, "--local-scheduler")
    status, output = luigi("--module", "pipeline", "Audit", "--config", parser.config, *options)
    assert status == 0, output
    assert all((parser.out / name).exists() for name in OUTPUTS)
    assert untimed(json.loads((parser.out / "verdicts.json").read_text())["findings"]) == untimed(findings)
    assert parser.reproducers() == reproducers


def test_two_jobs_share_the_limit_on_runs_and_one_corpus(parser):
    done = parser.audit("--jobs", 2, "--executions", 40_001)
    summary = done.verdicts["audit"]
    assert (summary["jobs"], summary["executions"], summary["ended"]) == (2, 40_001, "executions")
    assert statuses(done.findings) == ["validated", "validated", "reached"]
    assert len(list(parser.out.glob("corpus/*"))) == 1


def test_an_audit_whose_seeds_all_crash_goes_on_and_ends_once_all_is_decided(tmp_path):
    source = f"""{HEADERS}volatile int sink;
{ENTRY} {{
    if (size && data[0] == 'A') abort();
    if (size > 1 && data[0] == 'B')
        sink = 1 / data[1]; //! validated division-by-zero
    return 0;
}}"""
    files = {"fuzz.c": source, "seeds/a": "A1", "seeds/b": "A2"}
    project = Project(tmp_path, files, harnesses=[{"run": "./fuzz", "seeds": "seeds"}])
    done = project.audit("--executions", 10**12, "--budget", "1h")
    assert (statuses(done.findings), done.verdicts["audit"]["ended"]) == (["validated"], "decided")
    assert [crash["kind"] for crash in done.verdicts["other_crashes"]] == ["ABRT"]
    assert project.builds() == ["address", "none"]


def test_a_program_that_finishes_no_run_is_a_failure(tmp_path):
    source = f"{HEADERS}volatile int one = 1;\n{ENTRY} {{\n if (one) abort();\n return 1 / one; //! not-reached any\n}}"
    project = Project(tmp_path, {"fuzz.c": source})
    done = project.audit("--executions", 200)
    assert done.status == 3
    assert "no run of the program finished" in done.output
    assert not (project.out / "verdicts.json").exists()


def test_findings_that_no_check_can_show_need_no_sanitizer_and_no_fuzzing(tmp_path):
    project = Project(tmp_path, {"fuzz.c": f"{HEADERS}{ENTRY} {{\n return 0; //! not-observable none\n}}"})
    done = project.audit()
    assert (done.status, statuses(done.findings), done.verdicts["audit"]["executions"]) == (0, ["not-observable"], 0)
    assert project.builds() == ["none"]
