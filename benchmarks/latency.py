"""Measures how soon the commands answer, and that the time around fuzzing grows no faster than the findings.

python -m benchmarks.latency [FINDINGS ...]
"""

import argparse
import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from fuzzcore.files import load
from pipeline.store import VERDICTS
from pipeline.verdicts import Verdicts

DEMO = Path(__file__).parent.parent / "configs" / "demo"
COMMAND = Path(sys.executable).with_name("vouchfuzz")
REPEATS = 5
# A job says this once it has run its seeds and the stored reproducers.
FUZZING = b" runs in "
# Far longer than the largest audit here takes.
TIMEOUT = 1800


def seconds(*args: str | Path, until: bytes | None = None) -> float:
    """From the start to the first line that holds `until`, or else to the end."""
    started, seen = time.perf_counter(), None
    with subprocess.Popen(["timeout", str(TIMEOUT), COMMAND, *args], stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            if until and until in line and seen is None:
                seen = time.perf_counter()
    if process.returncode not in (0, 1) or (until and seen is None):
        sys.exit(f"vouchfuzz {args[0]} failed")
    return (seen or time.perf_counter()) - started


def meets(title: str, goal: float, measure: Callable[[], float]) -> bool:
    times = [measure() for _ in range(REPEATS)]
    print(f"{title:40}{statistics.median(times):7.2f} s  (best {min(times):.2f} s, goal {goal:g} s)", flush=True)
    return statistics.median(times) <= goal


def write_report(path: Path, count: int) -> None:
    """As for a large project of which one part is built: a few results in the demo, and the rest in other files."""
    report = json.loads((DEMO / "unity.sarif").read_text())
    results = report["runs"][0]["results"]
    for number in range(count - len(results)):
        place = {"artifactLocation": {"uri": f"other/f{number % 2000}.c"}, "region": {"startLine": number // 2000 + 1}}
        message = {"text": f"Dereference of null pointer 'p{number}'"}
        results.append(
            {"ruleId": "core.NullDereference", "message": message, "locations": [{"physicalLocation": place}]}
        )
    path.write_text(json.dumps(report))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("findings", nargs="*", type=int, default=[25_000, 250_000])
    sizes = parser.parse_args().findings
    with tempfile.TemporaryDirectory() as folder:
        demo = Path(shutil.copytree(DEMO, Path(folder, "demo"), ignore=shutil.ignore_patterns("vouchfuzz-out")))
        audit = ("audit", str(demo / "audit.yaml"), "--jobs", "1", "--executions", "2000", "--budget", "10m")
        print(f"{'a first audit starts fuzzing':40}{seconds(*audit, until=FUZZING):7.2f} s")
        met = [
            meets("--help", 0.3, lambda: seconds("--help")),
            meets("findings", 0.5, lambda: seconds("findings", demo / "unity.sarif")),
            meets("a repeated audit starts fuzzing", 3.0, lambda: seconds(*audit, until=FUZZING)),
        ]
        for count in sorted(sizes):
            write_report(demo / "unity.sarif", count)
            spent = seconds(*audit)
            stages = load(demo / "vouchfuzz-out" / VERDICTS, Verdicts).audit.stages
            megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
            print(f"{count:,} findings: {spent:.1f} s, {1e6 * spent / count:.0f} µs each, {megabytes} MB; {stages}")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
