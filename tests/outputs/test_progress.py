"""Progress passes between processes through files, and shows in a terminal or a log."""

import math
import re

import pytest

from analyzers.evidence import Status
from pipeline.progress import Progress, Snapshot
from pipeline.render import terminal
from pipeline.verdicts import History
from tests.outputs import samples
from tests.outputs.samples import verdict


@pytest.fixture
def progress(tmp_path, monkeypatch):
    monkeypatch.setattr(terminal, "REFRESH_SECONDS", 0)
    # Or a look that a busy machine makes slow puts off the next.
    monkeypatch.setattr(terminal, "MAX_SHARE", math.inf)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "80")
    return Progress(tmp_path / "progress")


def follow(progress, *events):
    """Follow an audit in which each event happens between two looks."""
    pending = list(events)
    terminal.follow(Progress(progress.folder), lambda: bool(pending) and (pending.pop(0)() or True))


def test_a_stage_is_running_and_then_done_or_failed(progress):
    assert progress.read() == Snapshot()
    with progress.stage("build"):
        assert list(progress.read().running) == ["build"]
    with pytest.raises(KeyError), progress.stage("plan"):
        raise KeyError
    snapshot = progress.read()
    assert (list(snapshot.stages), snapshot.running, snapshot.failed) == (["build"], {}, ("plan",))


def test_jobs_add_up_and_the_furthest_status_wins(progress):
    progress.findings({"a": "a.c:1", "b": "b\udc80"}, {"a": Status.NOT_REACHED, "b": Status.UNREACHABLE})
    Progress(progress.folder).fuzzing("host/0", 2, 60, 100, {"a": Status.VALIDATED})
    Progress(progress.folder).fuzzing("host/1", 3, 60, 50, {"a": Status.REACHED, "b": Status.REACHED})
    snapshot = progress.read()
    assert snapshot.states == {"a": Status.VALIDATED, "b": Status.REACHED}
    assert (snapshot.seconds, snapshot.budget, snapshot.executions) == (3, 60, 150)


def test_a_damaged_file_or_a_folder_that_cannot_be_written_stops_nothing(progress):
    progress.note("kept")
    (progress.folder / "torn.json").write_text('{"type": "jo')
    Progress(progress.folder / "torn.json").note("lost")
    assert progress.read().notes == ("kept",)


def test_a_log_says_each_change_once_and_as_plain_text(progress, capsys):
    follow(
        progress,
        lambda: progress.findings({"a": "a.c:1 \x1b[2J[bold]"}, {"a": Status.NOT_REACHED}),
        lambda: progress.note("::error::restoring"),
        lambda: progress.fuzzing("0", 1, 60, 10, {"a": Status.REACHED}),
        lambda: progress.fuzzing("0", 2, 60, 20, {"a": Status.REACHED}),
        lambda: progress.fuzzing("0", 3, 60, 30, {"a": Status.VALIDATED}),
    )
    lines = [r"\x3a:error::restoring", r"reached: a.c:1 \x1b[2J[bold]", r"validated: a.c:1 \x1b[2J[bold]"]
    assert capsys.readouterr().out.splitlines() == lines


def test_a_quiet_log_has_a_heartbeat(progress, capsys, monkeypatch):
    monkeypatch.setattr(terminal, "HEARTBEAT_SECONDS", 0)
    with progress.stage("fuzz"):
        follow(progress, lambda: progress.fuzzing("0", 2, 60, 5000, {"a": Status.NOT_REACHED}))
    assert capsys.readouterr().out.splitlines()[-1].endswith("58 s left, 2,500 runs/s, 5,000 runs; 1 not-reached")


def test_a_terminal_shows_the_furthest_findings_within_its_height(progress, capsys, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "LINES": "12"}.items():
        monkeypatch.setenv(name, value)
    states = dict.fromkeys(map(str, range(10_000)), Status.NOT_REACHED) | {"9999": Status.VALIDATED}
    with progress.stage("fuzz"):
        follow(progress, lambda: progress.fuzzing("0", 2, 60, 5000, states))
    shown = re.sub(r"\x1b\[[0-9;?]*\w", "", capsys.readouterr().out)
    screen = next(frame for frame in shown.split("\r") if "fuzz" in frame).splitlines()
    assert len(screen) < 12
    assert "58 s left, 2,500 runs/s" in screen[1]
    assert screen[3].split() == ["validated", "9999"]
    assert screen[-1].strip() == "... and 9,993 more"


@pytest.mark.usefixtures("progress")
def test_the_closing_table_of_a_huge_audit_fits_80_columns_and_leads_with_what_is_validated(tmp_path, capsys):
    path = "deep/" * 30 + "file.c"
    findings = [
        verdict(Status.NOT_OBSERVABLE, id=f"{n:012x}", file=path, history=History.UNCHANGED) for n in range(9999)
    ]
    terminal.print_verdicts(samples.audit(tmp_path, [*findings, verdict(Status.VALIDATED, id="abc")]), tmp_path)
    *lines, last = capsys.readouterr().out.splitlines()
    assert len(lines) < 60
    assert max(map(len, lines)) <= 80
    assert lines[2].split() == ["validated", "src/parse.c:11", "out-of-bounds", "abc", "new"]
    assert "/file.c:11" in lines[3]
    assert "1 of 10,000 findings validated" in lines
    assert last.endswith(str(tmp_path / "report.html"))
