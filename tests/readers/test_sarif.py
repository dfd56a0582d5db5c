"""Shapes of SARIF, and what is recovered from the flows of each kind of producer."""

import json

import pytest

from analyzers.errors import InputError
from analyzers.model import BugClass, Frame, Operand
from tests.readers.support import findings, location, log, result, results, spelled, stack, step


def at(artifact, **run):
    return findings(log(result(locations=[{"physicalLocation": {"artifactLocation": artifact}}]), **run))[0]


@pytest.mark.parametrize("fields", [{"locations": []}, {"locations": None}, {}])
def test_a_result_without_location_or_rule_is_still_a_finding(fields):
    [found] = findings(log({"message": {"text": "odd"}, **fields}))
    assert (found.rule, found.file, found.line, found.states, found.bug_class) == (None, None, None, (), "any")


@pytest.mark.parametrize(
    "runs", [None, [], [{"tool": {"driver": {"name": "t", "rules": []}, "extensions": []}, "results": []}], [{}]]
)
def test_a_clean_scan_has_no_findings(runs):
    assert results({"version": "2.1.0", "runs": runs}) == []


def test_a_failed_scan_is_not_a_clean_one():
    with pytest.raises(InputError, match="tool failed"):
        results(log(invocations=[{"executionSuccessful": False}]))


@pytest.mark.parametrize(
    "odd", [None, 7, "text", [], {"locations": 3, "message": [], "codeFlows": [{"threadFlows": 1}]}]
)
def test_one_odd_result_does_not_cost_the_rest(odd):
    assert [found.line for found in findings(log(result(line=1), odd, result(line=3)))] == [1, None, 3]


def test_line_and_column_zero_are_unknown():
    steps = [step(0, "Calling 'f'"), step(4)]
    places = [location(4, startColumn=0, endLine=0, endColumn=0)], [location(0)]
    first, second = findings(log(result(steps=steps, locations=places[0]), result(locations=places[1])))
    assert first.states[0].frames == (Frame(None, "a.c"), Frame("f", "a.c", 4))
    assert second.line is None


def test_the_innermost_frame_carries_the_region():
    [found] = findings(log(result(locations=[location(4, startColumn=2, endLine=5, endColumn=9)], steps=[step(4)])))
    assert found.states[0].frames == (Frame(None, "a.c", 4, 2, 5, 9),)


@pytest.mark.parametrize(
    ("artifact", "bases", "path"),
    [
        ({"uri": "file:src/a.c", "uriBaseId": "/home/me/src/a.c"}, {}, "/home/me/src/a.c"),
        ({"uri": "a%20b.c", "uriBaseId": "R"}, {"R": {"uri": "file:///C:/my%20code/"}}, "C:/my code/a b.c"),
        ({"uri": "a.c", "uriBaseId": "S"}, {"S": {"uri": "src/", "uriBaseId": "UNDEFINED"}}, "src/a.c"),
        ({"uri": "a.c", "uriBaseId": "S"}, {"S": {"uri": "src/", "uriBaseId": "S"}}, "src/a.c"),
        ({"uri": "file:/c:/x/a.c"}, {}, "c:/x/a.c"),
        ({"uri": "/abs/a.c", "uriBaseId": "S"}, {"S": {"uri": "file:///src/"}}, "/abs/a.c"),
    ],
)
def test_a_uri_becomes_a_path(artifact, bases, path):
    assert at(artifact, originalUriBaseIds=bases).file == path


def test_chatter_may_stand_before_and_between_documents():
    one, two = (json.dumps(log(result(line=line))) for line in (1, 2))
    text = f'cc -DX={{1}} a.c\n{one}\n[ 50%] {{"step": 2}} int f() {{\n{two}{one}\n2 warnings generated.\n'
    assert [found.line for found in findings(text)] == [1, 2, 1]


@pytest.mark.parametrize("cut", [3, 40, -30, -1])
def test_a_document_that_is_cut_short_is_refused_even_after_a_whole_one(cut):
    text = json.dumps(log(result()))
    for report in (text[:cut], f"{text}\n{text[:cut]}"):
        with pytest.raises(InputError, match="cut short"):
            results(report)


def test_nesting_too_deep_is_refused():
    with pytest.raises(InputError, match="nested too deeply"):
        results('{"runs": [{"results": [' + "[" * 100_000 + "]" * 100_000 + "]}]}")


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ({"kind": "pass"}, False),
        ({"kind": "open", "level": "none"}, True),
        ({"baselineState": "absent"}, False),
        ({"suppressions": [{"kind": "inSource"}]}, False),
        ({"suppressions": [{"kind": "external", "status": "rejected"}]}, True),
        ({"suppressions": []}, True),
    ],
)
def test_suppressed_and_passing_results_are_left_out(fields, kept):
    assert [bool(each) for each in results(log(result(**fields)))] == [kept]


def test_the_kept_result_needs_nothing_from_its_file():
    indexed = {"physicalLocation": {"artifactLocation": {"index": 0}}, "logicalLocations": [{"index": 0}]}
    rule = {"id": "R1", "messageStrings": {"m": {"text": "{0} in {{x}}"}}}
    given = {
        "rule": {"index": 0, "toolComponent": {"index": 0}},
        "message": {"id": "m", "arguments": ["bug"]},
        "locations": [indexed],
        "relatedLocations": [indexed],
        "codeFlows": [{"threadFlows": [{"locations": [{"index": 0, "nestingLevel": 2}]}]}] * 2,
    }
    report = log(
        given,
        artifacts=[{"location": {"uri": "a.c", "uriBaseId": "R"}}],
        originalUriBaseIds={"R": {"uri": "file:///src/"}},
        logicalLocations=[{"name": "f"}],
        threadFlowLocations=[{"location": indexed, "nestingLevel": 0}],
    )
    report["runs"][0]["tool"]["extensions"] = [{"name": "pack", "rules": [rule]}]
    [found] = findings(report)
    place = {"physicalLocation": {"artifactLocation": {"uri": "file:///src/a.c"}}, "logicalLocations": [{"name": "f"}]}
    assert json.loads(bytes(found.sarif_result)) == {
        "ruleId": "R1",
        "message": {"text": "bug in {x}"},
        "locations": [place],
        "relatedLocations": [place],
        "codeFlows": [{"threadFlows": [{"locations": [{"location": place, "nestingLevel": 2}]}]}] * 2,
    }
    assert json.loads(bytes(found.sarif_rule)) == rule


def test_scrub_and_sarif_2_0_are_read_as_far_as_they_go():
    place = {"physicalLocation": {"fileLocation": {"uri": "a.c"}, "region": {"startLine": "7"}}}
    run = {
        "tool": {"name": "old", "rules": ["x"]},
        "results": [{"message": {"text": ["a", "b"]}, "level": "Low", "locations": [place]}],
    }
    [found] = findings({"version": "2.0.0", "runs": [run]})
    assert (found.tool, found.message, found.level, found.file, found.line) == ("old", "a b", "note", "a.c", 7)


def test_stacks_give_callers_and_roles():
    def frames(*pairs):
        return [{"location": location(line, function=function)} for function, line in pairs]

    stacks = [{"frames": frames(("f", 3), ("main", 9))}, {"message": {"text": "freed by"}, "frames": frames(("g", 5))}]
    assert spelled(findings(log(result(line=3, stacks=stacks)))[0]) == "free g:5; use main:9>f:3"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([step(9, "Calling 'g'"), step(5, "Returning zero"), step(9, "Returning from 'g'"), step(3)], "?:3"),
        ([step(9, "Calling 'f'"), step(2, "Calling 'f'"), step(3)], "?:9>f:2>f:3"),
        ([step(9, "Calling copy constructor for 'A'"), step(3)], "?:9>A::A:3"),
        (
            [step(9, None, "main", 1), step(5, None, "g", 2), step(10, None, "main", 1), step(3, None, "f", 2)],
            "main:10>f:3",
        ),
        (
            [
                step(2, None, "f", 1, ["call"]),
                step(1, None, "f", 2, ["enter"]),
                step(2, None, "f", 1, ["return"]),
                step(3, None, "f", 1),
            ],
            "f:3",
        ),
        ([step(9, "when calling `f` here", level=0), step(3, "invalid access", level=1)], "?:9>f:3"),
        ([step(9, "Source: 'x'", level=0), step(3, "Sink: 'x'", level=1)], "?:3"),
    ],
)
def test_the_call_stack_is_recovered_from_the_flow(steps, expected):
    assert spelled(findings(log(result(line=3, steps=steps)))[0]) == f"use {expected}"


def test_a_data_flow_of_a_freed_pointer_starts_at_the_free():
    given = result("cpp/use-after-free", line=7, steps=[step(3, "p"), step(5, "q"), step(7, "q")])
    assert spelled(findings(log(given, tool="CodeQL"))[0]) == "free ?:3; use ?:7"


def test_a_leak_that_is_reported_at_its_allocation_has_no_use():
    assert spelled(findings(log(result("cpp/memory-never-freed", line=7)))[0]) == "allocate ?:7"


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        (
            "GNU C17",
            result(
                "-Wanalyzer-possible-null-dereference", line=5, steps=[step(3, "this call could return NULL"), step(5)]
            ),
            "?:3",
        ),
        (
            "GNU C17",
            result("-Wanalyzer-null-dereference", line=5, steps=[step(3, "'p' is NULL", kinds=["release"]), step(5)]),
            "",
        ),
        ("Cppcheck", result("nullPointerOutOfMemory", locations=[location(3), location(3), location(5)]), "?:3"),
        ("Cppcheck", result("memleakOnRealloc", line=5), "?:5"),
        (
            "Infer",
            result("NULLPTR_DEREFERENCE", line=5, steps=[step(3, "in call to `malloc` (modelled)"), step(5)]),
            "?:3",
        ),
        (
            "csdiff",
            result("NULL_RETURNS: dereference", line=5, steps=[step(3, kinds=["returned_null"]), step(5)]),
            "?:3",
        ),
    ],
)
def test_an_allocation_that_the_flow_fails_is_named(tool, given, expected):
    assert stack(findings(log(given, tool=tool))[0].failed_allocation) == expected


@pytest.mark.parametrize(
    ("message", "operand"),
    [
        ("The left operand of '>>' is a garbage value", Operand(False, 0)),
        ("The right operand of '+' is a garbage value", Operand(False, 1)),
        ("2nd function call argument is an uninitialized value", Operand(True, 1)),
        ("Assigned value is garbage or undefined", None),
    ],
)
def test_the_uninitialized_operand_is_named(message, operand):
    assert findings(log(result("core.uninitialized.X", message)))[0].operand == operand


@pytest.mark.parametrize(
    ("rule", "message", "argument"),
    [
        ("core.NonNullParamChecker", "Null pointer passed to 2nd parameter expecting 'nonnull'", 1),
        ("unix.cstring.NullArg", "Null pointer passed as 1st argument to memory copy function", 0),
        ("alpha.unix.cstring.OutOfBounds", "Memory copy function overflows the destination buffer", 0),
        ("alpha.unix.cstring.OutOfBounds", "Memory copy function accesses out-of-bound array element", 1),
    ],
)
def test_the_bad_argument_of_a_call_is_named(rule, message, argument):
    assert findings(log(result(rule, message)))[0].operand == Operand(True, argument)


@pytest.mark.parametrize(
    ("rule", "message", "bug_class"),
    [
        ("unix.Malloc", "Attempt to free released memory", "double-free"),
        ("unix.Malloc", "Use of memory allocated with size zero", "out-of-bounds"),
        ("unix.Malloc", "Argument to 'free()' is the address of the local variable 'leak'", "invalid-free"),
        ("core.UndefinedBinaryOperatorResult", "a garbage value due to array index out of bounds", "out-of-bounds"),
        ("unix.StdCLibraryFunctions", "The 1st argument is NULL but should not be NULL", "null-dereference"),
        ("unix.StdCLibraryFunctions", "It has size 4 but should be a buffer with size 8", "out-of-bounds"),
        ("unix.Stream", "Stream might be already closed. Causes undefined behaviour", "use-after-free"),
        ("core.uninitialized.UndefReturn", "Returning null reference", "null-dereference"),
        ("cplusplus.PlacementNew", "Storage provided to placement new is only 2 bytes", "out-of-bounds"),
        ("clang-analyzer-core.DivideZero", "", "division-by-zero"),
        ("deadcode.DeadStores", "Value stored to 'null' is never read", "none"),
        ("-Wanalyzer-fd-leak", "leak of file descriptor", "none"),
        ("house.1", "Possible NULL pointer dereference", "null-dereference"),
        ("house.2", "Variable 'overflow' is unused", "none"),
        ("house.3", "Something is off (CWE-416)", "use-after-free"),
        ("house.4", "Something is off", "any"),
        ("6011", "Something is off", "any"),
    ],
)
def test_a_class_comes_from_rule_then_cwe_then_wording(rule, message, bug_class):
    assert findings(log(result(rule, message)))[0].bug_class == bug_class


@pytest.mark.parametrize(
    "rule",
    [
        {"properties": {"tags": ["external/cwe/cwe-0476"]}},
        {"properties": {"cwe": ["CWE-476"]}},
        {"properties": {"cwe": [{"name": "CWE-476"}]}},
        {"relationships": [{"target": {"id": "476", "toolComponent": {"name": "CWE"}}}]},
        {"properties": {"Type": "Null Dereference"}},
    ],
)
def test_a_rules_class_is_found_wherever_its_tool_puts_it(rule):
    assert findings(log(result("R"), rules=[{"id": "R", **rule}]))[0].bug_class == "null-dereference"


def test_the_configuration_overrides_the_tables():
    report = log(result("core.DivideZero"), result("core.X"), result("R", "CWE-20"))
    classes = {"core.*": BugClass.NONE, "core.X": BugClass.LEAK, "CWE-20": BugClass.ASSERTION}
    assert [found.bug_class for found in findings(report, classes)] == ["none", "leak", "assertion"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('<?xml version="1.0"?>\n<results version="2">\n <cppcheck version="2.10"/>', "--output-format=sarif"),
        ('<?xml version="1.0"?>\n<plist version="1.0">', "--analyzer-output sarif"),
        ("[]\n", "sarif-file"),
        ('{"version": "1.0.0", "runs": []}', "SARIF 2.1.0"),
        ('{"issues": []}', "no `runs`"),
        ("Segmentation fault\n", "holds no SARIF"),
    ],
)
def test_a_format_that_is_not_read_says_what_to_do(text, advice):
    with pytest.raises(InputError, match=advice):
        results(text)
