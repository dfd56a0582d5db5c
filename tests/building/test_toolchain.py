"""A missing compiler says what to install, and caches and stored values are never half there."""

import subprocess

import pytest

from analyzers.errors import AuditError
from fuzzcore.build.model import Recipe
from fuzzcore.build.toolchain import Toolchain, cache_folder
from fuzzcore.files import digest, load, replacing, save
from tests.support import write_files


def test_an_incomplete_llvm_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("VOUCHFUZZ_LLVM", str(tmp_path))
    with pytest.raises(AuditError, match=r"lacks clang,.*compiler-rt.*apt install clang-19"):
        Toolchain.find()


def test_a_failing_tool_shows_its_output():
    toolchain = Toolchain.find()
    with pytest.raises(AuditError, match="error: as asked"):
        toolchain.run([*toolchain.clang, "-xc", "-fsyntax-only", "-"], input=b"#error as asked")


@pytest.mark.parametrize("cache", ["cache", "a.c/cannot-be-made"])
def test_a_program_is_compiled_once_for_each_state_of_its_headers(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
    write_files(tmp_path, {"a.c": '#include "a.h"\nint main(void) { return N; }', "a.h": "#define N 3"})
    first = Toolchain.find().compile_cached(tmp_path / "a.c", [])
    inode = first.stat().st_ino
    assert Toolchain.find().compile_cached(tmp_path / "a.c", []).stat().st_ino == inode
    write_files(tmp_path, {"a.h": "#define N 4"})
    second = Toolchain.find().compile_cached(tmp_path / "a.c", [])
    assert (subprocess.call(first), subprocess.call(second)) == (3, 4)
    assert first.is_relative_to(cache_folder())


def test_a_failed_write_leaves_the_old_value_and_no_draft(tmp_path):
    save(tmp_path / "value", [1, 2])
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "value") as draft:
        draft.write_text("[3")
        raise KeyboardInterrupt
    assert load(tmp_path / "value", list[int]) == [1, 2]
    assert [path.name for path in tmp_path.iterdir()] == ["value"]


def test_a_path_that_is_not_utf8_is_stored_and_hashed(tmp_path):
    value = {1: Recipe("/caf\udce9", "make", ("./a",), 1.0)}
    save(tmp_path / "value", value)
    assert load(tmp_path / "value", dict[int, Recipe]) == value
    assert digest(value) != digest({1: Recipe("/caf\udce8", "make", ("./a",), 1.0)})


def test_a_digest_tells_where_its_parts_meet():
    assert digest("ab", "c") != digest("a", "bc")
