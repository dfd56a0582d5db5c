"""Kills audits of the demo at random moments, and checks that each rerun loses nothing and ends in the same verdicts.

python -m benchmarks.kill_and_resume [--kills N] [--seed N]
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from fuzzcore.engine.vault import CORPUS, CRASHES, REPRODUCERS
from fuzzcore.files import load
from pipeline.run import latest_run
from pipeline.store import VERDICTS, WORK, Store
from pipeline.verdicts import Verdicts

DEMO = Path(__file__).parent.parent / "configs" / "demo" / "audit.yaml"
OPTIONS = ("--jobs", "2", "--executions", "30000", "--budget", "10m")
# A compiler that is already running may finish its one file.
GRACE_SECONDS = 10.0
# Far longer than the demo takes.
TIMEOUT = 900
STARTING = "starting"


def start(out: Path) -> "subprocess.Popen[bytes]":
    argv: list[str | Path] = [Path(sys.executable).with_name("vouchfuzz"), "audit", DEMO, "--out", out, *OPTIONS]
    # The variable marks descendants whose command lines do not name the folder.
    return subprocess.Popen(argv, env={**os.environ, "KILLED_AUDIT": str(out)}, stdout=subprocess.DEVNULL)


def finish(out: Path) -> list[tuple[str, str]]:
    with start(out) as process:
        try:
            status = process.wait(TIMEOUT)
        finally:
            process.kill()
    return [(v.id, v.status) for v in load(out / VERDICTS, Verdicts).findings] if status == 1 else []


def running(out: Path) -> list[str]:
    run = latest_run(Store(out))
    return list(run.progress.read().running) if run else []


def inputs(out: Path) -> set[bytes]:
    patterns = (f"{CORPUS}/*/[!.]*", f"{REPRODUCERS}/[!.]*", f"{CRASHES}/[!.]*")
    found = set()
    for path in (path for pattern in patterns for path in out.glob(pattern) if path.suffix != ".json"):
        with suppress(FileNotFoundError):
            found.add(path.read_bytes())
    return found


def survivors(out: Path) -> list[str]:
    deadline = time.monotonic() + GRACE_SECONDS
    while True:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                command = " ".join(process.cmdline())
                if str(out) in command or process.environ().get("KILLED_AUDIT") == str(out):
                    found.append(command)
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.1)


def kill_during(stage: str, delay: float, out: Path) -> tuple[list[str], set[bytes]]:
    """Returns the stages that were running, none if the audit had ended, and the inputs on disk just before."""
    with start(out) as process:
        while stage != STARTING and stage not in running(out) and process.poll() is None:
            time.sleep(0.005)
        time.sleep(delay)
        found = inputs(out)
        stages = running(out) or [STARTING if stage == STARTING else "between stages"]
        process.kill()
    return stages if process.returncode == -signal.SIGKILL else [], found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chance, hit, faults = random.Random(arguments.seed), Counter[str](), 0
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        expected = finish(out)
        durations = {STARTING: 1.0, **latest_run(Store(out)).progress.read().stages}
        durations.pop("compile the mutators", None)
        # Each stage gets its turns, however short it is. Fuzzing, in which inputs are written, gets more.
        late = ["fuzz", "triage", "write the verdicts"]
        turns = [*durations, *late, *["fuzz"] * 3]
        number = 0
        while number < arguments.kills:
            stage = turns[number % len(turns)]
            # Half of the audits start with no inputs, and the others from an earlier audit's.
            doomed = [CORPUS, REPRODUCERS, CRASHES] if chance.random() < 0.5 else []
            for name in [*doomed, f"{WORK}/runs" if stage in late else WORK]:
                shutil.rmtree(out / name, ignore_errors=True)
            before = inputs(out)
            delay = chance.uniform(0, durations[stage])
            stages, found = kill_during(stage, delay, out)
            if stage not in stages:
                durations[stage] = delay
            number += bool(stages)
            problems = [f"left running: {command}" for command in survivors(out)]
            before |= found | inputs(out)
            problems += ["other verdicts"] if finish(out) != expected else []
            problems += [f"lost the input {data!r}" for data in before - inputs(out)]
            hit.update(stages)
            faults += bool(problems)
            print(f"{number:3} {', '.join(stages) or 'too late'}: {'; '.join(problems) or 'resumed'}", flush=True)
    print(f"{faults} of {arguments.kills} kills did harm. Stages hit: {dict(hit)}")
    return int(bool(faults) or not expected)


if __name__ == "__main__":
    sys.exit(main())
