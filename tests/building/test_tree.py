"""The copy is faithful, and nothing done to it reaches the original."""

import os
import shutil
import subprocess

import pytest

from fuzzcore.build.tree import copy_tree, fingerprint, list_files
from tests.building.support import shell, snapshot
from tests.support import write_files


@pytest.fixture
def source(tmp_path):
    write_files(tmp_path / "source", {"a.c": "one", "d e/b.c": "two"})
    return tmp_path / "source"


def test_odd_entries_are_copied_with_their_times_or_left_out(source, tmp_path):
    write_files(source, {os.fsdecode(b"\xff.c"): "", "out/x": "", "old/.vouchfuzz": "", "old/y": ""})
    os.mkfifo(source / "fifo")
    (source / "loop").symlink_to("loop")
    (source / "a.c").chmod(0o555)
    os.utime(source / "a.c", ns=(1, 1_234_567_891))
    copy_tree(source, tmp_path / "copy", [source / "out"])
    assert list_files(tmp_path / "copy") == list_files(source, [source / "out"]) == ["a.c", "d e/b.c", "\udcff.c"]
    status = (tmp_path / "copy/a.c").stat()
    assert (status.st_mtime_ns, status.st_mode & 0o777) == (1_234_567_891, 0o755)


def test_a_write_through_any_link_stays_out_of_the_original(source, tmp_path):
    links = {"absolute": source / "a.c", "folder": source / "d e", "around": "../source/a.c", "up": ".."}
    for name, target in {**links, "dangling": source / "new"}.items():
        (source / name).symlink_to(target)
    before = snapshot(source)
    copy_tree(source, copy := tmp_path / "far/copy")
    for name in ("absolute", "folder/b.c", "around", "dangling", "up/source/a.c"):
        (copy / name).write_text("changed")
    assert snapshot(source) == before
    assert (copy / "a.c").read_text() == "changed"


def test_a_relative_link_out_of_the_tree_is_still_read_and_fingerprinted(source, tmp_path):
    write_files(tmp_path, {"vendor/v.h": "one"})
    (source / "vendor").symlink_to("../vendor")
    copy_tree(source, tmp_path / "far/copy")
    assert (tmp_path / "far/copy/vendor/v.h").read_text() == "one"
    before = fingerprint(source)
    (tmp_path / "vendor/v.h").write_text("other")
    assert fingerprint(source) != before


def test_the_fingerprint_follows_content_and_ignores_outputs(source):
    before, status = fingerprint(source, [source / "out"]), (source / "a.c").stat()
    write_files(source, {"out/x": "", "old/.vouchfuzz": "", ".git/index": ""})
    assert fingerprint(source, [source / "out"]) == before
    while (source / "a.c").stat().st_ctime_ns == status.st_ctime_ns:  # until the file system's clock ticks
        (source / "a.c").write_text("eno")
        os.utime(source / "a.c", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert fingerprint(source, [source / "out"]) != before


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_describes_the_copy(source, tmp_path):
    shell(source, "git init . && git add . && git -c user.name=a -c user.email=a@b commit -m x && git tag v1")
    copy_tree(source, tmp_path / "copy")
    assert subprocess.check_output(["git", "describe", "--tags", "--dirty"], cwd=tmp_path / "copy") == b"v1\n"
