"""Reads a YAML file into a typed value, so that every mistake in it names its line and its key."""

import difflib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from analyzers.errors import InputError

# Far beyond any real configuration, and small enough to read in seconds.
MAX_BYTES = 1 << 20
MAX_NODES = 100_000

_MERGE = "tag:yaml.org,2002:merge"
# YAML 1.1 reads 1:30 as 90, 010 as 8 and 2024-01-01 as a date. These stay text, for their key to judge.
_SURPRISE = re.compile(r".*:|[-+]?0[0-9]|[0-9]{4}-|.{100}")
_TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping of keys",
    "null": "nothing",
}

T = TypeVar("T")
# Keys of mappings and indexes of lists, from the top of the document.
KeyPath = tuple[str | int, ...]


class BadValueError(Exception):
    """Something is wrong at `key`. `YamlFile.error` adds the file and the line."""

    def __init__(self, key: KeyPath, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def unknown(what: str, name: object, choices: Iterable[str]) -> str:
    """Say that `name` is none of `choices`, and which was probably meant."""
    names = list(choices)
    close = difflib.get_close_matches(str(name).lower(), names, n=1)
    return f"unknown {what} {name!r}; " + (
        f"did you mean {close[0]!r}?" if close else f"use one of: {', '.join(names)}"
    )


class _Loader(yaml.SafeLoader):
    nodes = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        self.nodes += 1
        if self.nodes > MAX_NODES:
            raise BadValueError((), f"holds more than {MAX_NODES:,} values; name files by a folder or a glob")
        if kind is yaml.ScalarNode and _SURPRISE.match(value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


class YamlFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[KeyPath, int] = {}

    def read(self) -> dict[str, Any]:
        """The file's mapping, without the keys that were left empty."""
        try:
            with self._path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            raise BadValueError((), "no such file; `vouchfuzz init` writes one") from None
        except OSError as error:
            raise BadValueError((), f"cannot be read: {error.strerror}") from None
        if len(data) > MAX_BYTES:
            raise BadValueError((), f"is over the limit of {MAX_BYTES >> 20} MiB; is it really the configuration?")
        document = self._parse(data)
        if not isinstance(document, dict):
            raise BadValueError((), "must be a mapping of keys such as `build: make`; `vouchfuzz init` writes one")
        return document

    def error(self, mistake: BadValueError) -> InputError:
        key = mistake.key
        line = next((self._lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self._lines), None)
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")
        return InputError(f"{self._path}{f':{line}' if line else ''}: {f'{name}: ' if name else ''}{mistake}")

    def _parse(self, data: bytes) -> object:
        try:
            loader = _Loader(data)
            root = loader.get_single_node()
            if root is None:
                return None
            for count, key in enumerate(self._walk(root, ())):
                if count > MAX_NODES:
                    raise BadValueError(key[:1], f"aliases expand to more than {MAX_NODES:,} values; write fewer")
            return _without_empty_keys(loader.construct_document(root))
        except yaml.MarkedYAMLError as error:
            line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
            problem = ", ".join(filter(None, (error.context, error.problem)))
            hint = "use plain spaces, not tabs, and quote a value that holds `: ` or starts with *, @ or a bracket"
            raise InputError(f"{self._path}{line}: not valid YAML: {problem}; {hint}") from None
        except yaml.reader.ReaderError as error:
            raise BadValueError(
                (), f"is not text at byte {error.position} ({error.reason}); save it as UTF-8"
            ) from None
        except RecursionError:
            raise BadValueError((), "is nested too deeply, or an alias contains itself; flatten it") from None
        except (ValueError, LookupError, AttributeError, OverflowError) as error:
            # pyyaml lets these through for a value that does not fit its tag, such as `!!int x`.
            raise BadValueError((), f"holds a value that YAML cannot read ({error}); put it in quotes") from None

    def _walk(self, node: yaml.Node, key: KeyPath) -> Iterator[KeyPath]:
        """Visit the nodes with aliases expanded, noting each key's line and refusing duplicate keys."""
        yield key
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._lines[(*key, index)] = item.start_mark.line + 1
                yield from self._walk(item, (*key, index))
        elif isinstance(node, yaml.MappingNode):
            for name, value in node.value:
                if not isinstance(name, yaml.ScalarNode):
                    raise BadValueError(key, "a key must be a name; quote a value that starts with a brace")
                if name.tag != _MERGE:
                    name.tag = _Loader.DEFAULT_SCALAR_TAG
                inner = (*key, name.value)
                first = self._lines.get(inner)
                self._lines[inner] = name.start_mark.line + 1
                if first is not None:
                    raise BadValueError(inner, f"duplicate key, first given on line {first}; keep one of them")
                yield from self._walk(value, inner)
        elif re.search("[\0\ud800-\udfff]", node.value):
            raise BadValueError(key, "holds an escape that is no character; use single quotes around backslashes")


def _without_empty_keys(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_empty_keys(item) for key, item in value.items() if item is not None}
    return [_without_empty_keys(item) for item in value] if isinstance(value, list) else value


def convert(document: object, shape: type[T]) -> T:
    """The document as `shape`, or a BadValueError in a user's words."""
    _check_names(document, inspect.type_info(shape), ())
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        key = tuple(name or int(index) for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", where))
        raise BadValueError(key, _reworded(problem)) from None


def _check_names(value: object, shape: inspect.Type, key: KeyPath) -> None:
    """Refuse unknown and missing keys and unknown choices, for which msgspec suggests nothing."""
    match shape, value:
        case inspect.Metadata(type=inner), _:
            _check_names(value, inner, key)
        case inspect.UnionType(types=options), _:
            for option in options:
                _check_names(value, option, key)
        case inspect.StructType(fields=fields), dict(mapping):
            known = {field.encode_name: field for field in fields}
            for name, item in mapping.items():
                if name not in known:
                    raise BadValueError((*key, name), unknown("key", name, known))
                _check_names(item, known[name].type, (*key, name))
            for name, field in known.items():
                if field.required and name not in mapping:
                    about = getattr(field.type, "extra_json_schema", None) or {}
                    raise BadValueError((*key, name), f"missing or empty; add it. {about.get('description', '')}")
        case inspect.VarTupleType(item_type=inner), list(items):
            for index, item in enumerate(items):
                _check_names(item, inner, (*key, index))
        case inspect.DictType(value_type=inner), dict(mapping):
            for name, item in mapping.items():
                _check_names(item, inner, (*key, name))
        case inspect.EnumType(cls=choices), str(text) if text not in [choice.value for choice in choices]:
            raise BadValueError(key, unknown("value", text, (choice.value for choice in choices)))
        case inspect.LiteralType(values=values), str(text) if text not in values:
            raise BadValueError(key, unknown("value", text, map(str, values)))


def _reworded(problem: str) -> str:
    def words(match: re.Match[str]) -> str:
        names = match[1].split(" | ")
        return " or ".join(_TYPE_WORDS.get(name, name) for name in names if name != "null" or len(names) == 1)

    text = re.sub(r"`([a-z |]+)`", words, problem.replace("Expected", "expected"))
    text = text.replace("of length >= 1", "that is not empty")
    if re.search(r"`[^`]*str[^`]*`, got `(bool|int|float)`", problem):
        return f"{text}; if you mean the text, put it in quotes"
    if "`array`, got" in problem:
        return f"{text}; start each item with `- `"
    return text
