"""Linking the harnesses and the project's shared libraries again, with other objects in the place of their units."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from analyzers.errors import AuditError
from fuzzcore.build import marks
from fuzzcore.build.archives import Member, is_archive, write_archive
from fuzzcore.build.links import Binary, Link, is_nameless_library, record_path
from fuzzcore.build.model import Build, BuildError
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.build.wrapper import join_response, split_response
from fuzzcore.files import replacing

# Recorded options that name an output, or that would hide the system's files and the caller's from the linker.
DROPPED = ("--chroot", "--sysroot", "-o", "--output", "-Map", "--Map", "--dependency-file", "--why-extract")


def relink(
    build: Build,
    toolchain: Toolchain,
    objects: Mapping[str, Path],
    executable_args: Sequence[str],
    library_args: Sequence[str] = (),
) -> None:
    """Replace each harness and its libraries. Every call starts from the links as the build made them.

    `objects` maps a unit's digest to the object that stands for it. The other arguments are for ld.lld, and go last.
    """
    linker = Relinker(Path(build.folder), toolchain, objects)
    outputs = {library: library_args for harness in build.harnesses for library in harness.libraries}
    outputs |= {harness.path: executable_args for harness in build.harnesses}
    for path, args in outputs.items():
        linker.replace(Path(path), args)


@dataclass(frozen=True)
class Relinker:
    """Repeats the links that are recorded in a build's `folder`."""

    folder: Path
    toolchain: Toolchain
    objects: Mapping[str, Path]

    def replace(self, path: Path, args: Sequence[str] = ()) -> None:
        """Repeat the link that made `path`. A failure leaves `path` as it was."""
        binary = Binary.read(path) if path.is_file() else None
        if binary is None or binary.link is None:
            raise BuildError(f"{path} is not what the build made: delete {self.folder} and run again")
        with replacing(path) as draft:
            try:
                self._link(Link.read(self.folder, binary.link), draft.absolute(), args)
            except AuditError as error:
                raise BuildError(f"{path.name} does not link again: {error}") from error
            if survivors := self.objects.keys() & marks.read(draft.read_bytes()):
                raise BuildError(
                    f"{len(survivors)} of the units in {path.name} cannot be replaced with instrumented ones. Have "
                    "the build name its objects and archives to the linker directly, and run partial links with `ld`."
                )

    def _link(self, link: Link, output: Path, args: Sequence[str]) -> None:
        with tempfile.TemporaryDirectory(prefix="relink-", dir=self.folder) as work:
            for name, data in link.inputs.items():
                if is_archive(data):
                    data = write_archive(Member(label, self._object(content)) for label, content in link.members(name))
                Path(work, name).parent.mkdir(parents=True, exist_ok=True)
                Path(work, name).write_bytes(self._object(data))
            Path(work, "response").write_bytes(join_response([*_arguments(link), *args, "-o", str(output)]))
            self.toolchain.run([self.toolchain.tool("ld.lld"), "@response"], cwd=work)

    def _object(self, data: bytes) -> bytes:
        """What to link instead of one input."""
        found = marks.read(data) if marks.is_object(data) else []
        if self.objects.keys().isdisjoint(found):
            return data
        if len(found) == 1:
            return self.objects[found[0]].read_bytes()
        if record_path(self.folder, found[-1]).exists():
            partial = Link.read(self.folder, found[-1])
        elif self.objects.keys() >= set(found):  # merged by a linker that is not ours
            inputs = {unit: self.objects[unit].read_bytes() for unit in found}
            partial = Link("\n".join(["-r", *inputs]), inputs)
        else:
            return data
        with tempfile.TemporaryDirectory(prefix="relink-", dir=self.folder) as work:
            self._link(partial, Path(work, "partial.o").absolute(), ())
            return Path(work, "partial.o").read_bytes()


def _arguments(link: Link) -> Iterator[str]:
    """The recorded command, which has an option or an input on each line, for a run among the unpacked inputs."""
    real_folders = []
    for line in link.response.split("\n"):
        if (name := line.strip('"')) in link.inputs:
            nameless = not marks.is_object(link.inputs[name]) and is_nameless_library(link.inputs[name])
            yield from ["-L", os.path.dirname(name), f"-l:{os.path.basename(name)}"] if nameless else [name]
            continue
        option, *values = split_response(line) or [""]
        if not option or option.partition("=")[0] in DROPPED:
            continue
        # lld made these relative, like the paths of inputs.
        if option in ("-rpath", "--rpath") and values and os.path.exists("/" + values[0]):
            values = [os.path.join("/", values[0])]
        if option in ("-L", "--library-path") and values:
            real_folders.append(f"-L{os.path.join('/', values[0])}")
        yield from [option, *values]
    yield from [*real_folders, "--no-as-needed"]  # for libraries that the caller adds
