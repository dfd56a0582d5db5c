"""The plot of bugs found over time."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchmarks.compare.stats import Times

PANEL_INCHES = (5.5, 3.6)
# Without build time and with it.
COLUMNS = 2


def plot(panels: Mapping[str, Mapping[str, Times]], path: Path) -> None:
    """A panel for each title and a line for each tool: how many bugs an average trial has found by then."""
    rows = -(-len(panels) // COLUMNS)
    figure = Figure(figsize=(PANEL_INCHES[0] * COLUMNS, PANEL_INCHES[1] * rows), layout="constrained")
    for position, (title, tools) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, position, title=title, xlabel="seconds", ylabel="bugs", xscale="log")
        start = min(times.seconds.min() for times in tools.values()) / 2
        end = max(times.seconds.max() for times in tools.values())
        for tool, times in tools.items():
            bugs, trials = times.seconds.shape
            found = np.sort(times.seconds[~times.missed])
            counts = np.r_[0 : len(found) + 1, len(found)] / trials
            axes.step(np.r_[start, found, end], counts, where="post", label=tool)
            axes.set_ylim(0, bugs + 0.5)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        axes.legend(loc="upper left")
    figure.savefig(path, dpi=130)
