"""The commands in the README and the docs work, in their order, on a project that has only a library and a harness."""

import json
import os
import re
import subprocess

from fuzzcore.build.toolchain import Toolchain
from tests.support import BIN, ROOT, TIMEOUT, write_files

PROJECT = {
    "parse.c": "int parse(int kind, int size) {\n  if (size == 0 && kind == 'D')\n"
    "    return 9 / size;\n  return 0;\n}\n",
    "fuzz.c": """#include <stddef.h>
int parse(int kind, int size);
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) { return size > 1 && parse(data[0], data[1]); }
""",
    "crash.txt": "parse.c:3:14: runtime error: division by zero\n",
    "fix.diff": "--- a/parse.c\n+++ b/parse.c\n@@ -2,2 +2,2 @@\n   if (size == 0 && kind == 'D')\n"
    "-    return 9 / size;\n+    return 9;\n",
}
# Other tests run these: the set-up scripts are how the tests themselves start, and workers need a luigid.
ELSEWHERE = re.compile(r"scripts/|luigid |pytest |python -m benchmarks|docker |.* --scheduler ")


def commands():
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
            yield from (line for line in block.splitlines() if not ELSEWHERE.match(line))


def test_the_documented_commands_lead_from_a_bare_project_to_a_validated_finding(tmp_path):
    write_files(tmp_path, PROJECT)
    path = os.pathsep.join([str(BIN), str(Toolchain.find().prefix / "bin"), os.environ["PATH"]])
    audits = 0
    for command in commands():
        options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "timeout": TIMEOUT}
        done = subprocess.run(command, shell=True, capture_output=True, text=True, **options)
        is_audit = command.startswith("vouchfuzz audit")
        expected = int(is_audit and "--fail-on new" not in command)
        assert done.returncode == expected, f"{command}\n{done.stdout}{done.stderr}"
        audits += is_audit
    findings = json.loads((tmp_path / "vouchfuzz-out/verdicts.json").read_text())["findings"]
    assert audits >= 2
    assert {finding["status"] for finding in findings} == {"validated"}
