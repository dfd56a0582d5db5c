"""The comparison's statistics, on times whose answers are known."""

import numpy as np
import pytest

from benchmarks.compare.stats import RESOLUTION_SECONDS, Times, a12, compare, geometric_mean

SPREAD = [1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9]


def times(*rows: list[float | None], campaigns: str = "abc") -> Times:
    return Times.of(rows, 60, campaigns[: len(rows)])


def scaled(factor: float) -> list[float | None]:
    return [factor * seconds for seconds in SPREAD]


def test_a_miss_and_a_crash_after_the_budget_count_as_the_whole_budget() -> None:
    found = times([2.0, None, 61.0, 0.0])
    assert found.seconds.tolist() == [[2.0, 60.0, 60.0, RESOLUTION_SECONDS]]
    assert found.missed.tolist() == [[False, True, True, False]]


def test_the_mean_is_geometric() -> None:
    assert geometric_mean(np.array([1.0, 100.0])) == pytest.approx(10)


def test_a12_is_the_share_of_pairs_that_we_win_with_ties_as_half() -> None:
    assert a12(np.array([1.0, 3.0]), np.array([3.0, 2.0])) == (1 + 1 + 0.5 + 0) / 4


def test_being_always_ten_times_sooner_is_significant() -> None:
    result = compare(times(scaled(1)), [times(scaled(10))])
    assert result.speedup == pytest.approx(10)
    assert 8 < result.interval[0] < 10 < result.interval[1] < 12
    assert (result.a12, result.p_value < 0.001) == (1, True)


def test_each_bug_is_compared_with_its_own_better_peer() -> None:
    result = compare(times(scaled(1), scaled(1)), [times(scaled(2), scaled(30)), times(scaled(30), scaled(8))])
    assert result.better == (0, 1)
    assert result.speedup == pytest.approx(4)
    assert result.interval_over_bugs[0] < result.interval[0] < result.interval[1] < result.interval_over_bugs[1]


def test_a_bug_that_every_tool_misses_is_a_tie() -> None:
    result = compare(times([None] * 10), [times([None] * 10)])
    assert (result.speedup, result.interval, result.a12, result.p_value) == (1, (1, 1), 0.5, 1)


def test_bugs_of_one_campaign_do_not_narrow_the_interval_as_independent_ones_do() -> None:
    ours, peer = [[1.0] * 10] * 3, [scaled(10)] * 3
    shared = compare(times(*ours), [times(*peer, campaigns="aaa")])
    apart = compare(times(*ours), [times(*peer)])
    assert shared.interval[0] < apart.interval[0] < apart.interval[1] < shared.interval[1]
