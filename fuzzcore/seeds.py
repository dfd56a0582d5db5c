"""Reading seeds, dictionaries, and the files that OSS-Fuzz puts beside a harness. Nothing is unpacked to disk."""

import configparser
import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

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


# What an entry of a folder or an archive costs in bytes, and what opens it if it is a plain file.
Entry = tuple[int, Callable[[], IO[bytes] | None]]


class Companions(Struct, frozen=True):
    """What lies beside a harness NAME: NAME_seed_corpus.zip, NAME.dict, and the settings of NAME.options."""

    seeds: tuple[Path, ...] = ()
    dictionary: Path | None = None
    max_input: int | None = None


class Inputs(NamedTuple):
    """What one harness is given to start from."""

    seeds: Sequence[bytes]
    words: Sequence[bytes]
    longest: int


def read_inputs(seeds: Iterable[str], dictionary: str | None, executable: str, max_input: int) -> Inputs:
    """What the configuration names, and what lies beside the harness."""
    beside = companions(executable)
    longest = min(beside.max_input or max_input, max_input)
    words = [word for path in (dictionary, beside.dictionary) if path for word in read_dictionary(path)]
    return Inputs(read_seeds([*seeds, *beside.seeds], longest), words, longest)


def check_seeds(paths: Iterable[str | Path], max_input: int) -> None:
    """Refuse seeds past the limits by their stated sizes, before any is held in memory."""
    files = unpacked = 0
    for path in map(Path, paths):
        with _explained(path):
            for size, _ in _entries(path, max_input):
                files, unpacked = files + 1, unpacked + size
                if files > MAX_FILES or unpacked > MAX_BYTES:
                    raise InputError(f"{path}: the seeds exceed {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB unpacked")


def read_seeds(paths: Sequence[str | Path], max_input: int) -> list[bytes]:
    """Each distinct seed, cut to `max_input`, in an order that depends only on the files.

    A path is a folder, a seed, or an archive (by its suffix). An archive inside a folder is itself a seed.
    """
    check_seeds(paths, max_input)
    seeds: dict[bytes, None] = {}
    for path in map(Path, paths):
        with _explained(path):
            for _, opener in _entries(path, max_input):
                if stream := opener():
                    with stream:
                        seeds[stream.read(max_input)] = None
    return list(seeds)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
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


def _entries(path: Path, max_input: int) -> Iterator[Entry]:
    if not path.is_dir() and not stat.S_ISREG(path.stat().st_mode):
        raise InputError(f"{path} is neither a folder nor a plain file")
    if path.is_file() and path.name.lower().endswith(".zip"):
        yield from _zip_entries(path)
    elif path.is_file() and path.name.lower().endswith(TAR_SUFFIXES):
        yield from _tar_entries(path)
    else:
        for file in _files_in(path) if path.is_dir() else [str(path)]:
            yield min(os.path.getsize(file), max_input), partial(_open, file)


def _open(file: str) -> IO[bytes]:
    return open(file, "rb")


def _files_in(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))  # .git, and AFL's .state
        yield from filter(os.path.isfile, (os.path.join(parent, name) for name in sorted(names)))


def _zip_entries(path: Path) -> Iterator[Entry]:
    with zipfile.ZipFile(path) as archive:
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            if entry.is_dir() or stat.S_ISLNK(entry.external_attr >> 16):
                yield 0, lambda: None
                continue
            # zipfile bounds what one read unpacks for these methods only.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path}: {entry.filename!r} is neither stored nor deflated, as `zip` would pack it")
            yield entry.file_size, partial(archive.open, entry)


class _BoundedTarInfo(tarfile.TarInfo):
    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_BoundedTarInfo":
        entry = super().frombuf(buf, encoding, errors)
        if entry.size < 0 or (not entry.isreg() and entry.size > MAX_TAR_HEADER_BYTES):
            raise ValueError(f"a header claims {entry.size:,} bytes")
        return entry


def _tar_entries(path: Path) -> Iterator[Entry]:
    with tarfile.open(path, tarinfo=_BoundedTarInfo) as archive:
        for entry in archive:
            size = entry.offset_data - entry.offset + entry.size
            yield size, partial(archive.extractfile, entry) if entry.isreg() else lambda: None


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
