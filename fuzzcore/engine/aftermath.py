"""Crashes, leaks, hangs and huge allocations that no finding reported, which wait until fuzzing is over."""

from contextlib import suppress

from fuzzcore.engine import costs
from fuzzcore.engine.conditions import Conditions
from fuzzcore.engine.executor import StartError
from fuzzcore.engine.layout import Outcome, Task
from fuzzcore.engine.referee import MAX_OTHER_CRASHES
from fuzzcore.engine.runner import Runner

# A run that takes this long, on the fuzzing build and again on the sanitizer's, is listed as a timeout.
PATIENCE_SECONDS = 1.0
TRIED_FOR_HANGS = 2


def look_into_side_notes(runner: Runner, thoroughly: bool) -> None:
    """A hang takes seconds to show, which an audit that has ended early does not spend."""
    referee = runner.referee
    referee.work(everything=True)
    for crash in list(referee.crashes)[:MAX_OTHER_CRASHES]:
        referee.examine([crash], whatever_happens=True)
    for entry in runner.leaky:
        _examine(runner, entry.data, Conditions(leaks=True, allocation_cap=runner.suspects.allocation_cap))
    for data in runner.greedy:
        _examine(runner, data, Conditions())
    if thoroughly and runner.exhausting is not None:
        crashes = referee.confirmer.sanitized.fresh(runner.exhausting, Conditions())
        referee.weigh(crashes, runner.exhausting, Conditions())
    slowest = [data for _, _, data in sorted(runner.unfinished, reverse=True)]
    patience = min(PATIENCE_SECONDS, runner.atlas.setup.limits.run)
    runner.set_focus(None)
    for data in [*runner.hanging, *slowest][:TRIED_FOR_HANGS] if thoroughly else ():
        with suppress(StartError):
            runner.executor.run(runner.executor.load([data]), patience, Task.MEASURE, int(patience * costs.SECOND))
            if runner.executor.results["outcome"][0] in (Outcome.SLOW, Outcome.TIMEOUT):
                _examine(runner, data, Conditions(allocation_cap=runner.suspects.allocation_cap, patience=patience))
                return


def _examine(runner: Runner, data: bytes, conditions: Conditions) -> None:
    crashes = runner.referee.confirmer.sanitized.fresh(data, conditions, PATIENCE_SECONDS)
    runner.referee.weigh(crashes, data, conditions)
