"""A harness's first runs: earlier audits' reproducers, then its seeds and its stored corpus."""

from collections.abc import Sequence

import numpy as np

from fuzzcore.engine import costs, layout
from fuzzcore.engine.corpus import Entry
from fuzzcore.engine.executor import Array, StartError
from fuzzcore.engine.layout import Complaint, Outcome, Task
from fuzzcore.engine.referee import Suspect
from fuzzcore.engine.runner import POOR, Runner

# How many seeds are run twice to see whether restoring is faithful, and with how much fuel each and in all.
STABILITY_SEEDS = 16
STABILITY_FUEL = 20 * costs.MILLISECOND
STABILITY_BUDGET = 2 * costs.MILLISECOND
# How many seeds go before ASan whatever they do.
SCREENED_SEEDS = 256
# An input's claim to a turn is divided by its turns so far, plus one.
HEAD_START = -0.9
# What is assumed of an input whose cost is not known.
STORED_COST = costs.SECOND // 10
FAILED_SEED_COST = 2 * costs.MILLISECOND


def replay_stored(runner: Runner) -> None:
    """A reproducer from a harness that is gone is tried on every harness."""
    setup = runner.atlas.setup
    runs = [harness.run for harness in setup.fuzzing.harnesses]
    for proof in runner.ledger.vault.stored():
        usable = proof.conditions.sanitizer in setup.sanitized and not proof.conditions.patience
        if usable and (proof.harness == runner.name or proof.harness not in runs):
            runner.referee.examine([Suspect(proof.data, STORED_COST, proof.conditions)], whatever_happens=True)


def load_seeds(runner: Runner, seeds: Sequence[bytes]) -> None:
    ledger, setup = runner.ledger, runner.atlas.setup
    vault, most = ledger.vault, setup.limits.input
    folders = [vault.corpus(runner.name), *vault.unclaimed([harness.run for harness in setup.fuzzing.harnesses])]
    inputs = [*seeds, *(p.data[:most] for p in vault.stored() if p.status and not ledger.is_validated(p.id))]
    inputs += [*(data for folder in folders for data in vault.new_inputs(folder, most)), b"", bytes(8)]
    try:
        _choose_mode(runner, inputs[:STABILITY_SEEDS])
        _run_seeds(runner, inputs, set(seeds[:SCREENED_SEEDS]))
    except StartError:
        # A bug in the program's own start-up needs no input, and is all that there is to find.
        runner.referee.examine([Suspect(b"", costs.SECOND, runner.suspects.plain())])
        goals = (goal for goal in setup.plan.goals if runner.atlas.harness in goal.harnesses)
        if not all(ledger.is_validated(setup.plan.id_of(goal)) for goal in goals):
            raise


def _run_seeds(runner: Runner, inputs: Sequence[bytes], given: set[bytes]) -> None:
    corpus, no_edges = runner.corpus, np.zeros(0, np.int32)
    results = runner.run_all(inputs, costs.SEED)
    for data, (outcome, cost) in zip(inputs[:SCREENED_SEEDS], results[["outcome", "cost"]].tolist(), strict=False):
        if outcome == Outcome.DONE:
            runner.referee.queue(Suspect(data, cost, runner.suspects.plain()))
        elif outcome != Outcome.TIMEOUT:
            # Its mutants may get past the crash.
            cost = min(cost, FAILED_SEED_COST)
            corpus.add(Entry(data, cost, no_edges, cost), POOR)
    # The user's seeds go first, whatever they cost.
    corpus.table["picks"][[entry.number for entry in corpus.entries if entry.data in given]] = HEAD_START
    if not corpus:
        corpus.add(Entry(b"", layout.BASE_COST, no_edges, layout.BASE_COST))


def _choose_mode(runner: Runner, seeds: Sequence[bytes]) -> None:
    """Lift the cap for a program that always needs more, and fork one that restoring does not leave the same."""
    executor = runner.executor
    fresh = _measure_in_forks(runner, seeds)
    if fresh["refused"].all():
        runner.shared["allocation_cap"] = runner.suspects.allocation_cap = runner.atlas.setup.limits.memory
        fresh = _measure_in_forks(runner, seeds)
    restored = fresh if executor.per_fork else _measure(runner, seeds)
    # Measuring may itself have made it fall back.
    if executor.per_fork or np.array_equal(fresh["path"], restored["path"]):
        return
    executor.fall_back(Complaint.UNSTABLE)
    if not np.array_equal(_measure(runner, seeds)["path"], _measure(runner, seeds)["path"]):
        # It depends on the time or on chance, which a fork does not help with.
        executor.fall_back(Complaint.NONE)


def _measure_in_forks(runner: Runner, seeds: Sequence[bytes]) -> Array:
    """Children of a process that has run nothing yet show what a fresh one does."""
    executor = runner.executor
    executor.start()
    mode, executor.per_fork = executor.per_fork, 1
    results = _measure(runner, seeds)
    executor.per_fork = mode
    return results


def _measure(runner: Runner, seeds: Sequence[bytes]) -> Array:
    runner.run(runner.executor.load(seeds), STABILITY_FUEL, STABILITY_BUDGET, Task.MEASURE)
    return runner.results
