"""What earlier builds left in the user's tree, which must neither stand in for our build nor lead it back there."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

# The starts of ELF files, archives and bitcode.
COMPILED = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n", b"BC\xc0\xde")
# Products that need no look inside: libtool's stand-ins for objects, precompiled headers, configure's result.
DERIVED = re.compile(r".*\.(lo|la|gch|pch)|config\.status")
# Files that no compiler made, and that are most of any tree.
TEXT = re.compile(r".*\.(c|cc|cpp|cxx|h|hh|hpp|hxx|txt|md|py|html|xml|json|in|am)")
SOURCE_ENDING = re.compile(rb"\.(?:c|cc|cpp|cxx|c\+\+|C)\0")
# A file that marks a configured folder -> what beside it is bound to that configuration's compiler and paths.
CONFIGURED = {
    "CMakeCache.txt": ("CMakeCache.txt", "CMakeFiles", "Makefile", "build.ninja", ".ninja_deps", ".ninja_log"),
    "meson-private/coredata.dat": (".",),
    "config.cache": ("config.cache",),
}
# Build files in which a generator may have written the tree's absolute path.
GENERATED = re.compile(r"(GNUm|M|m)akefile.*|libtool|config\.status|.*\.(mk|mak|make|cmake|ninja|sh|la|pc|d|Po|Plo)")
# Older than any source; make reads 0 as "does not exist".
LONG_AGO = (86400, 86400)


class Leftovers(Struct, frozen=True):
    """Paths relative to the tree."""

    configuration: frozenset[str]  # never copied
    products: frozenset[str]  # seem to come from the tree's own sources; copied only if the build fails without them
    binaries: frozenset[str]  # all compiled files, vendored ones too


def find_leftovers(source: Path, files: Sequence[str]) -> Leftovers:
    sources = {os.fsencode(os.path.basename(name)) for name in files}
    configuration, products, binaries = set[str](), set[str](), set[str]()
    for name in files:
        base = os.path.basename(name)
        for sign, bound in CONFIGURED.items():
            if f"/{name}".endswith(f"/{sign}"):
                folder = name.removesuffix(sign)
                configuration |= {os.path.normpath(folder + entry) for entry in bound}
                if base == "CMakeCache.txt" and not (source / folder / "CMakeLists.txt").exists():
                    products.add(os.path.normpath(folder))
        if DERIVED.fullmatch(base):
            products.add(name)
            binaries |= {name} if base != "config.status" else set()
        elif not TEXT.fullmatch(base) and (data := _read_if_compiled(source / name)):
            binaries.add(name)
            if not data.startswith(COMPILED[:2]) or not sources.isdisjoint(source_names(data)):
                products.add(name)
    return Leftovers(frozenset(configuration - {"."}), frozenset(products - {"."}), frozenset(binaries))


def disarm(tree: Path, source: Path, files: Sequence[str], leftovers: Leftovers) -> None:
    """Make the copy's binaries older than their sources, and point its build files at the copy."""
    spellings = {os.fsencode(str(source).replace(" ", space)) for space in (" ", "\\ ", "$ ")}
    original = re.compile(rb"(?<![\w./-])(-[IL])?(?:%s)(?![\w.+-])" % b"|".join(map(re.escape, spellings)))
    for name in files:
        is_binary = name in leftovers.binaries
        if not is_binary and not GENERATED.fullmatch(os.path.basename(name)):
            continue
        path = tree / name
        if path.is_symlink() or not path.is_file():
            continue
        if GENERATED.fullmatch(path.name):
            status = path.stat()
            text, count = original.subn(rb"\1" + os.fsencode(tree), path.read_bytes())
            if count:
                path.write_bytes(text)
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        if is_binary:
            os.utime(path, LONG_AGO)


def source_names(data: bytes) -> Iterator[bytes]:
    """The base names of the C and C++ files that a compiled file's string tables mention."""
    for ending in SOURCE_ENDING.finditer(data):
        yield os.path.basename(data[data.rfind(b"\0", 0, ending.start()) + 1 : ending.end() - 1])


def _read_if_compiled(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            start = file.read(8)
            return start + file.read() if start.startswith(COMPILED) else None
    except OSError:
        return None
