"""Writes the comparison as one Markdown page with its plot, settings and hardware."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from benchmarks.compare import ours, tables
from benchmarks.compare.cases import BugSet, Case
from benchmarks.compare.collect import Measured, collect
from benchmarks.compare.plot import plot
from benchmarks.compare.results import Mode, Results
from benchmarks.compare.stats import RESOLUTION_SECONDS, Times
from fuzzcore.files import write_atomic

TITLES = {Mode.SINGLE: "One finding at a time", Mode.TOGETHER: "All of a harness's findings at once"}
METHOD = """\
{trials} trials of {budget:g} s for each tool, each on one pinned core. A time is the geometric mean of the seconds
until a crash that passes vouchfuzz's rule for `validated`. A miss counts as the whole budget, and no time as less than
{resolution:g} s. Intervals are percentile bootstraps, p is that of the two-sided Mann-Whitney U test, and A12 is the
chance that a trial of ours is the sooner. Over several bugs, A12 is their mean and the test ranks the times after
dividing by each bug's geometric mean; bugs of one campaign are not independent, so there trust the intervals more."""


def write_report(
    results: Results, cases: Sequence[Case], which: BugSet, tools: Sequence[str], modes: Sequence[Mode], trials: int
) -> Path:
    bugs = [bug for case in cases for bug in case.chosen(which)]
    peers = [tool for tool in tools if tool != ours.NAME]
    parts = [f"# Time to a validated crash: {which} bugs"]
    parts.append(METHOD.format(trials=trials, budget=results.budget, resolution=RESOLUTION_SECONDS))
    panels: dict[str, dict[str, Times]] = {}
    for mode in modes:
        measured = {tool: collect(results, tool, mode, cases, which, trials) for tool in tools}
        fuzzing = {tool: each.times for tool, each in measured.items()}
        with_build = {tool: each.times_with_build for tool, each in measured.items()}
        for title, times in {TITLES[mode]: fuzzing, f"{TITLES[mode]}, with build time": with_build}.items():
            parts.append(f"## {title}")
            if ours.NAME in tools and peers:
                parts.append(tables.overall(bugs, times, peers))
            parts.append(tables.by_bug(bugs, times, peers))
            panels[title] = times
    page = results.folder / f"report-{which}.md"
    plot(panels, page.with_suffix(".png"))
    parts += [f"![Bugs found over time]({page.stem}.png)", "## Settings", _tools(measured), _cases(cases)]
    write_atomic(page, "\n\n".join(parts).encode() + b"\n")
    return page


def _tools(measured: Mapping[str, Measured]) -> str:
    rows = (
        [tool, "; ".join(sorted(each.versions)), f"{each.builds.mean():.1f}", "; ".join(sorted(each.hardware))]
        for tool, each in measured.items()
    )
    return tables.table(["Tool", "Version", "Mean cold build, seconds", "Hardware"], rows)


def _cases(cases: Sequence[Case]) -> str:
    rows = (
        [case.name, case.library, f"{case.package} {case.version}", f"`{msgspec.json.encode(case.peers).decode()}`"]
        for case in cases
    )
    return tables.table(["Case", "Library", "Package", "Peers' settings"], rows)
