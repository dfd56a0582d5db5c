"""From the jobs' evidence and proofs to one verdict for each reported result."""

import functools
import shlex
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from analyzers.evidence import Evidence, Status, merge
from analyzers.graph import CallGraph
from analyzers.model import Frame
from analyzers.plan import Goal
from analyzers.target import Target
from fuzzcore.engine.ledger import JobReport
from fuzzcore.engine.setup import Setup
from fuzzcore.engine.vault import Proof
from fuzzcore.files import load
from pipeline import history, statuses, totals
from pipeline.ingest import Ingested, SourceTree
from pipeline.proofs import settle_proofs
from pipeline.run import Run
from pipeline.shard import await_shards
from pipeline.stages import load_setup
from pipeline.verdicts import FORMAT, OtherCrash, Summary, Verdict, Verdicts


def triage(run: Run, jobs: int) -> Verdicts:
    await_shards(run)
    setup = load_setup(run)
    reports = [load(path, JobReport) for path in sorted(run.folder.glob("jobs/*.json"))]
    writer = _Writer(run, setup, reports, settle_proofs(run, setup, jobs))
    goals = {goal.target: goal for goal in setup.plan.goals}
    verdicts = [writer.verdict(target, goals.get(number)) for number, target in enumerate(setup.plan.targets)]
    findings, gone = history.compare(run, setup, verdicts)
    history.remember_code(run, setup)
    return Verdicts(FORMAT, findings, writer.other_crashes, _summary(run, reports), gone)


def _summary(run: Run, reports: Sequence[JobReport]) -> Summary:
    config = run.config
    return Summary(
        version=version("vouchfuzz"),
        started=run.started,
        source=config.source,
        budget=config.budget,
        seconds=round(max((report.seconds for report in reports), default=0.0), 3),
        executions=sum(report.executions for report in reports),
        jobs=len(reports) or config.jobs,
        seed=run.seed,
        ended="interrupted" if run.stop_request.exists() else totals.ending(reports),
        left_out=load(run.result("ingest"), Ingested).left_out,
        harnesses=totals.harnesses(reports),
        timeline=totals.timeline(reports),
        stages={name: round(seconds, 3) for name, seconds in run.progress.read().stages.items()},
        python_share=totals.python_share(reports),
    )


class _Writer:
    def __init__(self, run: Run, setup: Setup, reports: Sequence[JobReport], proofs: Sequence[Proof]) -> None:
        self.run, self.setup, self.reports = run, setup, reports
        self.proofs = {proof.id: proof for proof in proofs}
        self.compiled = frozenset(setup.program.files)
        self.prebuilt = sorted({name for harness in setup.fuzzing.harnesses for name in harness.prebuilt})
        self.shown = functools.partial(history.shown, folder=run.config.source)
        self.resolve = functools.cache(SourceTree(Path(run.config.source)).resolve)
        self.other_crashes = tuple(self._other_crash(proof) for proof in proofs if not proof.status)
        self.crashes_at = defaultdict(list)
        for crash in self.other_crashes:
            self.crashes_at[crash.file, crash.line].append(crash.id)

    @functools.cached_property
    def everything(self) -> CallGraph:
        return CallGraph(self.setup.program, range(len(self.setup.program.units)))

    def verdict(self, target: Target, goal: Goal | None) -> Verdict:
        finding = target.finding
        proof, compiled = self.proofs.get(finding.id), target.file in self.compiled
        gathered = [report.evidence[finding.id] for report in self.reports if finding.id in report.evidence]
        evidence = functools.reduce(merge, gathered) if gathered else Evidence()
        status = proof.status if proof and proof.status else Status.REACHED if evidence.hits else None
        status = status or statuses.static_status(target, goal)
        if status == Status.UNREACHABLE and goal:
            evidence = Evidence(callers=statuses.callers(goal, self.everything))
        evidence = self._evidence(evidence, status)
        file = self.shown(target.file) if compiled else self.resolve(target.file)
        return Verdict(
            id=finding.id,
            report=finding.report,
            tool=finding.tool,
            rule=finding.rule,
            bug_class=finding.bug_class,
            file=file,
            line=target.line,
            message=finding.message,
            validated=status == Status.VALIDATED,
            status=status,
            reproducer=proof.path if proof else None,
            seconds=proof.seconds if proof else None,
            executions=totals.executions_until(proof, self.reports) if proof else None,
            reason=statuses.reason(status, target, evidence, proof, [] if compiled else self.prebuilt),
            compiled=compiled,
            harness=proof.harness if proof else None,
            conditions=proof.conditions.describe() if proof else (),
            sanitizer_report=proof.report if proof else None,
            matched_frame=self._frame(proof.frame) if proof and proof.frame else None,
            replay=self._replay(proof) if proof else None,
            evidence=evidence,
            crashes=tuple(self.crashes_at.get((file, target.line), ()) if file else ()),
        )

    def _evidence(self, evidence: Evidence, status: Status) -> Evidence:
        """With the paths that users know. A validated finding has been through all its states, whoever saw it."""
        done, branch = status == Status.VALIDATED, evidence.blocking_branch
        return replace(
            evidence,
            ladder=tuple(
                replace(
                    rung, frames=tuple(map(self._frame, rung.frames)), depth=len(rung.frames) if done else rung.depth
                )
                for rung in evidence.ladder
            ),
            blocking_branch=self._frame(branch) if branch and not done else None,
            headroom=() if done else evidence.headroom,
            variables=tuple(replace(variable, frame=self._frame(variable.frame)) for variable in evidence.variables),
            callers=tuple(map(self._frame, evidence.callers)),
        )

    def _frame(self, frame: Frame) -> Frame:
        return replace(frame, file=self.shown(frame.file), module=None)

    def _replay(self, proof: Proof) -> str:
        return shlex.join(["vouchfuzz", "replay", self.run.config.out, proof.id])

    def _other_crash(self, proof: Proof) -> OtherCrash:
        frame = self._frame(proof.frame or Frame())
        return OtherCrash(
            id=proof.id,
            kind=proof.kind,
            bug_class=proof.bug_class,
            function=frame.function,
            file=frame.file,
            line=frame.line,
            harness=proof.harness,
            reproducer=proof.path,
            conditions=proof.conditions.describe(),
            sanitizer_report=proof.report,
            replay=self._replay(proof),
        )
