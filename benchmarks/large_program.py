"""Measures each stage of an audit of Debian's duktape.c with 1,000 findings, every stage in a process of its own.

python -m benchmarks.large_program [--scale 10] [--budget 30s] [--keep DIR]

Needs the package duktape-dev. A scale of N links N renamed copies into one harness, with N times the findings.
"""

import argparse
import json
import multiprocessing
import random
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from analyzers.graph import CallGraph
from analyzers.program import Kind, OpRef, Program
from fuzzcore.build.sanitizers import Sanitizer
from fuzzcore.engine.atlas import Atlas
from fuzzcore.engine.ledger import JobReport
from fuzzcore.engine.schedule import Pursuit
from fuzzcore.files import load, save
from pipeline import config, stages
from pipeline.publish import publish
from pipeline.run import Run, open_run
from pipeline.shard import fuzz_shard
from pipeline.store import Store
from pipeline.triage import triage

DUKTAPE = Path("/usr/share/duktape")
FINDINGS = 1000
# The goal for one copy. Other scales get the same in proportion.
GOAL_SECONDS, GOAL_MEGABYTES = 30.0, 2000
# Enough foci for a steady average.
SAMPLED_FOCI = 200
# Clang's findings name up to about this many callers.
MOST_CALLERS = 4
BUGS = (
    (Kind.LOAD, "core.NullDereference", "Dereference of null pointer"),
    (Kind.LOAD, "unix.Malloc", "Use of memory after it is freed"),
    (Kind.STORE, "alpha.security.ArrayBoundV2", "Out of bound access to memory"),
    (Kind.LOAD, "alpha.security.ArrayBoundV2", "Out of bound access to memory"),
    (Kind.ARITHMETIC, "integerOverflow", "Signed integer overflow"),
    (Kind.DIVIDE, "core.DivideZero", "Division by zero"),
)
EVALUATE = """#include "duktape.h"
void duk_evaluate(const char *text, size_t size) {
  duk_context *context = duk_create_heap_default();
  if (!context) return;
  duk_peval_lstring_noresult(context, text, size);
  duk_destroy_heap(context);
}
"""
SCRIPT = b"var a = [3, 1, 2].sort(); JSON.stringify({a: a, b: /x+/.exec('axx'), c: (1.5).toFixed(2)});"


class Cost(NamedTuple):
    """Seconds of CPU and peak megabytes, of the stage's own process and of those that it started."""

    own: float
    started: float
    own_peak: float
    started_peak: float
    remark: str | None


def write_project(source: Path, copies: int) -> None:
    originals = {name: (DUKTAPE / name).read_text() for name in ("duktape.c", "duktape.h", "duk_config.h")}
    files = {"seeds/script": "0" + SCRIPT.decode(), "scan.sarif": "{}"}
    for copy in range(copies):
        for name, text in {**originals, "evaluate.c": EVALUATE}.items():
            files[f"copy{copy}/{_renamed(name, copy)}"] = _renamed(text, copy)
    files["harness.c"] = (
        "#include <stddef.h>\n"
        + "".join(f"void duk{copy}_evaluate(const char *, size_t);\n" for copy in range(copies))
        + "int LLVMFuzzerTestOneInput(const char *data, size_t size) {\n"
        + "".join(
            f"  if (size && data[0] == '0' + {copy}) duk{copy}_evaluate(data + 1, size - 1);\n"
            for copy in range(copies)
        )
        + "  return 0;\n}\n"
    )
    build = "$CC $CFLAGS harness.c copy*/*.c $LIB_FUZZING_ENGINE -lm -o fuzz"
    harnesses = [{"run": "./fuzz", "seeds": "seeds"}]
    files["audit.yaml"] = json.dumps({"build": build, "harnesses": harnesses, "reports": ["scan.sarif"]})
    for name, text in files.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)


def _renamed(text: str, copy: int) -> str:
    return re.sub(r"\bduk_", f"duk{copy}_", text)


def write_report(run: Run, count: int) -> None:
    """Findings at random operations, each under a random chain of real callers."""
    program = load(run.result("capture"), stages.Captured).program
    graph, chance = CallGraph(program, range(len(program.units))), random.Random(0)
    operations: dict[Kind, list[OpRef]] = {kind: [] for kind in Kind}
    sites: dict[int, list[OpRef]] = {}
    for function in graph.functions:
        for position, op in enumerate(program.functions[function].ops):
            operations[op.kind].append((function, position))
        for call in graph.calls[function]:
            sites.setdefault(call.callees[0], []).append((function, call.op))
    results = []
    for _ in range(count):
        kind, rule, message = chance.choice(BUGS)
        stack = [chance.choice(operations[kind])]
        for _ in range(chance.randint(0, MOST_CALLERS)):
            stack += chance.sample(sites.get(stack[-1][0], []), stack[-1][0] in sites)
        locations = [_location(program, ref) for ref in stack]
        frames = [{"location": location} for location in locations]
        results.append(
            {"ruleId": rule, "message": {"text": message}, "locations": locations[:1], "stacks": [{"frames": frames}]}
        )
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "clang"}}, "results": results}]}
    Path(run.config.reports[0]).write_text(json.dumps(log))


def _location(program: Program, ref: OpRef) -> dict[str, Any]:
    op = program.functions[ref[0]].ops[ref[1]]
    place = {"artifactLocation": {"uri": program.files[op.file]}, "region": {"startLine": max(op.line, 1)}}
    return {"physicalLocation": place}


def capture(run: Run) -> str:
    save(run.result("capture"), captured := stages.capture_build(run))
    functions = captured.program.functions
    return f"{len(functions):,} functions, {sum(len(function.ops) for function in functions):,} operations"


def plan(run: Run) -> str:
    save(run.result("ingest"), stages.read_reports(run))
    save(run.result("plan"), planned := stages.make_plan(run))
    return f"{len(planned.goals):,} of {len(planned.targets):,} findings placed, {len(planned.edges):,} edges"


def instrument(run: Run) -> None:
    stages.instrument(run)


def sanitize(run: Run) -> None:
    for sanitizer in Sanitizer:
        save(run.result(sanitizer), stages.sanitize(run, sanitizer))


def focus(run: Run) -> str:
    atlas = Atlas(stages.load_setup(run), 0)
    goals = [goal for goal in atlas.plan.goals if goal.harnesses][:SAMPLED_FOCI]
    started = time.process_time()
    for goal in goals:
        Pursuit(atlas, goal, 1.0).next_focus(None).record()
    return f"{(time.process_time() - started) / len(goals) * 1000:.1f} ms to prepare each of {len(goals)}"


def fuzz(run: Run) -> str:
    fuzz_shard(run, "benchmark", 1, lambda *_: None)
    job = load(max((run.folder / "jobs").iterdir(), key=lambda path: path.stat().st_mtime), JobReport)
    evidence = job.evidence.values()
    focused, reached = sum(e.focused_executions > 0 for e in evidence), sum(e.hits > 0 for e in evidence)
    return f"{job.executions:,} runs in {job.seconds:.0f} s, {focused:,} findings in focus, {reached:,} reached"


def report(run: Run) -> str:
    save(run.verdicts, verdicts := triage(run, 1))
    publish(run)
    return f"{len(verdicts.findings):,} verdicts, {len(verdicts.other_crashes)} other crashes"


def _measured(stage: Callable[..., str | None], *arguments: object) -> Cost:
    remark = stage(*arguments)
    own, started = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    seconds = [usage.ru_utime + usage.ru_stime for usage in (own, started)]
    return Cost(seconds[0], seconds[1], own.ru_maxrss * 1024 / 1e6, started.ru_maxrss * 1024 / 1e6, remark)


def measure(stage: Callable[..., str | None], *arguments: object) -> Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, stage, *arguments).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=int, default=1, help="copies of the source, and thousands of findings")
    parser.add_argument("--budget", default="30s", help="how long to fuzz; 0 stops after the fuzzing build")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave it")
    options = parser.parse_args()
    if not DUKTAPE.is_dir():
        parser.error(f"{DUKTAPE} is missing: apt install duktape-dev")
    fuzzes = options.budget != "0"
    costs = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        write_project(folder / "source", options.scale)
        budget = options.budget if fuzzes else None
        settings = config.load(folder / "source" / "audit.yaml", out=folder / "out", budget=budget, seed=1)
        run = open_run(settings, Store(folder / "out"), shared=False)
        print(f"{'stage':<11}{'our CPU':>9}{'peak':>10}{'its children':>14}{'peak':>10}")
        for stage in (capture, plan, instrument, *(sanitize, focus, fuzz, report) * fuzzes):
            if stage is plan:
                measure(write_report, run, FINDINGS * options.scale)
            cost = costs[stage] = measure(stage, run)
            print(
                f"{stage.__name__:<11}{cost.own:>7.1f} s{cost.own_peak:>7.0f} MB{cost.started:>12.1f} s"
                f"{cost.started_peak:>7.0f} MB  {cost.remark or ''}",
                flush=True,
            )
    seconds = sum(costs[stage].own for stage in (capture, plan, instrument))
    peak = max(cost.own_peak + cost.started_peak for cost in costs.values())
    most_seconds, most_megabytes = GOAL_SECONDS * options.scale, GOAL_MEGABYTES * options.scale
    met = seconds < most_seconds and peak < most_megabytes
    print(
        f"{seconds:.1f} s to read, plan and instrument beyond the compiler's time, and at most {peak:.0f} MB; "
        f"goal of {most_seconds:.0f} s and {most_megabytes} MB {'met' if met else 'MISSED'}"
    )
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
