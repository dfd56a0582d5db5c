"""A harness's `run` line: variables, a program and its arguments, quoted as in a shell but run without one."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from analyzers.errors import InputError

INPUT = "@@"
FROM_STDIN = re.compile(r"\s*<\s*@@(?=\s|$)")
PLACE = re.compile(r"\$(?:(SRC|OUT|WORK)\b|\{(SRC|OUT|WORK)\})")
QUOTED = re.compile(r"""\\.|'[^']*'|"((?:\\.|[^"\\])*)\"""")
SHELL_SYNTAX = re.compile(r"[|&;<>()`$*?\n]")
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


class Command(NamedTuple):
    env: dict[str, str]
    program: str
    arguments: tuple[str, ...]


def parse_run(run: str, places: Mapping[str, str] | None = None) -> Command:
    """Split `run`, filling in $SRC, $OUT and $WORK from `places`. Other shell syntax is an InputError."""
    text = FROM_STDIN.sub("", run.strip())
    text = PLACE.sub(lambda place: (places or {}).get(place[1] or place[2], "."), text)
    # Between double quotes, a shell would still expand $ and `.
    bare = QUOTED.sub(lambda quoted: re.sub(r"\\.|[^$`]", "", quoted[1] or ""), text)
    if syntax := SHELL_SYNTAX.search(bare):
        raise InputError(
            f"run: {run!r} holds the shell syntax {syntax[0]!r}, but no shell runs it. Name one program and its "
            f"arguments, with {INPUT} for the input's path or nothing for standard input."
        )
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"run: {run!r} cannot be split into words: {error}") from error
    env = {}
    while words and ASSIGNMENT.match(words[0]):
        name, _, env[name] = words.pop(0).partition("=")
    if not words or "\0" in text:
        raise InputError(f"run: {run!r} names no program")
    return Command(env, words[0], tuple(words[1:]))


def anchor(word: str, tree: Path) -> str:
    """`word`, with a file of the tree that it names made absolute, since the program runs in a scratch folder."""
    option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    path = os.path.normpath(tree / value)
    # A bare word that happens to be a folder's name, such as `test`, is more often a subcommand.
    is_named = os.path.isfile(path) or ("/" in value and os.path.isdir(path) and path != str(tree))
    return option + equals + path if is_named and INPUT not in value and not os.path.isabs(value) else word
