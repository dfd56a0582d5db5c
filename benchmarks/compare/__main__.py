"""The command line of the comparison: `python -m benchmarks.compare --help`."""

import argparse
import functools
import shutil
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

from analyzers.errors import AuditError, InputError
from benchmarks.compare import ours, peers
from benchmarks.compare.cases import BugSet, Case, load_cases
from benchmarks.compare.processes import run_pinned
from benchmarks.compare.report import write_report
from benchmarks.compare.results import Mode, Results, groups

TOOL_GROUPS = {"peers": peers.NAMES}
RESULTS = Path(__file__).with_name("out")
INTERRUPTED = 128 + signal.SIGINT


def _names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def _tools(text: str) -> list[str]:
    tools = [tool for name in _names(text) for tool in TOOL_GROUPS.get(name, [name])]
    known = [*peers.NAMES, ours.NAME]
    if not tools or set(tools) - set(known):
        raise argparse.ArgumentTypeError(f"choose from {', '.join([*TOOL_GROUPS, *known])}")
    return list(dict.fromkeys(tools))


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.compare", description="Time to a validated crash, against AFL++ and libFuzzer."
    )
    add = parser.add_argument
    add("--trials", type=_positive, default=10, help="trials of each tool (default: 10)")
    add("--budget", type=_positive, default=60, help="seconds of one trial (default: 60)")
    add("--cases", type=_names, default=[], help="names or folders, with commas (default: all in benchmarks/cases)")
    add("--set", choices=get_args(BugSet), default="all", help="which bugs; tune on `tuning` only (default: all)")
    add(
        "--tools",
        type=_tools,
        default="vouchfuzz,peers",
        help=f"with commas: vouchfuzz, peers, or any of {', '.join(peers.NAMES)} (default: vouchfuzz,peers)",
    )
    add("--mode", choices=list(map(str, Mode)), help="one finding an audit, or all of a harness's (default: both)")
    add("--afl", type=Path, metavar="DIR", help="a built checkout or an installation of AFL++ (default: the PATH's)")
    add("--parallel", type=_positive, default=1, help="trials at a time, each pinned to a core (default: 1)")
    add("--results", type=Path, default=RESULTS, metavar="DIR", help="(default: benchmarks/compare/out)")
    add("--rerun", type=_tools, default=[], metavar="TOOLS", help="first delete these tools' trials of the cases")
    add("--report-only", action="store_true", help="report the stored trials, even those of an older vouchfuzz")
    return parser


def _measure(options: argparse.Namespace, cases: Sequence[Case], modes: Sequence[Mode], results: Results) -> None:
    chosen = [peers.named(tool, options.afl) for tool in options.tools if tool in peers.NAMES]
    for tool in options.rerun:
        for case in cases:
            shutil.rmtree(results.folder / tool / case.name, ignore_errors=True)
    peers.measure(chosen, cases, options.trials, results, options.parallel)
    if ours.NAME not in options.tools:
        return
    ours.warm_up(results)
    jobs: list[Callable[[], None]] = [
        functools.partial(ours.measure, case, bugs, options.trials, results)
        for case in cases
        # With one chosen bug, both modes are the same audits.
        for bugs in dict.fromkeys(bugs for mode in modes for bugs in groups(case.chosen(options.set), mode))
    ]
    run_pinned(jobs, options.parallel)


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    modes = [Mode(options.mode)] if options.mode else list(Mode)
    results = Results(options.results.absolute(), options.budget)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        cases = [case for case in load_cases(options.cases) if case.chosen(options.set)]
        if not cases:
            raise InputError(f"these cases have no bug in the set `{options.set}`")
        if not options.report_only:
            _measure(options, cases, modes, results)
        page = write_report(results, cases, options.set, options.tools, modes, options.trials)
    except AuditError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print("Interrupted. The finished trials are kept, and the same command resumes.", file=sys.stderr)
        return INTERRUPTED
    print(f"{page.read_text()}\nWritten to {page}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
