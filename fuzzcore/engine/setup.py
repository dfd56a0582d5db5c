"""All that a campaign works from, and the private folder in which one process of it runs the program."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from analyzers.features import Feature
from analyzers.plan import Plan
from analyzers.program import Program
from fuzzcore.build.model import Build
from fuzzcore.build.sanitizers import Sanitizer, SanitizerBuild
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.build.tree import remove_tree
from fuzzcore.engine.executor import INPUT_NAME
from fuzzcore.sandbox import Sandbox


class Limits(Struct, frozen=True):
    """Sizes in bytes, and `run` in seconds."""

    input: int
    memory: int
    run: float
    scratch: int
    confine: bool


class Setup(Struct, frozen=True):
    program: Program
    plan: Plan
    fuzzing: Build
    sanitized: dict[Sanitizer, SanitizerBuild]
    limits: Limits
    without: frozenset[Feature] = frozenset()

    def uses(self, feature: Feature) -> bool:
        return feature not in self.without


class Workshop:
    """Hands out sandboxes, each with a scratch folder of its own."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self.folder, self.limits = folder, limits
        self.toolchain = Toolchain.find()

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def sandbox(self, tree: str, *writable: Path) -> Sandbox:
        """The scratch folder links to the top of the build tree, so a program still finds its data files."""
        scratch = self.new_folder()
        for name in os.listdir(tree):
            if name != INPUT_NAME:
                (scratch / name).symlink_to(Path(tree, name))
        return Sandbox(self.toolchain, scratch, writable, self.limits.confine, self.limits.scratch)


@contextmanager
def workshop(parent: Path, limits: Limits) -> Iterator[Workshop]:
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
    try:
        yield Workshop(folder, limits)
    finally:
        remove_tree(folder)


def empty_scratch(sandbox: Sandbox) -> None:
    for entry in sandbox.scratch.iterdir():
        if not entry.is_symlink():
            shutil.rmtree(entry, ignore_errors=True) if entry.is_dir() else entry.unlink()
