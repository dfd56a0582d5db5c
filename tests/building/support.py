"""Small projects, captured and run as the pipeline does it."""

import os
import subprocess
import time
from pathlib import Path

import psutil

from fuzzcore.build.capture import capture
from fuzzcore.build.model import Recipe
from fuzzcore.build.relink import relink
from fuzzcore.build.toolchain import Toolchain
from tests.support import write_files

SHELF = Path(__file__).parent.parent / "data" / "builds" / "shelf"
ASAN = ("-O0", "-fsanitize=address")
# A program that prints the word of its library. `relink_with_new_word` changes that word in the bitcode.
WORDY = {
    "main.c": "#include <stdio.h>\nconst char *word(void);\nint main(void) { puts(word()); return 0; }\n",
    "word.c": 'const char *word(void) { return "OLD"; }\n',
}
HARNESS = """#include <stdio.h>
int LLVMFuzzerTestOneInput(const char *data, size_t size) { printf("%zu\\n", size); return 0; }
"""


def build(tmp_path, files, command, run="./prog", flags=("-O1",), timeout=120, folder="build"):
    write_files(tmp_path / "source", files)
    recipe = Recipe(str(tmp_path / "source"), command, (run,) if isinstance(run, str) else run, timeout, ())
    return capture(recipe, tmp_path / folder, Toolchain.find(), flags)


def execute(harness, *args, **options):
    """Run from another folder, as the sandbox does."""
    argv = [harness.argv[0], *args]
    env = {"ASAN_SYMBOLIZER_PATH": Toolchain.find().tool("llvm-symbolizer"), **harness.env}
    return subprocess.run(argv, env=env, cwd="/", capture_output=True, text=True, timeout=60, **options)


def printed(made, *args):
    done = execute(made.harnesses[0], *args)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def recompiled(made, word="NEW"):
    """An object for every unit, with each "OLD" in it changed to `word`."""
    toolchain, objects = Toolchain.find(), {}
    for unit, path in made.units.items():
        objects[unit] = Path(path).with_suffix(".o")
        toolchain.run([*toolchain.clang, "-O0", "-fPIC", *made.codegen[unit], "-c", path, "-o", objects[unit]])
        objects[unit].write_bytes(objects[unit].read_bytes().replace(b"OLD\0", word.encode() + b"\0"))
    return objects


def relink_with_new_word(made, word="NEW"):
    relink(made, Toolchain.find(), recompiled(made, word), [])
    return made


def snapshot(folder):
    """Everything that a write beneath `folder` would change, less an audit's own output."""
    paths = (path for path in folder.rglob("*") if "vouchfuzz-out" not in path.parts)
    return {path: (path.lstat().st_ctime_ns, path.lstat().st_size) for path in paths}


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def shell(folder, command):
    """The user's own earlier build, with none of our wrappers."""
    env = {**os.environ, "CC": " ".join(Toolchain.find().clang)}
    subprocess.run(command, shell=True, cwd=folder, env=env, check=True, capture_output=True)
