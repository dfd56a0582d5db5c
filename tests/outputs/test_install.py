"""Installed away from the checkout, the package audits the demo through `vouchfuzz` and through `luigi`."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from fuzzcore.build.toolchain import Toolchain
from tests.support import ROOT, TIMEOUT


def run(*argv, expect=0, **options):
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=TIMEOUT, **options)
    assert done.returncode == expect, done.stdout
    return done.stdout


def wheel(copy):
    # `build` makes the wheel from a source archive, so this covers that archive too.
    run(sys.executable, "-m", "build", "--outdir", copy / "dist", copy)
    return next((copy / "dist").glob("*.whl"))


def git_url(copy):
    git = ["git", "-C", copy, "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        run(*git, *command)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_package_audits_the_demo_through_both_commands(tmp_path, package):
    copy, home, demo = tmp_path / "copy", tmp_path / "venv", tmp_path / "demo"
    leftovers = shutil.ignore_patterns("__pycache__", "vouchfuzz-out")
    for name in ("analyzers", "fuzzcore", "pipeline"):
        shutil.copytree(ROOT / name, copy / name, ignore=leftovers)
    for name in ("setup.cfg", "pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    shutil.copytree(ROOT / "configs/demo", demo, ignore=leftovers)

    # A path in a .pth file lends this environment's libraries, but not its editable link to the checkout.
    venv.create(home, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = home / "bin/python"
    environment = {**os.environ, "PYTHONPATH": "", "VOUCHFUZZ_LLVM": str(Toolchain.find().prefix)}
    here = {"cwd": demo, "env": environment}
    run(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", package(copy), **here)
    shutil.rmtree(copy)
    assert run(python, "-c", "import pipeline; print(pipeline.__file__)", **here).startswith(str(site))

    def validated():
        out = demo / "vouchfuzz-out"
        assert all((out / name).stat().st_size for name in ("report.html", "verdicts.sarif", "summary.md"))
        verdicts = json.loads((out / "verdicts.json").read_text())
        (out / "verdicts.json").unlink()
        return {finding["bug_class"] for finding in verdicts["findings"] if finding["validated"]}

    run(home / "bin/vouchfuzz", "audit", "audit.yaml", expect=1, **here)
    first = validated()
    assert {"use-after-free", "out-of-bounds", "null-dereference", "division-by-zero"} <= first
    run(python, "-m", "luigi", "--module", "pipeline", "Audit", "--config", "audit.yaml", "--local-scheduler", **here)
    assert validated() >= first
