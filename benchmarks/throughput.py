"""Runs a second, on one core, beside libFuzzer and AFL++, and what a second job adds; or else memory over time.

    python -m benchmarks.throughput [--seconds 20 | --memory-minutes 20]

Each audit has one finding that cannot fail, on the harness's last line. All of the program is then required code, and
no run is cut short for leaving the route.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from benchmarks.compare import afl, libfuzzer, machine, processes
from benchmarks.compare.cases import load_cases
from benchmarks.compare.peer import asan_options
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.files import load
from pipeline.verdicts import Summary, Verdicts

VOUCHFUZZ = Path(sys.executable).with_name("vouchfuzz")
STB_IMAGE = "#define STB_IMAGE_IMPLEMENTATION\n#include <stb/stb_image.h>\n"
ENTRY = "int LLVMFuzzerTestOneInput(const unsigned char *data, unsigned long size) {\n"
LAST_LINE = "  static volatile int safe[1]; return safe[0];\n}\n"
# Each program up to its last line, and how it is run.
PROGRAMS = {
    "empty": (ENTRY, "./fuzz"),
    "stb_image": (
        f"{STB_IMAGE}{ENTRY}  int x, y, c;\n  stbi_image_free(stbi_load_from_memory(data, size, &x, &y, &c, 3));\n",
        "./fuzz",
    ),
    "main": (
        f"{STB_IMAGE}int main(int argc, char **argv) {{\n  int x = 0, y = 0, c;\n"
        '  stbi_image_free(stbi_load(argv[1], &x, &y, &c, 3));\n  printf("%d by %d\\n", x, y);\n',
        "./fuzz @@",
    ),
}
# The allocation cap at which the peers run stb_image fastest.
PEER_CAP_MB = 2


def write_project(name: str, folder: Path, seeds: Path) -> Path:
    source, run = PROGRAMS[name]
    folder.mkdir()
    (folder / "harness.c").write_text(source + LAST_LINE)
    shutil.copytree(seeds, folder / "seeds")
    place = {"artifactLocation": {"uri": "harness.c"}, "region": {"startLine": source.count("\n") + 1}}
    result = {"ruleId": "core.NullDereference", "message": {"text": ""}, "locations": [{"physicalLocation": place}]}
    report = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "clang"}}, "results": [result]}]}
    (folder / "report.sarif").write_text(json.dumps(report))
    build = "$CC $CFLAGS harness.c $LIB_FUZZING_ENGINE -lm -o fuzz"
    settings = {"build": build, "harnesses": [{"run": run, "seeds": "seeds"}], "reports": "report.sarif"}
    (folder / "audit.yaml").write_text(yaml.safe_dump(settings))
    return folder


def start_audit(project: Path, seconds: float, jobs: int) -> "subprocess.Popen[bytes]":
    shutil.rmtree(project / "vouchfuzz-out" / "corpus", ignore_errors=True)
    options = ["--budget", f"{seconds}s", "--jobs", str(jobs), "--seed", "1"]
    return subprocess.Popen([VOUCHFUZZ, "audit", *options], cwd=project, stdout=subprocess.DEVNULL)


def audit(project: Path, seconds: float, jobs: int = 1) -> Summary:
    if status := start_audit(project, seconds, jobs).wait():
        raise SystemExit(f"the audit of {project.name} ended with status {status}")
    return load(project / "vouchfuzz-out" / "verdicts.json", Verdicts).audit


def run_libfuzzer(project: Path, seconds: int) -> float:
    """Without value profile, which costs runs. Only a program that crashes needs fork mode, which costs some too."""
    toolchain = Toolchain.find()
    cap = toolchain.compile_cached(libfuzzer.CAP, ["-c", "-O2", "-fPIC", f"-DCAP_MB={PEER_CAP_MB}"])
    wraps = "-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc"
    program, corpus = project.with_suffix(".libfuzzer"), shutil.copytree(project / "seeds", project.with_suffix(".in"))
    toolchain.run(
        [*toolchain.clang, "-O2", "-fsanitize=fuzzer,address", project / "harness.c", cap, wraps, "-o", program]
    )
    flags = [] if project.name == "empty" else [flag for flag in libfuzzer.FLAGS if "value_profile" not in flag]
    env = {"ASAN_OPTIONS": asan_options(libfuzzer.LEAST_ASAN_CAP_MB), "TMPDIR": str(project.parent)}
    argv = [program, *flags, f"-max_total_time={seconds}", corpus]
    done = processes.run(argv, cwd=project.parent, log=project.with_suffix(".log"), limit=seconds + 60, env=env)
    return int(re.findall(rb"^#(\d+)", done.log.read_bytes(), re.MULTILINE)[-1]) / done.seconds


def run_afl(project: Path, seconds: int) -> float:
    program, out = project.with_suffix(".afl"), project.with_suffix(".out")
    Toolchain.find().run(["afl-clang-fast", "-O2", "-fsanitize=address", project / "harness.c", "-lm", "-o", program])
    env = afl.ENVIRONMENT | {"ASAN_OPTIONS": f"{asan_options(PEER_CAP_MB)}:{afl.ASAN_SIGNALS}", "AFL_DISABLE_TRIM": "1"}
    env["AFL_HANG_TMOUT"] = "20"
    argv = ["afl-fuzz", "-i", project / "seeds", "-o", out, "-V", str(seconds), "-t", "20", "--", program, "@@"]
    processes.run(argv, cwd=project.parent, log=project.with_suffix(".log"), limit=seconds + 60, env=env)
    stats = dict(re.findall(r"^(\w+) *: (.*)$", (out / "default" / "fuzzer_stats").read_text(), re.MULTILINE))
    return int(stats["execs_done"]) / seconds


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def memory_by_minute(project: Path, minutes: int) -> list[float]:
    """The median over each minute of what all the audit's processes hold, with shared pages counted once, in MiB."""
    process, medians = start_audit(project, 60 * minutes, 1), []
    root = psutil.Process(process.pid)
    for _ in range(minutes):
        samples = []
        for _ in range(12):
            time.sleep(5)
            with suppress(psutil.Error):
                samples.append(sum(p.memory_full_info().pss for p in [root, *root.children(recursive=True)]) / 2**20)
        medians.append(statistics.median(samples))
    process.wait()
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=20, help="of each campaign")
    parser.add_argument(
        "--memory-minutes", type=int, default=0, help="watch one campaign's memory for this long instead"
    )
    arguments = parser.parse_args()
    seconds, seeds = arguments.seconds, Path(load_cases(["stb-image"])[0].harness.seeds[0])
    if arguments.memory_minutes:
        with tempfile.TemporaryDirectory() as work:
            medians = memory_by_minute(write_project("stb_image", Path(work, "audit"), seeds), arguments.memory_minutes)
        print(f"MiB, by minute: {', '.join(f'{median:.0f}' for median in medians)}")
        return
    print(f"{machine.hardware()}; {seconds} s each\n")
    print("| Program | vouchfuzz | In Python | Peer, with ASan | Ratio |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as work:
        projects = {name: write_project(name, Path(work, name), seeds) for name in PROGRAMS}
        rates = {}
        for name, project in projects.items():
            peer, run_peer = ("AFL++'s fork server", run_afl) if name == "main" else ("libFuzzer", run_libfuzzer)
            audit(project, 0.1)
            with one_core():
                ours, theirs = audit(project, seconds), run_peer(project, seconds)
            rates[name] = rate = ours.executions / ours.seconds
            print(f"| {name} | {rate:,.0f} | {ours.python_share:.0%} | {peer}: {theirs:,.0f} | {rate / theirs:.1f} |")
        both = audit(projects["stb_image"], seconds, jobs=2)
        print(f"\nTwo jobs make {both.executions / both.seconds / rates['stb_image']:.2f} times the runs of one.")


if __name__ == "__main__":
    main()
