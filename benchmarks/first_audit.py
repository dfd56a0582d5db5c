"""Seconds of fuzzing until each finding of configs/stb-image is validated, on one core, over ten seeds.

python -m benchmarks.first_audit
"""

import shutil
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.compare import machine, ours
from benchmarks.throughput import one_core

CONFIG = Path(__file__).parent.parent / "configs" / "stb-image"
SEEDS = range(1, 11)
BUDGET = 5


def main() -> None:
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as work:
        project = shutil.copytree(CONFIG, Path(work, "project"), ignore=shutil.ignore_patterns("vouchfuzz-out"))
        ours.audit(project / "audit.yaml", ours.BUILD_ONLY_BUDGET, 0)
        with one_core():
            for seed in SEEDS:
                for verdict in ours.audit(project / "audit.yaml", BUDGET, seed)[0].findings:
                    times[verdict.line, verdict.bug_class] += [verdict.seconds] * verdict.validated
    print(f"{machine.hardware()}; {BUDGET} s a seed, and a miss counts as that\n")
    print("| Line | Class | Validated | Median seconds |\n|---|---|--:|--:|")
    for (line, bug_class), found in sorted(times.items()):
        if found:
            median = statistics.median(found + [BUDGET] * (len(SEEDS) - len(found)))
            print(f"| {line} | {bug_class} | {len(found)} of {len(SEEDS)} | {median:.2f} |")


if __name__ == "__main__":
    main()
