"""Finds the files that a path from another machine can mean, by the longest suffix of whole components."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

# Stands before the first component of an absolute path, so that an exact path beats a longer one that ends in it.
_ROOT = "/"
_URI = re.compile(r"file:|[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_WINDOWS = re.compile(r"^/*[A-Za-z]:|\\")


class _Suffix:
    """The files that end in one run of components, and the longer runs that end in this one."""

    __slots__ = ("files", "longer")

    def __init__(self) -> None:
        self.files: list[str] = []
        self.longer: dict[str, _Suffix] = {}

    def add(self, file: str, components: Sequence[str]) -> None:
        suffix = self
        for component in reversed(components):
            if component not in suffix.longer:
                suffix.longer[component] = _Suffix()
            suffix = suffix.longer[component]
            suffix.files.append(file)

    def longest(self, components: Sequence[str]) -> tuple[int, list[str]]:
        suffix, length = self, 0
        for component in reversed(components):
            if component not in suffix.longer:
                break
            suffix, length = suffix.longer[component], length + 1
        return length, suffix.files


class PathIndex:
    """A set of files, searched by paths as reports write them: relative, Windows, URIs, or under another root."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = sorted(set(files))
        self._exact = _Suffix()
        for file in self._files:
            self._exact.add(file, _components(file))
        self._caseless: _Suffix | None = None
        self._answers: dict[str, tuple[str, ...]] = {}

    def candidates(self, reported: str) -> tuple[str, ...]:
        """The files that share the longest suffix with `reported`, sorted. None do unless the base name is shared."""
        if reported not in self._answers:
            self._answers[reported] = tuple(self._search(reported))
        return self._answers[reported]

    def _search(self, reported: str) -> list[str]:
        path = unquote(_URI.sub("", reported, count=1), errors="surrogateescape") if _URI.match(reported) else reported
        length, files = self._exact.longest(_components(path))
        if _WINDOWS.search(path):
            # Windows ignores case, but a spelling that fits as it stands is the better evidence.
            caseless_length, caseless_files = self._ignoring_case().longest(_components(path.casefold()))
            if caseless_length > length:
                return caseless_files
        return files

    def _ignoring_case(self) -> _Suffix:
        if self._caseless is None:
            self._caseless = _Suffix()
            for file in self._files:
                self._caseless.add(file, _components(file.casefold()))
        return self._caseless


def _components(path: str) -> list[str]:
    """The names along a path, with `.` and `..` worked out. A `..` that leaves the path says nothing and is dropped."""
    path = path.replace("\\", "/")
    names: list[str] = []
    for name in path.split("/"):
        if name == "..":
            del names[-1:]
        elif name not in ("", "."):
            names.append(name)
    return [_ROOT, *names] if names and path.startswith("/") else names
