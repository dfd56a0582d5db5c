"""One shard of the campaign: as many jobs as this machine was given, until the deadline that all shards share."""

import functools
import os
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from analyzers.evidence import Status
from analyzers.model import Origin
from fuzzcore.engine.ledger import Job, JobReport
from fuzzcore.engine.setup import Setup, workshop
from fuzzcore.files import digest, save
from fuzzcore.seeds import companions, read_dictionary, read_seeds
from pipeline import history
from pipeline.processes import in_parallel, on_interrupt
from pipeline.render.text import place
from pipeline.run import Run
from pipeline.stages import load_setup
from pipeline.statuses import static_status

# A shard that starts after the deadline, in place of a lost one, still runs the corpus to gather its evidence.
LATE_SECONDS = 3.0
# A finding's share of the time is multiplied by this if it is known to have happened, if it is new, and if its code is.
BOOST = 2.0


def fuzz_shard(run: Run, shard: int, jobs: int, tell: Callable[[float, str], None]) -> None:
    """`tell` is given the fraction of the budget that is spent, and a line about it."""
    setup = load_setup(run)
    targets, goals = setup.plan.targets, {goal.target: goal for goal in setup.plan.goals}
    labels = {t.finding.id: f"{place(history.shown(t.file, run), t.line)} {t.finding.bug_class}" for t in targets}
    states = {t.finding.id: static_status(t, goals.get(number)) for number, t in enumerate(targets)}
    run.progress.findings(labels, states)
    if not goals:
        return
    from fuzzcore.engine.batches import warm_up

    warm_up()
    head_start = _head_start(run) if run.config.shards > 1 else 0.0
    attempt, limit, total = secrets.token_hex(3), run.config.executions, run.config.shards * jobs
    works = []
    for number in range(jobs):
        job = Job(
            name=f"{shard}-{number}-{attempt}",
            seed=int(digest(run.seed, shard, number), 16),
            budget=run.config.budget,
            executions=limit and max(limit // total, 1),
            has_peers=total > 1,
            out=run.store.out,
            run=run.folder,
            head_start=head_start,
        )
        works.append(functools.partial(_fuzz, run, setup, job, tell if number == 0 else None))
    with on_interrupt(run.stop_request.touch):
        in_parallel(works)


def _head_start(run: Run) -> float:
    clock = run.folder / "clock"
    with suppress(FileExistsError):
        clock.touch(exist_ok=False)
    return max(min(time.time() - clock.stat().st_mtime, run.config.budget - LATE_SECONDS), 0.0)


def _fuzz(run: Run, setup: Setup, job: Job, tell: Callable[[float, str], None] | None) -> None:
    from fuzzcore.engine.campaign import Campaign, Inputs, Observer

    progress, stop_request = run.progress, str(run.stop_request)

    def report(seconds: float, executions: int, states: Mapping[str, Status]) -> None:
        progress.fuzzing(job.name, seconds, job.budget, executions, states)
        if tell:
            validated = sum(status == Status.VALIDATED for status in states.values())
            tell(min(seconds / job.budget, 1.0), f"{executions:,} runs; {len(states)} reached, {validated} validated")

    def checkpoint(found: JobReport) -> None:
        save(run.folder / "jobs" / f"{job.name}.json", found)

    inputs = []
    for given, built in zip(run.config.harnesses, setup.fuzzing.harnesses, strict=True):
        beside = companions(built.path)
        longest = min(beside.max_input or setup.limits.input, setup.limits.input)
        words = [word for path in (given.dictionary, beside.dictionary) if path for word in read_dictionary(path)]
        inputs.append(Inputs(read_seeds([*given.seeds, *beside.seeds], longest), words, longest))
    campaign = Campaign(
        setup, job, Observer(report, progress.note, checkpoint), lambda: os.access(stop_request, os.F_OK)
    )
    with workshop(run.folder / "scratch", setup.limits) as shop:
        campaign.run(shop, inputs, _priorities(run, setup))


def _priorities(run: Run, setup: Setup) -> dict[str, float]:
    before, now = history.earlier_code(run), history.code(setup)
    findings = (setup.plan.targets[goal.target].finding for goal in setup.plan.goals)
    return {
        f.id: BOOST ** ((f.origin != Origin.ANALYZER) + (f.id not in before) + (before.get(f.id) != now[f.id]))
        for f in findings
    }
