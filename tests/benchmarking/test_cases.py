"""Loading the comparison's cases, and the promises of the list that is shipped."""

import shutil
from pathlib import Path

import pytest

from analyzers.errors import InputError
from analyzers.readers.dumps import dump_results, read_crashes
from benchmarks.compare.cases import CANARY, Case, every_third, load_case, load_cases
from pipeline import config

# The cases that the rule was applied to. One that is added later chooses its own held-out bugs.
SHIPPED = ("rapidjson", "stb-gif", "stb-image", "stb-truetype", "stb-vorbis", "tomlplusplus")


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    return Path(shutil.copytree(CANARY, tmp_path / "mine"))


def test_the_list_has_sixteen_public_bugs_in_five_libraries() -> None:
    cases = load_cases()
    assert len([bug for case in cases for bug in case.bugs if bug.reference]) >= 16
    assert len({case.library for case in cases}) >= 5


def test_the_held_out_bugs_are_those_that_the_rule_chose() -> None:
    bugs = [bug for case in load_cases(SHIPPED) for bug in case.bugs]
    assert {bug.label for bug in bugs if bug.held_out} == every_third([bug.label for bug in bugs])


@pytest.mark.parametrize("case", [*load_cases(), load_case(CANARY)], ids=lambda case: case.name)
def test_each_dump_is_one_finding_with_a_line(case: Case) -> None:
    for bug in case.bugs:
        (result,) = dump_results(read_crashes(bug.dump.read_text()))
        assert result.finding.line, bug.label


def test_a_case_is_added_by_naming_its_folder(folder: Path) -> None:
    (case,) = load_cases([str(folder)])
    assert (case.name, case.chosen("held-out"), case.chosen("tuning")) == ("mine", (), case.bugs)


def test_an_unknown_case_is_refused_with_the_known_ones() -> None:
    with pytest.raises(InputError, match=r"no case named nope.*stb-image"):
        load_cases(["nope"])


def test_a_dump_without_an_entry_is_refused(folder: Path) -> None:
    (folder / "bugs" / "stray.txt").touch()
    with pytest.raises(InputError, match="stray"):
        load_case(folder)


def test_an_audit_of_one_bug_keeps_the_build_and_the_seeds(folder: Path, tmp_path: Path) -> None:
    case = load_case(folder)
    audit = config.load(case.write_audit(case.bugs[:1], tmp_path / "elsewhere" / "audit.yaml"))
    assert audit.reports == (str(case.bugs[0].dump),)
    assert (audit.source, audit.build, audit.harnesses) == (case.audit.source, case.audit.build, case.audit.harnesses)


def test_a_new_seed_outdates_the_campaigns_and_a_new_dump_does_not(folder: Path) -> None:
    case = load_case(folder)
    before = case.fingerprint()
    case.bugs[0].dump.write_text("another")
    assert case.fingerprint() == before
    (folder / "seeds" / "new").write_text("x")
    assert case.fingerprint() != before
