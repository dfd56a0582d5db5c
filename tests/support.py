"""What tests of several stages share: real bitcode, and audits run as a user runs them."""

import difflib
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from fuzzcore.build.bitcode import read_program
from fuzzcore.build.toolchain import Toolchain

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
# Far longer than any audit of a test takes, so that only a hang ends this way.
TIMEOUT = 600


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def program_of(folder, sources, flags=()):
    """Write the sources, and read the unoptimized bitcode of each C and C++ file among them."""
    toolchain = Toolchain.find()
    write_files(folder, sources)
    units = []
    for name in sources:
        if name.endswith((".c", ".cc", ".cpp")):
            units.append(folder / f"unit{len(units)}.bc")
            compiler = toolchain.clang if name.endswith(".c") else toolchain.clangxx
            raw = ["-O1", "-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers", "-emit-llvm"]
            raw += ["-fno-discard-value-names"]
            toolchain.run([*compiler, "-g", "-w", *raw, *flags, "-c", name, "-o", units[-1]], cwd=folder)
    return read_program(units, toolchain, [str(folder / name) for name in sources if name.endswith(".h")])


def patch_of(name, old, new):
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{name}", f"b/{name}"))


@dataclass
class Audit:
    status: int
    output: str
    out: Path

    @property
    def verdicts(self):
        assert self.status in (0, 1), self.output
        return json.loads((self.out / "verdicts.json").read_text())

    @property
    def findings(self):
        return self.verdicts["findings"]


def vouchfuzz(*args, **options):
    return subprocess.run(
        [BIN / "vouchfuzz", *map(str, args)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT,
        **options,
    )


def audit(config, *args, **options):
    args = list(map(str, args))
    done = vouchfuzz("audit", config, *args, **options)
    out = Path(args[args.index("--out") + 1]) if "--out" in args else Path(config).parent / "vouchfuzz-out"
    return Audit(done.returncode, done.stdout, out)
