"""The geometry of the report's plots of progress over time."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

from analyzers.evidence import Sample

# The drawing area, in the units of the SVG's view box.
WIDTH, HEIGHT = 300, 132


class Plot(Struct, frozen=True):
    title: str
    # A path for each series, by the name of its field in Sample.
    paths: dict[str, str]
    last: dict[str, int]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def plots(timeline: Sequence[Sample]) -> list[Plot]:
    if not timeline or timeline[-1].seconds <= 0:
        return []
    return [
        _plot("Findings", timeline, {name: [getattr(s, name) for s in timeline] for name in ("reached", "validated")}),
        _plot("Coverage", timeline, {"edges": [sample.edges for sample in timeline]}),
    ]


def _plot(title: str, timeline: Sequence[Sample], series: Mapping[str, Sequence[int]]) -> Plot:
    end = timeline[-1].seconds
    y_step = max(1, int(_round_step(max(1, *map(max, series.values())) / 4)))
    rows = max(1, math.ceil(max(map(max, series.values())) / y_step))
    unit, name = (3600, "h") if end >= 4 * 3600 else (60, "min") if end >= 4 * 60 else (1, "s")
    x_step = _round_step(end / unit / 6)
    paths = {}
    for key, values in series.items():
        # One step for each unit of width, however long the campaign.
        steps = {round(s.seconds / end * WIDTH): value for s, value in zip(timeline, values, strict=True)}
        moves = "".join(f"H{x}V{HEIGHT - value / (rows * y_step) * HEIGHT:.1f}" for x, value in steps.items())
        paths[key] = f"M0 {HEIGHT}{moves}"
    return Plot(
        title,
        paths,
        {key: values[-1] for key, values in series.items()},
        [(n * x_step * unit / end * WIDTH, f"{n * x_step:g} {name}") for n in range(int(end / unit / x_step) + 1)],
        [(HEIGHT - n / rows * HEIGHT, f"{n * y_step:,}") for n in range(rows + 1)],
    )


def _round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20... times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
