"""AFL++ in persistent mode, with or without CmpLog."""

import math
import re
import shutil
import subprocess
from pathlib import Path

from analyzers.errors import AuditError, InputError
from benchmarks.compare import processes
from benchmarks.compare.cases import Case
from benchmarks.compare.peer import Campaign, Peer, SavedCrash, asan_options, build_copy, copy_seeds, sanitizer_flags
from fuzzcore.build.toolchain import Toolchain

REDIRECT = Path(__file__).with_name("cmplog_redirect.c")
SKIP_REPORT = Path(__file__).with_name("skip_report.c")
# AFL++ starts its clock after it has calibrated the seeds, and checks it only between stages.
OVERRUN_SECONDS = 10
ENVIRONMENT = {
    "AFL_NO_UI": "1",
    "AFL_FAST_CAL": "1",
    # The trial is pinned already.
    "AFL_NO_AFFINITY": "1",
    # Neither the governor nor the handling of core dumps can be changed in a container.
    "AFL_SKIP_CPUFREQ": "1",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
}
# A signal that ASan leaves alone ends the run at once, without a report.
ASAN_SIGNALS = "abort_on_error=1:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:handle_sigill=0:handle_abort=0"


class Afl(Peer):
    def __init__(self, home: Path | None, *, cmplog: bool) -> None:
        """`home` is a built checkout of AFL++ or the prefix of an installation; None means the one on the PATH."""
        self.name = "afl-cmplog" if cmplog else "afl"
        self.proves = ("coverage", "index", "comparison") if cmplog else ("coverage", "index")
        self._cmplog = cmplog
        found = shutil.which("afl-fuzz", path=f"{home}:{home / 'bin'}" if home else None)
        if found is None:
            raise InputError(f"no afl-fuzz in {home or 'the PATH'}: `apt install afl++`, or name its folder with --afl")
        self._programs = Path(found).absolute().parent
        places = [self._programs / "libAFLDriver.a", self._programs.parent / "lib/afl/libAFLDriver.a"]
        driver = next(filter(Path.is_file, places), None)
        if driver is None:
            raise InputError(f"AFL++'s driver for libFuzzer harnesses is neither {places[0]} nor {places[1]}")
        self._driver = driver
        self.version = self._read_version()

    def _read_version(self) -> str:
        banner = subprocess.run([self._programs / "afl-clang-fast", "--version"], capture_output=True, text=True)
        usage = subprocess.run([self._programs / "afl-fuzz", "-h"], capture_output=True, text=True)
        own = re.search(r"afl-fuzz\+*([\w.]+)", usage.stdout)
        clang = re.search(r"clang version ([\d.]+)", banner.stdout)
        return f"AFL++ {own[1] if own else 'of unknown version'} on Clang {clang[1] if clang else 'of unknown version'}"

    def build(self, case: Case, folder: Path) -> float:
        redirect, skip_report = (
            Toolchain.find().compile_cached(source, ["-c", "-O2", "-fPIC"]) for source in (REDIRECT, SKIP_REPORT)
        )
        tools = {
            "CC": str(self._programs / "afl-clang-fast"),
            "CXX": str(self._programs / "afl-clang-fast++"),
            "LIB_FUZZING_ENGINE": str(self._driver),
            "AFL_PATH": str(self._driver.parent),
        }
        main = {**tools, "AFL_LLVM_DICT2FILE": str(folder / "strings.dict")}
        main["LIB_FUZZING_ENGINE"] += f" {skip_report}"
        if not self._cmplog:
            return build_copy(case, folder / "main", sanitizer_flags(case), main)
        main["LIB_FUZZING_ENGINE"] += f" {redirect}"
        seconds = build_copy(case, folder / "main", sanitizer_flags(case), main)
        # It only logs operands: every candidate is then run on the main program, so it needs no sanitizer.
        return seconds + build_copy(case, folder / "cmplog", "", {**tools, "AFL_LLVM_CMPLOG": "1"})

    def fuzz(self, case: Case, built: Path, scratch: Path, budget: float, seed: int) -> Campaign:
        settings = case.peers
        argv: list[str | Path] = [self._programs / "afl-fuzz", "-i", copy_seeds(case, scratch / "seeds"), "-o", "out"]
        argv += ["-s", str(seed), "-V", str(math.ceil(budget)), "-t", str(settings.afl_timeout_ms)]
        argv += ["-G", str(case.audit.limits.input)]
        for dictionary in map(Path, filter(None, [built / "strings.dict", case.harness.dictionary])):
            if dictionary.is_file() and dictionary.stat().st_size:
                argv += ["-x", dictionary]
        if self._cmplog:
            argv += ["-c", built / "cmplog" / case.harness.run]
        env = ENVIRONMENT | {
            "ASAN_OPTIONS": f"{asan_options(settings.allocation_mb)}:{ASAN_SIGNALS}",
            # Or each new timeout is tried again for a whole second, to see whether it is a hang.
            "AFL_HANG_TMOUT": str(settings.afl_timeout_ms),
        }
        if not settings.afl_trim:
            env["AFL_DISABLE_TRIM"] = "1"
        argv += ["--", built / "main" / case.harness.run]
        done = processes.run(argv, cwd=scratch, log=scratch / "log", limit=budget + OVERRUN_SECONDS, env=env)
        out = scratch / "out" / "default"
        if done.status or done.seconds < budget or not (out / "fuzzer_stats").is_file():
            raise done.failure(f"{self.name} on {case.name}")
        stats = dict(re.findall(r"^(\w+) *: (.*)$", (out / "fuzzer_stats").read_text(), re.MULTILINE))
        if "persistent" not in stats["target_mode"]:
            raise AuditError(f"{self.name} ran {case.name} without persistent mode, far below its best")
        timed = [(re.search(r",time:(\d+)", path.name), path) for path in (out / "crashes").iterdir()]
        crashes = [SavedCrash(int(time[1]) / 1000, path.read_bytes()) for time, path in timed if time]
        return Campaign(tuple(crashes), int(stats["execs_done"]))
