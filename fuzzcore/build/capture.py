"""Running the user's build in a copy of their tree, under our compilers, and collecting what it made."""

import os
import re
import select
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from fuzzcore import sandbox
from fuzzcore.build.command import parse_run
from fuzzcore.build.model import Build, BuildError, Recipe
from fuzzcore.build.stale import disarm, find_leftovers
from fuzzcore.build.toolchain import Toolchain, is_plain, plain_folder, tail
from fuzzcore.build.trace import Tracer
from fuzzcore.build.tree import MARKER, copy_tree, list_files, remove_tree
from fuzzcore.build.workspace import Workspace, redact
from fuzzcore.build.wrapper import split_response
from fuzzcore.files import digest

# The end of the output is kept: a build stuck in a loop must not fill the disk.
MAX_LOG_BYTES = 8 << 20
# C99's `inline` leaves a symbol undefined, and inline assembly may need an operand that is constant only once inlined.
NEEDS_INLINING = re.compile(r"undefined (hidden )?(symbol|reference)|invalid operand for inline asm")


class BuildTimeoutError(BuildError):
    """The build was still running when its time was up."""


def capture(
    recipe: Recipe,
    folder: Path,
    toolchain: Toolchain,
    flags: Sequence[str],
    sanitizer: str | None = None,
) -> Build:
    """Build `recipe` in `folder`, which is cleared first. `flags` end every compiler command; `sanitizer` is a name.

    The first attempt is parallel, and has nothing that earlier builds made of the tree's sources. If it fails and
    either may be why, a second one is serial, and has those files but takes them for out of date.
    """
    for run in recipe.runs:
        parse_run(run)
    source, folder = Path(recipe.source).resolve(), folder.resolve()
    if source.is_relative_to(folder):
        raise BuildError(f"the build folder {folder} would hold the source {source}")
    exclude = (*recipe.exclude, str(folder))
    files = list_files(source, exclude)
    leftovers = find_leftovers(source, files)
    workspace = Workspace(folder if is_plain(folder) else plain_folder() / "builds" / digest(folder), source)
    deadline = time.monotonic() + recipe.timeout

    def attempt(omit: frozenset[str], jobs: int) -> Build:
        try:
            with _building_for(folder, workspace.root):
                copy_tree(source, workspace.tree, exclude, leftovers.configuration | omit)
                disarm(workspace.tree, source, files, leftovers)
                workspace.prepare(toolchain, flags)
                environment = workspace.environment(recipe.command, flags, sanitizer, jobs)
                _run(recipe, workspace, toolchain, environment, deadline)
            return _collect(recipe, workspace, toolchain)
        except OSError as error:
            raise BuildError(f"cannot build in {folder}: {error}") from error

    try:
        try:
            return attempt(leftovers.products, len(os.sched_getaffinity(0)))
        except BuildError as error:
            used_make = "make" in recipe.command or b"make" in _read_log(folder, workspace)
            if isinstance(error, BuildTimeoutError) or not (leftovers.products or used_make):
                raise
        return attempt(frozenset(), 1)
    except BuildError as error:
        raise BuildError(_explain(error, folder, workspace, leftovers.configuration)) from error


def capture_unoptimized(
    recipe: Recipe,
    folder: Path,
    toolchain: Toolchain,
    flags: Sequence[str],
    optimizing: Sequence[str],
    sanitizer: str | None = None,
) -> Build:
    """With `flags`, or with `optimizing` instead if the code builds only once its inline functions are inlined."""
    try:
        return capture(recipe, folder, toolchain, flags, sanitizer=sanitizer)
    except BuildError as error:
        if isinstance(error, BuildTimeoutError) or not NEEDS_INLINING.search(str(error)):
            raise
    return capture(recipe, folder, toolchain, optimizing, sanitizer=sanitizer)


@contextmanager
def _building_for(folder: Path, root: Path) -> Iterator[None]:
    """Give the block an empty `root`, whose content ends up in `folder`.

    make and libtool cannot work beneath a space, and see through links, so `root` may be a plain path elsewhere. A
    link then takes its place, for the paths that the build has compiled in.
    """
    remove_tree(folder)
    remove_tree(root)
    root.mkdir(parents=True)
    (root / MARKER).touch()
    try:
        yield
    finally:
        if root != folder:
            folder.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(root, folder)
            root.symlink_to(folder)
            for other in root.parent.iterdir():
                if other.is_symlink() and not other.exists():
                    other.unlink(missing_ok=True)


def _run(recipe: Recipe, workspace: Workspace, toolchain: Toolchain, env: Mapping[str, str], deadline: float) -> None:
    process = sandbox.supervise(
        toolchain,
        ["bash", "-c", recipe.command],
        cwd=workspace.tree,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert process.stdout is not None
    log, output = bytearray(), select.poll()
    output.register(process.stdout)
    try:
        while (left := deadline - time.monotonic()) > 0:
            if output.poll(min(left, 60) * 1000):
                if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                    break
                log += chunk
                del log[:-MAX_LOG_BYTES]
        status = process.wait(max(left, 0))
    except subprocess.TimeoutExpired:
        raise BuildTimeoutError(f"the build did not finish within {recipe.timeout:g} s") from None
    finally:
        sandbox.stop(process)
        process.stdout.close()
        workspace.log.write_bytes(redact(bytes(log), recipe.command))
    if status:
        raise BuildError(f"the build failed with {'status' if status > 0 else 'signal'} {abs(status)}")


def _collect(recipe: Recipe, workspace: Workspace, toolchain: Toolchain) -> Build:
    tracer = Tracer(workspace, toolchain)
    harnesses = tuple(map(tracer.trace, recipe.runs))
    folder = workspace.root.resolve()
    for record in (folder / "links").iterdir():
        if record.stem not in tracer.needed_links:
            record.unlink()
    units = {path.stem: path for path in sorted(workspace.units.resolve().glob("*.bc"))}
    tree, headers = workspace.tree.resolve(), _take_headers(workspace)
    # A library's relative path starts in the copy.
    read = {path: Path(path).resolve() for path in headers | tracer.linked if os.path.isabs(path)}
    inside = {read[path].relative_to(tree) for path in headers if read[path].is_relative_to(tree)}
    return Build(
        folder=str(folder),
        tree=str(tree),
        units={unit: str(path) for unit, path in units.items()},
        harnesses=harnesses,
        codegen={
            unit: tuple(split_response(path.with_suffix(".flags").read_bytes().decode(errors="replace")))
            for unit, path in units.items()
        },
        outside=tuple(sorted(path for path, real in read.items() if not real.is_relative_to(folder))),
        headers=tuple(sorted(os.fsencode(workspace.source / path).decode(errors="replace") for path in inside)),
    )


def _take_headers(workspace: Workspace) -> set[str]:
    with workspace.headers.open("rb") as listing:
        headers = {os.fsdecode(line.removesuffix(b"\n")) for line in set(listing)}
    workspace.headers.unlink()
    return headers


def _read_log(folder: Path, workspace: Workspace) -> bytes:
    path = folder / workspace.log.name
    return path.read_bytes() if path.exists() else b""


def _explain(error: BuildError, folder: Path, workspace: Workspace, not_copied: frozenset[str]) -> str:
    lines = [str(error)]
    if not_copied:
        lines.append(f"An earlier configuration ({min(not_copied)}) was left out, so `build` must configure as well.")
    if log := _read_log(folder, workspace):
        lines += [f"The end of {folder / workspace.log.name}:", tail(log)]
    return "\n".join(lines)
