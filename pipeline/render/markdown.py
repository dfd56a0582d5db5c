"""`summary.md`, for a CI job's summary page."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pipeline.render import statuses
from pipeline.render.advice import Words, advise, next_steps
from pipeline.render.text import one_line, place
from pipeline.verdicts import Verdicts

# With four tables of these sizes the page stays under GitHub's limit of 1 MiB.
MAX_ROWS = 50
MAX_TEXT = 400


def render(verdicts: Verdicts) -> bytes:
    return ("\n\n".join(_blocks(verdicts)) + "\n").encode()


def _blocks(verdicts: Verdicts) -> Iterator[str]:
    ordered = statuses.by_urgency(verdicts.findings)
    rerun = statuses.is_rerun(verdicts)
    yield f"## vouchfuzz: {statuses.headline(verdicts)}"
    yield " ".join(filter(None, (statuses.effort(verdicts.audit), statuses.changes(verdicts))))
    if ordered:
        counts = statuses.tally(verdict.status for verdict in ordered)
        rows = [(status, f"{count:,}", statuses.MEANINGS[status]) for status, count in counts.items()]
        yield _table(("Status", "Findings", "Meaning"), rows, len(rows))
    if steps := next_steps(verdicts):
        yield "### What to do next"
        yield "\n".join(f"{number}. {_words(step.words)}" for number, step in enumerate(steps, 1))

    def state(status: str, history: str) -> str:
        return f"{status}, {history}" if rerun else status

    if reproduced := [verdict for verdict in ordered if verdict.reproducer]:
        yield "### Findings with a reproducer"
        yield _table(
            ("Status", "Location", "Class", "Message", "Replay"),
            (
                (
                    state(v.status, v.history),
                    _code(place(v.file, v.line)),
                    v.bug_class,
                    *map(_code, (v.message, v.replay)),
                )
                for v in reproduced[:MAX_ROWS]
            ),
            len(reproduced),
        )
    if crashes := verdicts.other_crashes:
        yield "### Other crashes"
        yield _table(
            ("Kind", "Location", "Function", "Replay"),
            (tuple(map(_code, (c.kind, place(c.file, c.line), c.function, c.replay))) for c in crashes[:MAX_ROWS]),
            len(crashes),
        )
    if gone := verdicts.no_longer_reported:
        yield f"### {statuses.NO_LONGER_REPORTED}"
        fixed = ((_code(place(v.file, v.line)), v.bug_class, _code(v.message)) for v in gone[:MAX_ROWS])
        yield _table(("Location", "Class", "Message"), fixed, len(gone))
    if others := [verdict for verdict in ordered if not verdict.reproducer]:
        yield f"<details><summary>Findings without a reproducer ({len(others):,})</summary>"
        yield _table(
            ("Status", "Location", "Class", "Next"),
            (
                (
                    state(v.status, v.history),
                    _code(place(v.file, v.line)),
                    v.bug_class,
                    _words(advise(v, verdicts.audit).words),
                )
                for v in others[:MAX_ROWS]
            ),
            len(others),
        )
        yield "</details>"
        yield f"{statuses.CAUTION} The evidence for each finding is in `report.html`."


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]], total: int) -> str:
    def cell(text: str) -> str:
        # A pipe ends a cell even inside code, and parsers disagree on one that follows a backslash.
        return text.replace("\\|", "\\ |").replace("|", "\\|")

    lines = [f"| {' | '.join(map(cell, row))} |" for row in (titles, ["---"] * len(titles), *rows)]
    if total > MAX_ROWS:
        lines.append(f"\n{total - MAX_ROWS:,} more are in `report.html`.")
    return "\n".join(lines)


def _words(words: Words) -> str:
    return "".join(_code(part) if index % 2 else part for index, part in enumerate(words))


def _code(text: str | None) -> str:
    """A code span: the one place where Markdown leaves markup, links, @mentions and #references alone."""
    line = one_line(text or "", MAX_TEXT)
    if "`" not in line:
        return f"`{line}`" if line else ""
    fence = "`" * (1 + max(map(len, re.findall("`+", line))))
    return f"{fence} {line} {fence}"
