"""From files to findings, and how they are shown."""

import json
import os

import msgspec
import pytest

from analyzers.classify import Classifier
from analyzers.errors import InputError
from analyzers.filters import Filters
from analyzers.readers.report import read_report
from analyzers.readers.result import MAX_FINDINGS
from pipeline import ingest as module
from pipeline.ingest import Ingested, ingest
from pipeline.render.findings import print_findings
from tests.readers.support import REPORTS, location, log, result


def read(folder, report, name="scan.sarif", **options):
    (folder / name).write_text(json.dumps(report))
    return ingest([folder / name], folder, None, **options)


def test_findings_survive_json_whatever_their_text(tmp_path):
    ingested = read(tmp_path, log(result(message="\ud800 \\ud800 😀")), name=os.fsdecode(b"\xff.sarif"))
    assert msgspec.json.decode(msgspec.json.encode(ingested), type=Ingested) == ingested
    assert (ingested.findings[0].report, ingested.findings[0].message) == ("\ufffd.sarif", "\ufffd \\ud800 😀")


@pytest.mark.parametrize(
    ("filters", "lines"),
    [
        ({}, [1, 2, 3]),
        ({"rules": {"include": ["core.*"], "exclude": ["*.B"]}}, [1]),
        ({"paths": {"exclude": ["third_party"]}}, [1, 3]),
        ({"paths": {"include": ["src/**/*.c"]}}, [1]),
        ({"min_level": "warning"}, [1, 2]),
    ],
)
def test_filters_leave_findings_out_and_ids_alone(tmp_path, filters, lines):
    report = log(
        result("core.A", locations=[location(1, "/ci/src/a.c")], level="error"),
        result("core.B", locations=[location(2, "C:\\x\\third_party\\z\\b.c")]),
        result("style", locations=[location(3, "not_third_party/c.c")], level="note"),
    )
    ingested = read(tmp_path, report, filters=msgspec.convert(filters, Filters))
    assert ingested.findings == tuple(found for found in read(tmp_path, report).findings if found.line in lines)
    assert ingested.left_out == 3 - len(lines)


def test_a_missing_or_empty_report_is_named(tmp_path):
    with pytest.raises(InputError, match=r"scan\.sarif: No such file"):
        ingest([tmp_path / "scan.sarif"], tmp_path, None)
    (tmp_path / "scan.sarif").touch()
    with pytest.raises(InputError, match=r"scan\.sarif: it is empty"):
        ingest([tmp_path / "scan.sarif"], tmp_path, None)


def test_a_report_over_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(module.MAX_REPORT_BYTES + 1)
    with pytest.raises(InputError, match="big: it is larger than 512 MiB"):
        ingest([tmp_path / "big"], tmp_path, None)


def test_a_report_with_too_many_findings_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("analyzers.readers.result.MAX_FINDINGS", 2)
    assert len(read(tmp_path, log(result(), result(), result(kind="pass"))).findings) == 2
    with pytest.raises(InputError, match="more than 2 findings"):
        read(tmp_path, log(result(), result(), result()))


@pytest.mark.parametrize(
    ("start", "finding", "end"),
    [
        ('{"runs": [{"results": [{}', ",{}", "]}]}"),
        ("", "a.c:1:1: runtime error: division by zero\n", ""),
        ("--- a/a.c\n+++ b/a.c\n", "@@ -1 +1 @@\n-a\n+b\n", ""),
    ],
)
def test_too_many_findings_are_refused_before_the_first_is_read(start, finding, end):
    with pytest.raises(InputError, match="more than 250,000 findings"):
        next(read_report(start + finding * (MAX_FINDINGS + 1) + end, Classifier({}), symbolize=pytest.fail))


def test_json_has_the_contracts_keys_and_paths_within_the_source(tmp_path, capsys):
    for name in ("src/net/util.c", "src/core/util.c"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    ingested = ingest([REPORTS / "clang/unity.sarif", REPORTS / "valgrind/null.txt"], REPORTS, tmp_path)
    print_findings(ingested, tmp_path, as_json=True)
    printed = json.loads(capsys.readouterr().out)
    assert printed[4] == {
        "id": ingested.findings[4].id,
        "report": "clang/unity.sarif",
        "tool": "clang",
        "rule": "core.DivideZero",
        "bug_class": "division-by-zero",
        "file": "src/net/util.c",
        "line": 30,
        "message": "Division by zero",
        "states": [{"role": "use", "frames": [{"function": None, "file": "src/net/util.c", "line": 30}]}],
    }
    assert printed[-1]["file"] == "util.c"


@pytest.mark.parametrize("as_json", [False, True])
def test_a_reports_text_stays_text(tmp_path, capsys, as_json):
    hostile = "\x1b[2J[bold]x\n::error::y ##[error]z"
    print_findings(read(tmp_path, log(result(hostile, hostile), result(kind="pass"))), None, as_json)
    printed = capsys.readouterr().out
    assert not any(command in printed for command in ("\x1b", "\n::", "##["))
    assert json.loads(printed)[0]["message"] == hostile if as_json else "[bold]x" in printed and "1 left out" in printed
