"""Gives a result its bug class from its rule, its message and its CWEs, by the tables in `bug_classes.toml`."""

import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from analyzers.model import BugClass

_CWE_KEY = re.compile(r"CWE-(\d{1,6})", re.IGNORECASE)
# What clang-tidy and CodeChecker put before another tool's rule.
_WRAPPER = re.compile(r"^(?:clang-analyzer|cppcheck|infer)-")
_GCC_WRAPPER = re.compile(r"^gcc-")
_IDENTIFIER = re.compile(r"(?<!\w)['‘`\"][^'’`\"]{0,80}['’`\"]")  # noqa: RUF001 (GCC's quotation marks)


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("bug_classes.toml").read_text("utf-8"))


@cache
def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


@lru_cache(maxsize=1 << 12)
def _rows(tool: str, rule: str) -> list[dict[str, str]]:
    names = {"tool": tool, "rule": _GCC_WRAPPER.sub("-Wanalyzer-", _WRAPPER.sub("", rule))}
    return [
        row
        for row in _tables()["rules"]
        if all(_pattern(row[key]).fullmatch(name) for key, name in names.items() if key in row)
    ]


@lru_cache(maxsize=1 << 12)
def _by_cwe(cwes: tuple[int, ...]) -> BugClass | None:
    return next((BugClass(name) for name, listed in _tables()["cwe"].items() if set(cwes) & set(listed)), None)


@lru_cache(maxsize=1 << 12)
def _by_wording(text: str) -> BugClass | None:
    return next((BugClass(row["class"]) for row in _tables()["wording"] if _pattern(row["text"]).search(text)), None)


@lru_cache(maxsize=1 << 12)
def _by_tables(tool: str, rule: str, message: str, cwes: tuple[int, ...], labels: str) -> BugClass:
    for row in _rows(tool, rule):
        if "text" not in row or _pattern(row["text"]).search(message):
            return BugClass(row["class"])
    if by_cwe := _by_cwe(cwes):
        return by_cwe
    guesses = [guess for guess in (_by_wording(f"{rule} {labels}".strip()), _by_wording(message)) if guess]
    if BugClass.NONE in guesses[:1] and guesses[-1] in (BugClass.NONE, BugClass.ANY):
        return BugClass.NONE
    return next((guess for guess in guesses if guess not in (BugClass.NONE, BugClass.ANY)), BugClass.ANY)


class Classifier:
    """The built-in tables, behind the configuration's own map from a rule glob or `CWE-n` to a class."""

    def __init__(self, classes: Mapping[str, BugClass]) -> None:
        cwe_keys = {key: _CWE_KEY.fullmatch(key) for key in classes}
        self._globs = {key: BugClass(classes[key]) for key, cwe in cwe_keys.items() if not cwe}
        self._cwes = {int(cwe[1]): BugClass(classes[key]) for key, cwe in cwe_keys.items() if cwe}

    def configured(self, rule: str | None, cwes: tuple[int, ...] = ()) -> BugClass | None:
        """The rule's exact id wins over a glob, an earlier glob over a later one, and any of them over a CWE."""
        if rule in self._globs:
            return self._globs[rule]
        for glob, bug_class in self._globs.items():
            if rule is not None and fnmatchcase(rule, glob):
                return bug_class
        return next((self._cwes[cwe] for cwe in cwes if cwe in self._cwes), None) if self._cwes else None

    def classify(
        self, tool: str, rule: str | None, message: str, cwes: tuple[int, ...] = (), labels: str = ""
    ) -> BugClass:
        """`labels` are the rule's name and tags. Quoted names are ignored, so a variable `leak` decides nothing."""
        return self.configured(rule, cwes) or _by_tables(tool, rule or "", _IDENTIFIER.sub("''", message), cwes, labels)
