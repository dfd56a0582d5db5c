"""Audits that fail, are killed, or find their files damaged."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import analyzers
import fuzzcore
import pipeline
from fuzzcore.build.toolchain import cache_folder
from fuzzcore.engine.kernel_cache import kernel_cache
from fuzzcore.seeds import MAX_BYTES
from tests.audits.support import NAMESPACE, OUTPUTS, QUICK, Project, Running, luigi, small_disk
from tests.building.support import eventually
from tests.support import BIN, TIMEOUT, write_files

ENDLESS = ("--jobs", 2, "--budget", "9m")
FAILURES = {
    "configuration": (2, "budgit"),
    "report": (2, "cannot read the report scan.sarif"),
    "compiler": (3, "No complete LLVM"),
    "build": (3, "the build failed with status 7"),
}


def broken(folder, fault):
    project, env = Project(folder), dict(os.environ)
    write_files(project.out, {".vouchfuzz": '{"format": 1}', **dict.fromkeys(OUTPUTS, "the last audit's")})
    if fault == "configuration":
        project.configure(budgit="1m")
    elif fault == "report":
        (project.root / "scan.sarif").write_text('{"version": "2.1.0", "runs": [')
    elif fault == "compiler":
        env["VOUCHFUZZ_LLVM"] = str(folder)
    else:
        project.configure(build="exit 7")
    return project, env


@pytest.mark.parametrize("fault", FAILURES)
@pytest.mark.parametrize("command", ["vouchfuzz", "luigi"])
def test_a_failure_is_one_message_and_never_a_clean_audit(tmp_path, command, fault):
    (project, env), (expected, message) = broken(tmp_path, fault), FAILURES[fault]
    if command == "luigi":
        status, output = luigi(
            "--module", "pipeline", "Audit", "--config", project.config, "--local-scheduler", env=env
        )
        assert status in (2, 3)
    else:
        done = project.audit(env=env)
        status, output = done.status, done.output
        assert status == expected
    assert output.count("vouchfuzz: ") == 1, output
    assert message in output
    assert "Traceback" not in output
    if fault != "configuration":
        assert not any((project.out / name).exists() for name in OUTPUTS)
        assert (project.out / "previous/verdicts.json").read_text() == "the last audit's"


def test_a_folder_with_the_users_own_corpus_is_refused(tmp_path):
    project = Project(tmp_path)
    write_files(project.out, {"corpus/mine": "x"})
    done = project.audit()
    assert (done.status, "already holds `corpus`" in done.output) == (2, True)
    assert [path.name for path in project.out.iterdir()] == ["corpus"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_the_build_leaves_nothing_running(tmp_path, number):
    project = Project(tmp_path, build=f'exec -a "{tmp_path}" sleep 600')
    with Running("vouchfuzz", "audit", project.config) as running:
        running.until(project.log.exists)
        os.killpg(running.process.pid, number)
        status, output = running.finish()
        assert eventually(lambda: not running.survivors(tmp_path))
    assert (status, "interrupted" in output) == ((-number, False) if number == signal.SIGKILL else (3, True))


def test_ctrl_c_writes_the_verdicts_so_far_and_a_second_audit_is_refused_meanwhile(parser):
    with Running("vouchfuzz", "audit", parser.config, *ENDLESS) as running:
        running.until(lambda: len(parser.reproducers()) == 2)
        second = parser.audit()
        os.killpg(running.process.pid, signal.SIGINT)
        status, output = running.finish()
        assert eventually(lambda: not running.survivors(parser.out))
    assert (second.status, f"process {running.process.pid} on" in second.output) == (2, True)
    assert (status, "2 of 3 findings validated" in output) == (1, True), output
    assert '"ended":"interrupted"' in (parser.out / "verdicts.json").read_text()


def test_an_interrupted_audit_is_a_failure_through_luigi(parser):
    command = ("--module", "pipeline", "Audit", "--config", parser.config, "--local-scheduler", *ENDLESS)
    with Running("luigi", *command) as running:
        running.until(parser.jobs)
        running.process.terminate()
        status, output = running.finish()
    assert (status, "interrupted" in output, (parser.out / "verdicts.json").exists()) == (3, True, True), output


def test_after_kill_9_and_torn_files_a_rerun_resumes_from_what_was_found(parser):
    with Running("vouchfuzz", "audit", parser.config, *ENDLESS) as running:
        running.until(lambda: len(parser.reproducers()) == 2 and parser.corpus())
        running.process.kill()
        running.finish()
        assert eventually(lambda: not running.survivors(parser.out))
    corpus = parser.corpus()
    # What a power cut does to files that were renamed but not yet written.
    write_files(parser.out, {"previous/verdicts.json": ""})
    for pattern in (".vouchfuzz", "work/*.json", "work/results/plan/*", "work/runs/*/*.json", "reproducers/*.json"):
        for path in parser.out.glob(pattern):
            path.write_bytes(b"")
    done = parser.audit("--executions", 100)
    assert [(f["status"], f["executions"]) for f in done.findings[:2]] == [("validated", 0)] * 2
    assert parser.corpus() >= corpus


def test_a_full_disk_is_a_failure_that_leaves_earlier_results_intact(tmp_path):
    project = Project(tmp_path)
    with small_disk(tmp_path / "disk", 100) as disk:
        if not disk:
            pytest.skip("this user cannot mount a tmpfs")
        enter, project.out = disk
        command = [*enter, BIN / "vouchfuzz", "audit", project.config, "--out", tmp_path / "disk", *map(str, QUICK)]

        def run():
            return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)

        assert run().returncode == 1
        verdicts, reproducers = (project.out / "verdicts.json").read_bytes(), project.reproducers()
        # Too little to start, and then too little to finish. Each audit frees the files of the last one's run.
        for number, room in enumerate([0, 64 << 10]):
            shutil.rmtree(project.out / "work/runs", ignore_errors=True)
            (project.out / "filler").unlink(missing_ok=True)
            (project.out / "filler").write_bytes(bytes(shutil.disk_usage(project.out).free - room))
            failed = run()
            assert (failed.returncode, "No space left on device" in failed.stderr) == (3, True), (number, failed)
            assert (project.out / "previous/verdicts.json").read_bytes() == verdicts
            assert (project.reproducers(), (project.out / "verdicts.json").exists()) == (reproducers, False)


def test_a_read_only_install_with_torn_caches_still_audits(tmp_path):
    project, cache = Project(tmp_path), tmp_path / "cache/vouchfuzz"
    for folder in [kernel_cache(), *cache_folder().glob("llvmcpy-*")]:
        if folder.exists():
            shutil.copytree(folder, cache / folder.relative_to(cache_folder()))
    for path in filter(Path.is_file, cache.rglob("*")):
        os.truncate(path, path.stat().st_size // 2)
    packages = [package.__path__[0] for package in (analyzers, fuzzcore, pipeline)]
    script = " && ".join([*(f"mount --bind -o ro {shlex.quote(p)} {shlex.quote(p)}" for p in packages), 'exec "$@"'])
    read_only = [*NAMESPACE, "sh", "-c", script, "sh"]
    if subprocess.run([*read_only, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount")
    command = [*read_only, BIN / "vouchfuzz", "audit", project.config, *map(str, QUICK)]
    env = {**os.environ, "XDG_CACHE_HOME": str(cache.parent)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=TIMEOUT)
    assert (done.returncode, "2 of 3 findings validated" in done.stdout) == (1, True), done


def test_seeds_past_the_limit_are_refused_before_the_build(tmp_path):
    project = Project(tmp_path, harnesses=[{"run": "./fuzz", "seeds": "seeds"}], limits={"input": "8 GiB"})
    write_files(project.root, {"seeds/huge": ""})
    os.truncate(project.root / "seeds/huge", MAX_BYTES + 1)
    project.configure(source="../marked")
    done = project.audit()
    assert (done.status, "the seeds exceed" in done.output, "none" in project.builds()) == (2, True, False)
