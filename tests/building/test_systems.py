"""Whole audits of one project through each build system, in a folder whose name has a space and an accent."""

import json
import shutil

import pytest

from fuzzcore.build.toolchain import Toolchain
from tests.building.support import SHELF, shell, snapshot
from tests.support import audit

# A system's build, its harness, and a program that shows it to be installed.
SYSTEMS = {
    "make": ("make", "./fuzz", "make"),
    "autotools": ("autoreconf -i && ./configure && make", "./fuzz", "libtoolize"),
    "cmake": ("cmake -B build && cmake --build build", "build/tool @@", "cmake"),
    "meson": ("meson setup build && meson compile -C build", "build/fuzz", "meson"),
    "oss-fuzz": ("./build.sh", "shelf_fuzzer", "bash"),
}
# The comment on a line of the project -> the rule and message with which an analyzer flags that line.
FINDINGS = {
    "BUG: overflow": ("alpha.security.ArrayBoundV2", "Out of bound memory access"),
    "BUG: use after free": ("unix.Malloc", "Use of memory after it is freed"),
    "BUG: division": ("core.DivideZero", "Division by zero"),
    "SAFE": ("alpha.security.ArrayBoundV2", "Out of bound memory access"),
}


def result(comment, rule, message):
    ((file, line),) = (
        (path.relative_to(SHELF), number)
        for path in SHELF.glob("lib/*.c")
        for number, text in enumerate(path.read_text().splitlines(), start=1)
        if f"/* {comment} */" in text
    )
    place = {"artifactLocation": {"uri": str(file)}, "region": {"startLine": line}}
    return {"ruleId": rule, "message": {"text": message}, "locations": [{"physicalLocation": place}]}


@pytest.fixture
def project(tmp_path):
    folder = shutil.copytree(SHELF, tmp_path / "étagère de test")
    run = {"tool": {"driver": {"name": "clang"}}, "results": [result(it, *FINDINGS[it]) for it in FINDINGS]}
    (folder / "scan.sarif").write_text(json.dumps({"version": "2.1.0", "runs": [run]}))
    return folder


def audit_with(project, build, *runs):
    """Audit the project, and check that this leaves its files as they were."""
    harnesses = [{"run": run, "seeds": "seeds/"} for run in runs]
    config = {"source": ".", "build": build, "harnesses": harnesses, "reports": ["scan.sarif"], "budget": "60s"}
    (project / "audit.yaml").write_text(json.dumps(config))
    before = snapshot(project)
    done = audit(project / "audit.yaml", "--executions", 500_000, "--jobs", 1, "--seed", 1)
    assert snapshot(project) == before
    return done


def statuses(done):
    return [finding["status"] for finding in done.findings]


@pytest.mark.parametrize(("build", "run", "needed"), SYSTEMS.values(), ids=SYSTEMS)
def test_every_build_system_gives_the_same_verdicts(project, build, run, needed):
    if not shutil.which(needed):
        pytest.skip(f"needs {needed}")
    done = audit_with(project, build, run)
    assert (done.status, statuses(done)) == (1, ["validated", "validated", "validated", "reached"])


def test_a_finding_in_a_prebuilt_library_is_not_built_and_names_the_library(project):
    shell(project, "$CC -c lib/share.c && ar rcs libshare.a share.o")
    done = audit_with(project, "$CC -Ilib fuzz.c lib/shelf.c libshare.a -o fuzz", "./fuzz")
    assert statuses(done) == ["validated", "validated", "not-built", "reached"]
    assert "libshare.a" in json.dumps(done.findings[2])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        ("echo the last words; exit 4", "the last words"),
        ("true", "did not make ./fuzz"),
        ("echo 'int main() {{}}' | {clang} -xc - -o fuzz", "use $CC"),
    ],
    ids=["fails", "makes nothing", "ignores CC"],
)
def test_a_build_that_we_cannot_instrument_exits_3_with_its_cause(project, build, cause):
    done = audit_with(project, build.format(clang=" ".join(Toolchain.find().clang)), "./fuzz")
    assert done.status == 3 and cause in " ".join(done.output.split()) and "Traceback" not in done.output
    assert not (done.out / "verdicts.json").exists()
