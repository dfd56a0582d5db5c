"""The suite's labels hold on plain sanitizer builds, with known inputs in place of fuzzing."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import yaml

from analyzers.locate import locate
from analyzers.match import match
from analyzers.model import BugClass
from analyzers.readers.dumps import read_crashes
from analyzers.stacks import Scope, innermost
from fuzzcore.build.toolchain import Toolchain
from pipeline.ingest import ingest
from tests.suite.markers import AUDITS, SUITE, about, paired, prepare, read_markers
from tests.support import program_of

TRAPS = {"next-door", "wrong-class", "same-name", "dispatcher", "other-caller", "other-free", "dead", "compiled-out"}
# Stands in for libFuzzer, which has no build for MSan.
DRIVER = """
#include <stdio.h>
#ifdef __cplusplus
extern "C"
#endif
int LLVMFuzzerTestOneInput(const unsigned char *, size_t);
int main(void) { unsigned char data[8]; return LLVMFuzzerTestOneInput(data, fread(data, 1, 8, stdin)); }
"""


def test_the_suite_has_every_class_and_every_kind_of_trap():
    labels = [label for name in AUDITS for rows in read_markers(SUITE / name)[1].values() for label in rows]
    traps = Counter(label.trap for label in labels if label.trap)
    assert len(labels) >= 60
    assert traps.total() >= len(labels) / 2
    assert set(traps) >= TRAPS
    assert not [label for label in labels if label.trap and label.status == "validated"]
    assert {label.bug_class for label in labels if label.status == "validated"} >= set(BugClass) - {BugClass.NONE}


class Plain:
    """An audit's findings placed in its build, and the errors of each witness on a plain sanitizer build."""

    def __init__(self, name, folder, sanitizers):
        config, labels = prepare(name, folder)
        root, settings, toolchain = config.parent, yaml.safe_load(config.read_text()), Toolchain.find()
        units = [word for word in settings["build"].split() if word.endswith((".c", ".cc"))]
        program = program_of(root, {unit: (root / unit).read_bytes() for unit in units})
        findings = ingest([root / report for report in labels], root, root).findings
        targets = locate(
            findings, program, [str(path) for path in root.rglob("*")], lambda file: Path(file).read_bytes()
        )
        self.pairs = paired(labels, targets, lambda target: target.finding.report)
        self.scope = Scope(frozenset(program.files), frozenset())
        driver = folder / f"driver{Path(units[0]).suffix}"
        driver.write_text(DRIVER if "LIB_FUZZING_ENGINE" in settings["build"] else "")
        compiler = toolchain.clang if driver.suffix == ".c" else toolchain.clangxx
        toolchain.run([*compiler, "-g", "-w", f"-fsanitize={sanitizers}", *units, driver, "-o", "plain"], cwd=root)
        self.runs = [self.run(root, witness) for witness in about(root)["witnesses"]]

    @staticmethod
    def run(root, witness):
        (root / "input").write_text(witness)
        options = {"ASAN_OPTIONS": "handle_abort=1", "UBSAN_OPTIONS": "print_stacktrace=1"}
        done = subprocess.run(
            ["./plain", "input"],
            cwd=root,
            env=os.environ | options,
            input=witness.encode(),
            capture_output=True,
            timeout=60,
        )
        return read_crashes(done.stderr.decode(errors="replace"))

    def status(self, target):
        found = {found.status for crashes in self.runs if (found := match(target, crashes, self.scope))}
        return max(found, key=lambda status: status == "validated", default="reached" if target.states else "not-built")


@pytest.mark.parametrize("name", sorted(set(AUDITS) - {"uninitialized"}))
def test_known_inputs_validate_the_real_findings_and_no_trap(name, tmp_path):
    plain = Plain(name, tmp_path, "address,undefined")
    # Without a campaign nothing fails an allocation, watches an exit or tells a line that ran from one that did not.
    alike = {"not-reached": "reached", "unreachable": "reached", "not-observable": "not-built"}
    wrong = [
        (label.where, plain.status(target), target.note)
        for label, target in plain.pairs
        if not label.fails
        and label.trap != "other-exit"
        and plain.status(target) != alike.get(label.status, label.status)
    ]
    assert wrong == []
    assert all(bool(target.failed_allocation) == label.fails for label, target in plain.pairs)
    assert all(label.bug_class in (None, target.finding.bug_class) for label, target in plain.pairs)


def test_msan_reports_the_lines_of_the_real_uninitialized_values(tmp_path):
    plain = Plain("uninitialized", tmp_path, "memory")
    reported = {innermost(crashes[0], plain.scope).line for crashes in plain.runs if crashes}
    real = {target.line for label, target in plain.pairs if label.status == "validated"}
    # MSan lets a plain copy pass, so the two assignments need the check that an audit adds.
    assert reported < real
    assert len(real - reported) == 2
