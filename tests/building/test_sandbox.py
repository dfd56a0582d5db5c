"""A target harms nothing outside its scratch folder, on old kernels and new, and leaves no process behind."""

import os
import signal
import socket
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import psutil
import pytest

from analyzers.errors import AuditError
from fuzzcore import sandbox
from fuzzcore.build.toolchain import Toolchain
from fuzzcore.sandbox import Sandbox, stop
from tests.building.support import SHELF, eventually, is_gone
from tests.support import ROOT

NOBODY = 65534


def unruly(*flags):
    return Toolchain.find().compile_cached(SHELF.parent / "unruly.c", ["-w", "-g", *flags])


def run(box, *args, flags=(), env=None):
    process = box.spawn([unruly(*flags), *map(str, args)], env or {}, stderr=subprocess.PIPE)
    errors = process.communicate(timeout=60)[1]
    return process.returncode, errors.decode()


def pretend_abi(monkeypatch, abi):
    monkeypatch.setattr(sandbox, "LAUNCHER_FLAGS", (*sandbox.LAUNCHER_FLAGS, f"-DMAX_ABI={abi}"))


@pytest.fixture(params=[1, 6], ids=["oldest Landlock", "newest Landlock"])
def box(request, tmp_path, monkeypatch):
    pretend_abi(monkeypatch, request.param)
    return Sandbox(Toolchain.find(), tmp_path / "scratch")


@pytest.fixture
def free(tmp_path):
    return Sandbox(Toolchain.find(), tmp_path / "free", confine=False)


@pytest.mark.parametrize(
    "action",
    ["write", "write-directly", "unlink", "rename", "link", "symlink", "truncate", "open-truncate", "chmod", "utime"],
)
def test_a_file_outside_is_left_as_it_was(box, free, tmp_path, action):
    def state():
        status = victim.exists() and victim.stat()
        return status and (status.st_size, status.st_mode, status.st_mtime_ns, status.st_nlink)

    victim = tmp_path / "victim"
    victim.write_text("precious")
    before = state()
    run(box, action, victim)
    assert state() == before
    run(free, action, victim)
    assert state() != before


def test_an_owner_outside_is_left_as_it_was(box, tmp_path):
    (tmp_path / "victim").touch()
    run(box, "chown", tmp_path / "victim")
    assert (tmp_path / "victim").stat().st_uid == os.getuid()


def test_scratch_and_the_writable_paths_take_writes(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "file").touch()
    box = Sandbox(Toolchain.find(), tmp_path / "scratch é", [tmp_path / "logs", tmp_path / "file"])
    assert [run(box, "write", path)[0] for path in ("here", tmp_path / "logs/a", tmp_path / "file")] == [0, 0, 0]
    assert (tmp_path / "scratch é/here").exists()
    assert run(box, "write-directly", os.devnull)[0] == 0


@pytest.mark.parametrize(("action", "kind"), [("tcp", socket.SOCK_STREAM), ("udp", socket.SOCK_DGRAM)])
def test_there_is_no_network(box, free, action, kind):
    with socket.socket(type=kind) as listener:
        listener.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        port = listener.getsockname()[1]
        assert (run(box, action, port)[0], run(free, action, port)[0]) == (1, 0)


def test_only_the_targets_own_processes_take_its_signals(box):
    with subprocess.Popen(["sleep", "100"]) as outsider:
        results = [run(box, action, outsider.pid)[0] for action in ("signal", "limit")], outsider.poll()
        outsider.kill()
    assert results == ([1, 1], None)
    assert run(box, "kill-child")[0] == 0


def test_the_status_or_signal_is_passed_on(box):
    assert (run(box, "exit", 7)[0], run(box, "abort")[0]) == (7, -signal.SIGABRT)


@pytest.mark.parametrize("flags", [(), ("-fsanitize=address",), ("-fsanitize=memory",), ("-D_FILE_OFFSET_BITS=64",)])
def test_tmp_is_private(box, flags):
    name = uuid.uuid4().hex
    assert run(box, "write-to-tmp", name, flags=flags) == (0, "")
    assert (box.scratch / name).exists() and not Path("/tmp", name).exists()
    assert run(box, "tmpfile", flags=flags) == run(box, "mkstemp", flags=flags) == (0, "")


@pytest.mark.parametrize(
    ("sanitizer", "action", "report"),
    [
        ("address", "address", "heap-buffer-overflow"),
        ("address", "leak", "detected memory leaks"),
        ("undefined", "undefined", "signed integer overflow"),
        ("memory", "memory", "use-of-uninitialized-value"),
    ],
)
def test_sanitizers_report_and_symbolize_inside(box, sanitizer, action, report):
    symbolizer = Toolchain.find().tool("llvm-symbolizer")
    env = {f"{name}_OPTIONS": f"external_symbolizer_path={symbolizer}" for name in ("ASAN", "MSAN", "UBSAN")}
    errors = run(box, action, flags=[f"-fsanitize={sanitizer}"], env=env)[1]
    assert report in errors and "unruly.c:" in errors


def test_inherited_descriptors_work_and_the_environment_does_not_leak(box, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2")
    with open(os.memfd_create("shared"), "rb") as shared:
        script = f"env > /proc/self/fd/{shared.fileno()}"
        assert box.spawn(["sh", "-c", script], {"GIVEN": "1"}, pass_fds=[shared.fileno()]).wait() == 0
        environment = shared.read().decode()
    assert "GIVEN=1" in environment and f"HOME={box.scratch}" in environment and "hunter2" not in environment


@pytest.mark.parametrize("stays", [0, 100], ids=["exits", "is stopped"])
def test_no_descendant_outlives_the_target(box, stays):
    with box.spawn([unruly(), "orphan", str(stays)], {}, stdout=subprocess.PIPE) as process:
        orphan = int(process.stdout.readline())
        if stays:
            stop(process)
    assert not psutil.pid_exists(orphan)


def test_no_descendant_outlives_a_killed_audit(tmp_path):
    script = f"""from tests.building.test_sandbox import *
Sandbox(Toolchain.find(), Path({str(tmp_path)!r})).spawn([unruly(), "orphan", "100"], {{}}, stdout=None).wait()"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE) as audit:
        orphan = int(audit.stdout.readline())
        audit.kill()
    assert eventually(lambda: is_gone(orphan))


def test_a_target_outlives_the_thread_that_started_it(box):
    started = []
    thread = threading.Thread(target=lambda: started.append(box.spawn(["sleep", "0.3"], {})))
    thread.start()
    thread.join()
    assert started[0].wait() == 0


def test_a_target_that_fills_its_scratch_folder_is_ended(tmp_path):
    box = Sandbox(Toolchain.find(), tmp_path, scratch_limit=1 << 20)
    assert run(box, "fill")[0] == -signal.SIGXFSZ


def test_a_target_that_keeps_forking_is_ended(box):
    assert run(box, "fork", 300)[0] == -signal.SIGKILL


def test_a_kernel_without_landlock_is_refused_unless_the_user_opts_out(tmp_path, monkeypatch):
    pretend_abi(monkeypatch, 0)
    with pytest.raises(AuditError, match="confine: false"):
        Sandbox(Toolchain.find(), tmp_path)
    assert run(Sandbox(Toolchain.find(), tmp_path, confine=False), "exit", 7)[0] == 7


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run as an ordinary user")
def test_an_ordinary_user_is_confined_too(tmp_path):
    launcher = Toolchain.find().compile_cached(sandbox.RUNTIME_SOURCES / "confine.c", sandbox.LAUNCHER_FLAGS)
    for program, name in ((launcher, "confine"), (unruly(), "unruly")):
        (tmp_path / name).write_bytes(program.read_bytes())
        (tmp_path / name).chmod(0o755)
    (tmp_path / "scratch").mkdir()
    for folder in (tmp_path, tmp_path / "scratch"):
        os.chown(folder, NOBODY, NOBODY)
    command = ["./confine", "-p", str(os.getpid()), "-c", "-w", "scratch", "--", "./unruly", "write"]
    assert [subprocess.call([*command, path], cwd=tmp_path, user=NOBODY) for path in ("scratch/a", "a")] == [0, 1]
