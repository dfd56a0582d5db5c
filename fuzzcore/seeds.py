"""Reading seeds, dictionaries, and the files that OSS-Fuzz puts beside a harness. Nothing is unpacked to disk."""

import configparser
import hashlib
import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from msgspec import Struct

from analyzers.errors import InputError

MAX_FILES = 200_000
MAX_BYTES = 4 << 30
# AFL++'s largest dictionaries are under 100 KiB.
MAX_DICTIONARY_BYTES = 16 << 20
# A tar header's long name or attributes. tarfile reads them into memory, at whatever size the archive claims.
MAX_TAR_HEADER_BYTES = 1 << 20
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
# What zipfile and tarfile raise for damaged, encrypted or unsupported content.
UNREADABLE = (
    *(OSError, EOFError, ValueError, RuntimeError, NotImplementedError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)
# name@level="value", where the name and AFL's level are optional.
DICTIONARY_ENTRY = re.compile(rb'[^"]*"(.*)"\s*(?:#[^"]*)?')
ESCAPE = re.compile(rb"\\(x[0-9A-Fa-f]{2}|.?)")
ESCAPED = {b"\\": b"\\", b'"': b'"', b"n": b"\n", b"r": b"\r", b"t": b"\t"}


class Companions(Struct, frozen=True):
    """What lies beside a harness NAME: NAME_seed_corpus.zip, NAME.dict, and the settings of NAME.options."""

    seeds: tuple[Path, ...] = ()
    dictionary: Path | None = None
    max_input: int | None = None


def read_seeds(paths: Iterable[str | Path], max_input: int) -> Iterator[bytes]:
    """Each distinct seed, cut to `max_input`, in an order that depends only on the files.

    A path is a folder, a seed, or an archive (by its suffix). An archive inside a folder is itself a seed.
    """
    files, unpacked, seen = 0, 0, set()
    for path in map(Path, paths):
        try:
            for size, stream in _entries(path, max_input):
                files, unpacked = files + 1, unpacked + size
                if files > MAX_FILES or unpacked > MAX_BYTES:
                    raise InputError(f"{path}: the seeds exceed {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB unpacked")
                if stream is None:
                    continue
                seed = stream.read(max_input)
                if (key := hashlib.sha256(seed).digest()) not in seen:
                    seen.add(key)
                    yield seed
        except UNREADABLE as error:
            raise InputError(f"cannot read the seeds in {path}: {error}") from error


def read_dictionary(path: str | Path) -> list[bytes]:
    """The distinct words of a dictionary in AFL's and libFuzzer's syntax."""
    words: dict[bytes, None] = {}
    for number, line in enumerate(map(bytes.strip, _read_small(Path(path)).splitlines()), start=1):
        if not line or line.startswith(b"#"):
            continue
        try:
            words[_parse_word(line)] = None
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from error
    return list(filter(None, words))


def companions(executable_path: str | Path) -> Companions:
    """Look beside a harness. libtool keeps the real program in .libs, one folder below where it was asked for."""
    program = Path(executable_path)
    folder = program.parent.parent if program.parent.name == ".libs" else program.parent
    options_path = folder / f"{program.name}.options"
    options = configparser.ConfigParser(strict=False, interpolation=None, inline_comment_prefixes=("#",))
    try:
        if options_path.is_file():
            options.read_string(_read_small(options_path).decode(errors="surrogateescape"))
        max_input = options.getint("libfuzzer", "max_len", fallback=0)
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{options_path}: {error}") from error
    seeds = [folder / f"{program.name}_seed_corpus{suffix}" for suffix in (".zip", "")]
    dictionaries = [folder / options.get("libfuzzer", "dict", fallback=""), folder / f"{program.name}.dict"]
    return Companions(
        seeds=tuple(filter(Path.exists, seeds)),
        dictionary=next(filter(Path.is_file, dictionaries), None),
        max_input=max_input if max_input > 0 else None,
    )


def _entries(path: Path, max_input: int) -> Iterator[tuple[int, IO[bytes] | None]]:
    """Each entry's cost in bytes and, if it is a plain file, its content."""
    if not path.is_dir() and not stat.S_ISREG(path.stat().st_mode):
        raise InputError(f"{path} is neither a folder nor a plain file")
    if path.is_file() and path.name.lower().endswith(".zip"):
        yield from _zip_entries(path)
    elif path.is_file() and path.name.lower().endswith(TAR_SUFFIXES):
        yield from _tar_entries(path)
    else:
        for file in _files_in(path) if path.is_dir() else [path]:
            with file.open("rb") as stream:
                yield min(file.stat().st_size, max_input), stream


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))  # .git, and AFL's .state
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))


def _zip_entries(path: Path) -> Iterator[tuple[int, IO[bytes] | None]]:
    with zipfile.ZipFile(path) as archive:
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            if entry.is_dir() or stat.S_ISLNK(entry.external_attr >> 16):
                yield 0, None
                continue
            # zipfile bounds what one read unpacks for these methods only.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path}: {entry.filename!r} is neither stored nor deflated, as `zip` would pack it")
            with archive.open(entry) as stream:
                yield entry.file_size, stream


class _BoundedTarInfo(tarfile.TarInfo):
    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_BoundedTarInfo":
        entry = super().frombuf(buf, encoding, errors)
        if entry.size < 0 or (not entry.isreg() and entry.size > MAX_TAR_HEADER_BYTES):
            raise ValueError(f"a header claims {entry.size:,} bytes")
        return entry


def _tar_entries(path: Path) -> Iterator[tuple[int, IO[bytes] | None]]:
    with tarfile.open(path, tarinfo=_BoundedTarInfo) as archive:
        for entry in archive:
            yield entry.offset_data - entry.offset + entry.size, archive.extractfile(entry) if entry.isreg() else None


def _parse_word(line: bytes) -> bytes:
    entry = DICTIONARY_ENTRY.fullmatch(line)
    if entry is None:
        raise ValueError('expected "word" or name="word"')
    return ESCAPE.sub(_unescape, entry[1])


def _unescape(escape: re.Match[bytes]) -> bytes:
    if len(escape[1]) == 3:
        return bytes([int(escape[1][1:], 16)])
    if escape[1] not in ESCAPED:
        raise ValueError("a backslash must come before another, a quote, or x and two hexadecimal digits")
    return ESCAPED[escape[1]]


def _read_small(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_DICTIONARY_BYTES:
            raise InputError(f"{path} is not a plain file of at most {MAX_DICTIONARY_BYTES >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
