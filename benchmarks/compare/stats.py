"""The statistics of the comparison, on times in seconds with one row a bug and one column a trial."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

Floats = NDArray[np.float64]

# The tools start their clocks at slightly different points, so a shorter time is noise that would inflate a ratio.
RESOLUTION_SECONDS = 0.01
# Enough for the interval's ends to be steady in their second digit.
RESAMPLES = 10_000
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Times:
    """One tool's trials. Rows with the same `campaigns` entry came from the same runs, and are resampled together."""

    seconds: Floats
    missed: NDArray[np.bool_]
    campaigns: tuple[str, ...]

    @staticmethod
    def of(found: Sequence[Sequence[float | None]], budget: float, campaigns: Sequence[str]) -> "Times":
        """A miss, and a crash after the budget is one, counts as the whole budget."""
        raw = np.array(found, dtype=np.float64)
        missed = ~(raw <= budget)
        return Times(np.where(missed, budget, np.maximum(raw, RESOLUTION_SECONDS)), missed, tuple(campaigns))

    def rows(self, rows: Sequence[int]) -> "Times":
        return Times(self.seconds[list(rows)], self.missed[list(rows)], tuple(self.campaigns[row] for row in rows))

    def plus(self, seconds: Floats) -> "Times":
        return Times(self.seconds + seconds, self.missed, self.campaigns)


@dataclass(frozen=True)
class Comparison:
    """How many times sooner we are. `a12` is the chance that a trial of ours beats one of the peer's."""

    speedup: float
    # If the trials were run again, and if the bugs too were drawn again from those like them.
    interval: tuple[float, float]
    interval_over_bugs: tuple[float, float]
    p_value: float
    a12: float
    # For each bug, the index of its better peer.
    better: tuple[int, ...]


def geometric_mean(seconds: Floats) -> float:
    return float(np.exp(np.log(seconds).mean()))


def a12(ours: Floats, theirs: Floats) -> float:
    """Vargha and Delaney's effect size, with a tie counted as half: 1 is always sooner, 0.5 no difference."""
    return float(mannwhitneyu(theirs, ours, method="asymptotic").statistic / (ours.size * theirs.size))


def compare(ours: Times, peers: Sequence[Times]) -> Comparison:
    """Compare with the better peer of each bug, the one with the lowest geometric mean."""
    own = np.log(ours.seconds)
    better = np.argmin([np.log(peer.seconds).mean(axis=1) for peer in peers], axis=0)
    best = np.log([peers[peer].seconds[row] for row, peer in enumerate(better)])
    # A fixed seed gives the same report for the same results.
    random = np.random.default_rng(0)
    # The better peer is chosen anew in each resample, as it would be in a new run.
    gains = np.min([_resampled_means(peer, random) for peer in peers], axis=0) - _resampled_means(ours, random)
    drawn = np.take_along_axis(gains, random.integers(len(gains), size=gains.shape), axis=0)
    # Bugs differ far more than tools do, so each is centred on its own mean before all are ranked together.
    centre = np.hstack([own, best]).mean(axis=1, keepdims=True)
    return Comparison(
        speedup=float(np.exp(best.mean() - own.mean())),
        interval=_interval(gains.mean(axis=0)),
        interval_over_bugs=_interval(drawn.mean(axis=0)),
        p_value=float(np.nan_to_num(mannwhitneyu((own - centre).ravel(), (best - centre).ravel()).pvalue, nan=1)),
        a12=float(np.mean([a12(one, other) for one, other in zip(own, best, strict=True)])),
        better=tuple(map(int, better)),
    )


def _resampled_means(times: Times, random: np.random.Generator) -> Floats:
    """The mean logarithm of each bug's times, with one column a resample."""
    trials = times.seconds.shape[1]
    draws = {campaign: random.integers(trials, size=(RESAMPLES, trials)) for campaign in dict.fromkeys(times.campaigns)}
    logarithms = zip(np.log(times.seconds), times.campaigns, strict=True)
    return np.array([row[draws[campaign]].mean(axis=1) for row, campaign in logarithms])


def _interval(logarithms: Floats) -> tuple[float, float]:
    low, high = np.exp(np.quantile(logarithms, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]))
    return float(low), float(high)
