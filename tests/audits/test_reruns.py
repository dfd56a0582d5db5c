"""Audits into a folder that an earlier one wrote."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from fuzzcore.build.toolchain import Toolchain
from fuzzcore.engine import vault
from fuzzcore.files import digest
from pipeline.render.statuses import NO_LONGER_REPORTED
from tests.audits.support import BUILD, ENTRY, HEADERS, Project, statuses
from tests.support import ROOT, vouchfuzz, write_files

FIX = "(int parts) {", "(int parts) { if (!parts) return 0;"


def histories(findings):
    return [finding["history"] for finding in findings]


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """One project's audits, in order, each with what it built. Its output folder has a name of the user's choice."""
    project = Project(tmp_path_factory.mktemp("nights"), out="results")
    project.out = project.root / "results"
    write_files(project.out, {"notes.txt": "mine"})

    def night(*args):
        done = project.audit("--out", project.out, "--fail-on", "new", *args)
        outputs = {name: (project.out / name).read_text() for name in ("summary.md", "report.html")}
        kept = {"builds": project.builds(), "reproducers": project.reproducers(), "corpus": project.corpus()}
        return SimpleNamespace(**vars(done), **done.verdicts, **kept, outputs=outputs)

    nights = SimpleNamespace(project=project, first=night())
    project.configure(budget="6m")
    project.analyze()
    nights.same = night()
    project.edit(*FIX)
    project.edit(HEADERS, f"\n\n\n{HEADERS}")
    project.analyze()
    nights.fixed = night("--executions", 100)
    project.edit(*reversed(FIX))
    project.analyze()
    nights.back = night("--executions", 100)
    project.edit(*FIX)
    project.edit("//! validated", "//")
    project.analyze()
    nights.dropped = night()
    return nights


def test_a_known_bug_fails_the_job_only_once(nights):
    assert (nights.first.status, histories(nights.first.findings)) == (1, ["new"] * 3)
    assert (nights.same.status, histories(nights.same.findings)) == (0, ["unchanged"] * 3)
    assert nights.same.reproducers == nights.first.reproducers


def test_a_new_report_or_configuration_in_the_source_tree_rebuilds_nothing(nights):
    assert (nights.first.builds, nights.same.builds, nights.fixed.builds) == (
        ["address", "none"],
        [],
        ["address", "none"],
    )
    assert "plan" in nights.same.audit["stages"]


def test_after_a_fix_and_moved_lines_the_ids_stay_and_only_that_finding_is_fixed(nights):
    before, after = nights.first.findings, nights.fixed.findings
    assert [(f["id"], f["line"] + 3) for f in before] == [(f["id"], f["line"]) for f in after]
    assert histories(after) == ["fixed", "unchanged", "unchanged"]
    assert statuses(after) == ["reached", "validated", "reached"]
    assert after[1]["executions"] == 0
    assert nights.fixed.reproducers == {after[1]["id"]: nights.first.reproducers[after[1]["id"]]}


def test_a_fixed_bug_that_comes_back_is_found_by_its_old_reproducer_and_is_new(nights):
    assert nights.first.reproducers[nights.first.findings[0]["id"]] in nights.fixed.corpus
    assert (nights.back.status, histories(nights.back.findings)) == (1, ["new", "unchanged", "unchanged"])


def test_of_two_dropped_findings_only_the_one_that_no_longer_fails_is_fixed(nights):
    (gone,) = nights.dropped.no_longer_reported
    assert (gone["id"], gone["history"], gone["validated"]) == (nights.first.findings[0]["id"], "fixed", False)
    for text in (nights.dropped.output, *nights.dropped.outputs.values()):
        assert f"fuzz.c:{gone['line']}" in text.partition(NO_LONGER_REPORTED)[2]
    assert [crash["function"] for crash in nights.dropped.other_crashes] == ["pick"]


def test_the_folder_keeps_the_users_files_and_only_the_last_run(nights):
    out = nights.project.out
    assert (out / "notes.txt").read_text() == "mine"
    assert len(list(out.glob("work/runs/*"))) == len(list(out.glob("work/results/plan/*"))) == 1
    assert not list(out.glob("work/builds/*/src/*/results"))


def test_the_last_finding_is_fixed_when_its_report_comes_back_empty(tmp_path):
    line = "size ? 1 / data[0] : 0; //! validated division-by-zero"
    project = Project(tmp_path, {"fuzz.c": f"{HEADERS}volatile int sink;\n{ENTRY} {{\n sink = {line}\n return 0;\n}}"})
    (finding,) = project.audit().findings
    project.edit(line, "0;")
    project.analyze()
    done = project.audit()
    assert (done.status, [gone["id"] for gone in done.verdicts["no_longer_reported"]]) == (0, [finding["id"]])


def test_a_header_or_prebuilt_library_outside_the_tree_is_part_of_the_build(tmp_path):
    def install(name, text):
        write_files(tmp_path / "usr", {name: text})
        if name.endswith(".c"):
            subprocess.run([*Toolchain.find().clang, "-c", name], cwd=tmp_path / "usr", check=True)
            subprocess.run(["ar", "r", "libbase.a", "base.o"], cwd=tmp_path / "usr", check=True)

    line = "sink = 1 / (base() + OFFSET); //! validated division-by-zero"
    source = f"{HEADERS}#include <offset.h>\nvolatile int sink;\nint base(void);\n{ENTRY} {{\n {line}\n return 0;\n}}"
    project = Project(tmp_path, {"fuzz.c": source}, build=f"{BUILD} -isystem {tmp_path}/usr -L{tmp_path}/usr -lbase")
    install("base.c", "int base(void) { return 0; }")
    install("offset.h", "#define OFFSET 0\n")
    assert statuses(project.audit().findings) == ["validated"]
    install("offset.h", "#define OFFSET 1\n")
    assert statuses(project.audit().findings) == ["reached"]
    install("base.c", "int base(void) { return -1; }")
    assert statuses(project.audit().findings) == ["validated"]


def test_a_rerun_builds_nothing_and_clears_what_adds_nothing(parser):
    parser.audit()
    parser.builds()
    (folder,) = parser.out.glob("corpus/*")
    write_files(folder, {"mine": b"the user's", ".0123456789abcdef.tmp": b""})
    idle = [folder / digest(age) for age in range(4)]
    for age, path in enumerate(idle):
        path.touch()
        os.truncate(path, vault.SPARE_BYTES * 2 // 5)
        os.utime(path, (100 - age, 100 - age))
    useful = {path for path in folder.iterdir() if path not in idle and path.read_bytes().startswith(b"H")}
    for path in [*useful, folder / "mine"]:
        os.utime(path, (0, 0))
    done = parser.audit()
    assert parser.builds() == []
    assert list(done.verdicts["audit"]["stages"]) == ["fuzz"]
    assert [path.exists() for path in idle] == [True, True, False, False]
    assert any(path.exists() for path in useful)
    assert (folder / "mine").exists()
    assert not list(parser.out.rglob("*.tmp"))


def test_a_folder_of_format_1_is_continued_wherever_it_is_restored(tmp_path):
    stored = ROOT / "tests/data/format-1"
    project = Project(tmp_path, {"fuzz.c": (stored / "fuzz.c").read_text()})
    shutil.copy(stored / "scan.sarif", project.root)
    shutil.copytree(stored / "out", project.out)
    before = json.loads((project.out / "verdicts.json").read_text())
    reproducers, corpus = project.reproducers(), project.corpus()
    assert vouchfuzz("replay", project.out, next(iter(reproducers))).returncode == 2
    done = project.audit("--executions", 100, "--fail-on", "new")
    assert done.status == 0
    assert [(f["id"], f["status"]) for f in done.findings] == [(f["id"], f["status"]) for f in before["findings"]]
    assert set(histories(done.findings)) == {"unchanged"}
    assert [crash["function"] for crash in done.verdicts["other_crashes"]] == ["quit"]
    assert (project.reproducers(), project.corpus() >= corpus) == (reproducers, True)

    moved = project.out.rename(tmp_path / "moved")
    again = project.audit("--executions", 100, "--out", moved)
    assert statuses(again.findings) == statuses(before["findings"])
    assert vouchfuzz("replay", moved, next(iter(reproducers))).returncode == 1


def test_a_folder_of_a_later_format_is_left_alone(tmp_path):
    project = Project(tmp_path)
    write_files(project.out, {".vouchfuzz": '{"format": 2}', "verdicts.json": "{}"})
    done = project.audit()
    assert (done.status, "newer vouchfuzz" in done.output) == (2, True)
    assert sorted(path.name for path in project.out.iterdir()) == [".vouchfuzz", "verdicts.json"]
