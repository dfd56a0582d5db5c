"""The audits in configs/, and the demo against every tool's report."""

import json
import os
import shutil
import subprocess
from importlib.metadata import version

import pytest

from fuzzcore.build.toolchain import Toolchain
from tests.audits.support import OUTPUTS, QUICK, copy_config
from tests.support import ROOT, audit, vouchfuzz

REPORTS = {
    "gcc.sarif": "gcc15/multi-file.sarif",
    "cppcheck.sarif": "cppcheck/2.22.sarif",
    "semgrep.sarif": "semgrep/taint-1.90.sarif",
    "svf.txt": "svf/saber-leak-with-stats.txt",
    "asan.txt": "asan/clang-uaf.txt",
    "valgrind.txt": "valgrind/overflow.txt",
    "gdb.txt": "gdb/div-zero.txt",
}
PATCH = """--- a/src/net/util.c
+++ b/src/net/util.c
@@ -27,5 +27,7 @@
     int count = 0;
     if (len > 0 && data[0] != '0')
         count = data[0];
+    if (count == 0)
+        return 0;
     return 1000 / count; /* DIVISION BY ZERO */
 }
"""
CONTRACT = ["id", "report", "tool", "rule", "bug_class", "file", "line", "message"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    root = copy_config("demo", tmp_path_factory.mktemp("demo"))
    for name, original in REPORTS.items():
        shutil.copy(ROOT / "tests/data/reports" / original, root / name)
    (root / "fix.diff").write_text(PATCH)
    (root / "quiet.sarif").write_text('{"version": "2.1.0", "runs": []}')
    config, reports = root / "audit.yaml", ", ".join(["unity.sarif", *REPORTS, "fix.diff", "quiet.sarif"])
    config.write_text(config.read_text().replace("[unity.sarif]", f"[{reports}]"))
    return audit(config, *QUICK, "--executions", 60_000, "--budget", "5m")


def test_the_demos_bugs_are_validated_and_its_false_positive_is_reached(demo):
    found = {(f["file"], f["line"]): f["status"] for f in demo.findings if f["report"] == "unity.sarif"}
    bugs = [("src/main.c", 9), ("src/main.c", 20), *(("src/net/util.c", line) for line in (11, 22, 30, 37))]
    assert found == dict.fromkeys(bugs, "validated") | {("src/net/util.c", 48): "reached"}
    assert demo.status == 1
    assert all((demo.out / name).stat().st_size for name in OUTPUTS)


@pytest.mark.parametrize("report", [*REPORTS, "fix.diff"])
def test_each_tools_report_leads_to_a_validated_finding(demo, report):
    assert any(finding["validated"] for finding in demo.findings if finding["report"] == report)


def test_no_report_validates_the_false_positive(demo):
    assert {f["status"] for f in demo.findings if (f["file"], f["line"]) == ("src/net/util.c", 48)} == {"reached"}


def test_a_report_with_no_findings_is_named(demo):
    assert [line for line in demo.output.splitlines() if "no findings" in line] == [
        "quiet.sarif gives no findings to audit"
    ]


def test_findings_prints_what_the_audit_read(demo):
    root = demo.out.parent
    printed = json.loads(vouchfuzz("findings", "unity.sarif", "--source", ".", "--json", cwd=root).stdout)
    audited = [finding for finding in demo.findings if finding["report"] == "unity.sarif"]
    assert [[f[key] for key in CONTRACT] for f in printed] == [[f[key] for key in CONTRACT] for f in audited]


def test_the_version_is_the_packages():
    assert vouchfuzz("--version").stdout == f"vouchfuzz {version('vouchfuzz')}\n"


def test_stb_images_bugs_are_validated_and_fail_on_a_plain_asan_build(tmp_path):
    root = copy_config("stb-image", tmp_path)
    done = audit(root / "audit.yaml", *QUICK, "--executions", 300_000, "--budget", "9m")
    assert len(done.findings) == 34
    validated = {finding["line"]: finding for finding in done.findings if finding["validated"]}
    assert validated.keys() >= {1180, 5978, 7055}
    toolchain = Toolchain.find()
    (root / "main.c").write_text(
        "#include <stdio.h>\nint LLVMFuzzerTestOneInput(const char *, size_t);\n"
        "int main(void) { static char d[1 << 20]; return LLVMFuzzerTestOneInput(d, fread(d, 1, sizeof d, stdin)); }"
    )
    flags = ["-g", "-fsanitize=address", "-I/usr/include/stb", "-Istb", f"--ld-path={toolchain.tool('ld.lld')}"]
    toolchain.run([*toolchain.clang, *flags, "harness.c", "main.c", "-lm", "-o", "plain"], cwd=root)
    reproducer = (done.out / validated[1180]["reproducer"]).read_bytes()
    env = {**os.environ, "ASAN_SYMBOLIZER_PATH": toolchain.tool("llvm-symbolizer")}
    failed = subprocess.run([root / "plain"], input=reproducer, capture_output=True, env=env, timeout=60)
    assert b"heap-buffer-overflow" in failed.stderr
    assert b"stb_image.h:1180" in failed.stderr
    assert len(reproducer) < 64
