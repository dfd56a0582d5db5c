"""The Markdown tables of the comparison."""

from collections.abc import Iterable, Mapping, Sequence

from benchmarks.compare import ours
from benchmarks.compare.cases import Bug
from benchmarks.compare.stats import Comparison, Times, compare, geometric_mean

SIGNIFICANCE = 0.05
_VERDICT = ("Times sooner", "95% interval", "p", "A12")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def by_bug(bugs: Sequence[Bug], times: Mapping[str, Times], peers: Sequence[str]) -> str:
    """Each tool's time on each bug, and where both sides were measured, how we compare with the better peer."""
    compared = ours.NAME in times and bool(peers)
    rows = []
    for row, bug in enumerate(bugs):
        cells = [bug.label + " (held out)" * bug.held_out, *(_time(each.rows([row])) for each in times.values())]
        if compared:
            result = compare(times[ours.NAME].rows([row]), [times[peer].rows([row]) for peer in peers])
            cells += [peers[result.better[0]], *_verdict(result)]
        rows.append(cells)
    return table(["Bug", *times, *(("Better peer", *_VERDICT) if compared else ())], rows)


def overall(bugs: Sequence[Bug], times: Mapping[str, Times], peers: Sequence[str]) -> str:
    """Us against the better peer of each bug and against each peer, on all chosen bugs and on the held-out ones."""
    held_out = [row for row, bug in enumerate(bugs) if bug.held_out]
    subsets = {f"{'held out' if len(held_out) == len(bugs) else 'all chosen'} ({len(bugs)})": list(range(len(bugs)))}
    if 0 < len(held_out) < len(bugs):
        subsets[f"held out ({len(held_out)})"] = held_out
    rows = []
    for subset, members in subsets.items():
        for name, against in {"the better peer of each bug": peers, **{peer: [peer] for peer in peers}}.items():
            result = compare(times[ours.NAME].rows(members), [times[peer].rows(members) for peer in against])
            rows.append([subset, name, *_verdict(result), _span(result.interval_over_bugs)])
    return table(["Bugs", "Against", *_VERDICT, "95% interval, bugs resampled too"], rows)


def ablation(whole: Times, variants: Mapping[str, Times]) -> str:
    """Each variant against the whole of vouchfuzz: under 1, what the variant lacks was helping."""
    rows = [[name, _time(times), *_verdict(compare(times, [whole]))] for name, times in variants.items()]
    return table(["Variant", "Seconds", *_VERDICT], [["whole", _time(whole), *[""] * len(_VERDICT)], *rows])


def _time(times: Times) -> str:
    misses = int(times.missed.sum())
    return _number(geometric_mean(times.seconds)) + (f" ({misses}/{times.missed.size} missed)" if misses else "")


def _verdict(result: Comparison) -> list[str]:
    slower = result.p_value < SIGNIFICANCE and result.a12 < 0.5
    speedup = _number(result.speedup) + " **slower**" * slower
    return [speedup, _span(result.interval), f"{result.p_value:.2g}", f"{result.a12:.2f}"]


def _span(interval: tuple[float, float]) -> str:
    return " to ".join(map(_number, interval))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
