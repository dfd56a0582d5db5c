"""Listing, fingerprinting and copying the user's source tree, which is only ever read."""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from fuzzcore.build.model import BuildError
from fuzzcore.files import digest

# A folder that holds this file is an audit's output.
MARKER = ".vouchfuzz"
# These change without the sources changing.
VERSION_CONTROL = frozenset([".git", ".hg", ".svn"])

Paths = Iterable[str | Path]


def list_files(source: str | Path, exclude: Paths = ()) -> list[str]:
    """The tree's files, links to files included, as sorted paths relative to it."""
    entries = _walk(source, exclude, VERSION_CONTROL)
    return sorted(name for name, entry in entries if os.path.isfile(entry))


def fingerprint(source: str | Path, exclude: Paths = ()) -> str:
    """A digest that changes whenever a file's content may have. It reads no file: any write moves a file's ctime."""
    root = Path(source).resolve()
    return digest(*_stamps(root, tuple(exclude), {root}))


def copy_tree(source: str | Path, destination: Path, exclude: Paths = (), omit: Collection[str] = ()) -> None:
    """Copy the tree, with modes and times, less the relative paths in `omit`. No link in the copy leads back to it."""
    root = Path(source).resolve()
    destination.mkdir(parents=True)
    objects = root / ".git" / "objects"
    for name, entry in _walk(root, [*exclude, destination, objects, *omit]):
        copy = destination / name
        try:
            _copy(root, entry, destination, copy)
        except (PermissionError, FileNotFoundError):
            continue  # the user's own build could not read it either
        except OSError as error:
            raise BuildError(f"cannot copy {entry.path} to {copy}: {error.strerror}") from error
    if objects.is_dir() and not objects.parent.is_symlink():  # `git describe` works without a copy of the history
        (destination / ".git/objects/info").mkdir(parents=True)
        (destination / ".git/objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")


def remove_tree(folder: Path) -> None:
    """Delete a folder of ours, even where a build has left parts of it read-only."""
    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        folder.chmod(stat.S_IRWXU)
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder)


def _walk(source: str | Path, exclude: Paths, skip: Collection[str] = ()) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each entry with its relative path, a folder before its content. Links are not followed."""
    root = os.path.realpath(source)
    paths = [Path(root, path) for path in exclude]
    excluded = {os.path.join(os.path.realpath(path.parent), path.name) for path in paths}
    excluded |= {os.path.realpath(path) for path in paths if path.is_dir()}
    pending = [""]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(os.path.join(root, folder)) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if folder:
                continue
            raise BuildError(f"cannot read the source folder {root}: {error.strerror}") from error
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name in skip or entry.path in excluded or (is_folder and os.path.lexists(Path(entry, MARKER))):
                continue
            yield folder + entry.name, entry
            if is_folder:
                pending.append(f"{folder}{entry.name}/")


def _stamps(root: Path, exclude: tuple[str | Path, ...], seen: set[Path]) -> Iterator[str]:
    for name, entry in _walk(root, exclude, VERSION_CONTROL):
        if entry.is_symlink():
            yield f"{name} -> {os.readlink(entry)}"
            target = Path(os.path.realpath(entry))
            # A folder outside the tree is part of what the build reads.
            if target.is_dir() and not any(target.is_relative_to(at) or at.is_relative_to(target) for at in seen):
                seen.add(target)
                yield from _stamps(target, exclude, seen)
        try:
            status = entry.stat()
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            yield f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _copy(root: Path, entry: os.DirEntry[str], destination: Path, copy: Path) -> None:
    if entry.name == ".git" and not _is_own_repository(root, entry):
        return
    if entry.is_symlink():
        _copy_link(root, Path(os.path.realpath(entry)), entry, destination, copy)
    elif entry.is_dir():
        copy.mkdir()
    elif entry.is_file():
        _copy_file(Path(entry), copy)


def _copy_file(original: Path, copy: Path) -> None:
    status = original.stat()
    shutil.copyfile(original, copy)
    copy.chmod(status.st_mode & 0o777 | stat.S_IWUSR)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_link(root: Path, target: Path, link: os.DirEntry[str], destination: Path, copy: Path) -> None:
    if target.is_relative_to(root):
        text = os.readlink(link)
        # A link to a sibling stays as it is, as in a shared library's chain of names.
        is_sibling = "/" not in text and text != ".."
        copy.symlink_to(text if is_sibling else os.path.relpath(destination / target.relative_to(root), copy.parent))
    elif root.is_relative_to(target):
        _mirror(target, root, destination, copy)
    elif target.is_file():
        _copy_file(target, copy)
    else:
        copy.symlink_to(target)


def _mirror(ancestor: Path, root: Path, destination: Path, copy: Path) -> None:
    """Stand in for a folder above the tree, so that the way back down ends in the copy."""
    if ancestor == root:
        copy.symlink_to(os.path.relpath(destination, copy.parent))
        return
    copy.mkdir()
    for entry in ancestor.iterdir():
        if root.is_relative_to(entry):
            _mirror(entry, root, destination, copy / entry.name)
        elif not entry.is_symlink():
            (copy / entry.name).symlink_to(entry)


def _is_own_repository(root: Path, entry: os.DirEntry[str]) -> bool:
    """Whether git, run in the copy, would stay in it. A work tree's .git file names the original's repository."""
    if entry.is_symlink() or not entry.is_file():
        return not entry.is_symlink()
    place = os.fsdecode(Path(entry).read_bytes()).removeprefix("gitdir:").strip()
    return not os.path.isabs(place) and Path(entry.path).parent.joinpath(place).resolve().is_relative_to(root)
