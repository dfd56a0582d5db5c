"""Tells the kinds of report in a text by their content, and hands each to its reader."""

import json
import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from analyzers.classify import Classifier
from analyzers.errors import InputError
from analyzers.readers.documents import Lazy, documents_and_text, parse, starts_as_json
from analyzers.readers.dumps import dump_results, read_crashes
from analyzers.readers.lines import with_newlines, without_colour
from analyzers.readers.result import LEFT_OUT, Result, check_count
from analyzers.readers.sarif import read_sarif
from analyzers.readers.svf import is_clean_svf_run, read_svf_json, read_svf_text

# A format shows itself within this many characters.
HEAD = 1 << 16

_HUNK = re.compile(r"^(?:@@+ -\d+(?:,\d+)? [-+]|diff --git )", re.MULTILINE)
_STARTS_AS_COMMIT = re.compile(r"\s*(?:From \w{7,} |From: |commit \w{7,}|# HG changeset)")
_STARTS_AS_DIFF = re.compile(r"\s*(?:diff |--- |Index: )")
_CLEAN_VALGRIND = "ERROR SUMMARY: 0 errors"
# Each stands for one finding of a sanitizer, Valgrind, gdb or SVF.
_FINDING_MARKS = (
    *("ERROR: AddressSanitizer", "WARNING: MemorySanitizer", "Direct leak of", ": runtime error: "),
    *("== Invalid ", "== Conditional jump", "are definitely lost", "received signal", " at : ("),
)
_NOT_READ = (
    (
        r"<results\b[^>]*>\s*<(?:cppcheck|error)",
        "Cppcheck's XML",
        "use Cppcheck 2.16 or later with `--output-format=sarif`",
    ),
    (r"<plist\b|^bplist", "a Clang plist", "use `clang --analyze --analyzer-output sarif`, or `scan-build -sarif`"),
    (r"<valgrindoutput>", "Valgrind's XML", "run Valgrind without `--xml`, and with `--fullpath-after=`"),
    (r'"bug_type"\s*:', "Infer's JSON", "use the `report.sarif` that `infer --sarif` writes"),
    (r'"check_id"\s*:', "Semgrep's JSON", "use `semgrep --sarif`"),
    (r'"mergeKey"\s*:|"defects"\s*:', "Coverity's or csdiff's JSON", "convert it with `csgrep --mode=sarif`"),
    (
        r'\A\s*(?:\[\s*\]\s*)+\Z|^\[\s*\{\s*"(?:kind|message|children|column-origin|locations|option|path|escape-source)"',
        "GCC's JSON",
        "use GCC 13 or later with `-fdiagnostics-format=sarif-file`",
    ),
    (r"\[-Wanalyzer-", "GCC's plain text", "use GCC 13 or later with `-fdiagnostics-format=sarif-file`"),
    (r": warning: .{1,300}\[\w+\.[\w.]+\]", "Clang's plain text", "use `clang --analyze --analyzer-output sarif`"),
    (r"^\*{15}\s+\*\*\* \d", "a context diff", "make it with `git diff` or `diff -u`"),
    (r"WARNING: ThreadSanitizer", "a ThreadSanitizer report", "fuzzing inputs does not reproduce a race"),
    (r"\A(?:\x1f\ufffd\x08|PK\x03\x04)", "a compressed file", "unpack it first"),
)


def to_text(data: bytes | bytearray) -> str:
    """The encoding is told by the end of the data, since a program's binary output may come before a dump."""
    return data.decode(json.detect_encoding(data[-4:]), errors="replace").removeprefix("\ufeff")


def read_report(text: str, classifier: Classifier, symbolize: Callable[[str], str] = str) -> Iterator[Result | None]:
    """Each result in order, and None for one that is left out. An InputError says what is wrong, but not where."""
    try:
        yield from _Reader(classifier, symbolize).report(text)
    except RecursionError:
        raise InputError("its JSON is nested too deeply") from None


class _Reader:
    """One file may hold several kinds, as a build's log or a pasted bug report does, and all of them are read."""

    def __init__(self, classifier: Classifier, symbolize: Callable[[str], str]) -> None:
        self._classifier, self._symbolize = classifier, symbolize

    def report(self, text: str) -> Iterator[Result | None]:
        # Hunks are taken out first, since they may add a dump or a SARIF file to a project.
        if not (("@@ -" in text or "diff --git " in text) and _HUNK.search(with_newlines(without_colour(text)))):
            yield from self._documents(text, alone=True)
            return
        from analyzers.readers.diff import read_patch  # unidiff is loaded only for a patch

        check_count(text.count("\n@@ -"))
        head = without_colour(text[:HEAD])
        try:
            patch = read_patch(text)
        except InputError:
            # A bug report often quotes only a scrap of a patch.
            if _STARTS_AS_COMMIT.match(head) or _STARTS_AS_DIFF.match(head) or not (rest := [*self._documents(text)]):
                raise
            yield from (*rest, LEFT_OUT)
            return
        # A dump in a commit's message is the bug that its hunks already stand for.
        if not _STARTS_AS_COMMIT.match(head):
            yield from self._documents(patch.before)
        yield from patch.results
        yield from self._documents(patch.after)

    def _documents(self, text: str, alone: bool = False) -> Iterator[Result | None]:
        """Text that is `alone` in its file must be a report of some kind."""
        may_be_json = '"runs"' in text or '"Defects"' in text or '"$schema"' in text[:HEAD]
        pending: list[str] = []
        for part in documents_and_text(text) if may_be_json else [text]:
            if isinstance(part, str):
                pending.append(part)
            elif (results := self._document(part)) is not None:
                yield from self._text("\n".join(pending))
                yield from results
                pending, alone = [], False
        found = self._text(text if alone else "\n".join(pending), alone)
        # An empty file is a report too: SVF prints nothing when it finds nothing.
        if alone and not (found or not text.strip() or is_clean_svf_run(text) or _CLEAN_VALGRIND in text):
            raise InputError(_why_not_read(text))
        yield from found

    def _document(self, document: Lazy) -> Iterable[Result | None] | None:
        if "runs" in document and parse(document["runs"], int) is None:  # a fuzzer's log counts its runs
            return read_sarif(document, self._classifier)
        return self._configured(read_svf_json(document)) if "Defects" in document else None

    def _text(self, text: str, alone: bool = False) -> list[Result | None]:
        if not text.strip():
            return []
        check_count(sum(map(text.count, _FINDING_MARKS)))
        crashes = read_crashes(self._symbolize(text))
        results = [*read_svf_text(text), *dump_results(crashes)]
        if alone and results and not any(result.finding.states for result in results if result):
            frames = (frame for crash in crashes for state in crash.states for frame in state.frames)
            if modules := sorted({frame.module for frame in frames if frame.module and not frame.function}, key=len):
                raise InputError(_unsymbolized(modules))
        return list(self._configured(results))

    def _configured(self, results: Iterable[Result | None]) -> Iterator[Result | None]:
        """SVF and the dumps know their own classes, but the configuration has the last word there too."""
        for result in results:
            if result and (bug_class := self._classifier.configured(result.finding.rule)):
                result = replace(result, finding=replace(result.finding, bug_class=bug_class))
            yield result


def _unsymbolized(modules: list[str]) -> str:
    program = next((module for module in modules if ".so" not in module), modules[0])
    return (
        f"the dump is not symbolized, and no copy of {program} with symbols and the same build id is at that path, "
        "beside the report or under the source; put it there, or run the program again with llvm-symbolizer on PATH"
    )


def _why_not_read(text: str) -> str:
    for pattern, name, advice in _NOT_READ:
        if re.search(pattern, text[:HEAD], re.MULTILINE):
            return f"it is {name}, which is not read; {advice}"
    if starts_as_json(text) and list(documents_and_text(text)):
        return "it is JSON, but has no `runs` as SARIF has; have the tool write SARIF 2.1.0"
    return "it holds no SARIF, SVF report, stack dump (sanitizer, Valgrind, gdb) or patch"
