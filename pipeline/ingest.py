"""Turns report files into the findings of an audit."""

import gc
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from analyzers.classify import Classifier
from analyzers.errors import InputError
from analyzers.filters import Filters
from analyzers.identity import assign_ids
from analyzers.model import BugClass, Finding
from analyzers.paths import PathIndex
from analyzers.readers.lines import without_colour
from analyzers.readers.report import read_report, to_text
from analyzers.readers.result import Result, check_count
from analyzers.readers.sanitizer_frames import Code
from fuzzcore.build.tree import MARKER

if TYPE_CHECKING:
    from fuzzcore.symbolize import Symbolizer

MAX_REPORT_BYTES = 512 << 20

_UNSYMBOLIZED = re.compile(r"#\d+ +0x[0-9a-f]+ +\((?!<unknown)")


class Ingested(Struct, frozen=True):
    findings: tuple[Finding, ...]
    # Results that are suppressed, passing or filtered out, and a patch's files that are not C or C++.
    left_out: int


class SourceTree:
    """The files under the source folder, which is walked only if a question needs it."""

    def __init__(self, root: Path | None) -> None:
        self._root = root

    @cached_property
    def _index(self) -> PathIndex:
        files = []
        for folder, folders, names in os.walk(self._root) if self._root else ():
            # An audit's own output holds copies of the source.
            folders[:] = [name for name in folders if name != ".git" and not os.path.exists(Path(folder, name, MARKER))]
            files += [os.path.normpath(os.path.join(os.path.relpath(folder, self._root), name)) for name in names]
        return PathIndex(files)

    def candidates(self, reported: str) -> tuple[str, ...]:
        return self._index.candidates(reported)

    def resolve(self, reported: str | None) -> str | None:
        """Relative to the root if the path means exactly one file there, and else as reported."""
        if reported is None or self._root is None:
            return reported
        inside = os.path.relpath(reported, self._root) if os.path.isabs(reported) else reported
        candidates = self.candidates(reported)
        if inside in candidates:
            return _text(inside)
        return _text(candidates[0]) if len(candidates) == 1 else reported

    def named(self, reported: str) -> list[Path]:
        return [self._root / file for file in self.candidates(os.path.basename(reported))] if self._root else []


def ingest(
    reports: Sequence[Path],
    base: Path,
    source: Path | None,
    filters: Filters = Filters(),  # noqa: B008 (frozen)
    classes: Mapping[str, BugClass] = {},
) -> Ingested:
    """Findings in report order. Their ids do not depend on `filters` or `classes`."""
    classifier, tree = Classifier(classes), SourceTree(source)
    results: list[Result] = []
    names: list[str] = []
    left_out = 0
    with _collector_paused(), _Binaries(tree) as binaries:
        for report in reports:
            name = _name(report, base)
            try:
                read = _read(report, classifier, binaries)
            except InputError as error:
                raise InputError(f"cannot read the report {name}: {error}") from None
            kept = [result for result in read if result]
            results += kept
            names += [name] * len(kept)
            left_out += len(read) - len(kept)
        by_path = bool(filters.paths.include or filters.paths.exclude)
        findings = tuple(
            replace(result.finding, id=identifier, report=name)
            for result, identifier, name in zip(results, assign_ids(results), names, strict=True)
            if filters.admits(result.finding, tree.resolve(result.finding.file) if by_path else None)
        )
    return Ingested(findings, left_out + len(results) - len(findings))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes no cycles, and each collection would walk every finding so far."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _text(path: str | Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _name(report: Path, base: Path) -> str:
    absolute, root = Path(os.path.abspath(report)), Path(os.path.abspath(base))
    return _text(absolute.relative_to(root) if absolute.is_relative_to(root) else report)


def _read(report: Path, classifier: Classifier, binaries: "_Binaries") -> list[Result | None]:
    text = to_text(_contents(report))
    if report.suffix in (".sarif", ".json") and not text.strip():
        raise InputError("it is empty, so the tool that wrote it probably failed")
    results = []
    findings = 0
    for result in read_report(text, classifier, lambda dump: binaries.symbolize(dump, report)):
        results.append(result)
        findings += result is not None
        check_count(findings)
    return results


def _contents(report: Path) -> bytearray:
    """A pipe has no size to ask for, so the limit is checked while reading as well."""
    data = bytearray()
    try:
        with report.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            while max(size, len(data)) <= MAX_REPORT_BYTES:
                if not (chunk := file.read(1 << 20)):
                    return data
                data += chunk
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    raise InputError(f"it is larger than {MAX_REPORT_BYTES >> 20} MiB, which is the limit; split or filter it")


class _Binaries(ExitStack):
    """Symbolizes dumps whose binaries are at hand. LLVM is looked for only once one of them is."""

    def __init__(self, tree: SourceTree) -> None:
        super().__init__()
        self._tree = tree
        self._found: dict[tuple[Path, str, str | None], str | None] = {}

    @cached_property
    def _symbolizer(self) -> "Symbolizer":
        from fuzzcore.build.toolchain import Toolchain
        from fuzzcore.symbolize import Symbolizer

        return self.enter_context(Symbolizer(Toolchain.find().tool("llvm-symbolizer")))

    def symbolize(self, text: str, report: Path) -> str:
        if not _UNSYMBOLIZED.search(text):
            return text
        from fuzzcore.symbolize import unsymbolized

        text = without_colour(text)
        if not any(self._locate(code, report.parent) for code in unsymbolized(text)):
            return text
        return self._symbolizer.symbolize(text, lambda code: self._locate(code, report.parent))

    def _locate(self, code: Code, beside: Path) -> str | None:
        key = (beside, code.module, code.build_id)
        if key not in self._found:
            self._found[key] = next((str(path) for path in self._places(code, beside) if _is_build(path, code)), None)
        return self._found[key]

    def _places(self, code: Code, beside: Path) -> Iterator[Path]:
        # This machine's system library is not the one that crashed unless a build id says so.
        if code.build_id or not code.module.startswith(("/lib", "/usr/lib")):
            yield Path(code.module)
        yield beside / os.path.basename(code.module)
        yield from self._tree.named(code.module)


def _is_build(path: Path, code: Code) -> bool:
    if not os.path.isfile(path):
        return False
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as file:
            notes = [note for segment in ELFFile(file).iter_segments("PT_NOTE") for note in segment.iter_notes()]
    except (OSError, ELFError):
        return False
    return code.build_id in (None, *(note["n_desc"] for note in notes if note["n_type"] == "NT_GNU_BUILD_ID"))
