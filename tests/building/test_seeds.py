"""Seeds and dictionaries are read in memory, in a steady order and within limits."""

import io
import os
import tarfile
import zipfile

import pytest

from analyzers.errors import InputError
from fuzzcore import seeds
from fuzzcore.seeds import Companions, companions, read_dictionary, read_seeds
from tests.support import write_files


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def write_tar(path, files):
    with tarfile.open(path, "w:gz") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "../outside"
        archive.addfile(link)
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def test_seeds_come_sorted_cut_and_once_each(tmp_path):
    write_files(tmp_path, {"d/b": "long one", "d/a": "a", "d/sub/c": "long two", "d/z.zip": "PK", "single": "s"})
    os.mkfifo(tmp_path / "d/fifo")
    assert read_seeds([tmp_path / "d", tmp_path / "single"], 4) == [b"a", b"long", b"PK", b"s"]


@pytest.mark.parametrize(("write", "name"), [(write_zip, "s.zip"), (write_tar, "s.tar.gz")])
def test_an_archives_names_and_links_lead_nowhere(tmp_path, write, name):
    write_files(tmp_path, {"outside": "private"})
    (tmp_path / "in").mkdir()
    archive = write(tmp_path / "in" / name, {"../escape": b"one", "d/two": b"two"})
    assert read_seeds([archive], 100) == [b"one", b"two"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in", "outside", name]


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_BYTES", 1 << 20)])
@pytest.mark.parametrize(("write", "name"), [(write_zip, "s.zip"), (write_tar, "s.tgz")])
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, write, name, limit, value):
    monkeypatch.setattr(seeds, limit, value)
    archive = write(tmp_path / name, dict.fromkeys("abc", bytes(1 << 19)))
    with pytest.raises(InputError, match="the seeds exceed"):
        read_seeds([archive], 10)


def test_a_tar_header_that_claims_megabytes_is_refused(tmp_path):
    with pytest.raises(InputError, match="a header claims"):
        read_seeds([write_tar(tmp_path / "s.tgz", {"n" * (2 << 20): b""})], 10)


@pytest.mark.parametrize("name", ["s.zip", "s.tar.xz", "missing"])
def test_unreadable_seeds_are_named(tmp_path, name):
    write_files(tmp_path, {"s.zip": "junk", "s.tar.xz": "junk"})
    with pytest.raises(InputError, match=name):
        read_seeds([tmp_path / name], 10)


def test_a_dictionary_has_the_syntax_of_afl_and_libfuzzer(tmp_path):
    write_files(tmp_path, {"d": b'# note\n\n"a"\r\n kw@1 = "\\x00\\\\x41\\"" # why\nagain="a"\n""\n"q"q"\n'})
    assert read_dictionary(tmp_path / "d") == [b"a", b'\0\\x41"', b'q"q']


@pytest.mark.parametrize("line", ["bare", '"open', '"\\xZ1"', '"\\"'])
def test_a_wrong_dictionary_line_is_named(tmp_path, line):
    write_files(tmp_path, {"d": f'"fine"\n{line}\n'})
    with pytest.raises(InputError, match="d:2: "):
        read_dictionary(tmp_path / "d")


def test_companions_are_found_by_the_harnesss_name(tmp_path):
    options = "[libfuzzer]\nmax_len = 64\ndict = shared.dict\n"
    write_files(tmp_path, {"f_seed_corpus.zip": "", "f.options": options, "shared.dict": "", "g.dict": ""})
    assert companions(tmp_path / "f") == Companions((tmp_path / "f_seed_corpus.zip",), tmp_path / "shared.dict", 64)
    assert companions(tmp_path / "g") == Companions(dictionary=tmp_path / "g.dict")
