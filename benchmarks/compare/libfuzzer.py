"""libFuzzer with value profile, in fork mode so that it goes on after a crash."""

import re
import shlex
import subprocess
import time
from pathlib import Path

from benchmarks.compare import processes
from benchmarks.compare.cases import Case
from benchmarks.compare.peer import Campaign, Peer, SavedCrash, asan_options, build_copy, copy_seeds, sanitizer_flags
from fuzzcore.build.toolchain import Toolchain

CAP = Path(__file__).with_name("allocation_cap.c")
# libFuzzer's own tables take 21 MB in one piece.
LEAST_ASAN_CAP_MB = 32
FLAGS = (
    "-use_value_profile=1",
    "-fork=1",
    "-ignore_crashes=1",
    "-ignore_timeouts=1",
    "-ignore_ooms=1",
    # Or slow inputs, which these decoders have many of, take most of the time.
    "-entropic_scale_per_exec_time=1",
    # The shortest that it takes.
    "-timeout=1",
)


class LibFuzzer(Peer):
    name = "libfuzzer"
    proves = ("coverage", "index", "comparison", "masked-comparison")

    def __init__(self) -> None:
        self.version = f"libFuzzer {Toolchain.find().version}"

    def build(self, case: Case, folder: Path) -> float:
        toolchain = Toolchain.find()
        cap = toolchain.compile_cached(CAP, ["-c", "-O2", "-fPIC", f"-DCAP_MB={case.peers.allocation_mb}"])
        tools = {
            "CC": shlex.join(toolchain.clang),
            "CXX": shlex.join(toolchain.clangxx),
            "LIB_FUZZING_ENGINE": f"-fsanitize=fuzzer {cap} -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc",
        }
        return build_copy(case, folder / "main", f"{sanitizer_flags(case)} -fsanitize=fuzzer-no-link", tools)

    def fuzz(self, case: Case, built: Path, scratch: Path, budget: float, seed: int) -> Campaign:
        """The seed goes unused: given one, every child of fork mode would repeat the same inputs."""
        argv: list[str | Path] = [built / "main" / case.harness.run, *FLAGS, *case.peers.libfuzzer_flags]
        if case.harness.dictionary:
            argv.append(f"-dict={case.harness.dictionary}")
        argv.append(copy_seeds(case, scratch / "corpus"))
        env = {"ASAN_OPTIONS": asan_options(max(case.peers.allocation_mb, LEAST_ASAN_CAP_MB)), "TMPDIR": str(scratch)}
        started = time.time()
        done = processes.run(argv, cwd=scratch, log=scratch / "log", limit=budget, env=env)
        if done.status is not None:
            raise done.failure(f"{self.name} on {case.name}")
        paths = sorted(scratch.glob("crash-*"))
        crashes = [
            SavedCrash(max(born - started, 0.0), path.read_bytes())
            for path, born in zip(paths, _creation_times(paths), strict=True)
        ]
        totals = re.findall(rb"^#(\d+): cov", done.log.read_bytes(), re.MULTILINE)
        return Campaign(tuple(crashes), int(totals[-1]) if totals else 0)


def _creation_times(paths: list[Path]) -> list[float]:
    """An input that is found again is written again, so the time of the last change serves only for want of better."""
    names = b"\0".join(map(bytes, paths))
    listing = subprocess.run(
        ["xargs", "-0r", "stat", "--format=%.6W %.6Y"], input=names, capture_output=True, check=True
    ).stdout
    times = (line.replace(b",", b".").split() for line in listing.splitlines())
    return [float(born) or float(changed) for born, changed in times]
