"""An audit in a terminal or a log: its progress while it runs, and its verdicts at the end."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from analyzers.evidence import Status
from pipeline.progress import Progress, Snapshot
from pipeline.render import statuses
from pipeline.render.text import counted, duration, one_line, place, printable
from pipeline.verdicts import History, Verdict, Verdicts

# The end of the audit is noticed at once, while the files are read only as often as an eye follows.
POLL_SECONDS = 0.02
REFRESH_SECONDS = 0.2
# With very many findings a refresh is slow, and must not take more of a core than this from fuzzing.
MAX_SHARE = 0.05
# CI services end a job that stays silent, and people wonder sooner than that.
HEARTBEAT_SECONDS = 10.0
# Jobs report twice a second, so a shorter window makes the rate jump.
RATE_SECONDS = 3.0
# More rows than these scroll the summary away; report.html has them all.
MAX_ROWS = 40
MAX_DETAILS = 10
# A finding's label in a log line.
LABEL_WIDTH = 160

_STYLES = {
    Status.VALIDATED: "bold red",
    Status.OTHER_PATH: "magenta",
    Status.REACHED: "yellow",
    Status.NOT_REACHED: "blue",
    Status.UNREACHABLE: "cyan",
    Status.NOT_BUILT: "dim",
    Status.NOT_OBSERVABLE: "dim",
}
_STATUS_WIDTH = max(map(len, Status))


def follow(progress: Progress, running: Callable[[], bool]) -> None:
    """Show progress until `running()` is false."""
    console = _console()
    log, rate = _Log(), _Rate()
    if console.is_interactive:
        spinner = Spinner("dots" if console.encoding == "utf-8" else "line")
        with Live(console=console, auto_refresh=False, transient=True, redirect_stderr=False) as live:
            for snapshot in _snapshots(progress, running):
                _say(console, *log.milestones(snapshot))
                live.update(_screen(snapshot, rate.update(snapshot), spinner, console.height), refresh=True)
        return
    last_said = time.monotonic()
    for snapshot in _snapshots(progress, running):
        lines = [*log.milestones(snapshot), *log.starts(snapshot), *log.changes(snapshot)]
        speed = rate.update(snapshot)
        if not lines and time.monotonic() - last_said >= HEARTBEAT_SECONDS:
            parts = (_activity(snapshot), _pace(snapshot, speed), _tally(snapshot).plain)
            lines = ["; ".join(filter(None, parts))]
        if lines:
            _say(console, *lines)
            last_said = time.monotonic()


def print_verdicts(verdicts: Verdicts, out: Path) -> None:
    """The closing table. The summary comes last, where it stays on the screen."""
    console = _console()
    ordered = statuses.by_urgency(verdicts.findings)
    if ordered:
        _say(console, "")
        console.print(_table(ordered[:MAX_ROWS], statuses.is_rerun(verdicts), console.width))
        _more(console, len(ordered) - MAX_ROWS)
    reproduced = [verdict for verdict in ordered if verdict.replay]
    for verdict in reproduced[:MAX_DETAILS]:
        title = printable(f"{verdict.bug_class} at {place(verdict.file, verdict.line)}")
        _say(console, "", Text.assemble((verdict.status, _STYLES[verdict.status]), f" {title}"), f"  {verdict.replay}")
    _more(console, len(reproduced) - MAX_DETAILS)
    if crashes := verdicts.other_crashes:
        _say(console, "", Text(f"{counted(len(crashes), 'other crash', 'other crashes')}, in no report:", "bold"))
        _say(console, *(f"  {c.id}  {c.kind} at {place(c.file, c.line)}" for c in crashes[:MAX_DETAILS]))
        _more(console, len(crashes) - MAX_DETAILS)
    if gone := verdicts.no_longer_reported:
        _say(console, "", Text(f"{statuses.NO_LONGER_REPORTED}:", "bold"))
        _say(console, *(f"  {v.id}  {v.bug_class} at {place(v.file, v.line)}" for v in gone[:MAX_DETAILS]))
        _more(console, len(gone) - MAX_DETAILS)
    _say(console, "", Text(statuses.headline(verdicts), "bold"))
    for status, count in statuses.tally(verdict.status for verdict in ordered).items():
        name = (status.ljust(_STATUS_WIDTH), _STYLES[status])
        _say(console, Text.assemble(f"{count:>7,} ", name, f"  {statuses.MEANINGS[status]}"))
    for sentence in filter(None, (statuses.changes(verdicts), statuses.effort(verdicts.audit))):
        console.print(Text(printable(sentence)))
    _say(console, f"Evidence and what to do next: {out / 'report.html'}")


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


def _say(console: Console, *lines: str | Text) -> None:
    """Print lines unwrapped, so that paths and commands can be copied."""
    for line in lines:
        console.print(Text(printable(line)) if isinstance(line, str) else line, soft_wrap=True)


def _more(console: Console, hidden: int) -> None:
    if hidden > 0:
        _say(console, Text(f"... and {hidden:,} more in the report", "dim"))


def _table(findings: list[Verdict], rerun: bool, width: int) -> Table:
    rows = [
        [
            Text(verdict.status, _STYLES[verdict.status]),
            Text(verdict.bug_class),
            Text(one_line(verdict.id, LABEL_WIDTH), "dim"),
            *([Text("" if verdict.history is History.UNCHANGED else verdict.history, "bold")] if rerun else []),
        ]
        for verdict in findings
    ]
    titles = ["Status", "Class", "Id", *(["Change"] if rerun else [])]
    taken = sum(max(len(title), *(len(row[n]) for row in rows)) + 2 for n, title in enumerate(titles))
    room = max(width - taken, len("Location"))
    table = Table(titles[0], "Location", *titles[1:], box=None, pad_edge=False)
    for verdict, row in zip(findings, rows, strict=True):
        # The end of a path says more than its start.
        where = printable(" ".join(place(verdict.file, verdict.line).split()))
        table.add_row(row[0], Text(where if len(where) <= room else "..." + where[3 - room :]), *row[1:])
    return table


def _snapshots(progress: Progress, running: Callable[[], bool]) -> Iterator[Snapshot]:
    due = 0.0
    while running():
        if (started := time.monotonic()) >= due:
            yield progress.read()
            due = started + max(REFRESH_SECONDS, (time.monotonic() - started) / MAX_SHARE)
        time.sleep(POLL_SECONDS)
    yield progress.read()


class _Rate:
    """Runs a second over the last few seconds of fuzzing."""

    def __init__(self) -> None:
        self._samples = deque([(0.0, 0)])

    def update(self, snapshot: Snapshot) -> float:
        if snapshot.seconds > self._samples[-1][0]:
            self._samples.append((snapshot.seconds, snapshot.executions))
        while len(self._samples) > 2 and snapshot.seconds - self._samples[1][0] >= RATE_SECONDS:
            self._samples.popleft()
        (start, first), (end, last) = self._samples[0], self._samples[-1]
        return max(0, last - first) / (end - start) if end > start else 0.0


class _Log:
    """Turns snapshots into lines, each said once."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._states: dict[str, Status] = {}

    def milestones(self, snapshot: Snapshot) -> list[str]:
        done = [f"{name}: done in {duration(seconds)}" for name, seconds in snapshot.stages.items()]
        return self._new([*done, *(f"{name}: failed" for name in snapshot.failed), *snapshot.notes])

    def starts(self, snapshot: Snapshot) -> list[str]:
        return self._new([f"{name}: started" for name in snapshot.running])

    def changes(self, snapshot: Snapshot) -> list[str]:
        before, self._states = self._states, snapshot.states
        moved = [
            key
            for key, status in snapshot.states.items()
            if statuses.RANK[status] < statuses.RANK[before.get(key, Status.NOT_REACHED)]
        ]
        moved.sort(key=lambda key: statuses.RANK[snapshot.states[key]])
        lines = [f"{snapshot.states[key]}: {_label(snapshot, key)}" for key in moved[:MAX_ROWS]]
        if len(moved) > MAX_ROWS:
            lines.append(f"... and {len(moved) - MAX_ROWS:,} more")
        return lines

    def _new(self, lines: list[str]) -> list[str]:
        fresh = [line for line in lines if line not in self._said]
        self._said.update(fresh)
        return fresh


def _label(snapshot: Snapshot, key: str) -> str:
    return one_line(snapshot.labels.get(key, key), LABEL_WIDTH)


def _activity(snapshot: Snapshot) -> str:
    return ", ".join(f"{name} ({duration(seconds)})" for name, seconds in snapshot.running.items()) or "waiting"


def _pace(snapshot: Snapshot, rate: float) -> str:
    if not snapshot.budget:
        return ""
    left = duration(max(0.0, snapshot.budget - snapshot.seconds))
    return f"{left} left, {rate:,.0f} runs/s, {counted(snapshot.executions, 'run')}"


def _tally(snapshot: Snapshot) -> Text:
    counts = statuses.tally(snapshot.states.values())
    return Text(", ").join(Text(f"{count:,} {status}", _STYLES[status]) for status, count in counts.items())


def _screen(snapshot: Snapshot, rate: float, spinner: Spinner, height: int) -> RenderableType:
    def line(*parts: str | Text | tuple[str, str]) -> Text:
        return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")

    spinner.update(text=line((one_line(_activity(snapshot), LABEL_WIDTH), "bold")))
    rows: list[RenderableType] = [spinner]
    if snapshot.budget:
        pace = Table.grid(padding=(0, 1))
        pace.add_row(ProgressBar(snapshot.budget, snapshot.seconds, width=20), line(_pace(snapshot, rate)))
        rows.append(pace)
    if snapshot.states:
        rows.append(line(_tally(snapshot)))
    # One line is kept for "more", and one for the cursor.
    room = max(0, min(MAX_ROWS, height - len(rows) - 2))
    ordered = sorted(snapshot.states.items(), key=lambda item: statuses.RANK[item[1]])
    for key, status in ordered[:room]:
        rows.append(line("  ", (status.ljust(_STATUS_WIDTH), _STYLES[status]), " ", _label(snapshot, key)))
    if len(ordered) > room:
        rows.append(line((f"  ... and {len(ordered) - room:,} more", "dim")))
    return Group(*rows)
