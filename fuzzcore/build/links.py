"""Recorded links, and the programs and shared libraries that carry their ids."""

import io
import os
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from fuzzcore.build import marks
from fuzzcore.build.archives import Member, read_archive
from fuzzcore.build.model import BuildError


@dataclass(frozen=True)
class Binary:
    """What a linked ELF file says about itself."""

    path: Path
    link: str | None
    marks: tuple[str, ...]
    needed: tuple[str, ...]
    search_path: tuple[str, ...]
    is_stripped: bool
    is_standalone: bool

    @staticmethod
    def read(path: Path) -> "Binary | None":
        """None if `path` is not an ELF file."""
        data = path.read_bytes()
        try:
            tags = _dynamic_tags(data)
        except ELFError:
            return None
        note, symbols = marks.section(data, b".note.gnu.build-id"), marks.section(data, b".strtab")
        folders = [folder for kind in ("runpath", "rpath") for tag in tags[kind] for folder in tag.split(":")]
        origin = str(path.parent)
        return Binary(
            path=path,
            link=note[16:].hex() if note else None,  # after the note's header and its owner, "GNU"
            marks=tuple(marks.read(data)),
            needed=tuple(tags["needed"]),
            search_path=tuple(folder.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for folder in folders),
            is_stripped=not symbols or not marks.section(data, b".debug_line"),
            is_standalone=b"\0vf_standalone\0" in (symbols or b""),
        )


@dataclass(frozen=True)
class Link:
    """lld's --reproduce archive: the command, and every input by its absolute path less the leading slash."""

    response: str
    inputs: dict[str, bytes]

    @staticmethod
    def read(folder: Path, link: str) -> "Link":
        try:
            with tarfile.open(record_path(folder, link), "r:") as archive:
                streams = ((member.name.partition("/")[2], archive.extractfile(member)) for member in archive)
                files = {name: stream.read() for name, stream in streams if stream}
            del files["version.txt"]
            return Link(os.fsdecode(files.pop("response.txt")), files)
        except (OSError, KeyError, tarfile.TarError) as error:
            raise BuildError(f"the record of a link is damaged ({error}): delete {folder} and run again") from error

    def members(self, archive: str) -> Iterator[Member]:
        """The members of one of the inputs."""

        def read_outside(name: str) -> bytes:
            return self.inputs[os.path.normpath(os.path.join("/", os.path.dirname(archive), name)).lstrip("/")]

        return read_archive(self.inputs[archive], read_outside)


def record_path(folder: Path, link: str | None) -> Path:
    return folder / "links" / f"{link}.tar"


def is_nameless_library(data: bytes) -> bool:
    """Whether this is a shared library with no soname, which its users then know by the path that they linked."""
    return marks.section(data, b".dynamic") is not None and not _dynamic_tags(data)["soname"]


def _dynamic_tags(data: bytes) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {"needed": [], "soname": [], "rpath": [], "runpath": []}
    for segment in ELFFile(io.BytesIO(data)).iter_segments("PT_DYNAMIC"):
        for tag in segment.iter_tags():
            if (kind := str(tag.entry.d_tag).removeprefix("DT_").lower()) in tags:
                tags[kind].append(getattr(tag, kind))
    return tags
