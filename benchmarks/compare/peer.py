"""What the plain fuzzers have in common: a build with the case's own command, and a campaign that saves crashes."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from benchmarks.compare import processes
from benchmarks.compare.cases import Case

OPTIMIZATION = "-O2"


class SavedCrash(Struct, frozen=True, array_like=True):
    seconds: float
    data: bytes


class Campaign(Struct, frozen=True):
    crashes: tuple[SavedCrash, ...]
    executions: int


class Peer(ABC):
    name: str
    version: str
    # The bugs of the canary case that this peer finds if it works.
    proves: tuple[str, ...]

    @abstractmethod
    def build(self, case: Case, folder: Path) -> float:
        """Build into an empty folder, and return the seconds that it took."""

    @abstractmethod
    def fuzz(self, case: Case, built: Path, scratch: Path, budget: float, seed: int) -> Campaign:
        """Run one campaign in an empty folder."""


def sanitizer_flags(case: Case) -> str:
    """A trap is the cheapest way for a UBSan check to end a run, and nobody reads a peer's reports."""
    checks = ",".join(case.peers.ubsan)
    return "-fsanitize=address" + (f" -fsanitize={checks} -fsanitize-trap={checks}" if checks else "")


def asan_options(allocation_mb: int) -> str:
    """ASan at its fastest: no stacks, symbols or leak checks, and large allocations fail at once."""
    return (
        "symbolize=0:malloc_context_size=0:detect_leaks=0:detect_stack_use_after_return=0:"
        f"allocator_may_return_null=1:max_allocation_size_mb={allocation_mb}"
    )


def build_copy(case: Case, tree: Path, flags: str, env: Mapping[str, str]) -> float:
    """Run the case's build command in a copy of its source, and return the seconds that it took."""
    shutil.copytree(case.audit.source, tree, ignore=shutil.ignore_patterns("vouchfuzz-out"))
    flags = f"{OPTIMIZATION} {flags}"
    folders = dict.fromkeys(("SRC", "OUT", "WORK"), str(tree))
    done = processes.run(
        ["sh", "-ec", case.audit.build],
        cwd=tree,
        log=tree.with_suffix(".log"),
        limit=case.audit.limits.build,
        env={**folders, "CFLAGS": flags, "CXXFLAGS": flags, **env},
    )
    if done.status != 0:
        raise done.failure(f"the build of {case.name} with {env['CC']}")
    return done.seconds


def copy_seeds(case: Case, folder: Path) -> Path:
    folder.mkdir()
    for number, seed in enumerate(case.seeds()):
        shutil.copyfile(seed, folder / str(number))
    return folder
