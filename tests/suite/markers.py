"""Turns the markers in the suite's sources into SARIF, and gives every finding of an audit its label.

`//! STATUS CLASS [`text`] [key=value ...]` is a finding on its line, over `text`, or at its start if written ^`text`.
`//@name `text`` names a step of a flow. A path `a>b` is the call at step a, and then step b inside it. The keys:

    trap                which mistake would validate this finding
    allocate, free      the path to that step
    use                 the calls that lead to the finding
    fails               the allocation that the flow assumes to fail
    tool, path, function, name, operand     what the report says of these
"""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml

SUITE = Path(__file__).parent.parent / "data" / "suite"
AUDITS = sorted(path.parent.name for path in SUITE.glob("*/audit.yaml"))
SARIF = "markers.sarif"

FINDING = re.compile(r"! (\S+) (\S+)(?: (\^?)`([^`]+)`)?((?: \w+=\S+)*)")
STEP = re.compile(r"@(\S+) `([^`]+)`")
RULES = {
    "out-of-bounds": ("alpha.security.ArrayBoundV2", "Out of bound access to memory"),
    "use-after-free": ("unix.Malloc", "Use of memory after it is freed"),
    "double-free": ("unix.Malloc", "Attempt to free released memory"),
    "invalid-free": ("unix.Malloc", "Argument to free() is not memory allocated by malloc()"),
    "null-dereference": ("core.NullDereference", "Dereference of null pointer"),
    "division-by-zero": ("core.DivideZero", "Division by zero"),
    "integer-overflow": ("integerOverflow", "Signed integer overflow"),
    "undefined-behavior": ("core.BitwiseShift", "The result of the shift is undefined"),
    "uninitialized": ("core.uninitialized.Assign", "The value is garbage or undefined"),
    "leak": ("unix.Malloc", "Potential leak of memory"),
    "stack-exhaustion": ("-Wanalyzer-infinite-recursion", "infinite recursion"),
    "assertion": ("-Wanalyzer-tainted-assertion", "attacker-controlled value in an assertion"),
    "any": ("house.rule", "Look here"),
    "none": ("deadcode.DeadStores", "Value stored is never read"),
}
OPERANDS = {
    "left": "The left operand of '+' is a garbage value",
    "right": "The right operand of '+' is a garbage value",
    "1st": "1st function call argument is an uninitialized value",
    "2nd": "2nd function call argument is an uninitialized value",
    "null-1st": "Null pointer passed to 1st parameter expecting 'nonnull'",
    "null-2nd": "Null pointer passed to 2nd parameter expecting 'nonnull'",
    "destination": "Memory copy function overflows the destination buffer",
    "source": "Memory copy function accesses out-of-bound array element",
}
EVENTS = {
    "fails": "Assuming allocation function fails",
    "allocate": "Memory is allocated",
    "free": "Memory is released",
}


@dataclass(frozen=True)
class Label:
    where: str
    status: str
    trap: str | None
    bug_class: str | None = None
    fails: bool = False


@dataclass(frozen=True)
class Spot:
    file: str
    line: int
    code: str
    text: str = ""
    point: bool = False

    def location(self, message="", path=None, function=None):
        region = {"startLine": self.line}
        if self.text:
            edges = [r"\b" * character.isalnum() for character in (self.text[0], self.text[-1])]
            found = re.search(edges[0] + re.escape(self.text) + edges[1], self.code)
            region |= {"startColumn": found.start() + 1} | ({} if self.point else {"endColumn": found.end() + 1})
        return {
            "physicalLocation": {"artifactLocation": {"uri": path or self.file}, "region": region},
            "logicalLocations": [{"name": function, "kind": "function"}] if function else [],
            "message": {"text": message},
        }

    @property
    def callee(self):
        return re.match(r"(\w+)\(", self.text)[1] if "(" in self.text else "operator[]"


def prepare(name, folder):
    """Copies an audit and writes its SARIF. Returns its configuration's path and the labels of each report."""
    root = Path(shutil.copytree(SUITE / name, folder / name))
    runs, labels = read_markers(root)
    (root / SARIF).write_text(json.dumps({"version": "2.1.0", "runs": runs}))
    return root / "audit.yaml", labels


def read_markers(root):
    steps, marked = {}, []
    for path in sorted([*root.rglob("*.c"), *root.rglob("*.cc")]):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            code, *markers = re.split(r" //(?=[!@])", line)
            at = (str(path.relative_to(root)), number, code)
            for marker in markers:
                if step := STEP.fullmatch(marker):
                    steps[step[1]] = Spot(*at, step[2])
                else:
                    status, bug_class, point, text, keys = FINDING.fullmatch(marker).groups()
                    options = dict(pair.split("=") for pair in keys.split())
                    marked.append((Spot(*at, text or "", bool(point)), marker, status, bug_class, options))
    labels = {
        report: [
            Label(f"{report} #{n}", *re.fullmatch(r"(\S+)(?: trap=(\S+))?", row).groups())
            for n, row in enumerate(rows, 1)
        ]
        for report, rows in about(root).get("reports", {}).items()
    }
    runs = []
    for spot, marker, status, bug_class, options in marked:
        label = Label(f"{spot.file}:{spot.line} {marker}", status, options.get("trap"), bug_class, "fails" in options)
        labels.setdefault(SARIF, []).append(label)
        tool = {"driver": {"name": options.get("tool", "clang")}}
        runs.append({"tool": tool, "results": [result(spot, bug_class, options, steps)]})
    return runs, labels


def about(root):
    return yaml.safe_load((root / "labels.yaml").read_text())


def result(spot, bug_class, options, steps):
    rule, message = RULES[bug_class]
    message = OPERANDS.get(options.get("operand"), message)
    if "name" in options:
        message += f" pointed to by '{options['name']}'"
    flow = []
    for key, event in EVENTS.items():
        if key in options:
            *calls, last = (steps[name] for name in options[key].split(">"))
            flow += [call.location(f"Calling '{call.callee}'") for call in calls]
            flow += [last.location(event)]
            flow += [call.location(f"Returning from '{call.callee}'") for call in reversed(calls)]
    flow += [
        steps[name].location(f"Calling '{steps[name].callee}'") for name in options.get("use", "").split(">") if name
    ]
    own = spot.location(message, options.get("path"), options.get("function"))
    flows = [{"threadFlows": [{"locations": [{"location": step} for step in [*flow, own]]}]}] if flow else []
    return {"ruleId": rule, "message": {"text": message}, "locations": [own], "codeFlows": flows}


def paired(labels, findings, report_of):
    """Each finding with its label. No finding may be missing, and none extra."""
    assert {report_of(finding) for finding in findings} == set(labels)
    return [
        pair
        for report, rows in labels.items()
        for pair in zip(rows, [finding for finding in findings if report_of(finding) == report], strict=True)
    ]
