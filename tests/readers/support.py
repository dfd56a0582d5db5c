"""Captured reports, small SARIF logs, and a short spelling of a finding's states."""

import json
from pathlib import Path

from analyzers.classify import Classifier
from analyzers.identity import assign_ids
from analyzers.readers.report import read_report, to_text

REPORTS = Path(__file__).parent.parent / "data" / "reports"


def results(report, classes=None):
    """Of text, bytes or a JSON value, with None for a result that is left out."""
    text = json.dumps(report) if isinstance(report, dict) else report
    return list(read_report(to_text(text if isinstance(text, bytes) else text.encode()), Classifier(classes or {})))


def findings(report, classes=None):
    return [result.finding for result in results(report, classes) if result]


def ids(report):
    return assign_ids([result for result in results(report) if result])


def sample(name):
    return (REPORTS / name).read_text()


def stack(frames):
    return ">".join(f"{frame.function or '?'}:{frame.line or '?'}" for frame in frames)


def spelled(finding):
    return "; ".join(f"{state.role} {stack(state.frames)}" for state in finding.states)


def location(line=1, uri="a.c", text=None, function=None, **region):
    place = {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line, **region}}}
    if text is not None:
        place["message"] = {"text": text}
    if function:
        place["logicalLocations"] = [{"name": function}]
    return place


def step(line, text=None, function=None, level=None, kinds=None):
    fields = {"location": location(line, text=text, function=function), "nestingLevel": level, "kinds": kinds}
    return {key: value for key, value in fields.items() if value is not None}


def result(rule="rule", message="message", line=1, steps=(), **fields):
    flows = {"codeFlows": [{"threadFlows": [{"locations": list(steps)}]}]} if steps else {}
    return {"ruleId": rule, "message": {"text": message}, "locations": [location(line)], **flows, **fields}


def log(*listed, tool="tool", rules=(), **run):
    run = {"tool": {"driver": {"name": tool, "rules": list(rules)}}, "results": list(listed), **run}
    return {"version": "2.1.0", "runs": [run]}
