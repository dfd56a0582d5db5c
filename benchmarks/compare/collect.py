"""Gathers the stored trials into one table of times for each tool."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analyzers.errors import InputError
from benchmarks.compare import ours
from benchmarks.compare.cases import BugSet, Case
from benchmarks.compare.results import PEER_TRIALS, Mode, Results, Trial, groups, scope_of
from benchmarks.compare.stats import Floats, Times
from fuzzcore import files


@dataclass(frozen=True)
class Measured:
    """One tool in one mode, with a row for each chosen bug in the order of the cases."""

    times: Times
    builds: Floats
    # More than one of either means that results from different runs are mixed.
    versions: frozenset[str]
    hardware: frozenset[str]

    @property
    def times_with_build(self) -> Times:
        return self.times.plus(self.builds)


def collect(results: Results, tool: str, mode: Mode, cases: Sequence[Case], which: BugSet, trials: int) -> Measured:
    found: list[list[float | None]] = []
    rows: list[list[Trial]] = []
    campaigns: list[str] = []
    for case in cases:
        for bugs in groups(case.chosen(which), mode):
            scope = scope_of(bugs) if tool == ours.NAME else PEER_TRIALS
            paths = [results.trial(tool, case.name, scope, number) for number in range(1, trials + 1)]
            stored = [files.load(path, Trial) for path in paths if path.is_file()]
            for bug in bugs:
                if (count := sum(bug.name in trial.seconds for trial in stored)) < trials:
                    raise InputError(f"{results.folder} has {count} of {trials} trials of {tool} on {bug.label}")
                found.append([trial.seconds[bug.name] for trial in stored])
                rows.append(stored)
                campaigns.append(f"{case.name}/{scope}")
    return Measured(
        Times.of(found, results.budget, campaigns),
        np.array([[trial.build_seconds for trial in row] for row in rows]),
        frozenset(trial.version for row in rows for trial in row),
        frozenset(trial.hardware for row in rows for trial in row),
    )
