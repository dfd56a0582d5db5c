"""verdicts.sarif keeps every result, adds its verdict, and holds nothing that GitHub refuses."""

import json

from msgspec.structs import replace

from analyzers.evidence import Status
from pipeline.render import sarif
from pipeline.verdicts import History
from tests.outputs import samples
from tests.outputs.samples import finding, verdict

ORIGINAL_URI = "file:///ci/src/parse.c"


def location(line, uri=ORIGINAL_URI, **region):
    return {"physicalLocation": {"artifactLocation": {"uri": uri, "index": 3}, "region": {"startLine": line, **region}}}


def flow(*locations):
    return [{"threadFlows": [{"locations": [{"location": each} for each in locations]}]}]


def runs(folder, verdicts, findings=None):
    findings = map(finding, verdicts) if findings is None else findings
    return json.loads(sarif.render(samples.audit(folder, verdicts), {each.id: each for each in findings}))["runs"]


def result_of(folder, original, status=Status.VALIDATED, **changes):
    only = verdict(status, **changes)
    return runs(folder, [only], [finding(only, original)])[0]["results"][0]


def places(locations):
    physical = [each["physicalLocation"] for each in locations]
    return [(each["artifactLocation"]["uri"], each.get("region", {}).get("startLine")) for each in physical]


def steps(result):
    return [step["location"] for step in result["codeFlows"][0]["threadFlows"][0]["locations"]]


def test_every_result_stays_in_order_with_its_verdict_in_the_level_and_first_sentence(tmp_path):
    results = runs(tmp_path, samples.EVERY_STATUS)[0]["results"]
    assert [r["properties"]["vouchfuzz"]["status"] for r in results] == [v.status for v in samples.EVERY_STATUS]
    assert [r["level"] for r in results] == ["note", "warning", "error", "error", "warning", "warning", "warning"]
    assert results[2]["message"]["text"].startswith("Validated: the reported bug happened. clang reports: Message of")
    assert results[2]["attachments"][0]["artifactLocation"]["uri"] == "inputs/a"


def test_the_rule_flow_and_fingerprints_are_the_originals_with_paths_in_the_source_tree(tmp_path):
    only = verdict(Status.REACHED)
    original = {
        "locations": [location(11, startColumn=12)],
        "codeFlows": flow(location(2, "file:///ci/lib/a%20b.h"), location(9, "file:///usr/include/x.h"), location(11)),
        "partialFingerprints": {"primaryLocationLineHash": "abc:1"},
        "fingerprints": {"tool/v2": "f"},
    }
    rule = {"id": "core.Bounds", "fullDescription": {"text": "Bounds"}, "properties": {"tags": ["cwe-125", "cwe-125"]}}
    (run,) = runs(tmp_path, [only], [finding(only, original, rule)])
    (result,) = run["results"]
    assert places(steps(result)) == [("lib/a%20b.h", 2), ("file:///usr/include/x.h", 9), ("src/parse.c", 11)]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/parse.c", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 11, "startColumn": 12},
    }
    assert result["partialFingerprints"] == {"primaryLocationLineHash": "abc:1"}
    assert result["fingerprints"] == {"tool/v2": "f", "vouchfuzz/v1": only.id}
    written = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert (written["id"], written["fullDescription"]) == ("core.Bounds", {"text": "Bounds"})
    assert written["properties"] == {"tags": ["cwe-125"]}


def test_a_dump_gets_a_flow_from_its_states(tmp_path):
    made = steps(result_of(tmp_path, None))
    assert places(made) == [("src/parse.c", 4), ("src/parse.c", 7), ("src/parse.c", 11)]
    assert made[-1]["message"]["text"] == "Use, in field"


def test_the_bug_comes_first_where_the_analyzer_put_it_last(tmp_path):
    result = result_of(tmp_path, {"locations": [location(4), location(4), location(11)]})
    assert places(result["locations"]) == [("src/parse.c", 11)]
    assert places(result["relatedLocations"]) == [("src/parse.c", 4)]


def test_invalid_parts_of_an_original_are_dropped_alone(tmp_path):
    original = {
        "locations": [location(11, startColumn=0, endLine=0)],
        "codeFlows": flow(location(0), location(5)),
        "fingerprints": {"number": 1},
        "properties": {"tags": "one", "kept": True},
    }
    result = result_of(tmp_path, original)
    assert result["locations"][0]["physicalLocation"]["region"] == {"startLine": 11}
    assert places(steps(result)) == [("src/parse.c", None), ("src/parse.c", 5)]
    assert list(result["fingerprints"]) == ["vouchfuzz/v1"]
    assert list(result["properties"]) == ["kept", "vouchfuzz"]


def test_a_result_with_no_place_or_rule_points_at_its_report(tmp_path):
    result = result_of(tmp_path, {}, Status.NOT_BUILT, file=None, line=None, rule=None, compiled=False)
    assert places(result["locations"]) == [("scan.sarif", None)]
    assert result["ruleId"] == "clang/out-of-bounds"


def test_a_message_makes_no_link_and_always_encodes(tmp_path):
    text = result_of(tmp_path, None, message="[a](https://example.com) [b](1) \udc80")["message"]["text"]
    assert r"[a\](https://example.com) [b](1) \udc80" in text


def test_only_a_fixed_finding_that_left_its_report_is_left_out(tmp_path):
    still, gone = (verdict(Status.REACHED, id=name, history=History.FIXED) for name in ("still", "gone"))
    verdicts = replace(samples.audit(tmp_path, [still]), no_longer_reported=(gone,))
    (result,) = json.loads(sarif.render(verdicts, {}))["runs"][0]["results"]
    assert (result["fingerprints"]["vouchfuzz/v1"], result["baselineState"]) == ("still", "updated")


def test_results_past_the_limit_of_a_run_go_into_another_category(tmp_path, monkeypatch):
    monkeypatch.setattr(sarif, "MAX_RESULTS_A_RUN", 4)
    first, second = runs(tmp_path, samples.EVERY_STATUS)
    assert (len(first["results"]), len(second["results"])) == (4, 3)
    assert first.get("automationDetails") != second["automationDetails"]


def test_a_file_past_the_size_limit_loses_flows_but_no_result(tmp_path, monkeypatch):
    monkeypatch.setattr(sarif, "MAX_GZIPPED_BYTES", 100)
    (run,) = runs(tmp_path, samples.EVERY_STATUS)
    assert ["codeFlows" in result for result in run["results"]] == [bool(v.reproducer) for v in samples.EVERY_STATUS]
    assert "size limit" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]
