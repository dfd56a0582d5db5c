"""Tracing a harness that the build made to its link, its shared libraries and its units."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from fuzzcore.build import marks
from fuzzcore.build.archives import is_archive
from fuzzcore.build.command import anchor, parse_run
from fuzzcore.build.links import Binary, Link, record_path
from fuzzcore.build.model import BuildError, Executable
from fuzzcore.build.relink import Relinker
from fuzzcore.build.stale import source_names
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.build.workspace import Workspace

# The C and C++ runtimes, the compiler's own, and our engine.
SYSTEM_RUNTIME = re.compile(
    r"(lib(c|m|mvec|m-[\d.]+|dl|rt|util|resolv|pthread|(c|pthread)_nonshared|stdc\+\+(fs)?|supc\+\+|c\+\+(abi)?|unwind"
    r"|gcc(_s|_eh)?|atomic|FuzzingEngine)|(lib)?clang_rt\..*|ld-linux.*|[A-Za-z]?crt\w*)\.(so[.\d]*|a|o)"
)
# The first is part of libtool's `lt_dlopen` too.
LOADERS = re.compile(rb"dlopen|g_module_open")
LIBTOOL_SCRIPT = re.compile(rb"temporary wrapper script for (\S+)")
USE_OUR_COMPILERS = "Have the build use $CC and $CXX, or call the compiler by a name such as cc, with no folder."
# How many of the build's programs an error message offers instead of a missing one.
MAX_SUGGESTIONS = 8


class Tracer:
    """Traces the harnesses of one finished build, and remembers which recorded links and files they need."""

    def __init__(self, workspace: Workspace, toolchain: Toolchain) -> None:
        self.needed_links: set[str | None] = set()
        self.linked: set[str] = set()
        self._workspace = workspace
        self._root = workspace.root.resolve()
        self._relinker = Relinker(self._root, toolchain, {})

    def trace(self, run: str) -> Executable:
        command = parse_run(run, self._workspace.places)
        program = self._locate(command.program)
        binary = self._ours(program)
        if binary is None:
            raise BuildError(f"{command.program} was not linked by our compilers. {USE_OUR_COMPILERS}")
        binaries, folders, prebuilt = self._with_libraries([binary])
        if plugins := self._plugins(binaries):
            binaries, folders, prebuilt = self._with_libraries([binaries[0], *plugins])
        units = tuple(self._units(binaries))
        if not units:
            raise BuildError(f"{command.program} holds no code from our compilers. {USE_OUR_COMPILERS}")
        self.needed_links |= {link for each in binaries for link in (each.link, *each.marks)}

        tree = self._workspace.tree.resolve()
        env = {name: anchor(value, tree) for name, value in command.env.items()}
        if folders:
            paths = [*map(self._for_search_path, folders), env.get("LD_LIBRARY_PATH")]
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))
        return Executable(
            run=run,
            argv=(str(program), *(anchor(word, tree) for word in command.arguments)),
            path=str(binary.path),
            env=env,
            units=units,
            libraries=tuple(dict.fromkeys(str(each.path) for each in binaries[1:])),
            prebuilt=tuple(sorted(name for name in prebuilt if not SYSTEM_RUNTIME.fullmatch(name))),
            is_harness=binaries[0].is_standalone,
        )

    def _locate(self, name: str) -> Path:
        """The program under the name that it is run by, which a multi-call program looks at."""
        tree, out, source = self._workspace.tree, self._workspace.out, self._workspace.source
        # The build's own folder, and so $OUT, may lie inside the source tree.
        in_source = Path(name).is_relative_to(source) and not Path(name).is_relative_to(self._workspace.root)
        relative = Path(name).relative_to(source) if in_source else Path(name)
        present = [_behind_libtool(path) for path in (tree / relative, out / relative) if path.is_file()]
        if not present:
            made = sorted(set(self._programs()))[:MAX_SUGGESTIONS]
            hint = f"It made: {', '.join(made)}." if made else "It linked no program with our compilers."
            raise BuildError(f"the build did not make {name}, in the source tree or in $OUT. {hint}")
        program = next(filter(self._ours, present), present[0])
        if Binary.read(program) is None:
            raise BuildError(f"{name} is a script or data. `run` must name a program that the build compiles.")
        return program.parent.resolve() / program.name

    def _ours(self, path: Path) -> Binary | None:
        """The file's description, if it lies in the build's folder and one of our links made it."""
        binary = Binary.read(path.resolve()) if path.resolve().is_relative_to(self._root) else None
        return binary if binary and record_path(self._root, binary.link).exists() else None

    def _units(self, binaries: list[Binary]) -> dict[str, Path]:
        paths = {mark: self._workspace.units / f"{mark}.bc" for each in binaries for mark in each.marks}
        return {mark: path for mark, path in paths.items() if path.exists()}

    def _plugins(self, linked: list[Binary]) -> list[Binary]:
        """A program that loads libraries as it runs may load any that the build made and that it does not link."""
        if not any(LOADERS.search(unit.read_bytes()) for unit in self._units(linked).values()):
            return []
        # Many projects make each library twice, static and shared.
        archives = {os.path.basename(path).removesuffix(".a") for path in self.linked}
        shared = (name for name in self._files_by_name if ".so" in name and name.partition(".so")[0] not in archives)
        paths = {path.resolve() for name in shared for path in self._files_by_name[name] if path.is_file()}
        return list(filter(None, map(self._ours, sorted(paths - {binary.path for binary in linked}))))

    def _with_libraries(self, loaded: list[Binary]) -> tuple[list[Binary], list[Path], set[str]]:
        """These and our libraries that they need; the folders to load libraries from; the names of the rest."""
        binaries, folders, prebuilt, seen = list(loaded), dict[Path, None](), set[str](), set[str]()
        for index, binary in enumerate(binaries):
            # Linking again undoes stripping, and turns a library's path, which may be relative, into its name.
            by_path = [Path(name).parent for name in binary.needed if "/" in name]
            if binary.is_stripped or by_path:
                self._relinker.replace(binary.path)
                binary = binaries[index] = self._ours(binary.path) or binary
            link = Link.read(self._root, str(binary.link))
            prebuilt.update(_prebuilt_inputs(link))
            self.linked.update(f"/{path}" for path in link.inputs)
            for name in binary.needed:
                if name in seen or SYSTEM_RUNTIME.fullmatch(name):
                    continue
                seen.add(name)
                path = next(self._candidates(name, binary, link), None)
                if path:
                    folders[path.parent.resolve()] = None
                if path and (library := self._ours(path)):
                    binaries.append(library)
                else:
                    prebuilt.add(os.path.basename(name))
        return binaries, list(folders), prebuilt

    def _candidates(self, name: str, user: Binary, link: Link) -> Iterator[Path]:
        """Where a needed library may be, likeliest first. The system's own folders are left to the loader."""
        linked_from = [os.path.dirname("/" + path) for path in link.inputs if ".so" in os.path.basename(path)]
        inside = [Path(at, name) for at in (*user.search_path, *linked_from) if self._is_inside(Path(at))]
        yield from filter(Path.is_file, inside)
        beside = [Path(at, name) for at in linked_from if Path(at, name).is_file()]
        yield from (path for path in beside if not path.resolve().is_relative_to("/usr/lib") and path.parts[1] != "lib")
        if not beside:
            yield from filter(Path.is_file, self._files_by_name[name])

    def _is_inside(self, path: Path) -> bool:
        return path.is_absolute() and path.resolve().is_relative_to(self._root)

    def _for_search_path(self, folder: Path) -> str:
        has_separator = re.search(r"[:;$]", str(folder)) and folder.is_relative_to(self._root)
        return str(self._workspace.root / folder.relative_to(self._root) if has_separator else folder)

    @functools.cached_property
    def _files_by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for top in (self._workspace.tree, self._workspace.out, self._workspace.places["WORK"]):
            for folder, _, names in sorted(os.walk(top)):
                for name in names:
                    files[name].append(Path(folder, name))
        return files

    def _programs(self) -> Iterator[str]:
        for name, paths in self._files_by_name.items():
            for path in paths:
                if ".so" not in name and path.is_file() and os.access(path, os.X_OK) and self._ours(path):
                    in_out = path.is_relative_to(self._workspace.out)
                    yield os.path.relpath(path, self._workspace.out if in_out else self._workspace.tree)


def _behind_libtool(path: Path) -> Path:
    with path.open("rb") as file:
        start = file.read(1024)
    script = LIBTOOL_SCRIPT.search(start) if start.startswith(b"#!") else None
    real = path.resolve().parent / os.fsdecode(script[1]) if script else path
    return real if real.is_file() else path


def _prebuilt_inputs(link: Link) -> Iterator[str]:
    """The objects and archives with C or C++ that our compiler did not see."""
    for path, data in link.inputs.items():
        name = os.path.basename(path)
        if SYSTEM_RUNTIME.fullmatch(name):
            continue
        if is_archive(data):
            members = [member.data for member in link.members(path)]
            if members and (any(map(_is_foreign, members)) or not any(map(marks.read, members))):
                yield name
        elif marks.is_object(data) and _is_foreign(data):
            yield name


def _is_foreign(data: bytes) -> bool:
    return not marks.read(data) and any(source_names(data))
