"""One worker's shard of the campaign: as many jobs as its machine was given, until the deadline that all share.

Every shard pursues every finding, and shards exchange inputs and proofs through the output folder. So a worker can
join at any time, and those that remain carry on from all that a lost one found.
"""

import functools
import gc
import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from analyzers.evidence import Status
from analyzers.model import Origin
from fuzzcore.engine.ledger import Job, JobReport
from fuzzcore.engine.setup import Setup, workshop
from fuzzcore.files import digest, save
from fuzzcore.seeds import Inputs, read_inputs
from pipeline import history, locks
from pipeline.failures import raise_recorded
from pipeline.processes import in_parallel, on_interrupt
from pipeline.render.text import place
from pipeline.run import Run
from pipeline.stages import load_setup
from pipeline.statuses import static_status

# A shard that starts after the deadline, in place of a lost one, still runs the corpus to gather its evidence.
LATE_SECONDS = 3.0
# A finding's share of the time is multiplied by this if it is known to have happened, if it is new, and if its code is.
BOOST = 2.0

# Is given the fraction of the budget that is spent, and a line about it.
Tell = Callable[[float, str], None]


def fuzz_shard(run: Run, worker: str, jobs: int, tell: Tell) -> None:
    with on_interrupt(functools.partial(_interrupt, run, worker)):
        setup = load_setup(run)
        _announce(run, setup)
        if not setup.plan.goals:
            return
        from fuzzcore.engine.batches import warm_up

        warm_up()
        fuzz = functools.partial(_fuzz, run, setup, _read_inputs(run, setup), _priorities(run, setup))
        # A collection among numba's modules and the program would stall fuzzing, and copy their pages in each job.
        gc.freeze()
        with _taking_part(run, worker):
            if not run.verdicts.exists():
                first, *rest = _jobs(run, worker, jobs)
                in_parallel([functools.partial(fuzz, first, tell), *(functools.partial(fuzz, job) for job in rest)])


def others_are_fuzzing(run: Run, worker: str) -> bool:
    return any(locks.is_held(lock) for lock in run.folder.glob("shards/*") if lock.name != worker)


def await_shards(run: Run) -> None:
    """A lost worker holds no lock, so nobody waits for it."""
    for lock in run.folder.glob("shards/*"):
        with locks.holding(lock):
            raise_recorded(run)


@contextmanager
def _taking_part(run: Run, worker: str) -> Iterator[None]:
    """Either triage has yet to start and will wait for this block, or the block waits for triage."""
    with ExitStack() as stack:
        with locks.holding(run.lock(run.verdicts)):
            stack.enter_context(locks.holding(run.folder / "shards" / worker))
        yield


def _interrupt(run: Run, worker: str) -> None:
    """One machine that shuts down leaves the audit to the others. The last ends it, with the verdicts so far."""
    if others_are_fuzzing(run, worker):
        signal.raise_signal(signal.SIGKILL)
    run.stop_request.touch()


def _announce(run: Run, setup: Setup) -> None:
    targets, goals = setup.plan.targets, {goal.target: goal for goal in setup.plan.goals}
    source, folder = run.config.source, run.config.folder
    labels = {t.finding.id: f"{place(history.shown(t.file, source), t.line)} {t.finding.bug_class}" for t in targets}
    states = {t.finding.id: static_status(t, goals.get(number)) for number, t in enumerate(targets)}
    run.progress.findings(labels, states)
    fruitful = {Path(folder, name) for name in {target.finding.report for target in targets}}
    for report in run.config.reports:
        if Path(report) not in fruitful:
            run.progress.note(f"{history.shown(report, folder)} gives no findings to audit")


def _read_inputs(run: Run, setup: Setup) -> list[Inputs]:
    harnesses = zip(run.config.harnesses, setup.fuzzing.harnesses, strict=True)
    return [read_inputs(given.seeds, given.dictionary, built.path, setup.limits.input) for given, built in harnesses]


def _priorities(run: Run, setup: Setup) -> dict[str, float]:
    before, now = history.earlier_code(run), history.code(setup)
    findings = (setup.plan.target_of(goal).finding for goal in setup.plan.goals)
    return {
        f.id: BOOST ** ((f.origin != Origin.ANALYZER) + (f.id not in before) + (before.get(f.id) != now[f.id]))
        for f in findings
    }


def _jobs(run: Run, worker: str, count: int) -> list[Job]:
    limit, head_start = run.config.executions, _head_start(run) if run.shared else 0.0
    count = min(count, limit or count)
    return [
        Job(
            name=f"{worker}-{number}",
            seed=int(digest(run.seed, worker if run.shared else 0, number), 16),
            budget=run.config.budget,
            executions=limit and (limit + number) // count,
            has_peers=run.shared or count > 1,
            out=run.store.out,
            run=run.folder,
            head_start=head_start,
        )
        for number in range(count)
    ]


def _head_start(run: Run) -> float:
    """Both times are the shared folder's, so the machines' clocks need not agree."""
    start, now = run.folder / "clock-start", run.folder / "clock-now"
    with suppress(FileExistsError):
        start.touch(exist_ok=False)
    now.touch()
    return max(min(now.stat().st_mtime - start.stat().st_mtime, run.config.budget - LATE_SECONDS), 0.0)


def _fuzz(
    run: Run,
    setup: Setup,
    inputs: Sequence[Inputs],
    priorities: Mapping[str, float],
    job: Job,
    tell: Tell | None = None,
) -> None:
    from fuzzcore.engine.bulletin import Observer
    from fuzzcore.engine.campaign import Campaign

    progress, stop_request = run.progress, str(run.stop_request)

    def report(seconds: float, executions: int, states: Mapping[str, Status]) -> None:
        raise_recorded(run)
        progress.fuzzing(job.name, seconds, job.budget, executions, states)
        if tell:
            validated = sum(status == Status.VALIDATED for status in states.values())
            tell(min(seconds / job.budget, 1.0), f"{executions:,} runs; {len(states)} reached, {validated} validated")

    def checkpoint(found: JobReport) -> None:
        save(run.folder / "jobs" / f"{job.name}.json", found)

    observer = Observer(report, progress.note, checkpoint)
    campaign = Campaign(setup, job, observer, lambda: os.access(stop_request, os.F_OK))
    with workshop(run.folder / "scratch", setup.limits) as shop:
        campaign.run(shop, inputs, priorities)
