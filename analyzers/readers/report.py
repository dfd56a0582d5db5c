"""Tells a report's kind by its content and hands it to its reader."""

import json
import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from analyzers.classify import Classifier
from analyzers.errors import InputError
from analyzers.readers.documents import json_documents, parse, starts_as_json
from analyzers.readers.dumps import dump_results, read_crashes
from analyzers.readers.lines import without_colour
from analyzers.readers.result import Result, check_count
from analyzers.readers.sarif import read_sarif
from analyzers.readers.svf import is_clean_svf_run, read_svf_json, read_svf_text

# A format shows itself within this many characters.
HEAD = 1 << 16

_HUNK = re.compile(r"^(?:@@+ -\d+(?:,\d+)? [-+]|diff --git )", re.MULTILINE)
_STARTS_AS_PATCH = re.compile(r"\s*(?:From \w{7,} |From: |commit \w{7,}|diff |--- |Index: |# HG changeset)")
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
        yield from _results(text, classifier, symbolize)
    except RecursionError:
        raise InputError("its JSON is nested too deeply") from None


def _results(text: str, classifier: Classifier, symbolize: Callable[[str], str]) -> Iterator[Result | None]:
    # A patch may quote a dump in its description, or add a SARIF file.
    if _STARTS_AS_PATCH.match(without_colour(text[:HEAD])) and _is_patch(text):
        yield from _patch(text)
        return
    known = False
    if '"runs"' in text or '"Defects"' in text or '"$schema"' in text[:HEAD]:
        for document in json_documents(text):
            if "runs" in document and parse(document["runs"], int) is None:  # a fuzzer's log counts its runs
                known = True
                yield from read_sarif(document, classifier)
            elif "Defects" in document:
                known = True
                yield from _configured(read_svf_json(document), classifier)
    if not known:
        yield from _configured(_text_results(text, symbolize), classifier)


def _text_results(text: str, symbolize: Callable[[str], str]) -> list[Result | None]:
    check_count(sum(map(text.count, _FINDING_MARKS)))
    results: list[Result | None] = list(read_svf_text(text))
    crashes = read_crashes(symbolize(text))
    results += dump_results(crashes)
    if results and not any(result.finding.states for result in results if result):
        frames = (frame for crash in crashes for state in crash.states for frame in state.frames)
        if modules := sorted({frame.module for frame in frames if frame.module and not frame.function}, key=len):
            raise InputError(_unsymbolized(modules))
    # An empty file is a report too: SVF prints nothing when it finds nothing.
    if results or not text.strip() or is_clean_svf_run(text) or _CLEAN_VALGRIND in text:
        return results
    if _is_patch(text):
        return list(_patch(text))
    raise InputError(_why_not_read(text))


def _is_patch(text: str) -> bool:
    return bool(_HUNK.search(without_colour(text)))


def _patch(text: str) -> Iterator[Result | None]:
    from analyzers.readers.diff import read_patch  # unidiff is loaded only for a patch

    check_count(text.count("\n@@ -"))
    return read_patch(text)


def _configured(results: Iterable[Result | None], classifier: Classifier) -> Iterator[Result | None]:
    """SVF and the dumps know their own classes, but the configuration has the last word there too."""
    for result in results:
        if result and (bug_class := classifier.configured(result.finding.rule)):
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
    if starts_as_json(text) and list(json_documents(text)):
        return "it is JSON, but has no `runs` as SARIF has; have the tool write SARIF 2.1.0"
    return "it holds no SARIF, SVF report, stack dump (sanitizer, Valgrind, gdb) or patch"
