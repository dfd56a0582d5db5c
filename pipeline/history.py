"""How this audit compares with the last one into the same folder."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from fuzzcore.engine.setup import Setup
from fuzzcore.engine.vault import Vault
from fuzzcore.files import digest, save
from pipeline.replay import still_failing
from pipeline.run import Run
from pipeline.store import load_or
from pipeline.verdicts import History, Verdict

GONE = "No report has this finding any more, and its reproducer no longer fails."
MOVED = "Its earlier reproducer still fails in the same function, but no longer as the report says."


@functools.cache
def shown(file: str | None, folder: str) -> str | None:
    """Relative to the folder if it lies inside it."""
    return str(Path(file).relative_to(folder)) if file and Path(file).is_relative_to(folder) else file


def code(setup: Setup) -> dict[str, str]:
    """For each finding, a hash of its function that does not change when lines only move."""
    shapes: dict[int, str] = {}
    found = {}
    for goal in setup.plan.goals:
        function = goal.aim[-1].frames[-1][0][0]
        if function not in shapes:
            body = setup.program.functions[function]
            shapes[function] = digest(body.successors, [(op.kind, op.callee, op.constants) for op in body.ops])
        found[setup.plan.id_of(goal)] = shapes[function]
    return found


def earlier_code(run: Run) -> Mapping[str, str]:
    return load_or(run.store.work / "code.json", dict[str, str], None) or {}


def remember_code(run: Run, setup: Setup) -> None:
    save(run.store.work / "code.json", code(setup))


def compare(run: Run, setup: Setup, verdicts: Sequence[Verdict]) -> tuple[tuple[Verdict, ...], tuple[Verdict, ...]]:
    """The verdicts with their history, and the fixed findings that no report has any more.

    A reproducer also stops matching when a report is stale, and an analyzer drops findings for reasons of its own. So
    a finding is fixed only if its reproducer has been run, and did not fail.
    """
    previous = run.store.previous()
    earlier = {verdict.id: verdict for verdict in previous.findings} if previous else {}
    now = {verdict.id: verdict for verdict in verdicts}
    lost = [
        (earlier[stored.id], stored)
        for stored in Vault(run.store.out, run.folder).stored()
        if stored.id in earlier
        and earlier[stored.id].reproducer
        and not (stored.id in now and now[stored.id].reproducer)
    ]
    failing = still_failing(run, setup, lost)

    def marked(verdict: Verdict) -> Verdict:
        before = earlier.get(verdict.id)
        if before is None or (verdict.reproducer and not before.reproducer):
            return replace(verdict, history=History.NEW)
        if failing.get(verdict.id):
            return replace(verdict, history=History.UNCHANGED, reason=f"{verdict.reason} {MOVED}")
        return replace(verdict, history=History.FIXED if verdict.id in failing else History.UNCHANGED)

    fixed = (earlier[name] for name, fails in failing.items() if not fails and name not in now)
    blank = dict.fromkeys(["reproducer", "replay", "seconds", "executions"])
    gone = tuple(replace(verdict, history=History.FIXED, reason=GONE, validated=False, **blank) for verdict in fixed)
    return tuple(map(marked, verdicts)), gone
