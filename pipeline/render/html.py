"""`report.html`: one file that works offline.

The summary is rendered here. Findings travel as JSON and the page's script draws only those in view, so that ten
thousand open at once. The script sets nothing but text, and the page's policy lets no other script run.
"""

import base64
import functools
import hashlib
import os
import re
import zlib
from collections.abc import Mapping
from datetime import datetime
from importlib import resources
from pathlib import Path
from urllib.parse import quote

import jinja2
import msgspec

from analyzers.evidence import Rung
from analyzers.model import Finding, Frame
from pipeline.render import excerpts, plot, statuses
from pipeline.render.advice import Words, advise, next_steps
from pipeline.render.text import counted, duration, place, visible
from pipeline.verdicts import OtherCrash, Verdict, Verdicts

# Lines shown on each side of a finding, and of the branch that blocks the way to it.
CONTEXT, BRANCH_CONTEXT = 5, 2
# Enough for three deep stacks; verdicts.json has the whole text.
MAX_REPORT_LINES = 150
MAX_TEXT = 4000
# Findings that the page draws, or unpacks, at a time: several screens, and still instant.
PAGE = 200

# The map of shadow memory and its legend are half of an ASan report, and `replay` shows them.
_SHADOW = re.compile(r"^Shadow bytes around the buggy address:.*", re.DOTALL | re.MULTILINE)


def render(verdicts: Verdicts, findings: Mapping[str, Finding], out: Path) -> bytes:
    sources = excerpts.Sources(Path(verdicts.audit.source))
    steps = next_steps(verdicts)
    ordered = statuses.by_urgency(verdicts.findings)
    details = [
        _packed([_details(v, findings.get(v.id), verdicts, sources, out) for v in ordered[at : at + PAGE]], at > 0)
        for at in range(0, len(ordered), PAGE)
    ]
    data = {
        "findings": [_row(verdict) for verdict in ordered],
        "details": details,
        "page": PAGE,
        "crashes": [_crash(crash, out) for crash in verdicts.other_crashes],
        "sources": sources.read(),
        "steps": [step.ids for step in steps],
        "rerun": statuses.is_rerun(verdicts),
        "context": CONTEXT,
        "branchContext": BRANCH_CONTEXT,
    }
    templates = resources.files(__package__) / "templates"
    style, script = ((templates / name).read_text("utf-8") for name in ("report.css", "report.js"))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"duration": duration, "counted": counted, "visible": visible, "digits": "{:,}".format}
    page = environment.from_string((templates / "report.html").read_text("utf-8")).render(
        verdicts=verdicts,
        audit=verdicts.audit,
        project=Path(verdicts.audit.source).name,
        started=_date(verdicts.audit.started),
        statuses=statuses,
        counts=statuses.tally(verdict.status for verdict in ordered),
        steps=steps,
        plot=plot,
        place=place,
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; img-src data:; "
        "base-uri 'none'; form-action 'none'",
        # Without `<`, nothing in the data can end its script element.
        data=msgspec.json.encode(data).replace(b"<", b"\\u003c").decode(),
    )
    return page.encode()


def _row(verdict: Verdict) -> dict[str, object]:
    """What the list shows, filters and searches."""
    functions = dict.fromkeys(frame.function or "" for rung in verdict.evidence.ladder for frame in rung.frames)
    return {
        **_identity(verdict),
        "status": verdict.status,
        "history": verdict.history,
        "message": _text(verdict.message),
        "tool": _text(verdict.tool),
        "rule": _text(verdict.rule),
        "report": _text(verdict.report),
        "functions": _text(" ".join(functions)),
    }


def _packed(details: list[dict[str, object]], compress: bool) -> object:
    """Details are nine tenths of the data, and a browser takes as long to open a page as the page is large."""
    return base64.b64encode(zlib.compress(msgspec.json.encode(details), 3)).decode() if compress else details


def _details(
    verdict: Verdict, finding: Finding | None, verdicts: Verdicts, sources: excerpts.Sources, out: Path
) -> dict[str, object]:
    evidence = verdict.evidence
    if verdict.compiled:
        sources.want(verdict.file, verdict.line, CONTEXT)
    if branch := evidence.blocking_branch:
        sources.want(branch.file, branch.line, BRANCH_CONTEXT)
    rung_frames = [frame for rung in evidence.ladder for frame in rung.frames]
    for frame in (*rung_frames, *evidence.callers, *(variable.frame for variable in evidence.variables)):
        sources.want(frame.file, frame.line)
    reported = [Rung(state.role, state.frames, 0) for state in finding.states] if finding else []
    shown = {
        **_reproduction(verdict, verdict.matched_frame, out),
        "reason": _text(verdict.reason),
        "compiled": verdict.compiled,
        "advice": _words(advise(verdict, verdicts.audit).words),
        "found": verdict.seconds is not None
        and f"{duration(verdict.seconds)} of fuzzing and {counted(verdict.executions or 0, 'run')}",
        "hits": evidence.hits,
        "hitsInState": evidence.hits_in_state,
        "focused": evidence.focused_executions,
        "measured": bool(evidence.ladder),
        "ladder": [(r.role, r.depth, [_frame(frame) for frame in r.frames]) for r in evidence.ladder or reported],
        "branch": branch and _frame(branch),
        # As text, since JavaScript's numbers lose the low bits of a 64-bit value.
        "headroom": [(_text(room.measure), f"{room.distance:,}") for room in evidence.headroom],
        "variables": [
            (_frame(v.frame), v.frame.column, v.pointer, f"{v.lowest:,}", f"{v.highest:,}", v.ranges)
            for v in evidence.variables
        ],
        "callers": [_frame(frame) for frame in evidence.callers],
        "crashes": verdict.crashes,
    }
    return {key: value for key, value in shown.items() if value}


def _crash(crash: OtherCrash, out: Path) -> dict[str, object]:
    frame = Frame(crash.function, crash.file, crash.line)
    names = {"kind": _text(crash.kind), "function": _text(crash.function)}
    return {**_identity(crash), **_reproduction(crash, frame, out), **names}


def _identity(entry: Verdict | OtherCrash) -> dict[str, object]:
    return {"id": entry.id, "class": entry.bug_class, "file": visible(entry.file or ""), "line": entry.line}


def _reproduction(entry: Verdict | OtherCrash, matched: Frame | None, out: Path) -> dict[str, object]:
    shown: dict[str, object] = {
        "harness": _text(entry.harness),
        "conditions": _words(entry.conditions),
        "replay": _text(entry.replay),
    }
    if entry.reproducer:
        shown["reproducer"] = visible(entry.reproducer)
        shown["href"] = "./" + quote(os.fsencode(entry.reproducer))
        shown["bytes"] = excerpts.reproducer(out / entry.reproducer)
    if entry.sanitizer_report:
        lines = _report_lines(entry.sanitizer_report)
        shown["sanitizer"] = lines
        shown["marked"] = _marked(lines, matched)
    return shown


def _report_lines(report: str) -> list[str]:
    lines = [_text(line) for line in _SHADOW.sub("", report).strip().split("\n") if set(line) != {"="}]
    return lines if len(lines) <= MAX_REPORT_LINES else [*lines[:MAX_REPORT_LINES], "…"]


def _marked(lines: list[str], frame: Frame | None) -> list[int]:
    """The index of the first stack frame at `frame`, or else of the first line that names its place."""
    if frame is None or not frame.file or not frame.line:
        return []
    where = f"{visible(frame.file)}:{frame.line}"
    pattern = re.compile(rf"(?:^|[\s/]){re.escape(where)}(?!\d)")
    hits = [index for index, line in enumerate(lines) if where in line and pattern.search(line)]
    return ([index for index in hits if lines[index].lstrip().startswith("#")] or hits)[:1]


def _frame(frame: Frame) -> tuple[str, str, int | None]:
    return _text(frame.function), visible(frame.file or ""), frame.line


def _words(words: Words) -> list[str]:
    return [_text(word) for word in words]


@functools.lru_cache(maxsize=1 << 14)
def _text(text: str | None) -> str:
    if not text:
        return ""
    return visible(text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…")


def _date(started: str) -> str:
    return f"{datetime.fromisoformat(started):%Y-%m-%d %H:%M} UTC"


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
