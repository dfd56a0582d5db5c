"""How this audit compares with the last one into the same folder."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from fuzzcore.engine.setup import Setup
from fuzzcore.engine.vault import Proof
from fuzzcore.files import digest, load, save
from pipeline.run import Run
from pipeline.verdicts import History, Verdict


def shown(file: str | None, run: Run) -> str | None:
    """Relative to the source tree if it lies inside it."""
    inside = file is not None and Path(file).is_relative_to(run.config.source)
    return str(Path(str(file)).relative_to(run.config.source)) if inside else file


def code(setup: Setup) -> dict[str, str]:
    """For each finding, a hash of its function that does not change when lines only move."""
    shapes: dict[int, str] = {}
    found = {}
    for goal in setup.plan.goals:
        function = goal.aim[-1].frames[-1][0][0]
        if function not in shapes:
            body = setup.program.functions[function]
            shapes[function] = digest(body.successors, [(op.kind, op.callee, op.constants) for op in body.ops])
        found[setup.plan.targets[goal.target].finding.id] = shapes[function]
    return found


def earlier_code(run: Run) -> dict[str, str]:
    path = run.store.work / "code.json"
    return load(path, dict[str, str]) if path.exists() else {}


def remember_code(run: Run, setup: Setup) -> None:
    save(run.store.work / "code.json", code(setup))


def compare(verdict: Verdict, before: Verdict | None) -> Verdict:
    if before is None or (verdict.reproducer and not before.reproducer):
        return replace(verdict, history=History.NEW)
    return replace(
        verdict, history=History.FIXED if before.reproducer and not verdict.reproducer else History.UNCHANGED
    )


def no_longer_reported(
    earlier: Sequence[Verdict], reported: Collection[str], stored: Mapping[str, Proof], proofs: Sequence[Proof]
) -> tuple[Verdict, ...]:
    """An analyzer drops a finding once its bug is fixed, but also for reasons of its own, so the reproducer decides.

    One that needs its finding's own check or failing allocation cannot be run without the finding, and is left out.
    """
    failing = {proof.signature for proof in proofs}
    gone = [(verdict, stored[verdict.id]) for verdict in earlier if verdict.id in stored and verdict.id not in reported]
    blank = {"reproducer": None, "replay": None, "seconds": None, "executions": None, "validated": False}
    reason = "No report has this finding any more, and its reproducer no longer fails."
    return tuple(
        replace(verdict, history=History.FIXED, reason=reason, **blank)
        for verdict, proof in gone
        if proof.signature not in failing and not (proof.conditions.flagged or proof.conditions.failing)
    )
