"""Measures the time and memory that reading a large SARIF file takes, each size in a process of its own.

python benchmarks/read_sarif.py [RESULTS ...]
"""

import argparse
import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from analyzers.readers.result import MAX_FINDINGS
from pipeline.ingest import ingest

# The goal for 50,000 results. Other sizes get the same in proportion.
GOAL_RESULTS, GOAL_SECONDS, GOAL_MEGABYTES = 50_000, 5.0, 700
FILES = 2000
BUGS = (
    ("unix.Malloc", "Memory is allocated", "Memory is released", "Use of memory after it is freed"),
    (
        "unix.Malloc",
        "Memory is allocated",
        "Assuming '{0}' is non-null",
        "Potential leak of memory pointed to by '{0}'",
    ),
    ("core.NullDereference", "Calling 'get_{0}'", "Assuming '{0}' is null", "Dereference of null pointer '{0}'"),
    ("house.Rule17", "'{0}' declared here", "Taking true branch", "The index '{0}' is not checked"),
)
RULES = sorted({bug[0] for bug in BUGS})


def result(chance: random.Random) -> dict[str, object]:
    """Three steps. Names seldom repeat, so that caches flatter the reader no more than a real report lets them."""
    rule, *texts = chance.choice(BUGS)
    file, line, name = chance.randrange(FILES), chance.randrange(1, 5000), f"v{chance.randrange(100_000)}"
    artifact = {"uri": f"file:///src/module{file % 40}/file{file}.c", "index": file}
    places = [
        {"artifactLocation": artifact, "region": {"startLine": line + step, "startColumn": chance.randrange(1, 60)}}
        for step in range(len(texts))
    ]
    steps = [
        {"location": {"message": {"text": text.format(name)}, "physicalLocation": place}}
        for text, place in zip(texts, places, strict=True)
    ]
    return {
        "ruleId": rule,
        "ruleIndex": RULES.index(rule),
        "message": {"text": texts[-1].format(name)},
        "locations": [{"physicalLocation": places[-1]}],
        "codeFlows": [{"threadFlows": [{"locations": steps}]}],
    }


def write_report(path: Path, results: int) -> None:
    chance = random.Random(0)
    tool = {"driver": {"name": "clang", "rules": [{"id": rule} for rule in RULES]}}
    with path.open("w") as file:
        file.write(f'{{"version": "2.1.0", "runs": [{{"tool": {json.dumps(tool)}, "results": [')
        file.writelines("," * (index > 0) + json.dumps(result(chance)) for index in range(results))
        file.write("]}]}")


def measure(path: Path) -> tuple[int, float, float, float]:
    """Findings, seconds on the clock and on the processor, and the process's peak megabytes."""
    clock, processor = time.perf_counter(), time.process_time()
    findings = len(ingest([path], path.parent, None).findings)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return findings, time.perf_counter() - clock, time.process_time() - processor, peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", type=int, default=[GOAL_RESULTS, MAX_FINDINGS])
    missed = False
    for results in parser.parse_args().results:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "large.sarif")
            write_report(path, results)
            size = path.stat().st_size / 1e6
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                findings, clock, processor, peak = pool.submit(measure, path).result()
        scale = max(results / GOAL_RESULTS, 1)
        met = findings == results and clock < GOAL_SECONDS * scale and peak < GOAL_MEGABYTES * scale
        missed |= not met
        print(
            f"{findings:,} results, {size:.0f} MB: {clock:.1f} s ({processor:.1f} s of CPU), peak {peak:.0f} MB; "
            f"goal of {GOAL_SECONDS * scale:.0f} s and {GOAL_MEGABYTES * scale:.0f} MB {'met' if met else 'MISSED'}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
