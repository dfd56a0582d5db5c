"""Gives an audit input just past each limit, with 2 GB of address space; then ten times the seeds that it had.

python -m benchmarks.limits
"""

import io
import json
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from analyzers.errors import InputError
from analyzers.readers.result import MAX_FINDINGS
from benchmarks import read_sarif
from fuzzcore import seeds
from pipeline import ingest, yamlfile

ADDRESS_SPACE = 2 * 10**9
GOAL_SECONDS = 10.0
MIB = 1 << 20
HARNESS = (
    "int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {\n  return size ? 1 / (*data | 2) : 0;\n}\n"
)
DUMP = "fuzz.c:2:19: runtime error: division by zero\n"
CONFIGURATION = {"source": "source", "build": "$CC $CFLAGS fuzz.c -o fuzz", "reports": "report", "jobs": 1}


class Outcome(NamedTuple):
    status: int
    seconds: float
    megabytes: float
    message: str


def configure(folder: Path, **harness: str) -> None:
    (folder / "audit.yaml").write_text(json.dumps({**CONFIGURATION, "harnesses": [{"run": "./fuzz", **harness}]}))


def sparse(path: Path, size: int) -> None:
    path.touch()
    os.truncate(path, size)


def alias_blow_up(folder: Path) -> None:
    levels = (f"k{n}: &k{n} [{', '.join([f'*k{n - 1}' if n else 'x'] * 10)}]\n" for n in range(12))
    (folder / "audit.yaml").write_text("".join(levels))


def seed_folder(folder: Path, count: int, size: int) -> None:
    (folder / "seeds").mkdir()
    for number in range(count):
        sparse(folder / "seeds" / str(number), size)
    configure(folder, seeds="seeds")


def seed_zip(folder: Path, count: int) -> None:
    with zipfile.ZipFile(folder / "seeds.zip", "w") as archive:
        for number in range(count):
            archive.writestr(str(number), f"{number:256}")
    configure(folder, seeds="seeds.zip")


def seed_bomb(folder: Path) -> None:
    with tarfile.open(folder / "seeds.tgz", "w:gz", compresslevel=1) as archive:
        for number in range(seeds.MAX_BYTES // MIB + 1):
            entry = tarfile.TarInfo(str(number))
            entry.size = MIB
            archive.addfile(entry, io.BytesIO(bytes(MIB)))
    configure(folder, seeds="seeds.tgz")


def large_dictionary(folder: Path) -> None:
    sparse(folder / "words", seeds.MAX_DICTIONARY_BYTES + 1)
    configure(folder, dictionary="words")


PAST_A_LIMIT: dict[str, Callable[[Path], object]] = {
    "configuration, by size": lambda folder: sparse(folder / "audit.yaml", yamlfile.MAX_BYTES + 1),
    "configuration, by values": lambda folder: (folder / "audit.yaml").write_text(f"x: [{'1,' * yamlfile.MAX_NODES}]"),
    "configuration, by aliases": alias_blow_up,
    "report, by size": lambda folder: sparse(folder / "report", ingest.MAX_REPORT_BYTES + 1),
    "SARIF, by findings": lambda folder: read_sarif.write_report(folder / "report", MAX_FINDINGS + 1),
    "dumps, by findings": lambda folder: (folder / "report").write_text(DUMP * (MAX_FINDINGS + 1)),
    "seed folder, by files": lambda folder: seed_folder(folder, seeds.MAX_FILES + 1, 0),
    "seed folder, by size": lambda folder: seed_folder(folder, seeds.MAX_BYTES // MIB + 1, MIB),
    "seed zip, by files": lambda folder: seed_zip(folder, seeds.MAX_FILES + 1),
    "seed tar, by size": seed_bomb,
    "dictionary, by size": large_dictionary,
}


def audit(spoil: Callable[[Path], object], *options: str, capped: bool) -> Outcome:
    """Memory is the peak of its largest process."""

    def cap() -> None:
        if capped:
            resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))

    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as output:
        folder = Path(name)
        (folder / "source").mkdir()
        (folder / "source" / "fuzz.c").write_text(HARNESS)
        (folder / "report").write_text(DUMP)
        configure(folder)
        spoil(folder)
        started = time.monotonic()
        command = [str(Path(sys.executable).with_name("vouchfuzz")), "audit", *options]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=output, preexec_fn=cap)
        megabytes = 0.0
        while process.poll() is None:
            megabytes = max(megabytes, largest_process(process.pid) / 1e6)
            time.sleep(0.05)
        output.seek(0)
        return Outcome(
            process.returncode, time.monotonic() - started, megabytes, output.read().strip().replace(name, ".")
        )


def largest_process(pid: int) -> int:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return max(process.memory_info().rss for process in (root, *root.children(recursive=True)))
    return 0


def main() -> int:
    missed = False
    for name, spoil in PAST_A_LIMIT.items():
        status, seconds, megabytes, message = audit(spoil, capped=True)
        missed |= status != InputError.exit_status or seconds > GOAL_SECONDS
        print(f"{name}: status {status} in {seconds:.1f} s, {megabytes:.0f} MB\n  {message}", flush=True)
    for count in (seeds.MAX_FILES // 10, seeds.MAX_FILES):
        status, seconds, megabytes, _ = audit(partial(seed_zip, count=count), "--executions", str(count), capped=False)
        missed |= status != 0
        print(f"An audit that runs {count:,} seeds once: status {status} in {seconds:.1f} s, {megabytes:.0f} MB")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
