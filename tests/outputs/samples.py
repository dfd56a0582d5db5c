"""A small audit with one finding of every status, for the tests of the outputs."""

import json

from msgspec import Raw
from msgspec.structs import replace

from analyzers.evidence import Evidence, HarnessRun, Headroom, Rung, Sample, Status, VariableRange
from analyzers.model import BugClass, Finding, Frame, Role, State
from pipeline.verdicts import FORMAT, OtherCrash, Summary, Verdict, Verdicts

SOURCE = """\
#include "parse.h"

int parse(const char *data, int size) {
    char *copy = malloc(8);
    if (data[0] != 'P')
        return 0;
    return field(copy, size);
}

int field(char *copy, int size) {
    return copy[size];
}
"""
SANITIZER_REPORT = """\
==7==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x502000000018
READ of size 1 at 0x502000000018 thread T0
    #0 0x4f1 in helper /build/src/parse.c:110:3
    #1 0x4f2 in field /build/src/parse.c:11:12
    #2 0x4f3 in parse /build/src/parse.c:7:12

SUMMARY: AddressSanitizer: heap-buffer-overflow /build/src/parse.c:11:12 in field
"""
FILE = "src/parse.c"
ALLOCATE = (Frame("parse", FILE, 4),)
USE = (Frame("parse", FILE, 7), Frame("field", FILE, 11))
CRASH = OtherCrash(
    "c1", "heap-buffer-overflow", BugClass.OUT_OF_BOUNDS, "field", FILE, 11, "./fuzz", "inputs/a", (),
    SANITIZER_REPORT, "vouchfuzz replay out c1",
)  # fmt: skip


def verdict(status, **changes):
    plain = Verdict(
        id=f"id-{status}",
        report="scan.sarif",
        tool="clang",
        rule="core.Bounds",
        bug_class=BugClass.OUT_OF_BOUNDS,
        file=FILE,
        line=11,
        message=f"Message of {status}",
        validated=status is Status.VALIDATED,
        status=status,
        reproducer=None,
        seconds=None,
        executions=None,
        reason=f"Reason of {status}.",
        compiled=True,
    )
    if status in (Status.VALIDATED, Status.OTHER_PATH):
        plain = replace(
            plain,
            reproducer="inputs/a",
            seconds=0.6,
            executions=1234,
            sanitizer_report=SANITIZER_REPORT,
            matched_frame=USE[-1],
            replay=f"vouchfuzz replay out {plain.id}",
        )
    return replace(plain, **changes)


def ladder(depth):
    return (Rung(Role.ALLOCATE, ALLOCATE, 1), Rung(Role.USE, USE, depth))


EVERY_STATUS = (
    verdict(Status.NOT_OBSERVABLE, bug_class=BugClass.NONE, tool="cppcheck", rule="unreadVariable", line=4),
    verdict(
        Status.NOT_REACHED,
        evidence=Evidence(
            ladder=ladder(0), blocking_branch=Frame("parse", FILE, 5), focused_executions=900_000, last_progress=1.0
        ),
    ),
    verdict(Status.VALIDATED, evidence=Evidence(hits=9, hits_in_state=9, ladder=ladder(2)), crashes=("c1",)),
    verdict(Status.OTHER_PATH, conditions=("an allocation fails",)),
    verdict(
        Status.REACHED,
        evidence=Evidence(
            hits=500,
            hits_in_state=400,
            ladder=ladder(2),
            headroom=(Headroom("bytes to the end of the object", 3),),
            variables=(VariableRange(Frame("field", FILE, 11, 17), False, -2, 2**63 - 1, 5),),
            focused_executions=900_000,
            last_progress=55.0,
        ),
    ),
    verdict(Status.UNREACHABLE, evidence=Evidence(callers=(Frame("parse_file", FILE, 3),))),
    verdict(Status.NOT_BUILT, file="private.txt", line=1, compiled=False),
)


def audit(folder, findings=EVERY_STATUS, crashes=(CRASH,), **changes):
    """Verdicts whose source tree and reproducer lie in `folder`."""
    for name, text in {FILE: SOURCE, "private.txt": "not for quoting", "inputs/a": "P6\n\0"}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    summary = Summary(
        version="1.0",
        started="2026-01-02T03:04:05+00:00",
        source=str(folder),
        budget=60.0,
        seconds=60.0,
        executions=3_000_000,
        jobs=2,
        seed=1,
        ended="budget",
        harnesses=(HarnessRun("./fuzz", "restore", "it behaves the same twice", 3_000_000, 41),),
        timeline=tuple(Sample(t, t * 50_000, 900 - 800 // t, min(t, 3), int(t > 9)) for t in range(1, 61)),
        stages={"build": 1.5, "fuzz": 60.0},
    )
    return Verdicts(FORMAT, tuple(findings), tuple(crashes), replace(summary, **changes))


def finding(of, result=None, rule=None, **changes):
    """The finding behind a verdict, as an analyzer on another machine reported it."""
    states = (State(Role.ALLOCATE, ALLOCATE), State(Role.USE, USE))
    plain = Finding(of.id, of.report, of.tool, of.rule, of.bug_class, f"/ci/{of.file}", of.line, of.message, states)
    originals = {"sarif_result": result, "sarif_rule": rule}
    return replace(plain, **{key: Raw(json.dumps(value).encode()) for key, value in originals.items()}, **changes)
