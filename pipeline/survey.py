"""What a project's folder holds, as far as `vouchfuzz init` needs to know. Paths are relative to that folder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

File = PurePosixPath

CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".C")
# Enough of a file to hold its includes and entry points, amalgamations aside.
MAX_READ = 1 << 20
# A file by which a folder shows that it is generated: a configured build, a virtual environment, an audit.
_GENERATED = {"CMakeCache.txt", "build.ninja", "pyvenv.cfg"}
_NOT_THE_PRODUCT = re.compile(r"(tests?|testing|examples?|samples?|bench\w*|docs?|contrib)|test_\w+|\w+_test")
_SEEDS = re.compile(r"(.*[-_])?(seeds?|corpus|corpora)(\.zip)?|testcases|testdata|inputs")
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_HARNESS = re.compile(r"\bint\s+LLVMFuzzerTestOneInput\s*\([^;{]*\{")
_MAIN = re.compile(r"\bint\s+main\s*\([^;{]*\{")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_DUMP = re.compile(r"ERROR: \w+Sanitizer|WARNING: MemorySanitizer|:\d+: runtime error: |==\d+== Invalid \w+")


class Survey:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.files: list[File] = []
        self._built: list[File] = []
        generated: set[str] = set()
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
            here = File(Path(folder).relative_to(root))
            if here.parts and (here.name == "vouchfuzz-out" or "verdicts.json" in names):
                folders.clear()
                continue
            if here.parts and (_GENERATED & set(names) or os.path.dirname(folder) in generated):
                generated.add(folder)
            # A name with controls or stray bytes cannot be written into a configuration.
            files = (here / name for name in names if str(here / name).isprintable())
            (self._built if folder in generated else self.files).extend(files)
        self.files.sort(key=lambda file: (len(file.parts), file))
        self._named: dict[str, list[File]] = defaultdict(list)
        for file in self.files:
            self._named[file.name].append(file)

    def has(self, name: str) -> bool:
        return (self._root / name).is_file()

    def text(self, file: File | str) -> str:
        try:
            if not self.has(str(file)):
                return ""
            with (self._root / file).open(errors="replace") as stream:
                return stream.read(MAX_READ)
        except OSError:
            return ""

    def code(self, file: File) -> str:
        return _COMMENT.sub(" ", self.text(file))

    def named(self, *names: str) -> list[File]:
        return [file for name in names for file in self._named.get(name, ())]

    @cached_property
    def _sources(self) -> dict[str, list[File]]:
        kinds: dict[str, list[File]] = {"harness": [], "main": [], "library": []}
        included: set[str] = set()
        for file in self.files:
            if file.suffix in (".c", *CXX_SUFFIXES):
                code = self.code(file)
                included.update(File(name).name for name in _INCLUDE.findall(code))
                kind = "harness" if _HARNESS.search(code) else "main" if _MAIN.search(code) else "library"
                if kind == "harness" or is_product(file):
                    kinds[kind].append(file)
        kinds["library"] = [file for file in kinds["library"] if file.name not in included]
        return kinds

    @property
    def harnesses(self) -> list[File]:
        """The sources that define LLVMFuzzerTestOneInput."""
        return self._sources["harness"]

    @property
    def mains(self) -> list[File]:
        return self._sources["main"]

    @property
    def library(self) -> list[File]:
        """The sources with no entry point, less tests, examples and those that another source includes."""
        return self._sources["library"]

    def includes(self, files: Iterable[File]) -> tuple[list[File], list[str]]:
        """The folders in which the files' includes lie, to any depth, and the includes that the tree lacks."""
        queue = list(files)
        seen, folders, missing = set(queue), [], []
        for file in queue:
            for name in _INCLUDE.findall(self.code(file)):
                beside = File(os.path.normpath(file.parent / name))
                matches = [match for match in self.named(File(name).name) if f"/{match}".endswith(f"/{name}")]
                if not matches and not self.has(str(beside)):
                    missing.append(name)
                    continue
                found = beside if beside in matches or not matches else matches[0]
                if matches:
                    folders.append(found.parents[len(File(name).parts) - 1])
                if found not in seen:
                    seen.add(found)
                    queue.append(found)
        return list(dict.fromkeys(folders)), list(dict.fromkeys(missing))

    @cached_property
    def _seed_places(self) -> list[File]:
        return list(dict.fromkeys(place for file in self.files for place in _seed_places(file)))

    @cached_property
    def _data_folders(self) -> list[File]:
        code = {folder for file in self.files if file.suffix in (".c", ".h", *CXX_SUFFIXES) for folder in file.parents}
        return list(dict.fromkeys(file.parent for file in self.files if file.parent not in code))

    def seeds(self, name: str) -> list[File]:
        """The folders and archives named after a harness, or else the outermost ones named as seeds are."""
        candidates = [*self._seed_places, *(self._data_folders if "fuzz" in name else ())]
        own = [place for place in dict.fromkeys(candidates) if name in place.name]
        places = own or self._seed_places
        return [place for place in places if not any(parent in places for parent in place.parents)]

    def dictionary(self, name: str) -> File | None:
        dictionaries = [file for file in self.files if file.suffix == ".dict"]
        own = [file for file in dictionaries if file.stem in name]
        return next(iter(own or dictionaries), None) if own or len(dictionaries) == 1 else None

    def reports(self) -> list[File]:
        sarif = [file for file in (*self.files, *sorted(self._built)) if file.name.endswith((".sarif", ".sarif.json"))]
        logs = (file for file in self.files if file.suffix in (".txt", ".log", ".asan") and is_product(file))
        return sarif + [file for file in logs if _DUMP.search(self.text(file))]

    def patches(self) -> list[File]:
        return [file for file in self.files if file.suffix in (".diff", ".patch")]


def is_product(file: File) -> bool:
    return not any(_NOT_THE_PRODUCT.fullmatch(part.lower()) for part in (*file.parent.parts, file.stem))


def _seed_places(file: File) -> Iterator[File]:
    """The archive or the folders that hold `file` as a seed, with each folder directly inside such a folder."""
    if file.suffix == ".zip" and _SEEDS.fullmatch(file.name):
        yield file
    for folder in file.parents:
        if _SEEDS.fullmatch(folder.name) or _SEEDS.fullmatch(folder.parent.name):
            yield folder
