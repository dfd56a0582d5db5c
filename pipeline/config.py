"""The configuration: what `audit.yaml` may say, and the checked values that an audit works from."""

import glob
import math
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from analyzers.errors import InputError
from analyzers.features import Feature
from analyzers.filters import Filters
from analyzers.model import BugClass
from fuzzcore.build.command import parse_run
from pipeline.yamlfile import BadValueError, KeyPath, YamlFile, convert

FailOn = Literal["any", "new"]


class Harness(Struct, frozen=True):
    run: str
    seeds: tuple[str, ...] = ()
    dictionary: str | None = None


class Limits(Struct, frozen=True):
    """Sizes are in bytes, and `run` and `build` in seconds."""

    input: int
    memory: int
    run: float
    scratch: int
    build: float


class Config(Struct, frozen=True):
    """Every path is absolute, and `budget` is in seconds."""

    source: str
    build: str
    harnesses: tuple[Harness, ...]
    reports: tuple[str, ...]
    budget: float
    executions: int | None
    jobs: int
    seed: int | None
    without: tuple[Feature, ...]
    out: str
    fail_on: FailOn
    confine: bool
    filters: Filters
    classes: dict[str, BugClass]
    limits: Limits
    # The configuration itself, and the folder that its paths are relative to.
    file: str
    folder: str


_Text = Annotated[str, Meta(min_length=1)]
_Paths = _Text | tuple[_Text, ...]
_Amount = str | int | float
# Counts reach the runtime as signed 64-bit integers.
_INT64_MAX = 2**63 - 1
# More processes than any one machine or shared folder serves; a larger number is a slip of the finger.
_Processes = Annotated[int, Meta(ge=1, le=4096)]


class HarnessEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """One program to fuzz."""

    run: Annotated[_Text, Meta(description="A libFuzzer-style program, or a command that reads @@ or its stdin.")]
    seeds: Annotated[_Paths, Meta(description="Sample inputs: folders, files, zip archives or globs.")] = ()
    dictionary: Annotated[_Text | None, Meta(description="A dictionary in the format of AFL and libFuzzer.")] = None


class LimitsEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """What the program and its build may use."""

    input: Annotated[_Amount, Meta(description="The size of one input.")] = "1 MiB"
    memory: Annotated[_Amount, Meta(description="The memory of one run.")] = "2.5 GiB"
    run: Annotated[_Amount, Meta(description="The time of one run.")] = "25s"
    scratch: Annotated[_Amount, Meta(description="What one run may write to its scratch folder.")] = "1 GiB"
    build: Annotated[_Amount, Meta(description="The time of one build.")] = "2h"


class AuditFile(Struct, frozen=True, forbid_unknown_fields=True):
    """The configuration of a vouchfuzz audit. Paths are relative to this file."""

    build: Annotated[_Text, Meta(description="The shell command that builds the harnesses with $CC and $CFLAGS.")]
    harnesses: Annotated[
        tuple[HarnessEntry, ...], Meta(min_length=1, description="The programs to fuzz, each as `- run: ./fuzz`.")
    ]
    reports: Annotated[_Paths, Meta(description="SARIF files, crash dumps and patches, or globs of them.")]
    source: Annotated[_Text, Meta(description="The source tree. It is copied and never written to.")] = "."
    budget: Annotated[_Amount, Meta(description="Wall-clock fuzzing time: 90s, 10m, 1h30m.")] = "10m"
    executions: Annotated[
        Annotated[int, Meta(ge=1, le=_INT64_MAX)] | None, Meta(description="Stop after this many runs.")
    ] = None
    jobs: Annotated[_Processes | None, Meta(description="Fuzzing processes; by default one a usable core.")] = None
    seed: Annotated[
        Annotated[int, Meta(ge=0, le=_INT64_MAX)] | None, Meta(description="The random seed; by default a new one.")
    ] = None
    without: Annotated[tuple[Feature, ...], Meta(description="Parts of the method to switch off.")] = ()
    out: Annotated[_Text, Meta(description="The output folder.")] = "vouchfuzz-out"
    fail_on: Annotated[FailOn, Meta(description="Exit with 1 for any reproducer, or for new ones only.")] = "any"
    confine: Annotated[bool, Meta(description="Keep the program off the network and out of your files.")] = True
    filters: Annotated[Filters, Meta(description="Which results to audit.")] = Filters()
    classes: Annotated[
        dict[str, BugClass], Meta(description="The bug class of a rule, by its id, a glob or CWE-n.")
    ] = {}
    limits: LimitsEntry = LimitsEntry()


_NUMBER = r"(\d{1,15}(?:\.\d+)?)"
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86_400, "day": 86_400}
_TIME_PART = re.compile(rf"{_NUMBER}\s*({'|'.join(sorted(_SECONDS, key=len, reverse=True))})s?\s*")
# A year: longer times overflow the timeouts of system calls.
_MAX_SECONDS = 365 * 86_400
_SIZE = re.compile(rf"{_NUMBER}\s*(?:([kmgt])(i?)(b?)|b|bytes?)")
# The 128 TiB of a process's address space.
_MAX_BYTES = 1 << 47


def schema() -> dict[str, Any]:
    """The JSON schema of `audit.yaml`, for editors."""
    described = msgspec.json.decode(msgspec.json.encode(msgspec.json.schema(AuditFile)))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **described}


def load(path: Path, **overrides: object) -> Config:
    """Read and check a configuration. `overrides` are the command line's values, None where one was not given."""
    given = {key: _from_command_line(key, value) for key, value in overrides.items() if value is not None}
    file = YamlFile(path)
    try:
        document = file.read() | given
        if isinstance(without := document.get("without"), str):
            document["without"] = [name.strip() for name in without.split(",") if name.strip()]
        return _checked(convert(document, AuditFile), path.absolute().parent.resolve() / path.name)
    except BadValueError as mistake:
        if mistake.key and mistake.key[0] in given:
            raise InputError(f"--{str(mistake.key[0]).replace('_', '-')}: {mistake}") from None
        raise file.error(mistake) from None


def _from_command_line(key: str, value: object) -> object:
    if key == "out" and value:
        # Relative to where the command is typed, not to the configuration.
        return os.path.abspath(os.path.expanduser(str(value)))
    if key in ("jobs", "seed", "executions") and re.fullmatch(r"-?\d[\d_]{0,30}(?<!_)", str(value)):
        return int(str(value).replace("_", ""))
    return value


def _checked(written: AuditFile, file: Path) -> Config:
    folder = file.parent
    source, out = _absolute(written.source, folder), _absolute(written.out, folder)
    if not os.path.isdir(source):
        raise BadValueError(("source",), f"{source} is not a folder; paths are relative to this file")
    if os.path.exists(out) and not os.path.isdir(out):
        raise BadValueError(("out",), f"{out} is not a folder; name another")
    if out == source:
        raise BadValueError(("out",), "is the source tree, which is never written to; name a folder in or beside it")
    if not written.build.strip():
        raise BadValueError(("build",), "is empty; give the command that builds the harnesses")
    reports = _expand(written.reports, folder, out, ("reports",), folders=False)
    if not reports:
        raise BadValueError(("reports",), "is empty; name a SARIF file, a crash dump or a patch")
    limits = written.limits
    return Config(
        source=str(source),
        build=written.build,
        harnesses=tuple(_harness(entry, folder, out, ("harnesses", n)) for n, entry in enumerate(written.harnesses)),
        reports=reports,
        budget=_seconds(written.budget, ("budget",)),
        executions=written.executions,
        jobs=written.jobs or _usable_cores(),
        seed=written.seed,
        without=tuple(dict.fromkeys(written.without)),
        out=str(out),
        fail_on=written.fail_on,
        confine=written.confine,
        filters=written.filters,
        classes=written.classes,
        limits=Limits(
            input=_bytes(limits.input, ("limits", "input")),
            memory=_bytes(limits.memory, ("limits", "memory")),
            run=_seconds(limits.run, ("limits", "run")),
            scratch=_bytes(limits.scratch, ("limits", "scratch")),
            build=_seconds(limits.build, ("limits", "build")),
        ),
        file=str(file),
        folder=str(folder),
    )


def _harness(entry: HarnessEntry, folder: Path, out: Path, key: KeyPath) -> Harness:
    try:
        parse_run(entry.run)
    except InputError as error:
        raise BadValueError((*key, "run"), str(error).removeprefix("run: ")) from None
    dictionary = None
    if entry.dictionary:
        dictionary = str(_absolute(entry.dictionary, folder))
        if not os.path.isfile(dictionary):
            raise BadValueError((*key, "dictionary"), f"{dictionary} is not a file; paths are relative to this file")
    return Harness(entry.run.strip(), _expand(entry.seeds, folder, out, (*key, "seeds"), folders=True), dictionary)


def _absolute(written: str, folder: Path) -> Path:
    return Path(os.path.realpath(folder / os.path.expanduser(written)))


def _expand(patterns: str | tuple[str, ...], folder: Path, out: Path, key: KeyPath, folders: bool) -> tuple[str, ...]:
    """The paths that the patterns name, in order and each once. A glob never matches what an audit wrote."""
    found: list[Path] = []
    for index, pattern in enumerate([patterns] if isinstance(patterns, str) else patterns):
        at = key if isinstance(patterns, str) else (*key, index)
        literal = _absolute(pattern, folder)
        if os.path.isdir(literal) and not folders:
            raise BadValueError(at, f'{literal} is a folder; name its files, as in "{pattern.rstrip("/")}/*"')
        if os.path.exists(literal):
            found.append(literal)
            continue
        names = sorted(glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True))
        matches = [
            path
            for path in (_absolute(name, folder) for name in names)
            if (os.path.isfile(path) or (folders and os.path.isdir(path)))
            and (not path.is_relative_to(out) or folder.is_relative_to(out))
        ]
        if not matches:
            raise BadValueError(at, f"nothing matches {literal}; paths are relative to this file")
        found += matches
    return tuple(map(str, dict.fromkeys(found)))


def _seconds(written: str | float, key: KeyPath) -> float:
    text = str(written).strip().lower()
    if not isinstance(written, str) or re.fullmatch(_NUMBER, text):
        seconds = float(text)
    elif text and not _TIME_PART.sub("", text):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in _TIME_PART.findall(text))
    else:
        raise BadValueError(key, f"{written!r} is not a time; write it as 90s, 10m or 1h30m")
    if not 0 < seconds <= _MAX_SECONDS:
        raise BadValueError(key, "must be more than 0 and at most a year; write it as 90s, 10m or 1h30m")
    return seconds


def _bytes(written: str | float, key: KeyPath) -> int:
    """A size needs its unit, since other fuzzers read a bare number as bytes in one option and MiB in the next."""
    match = _SIZE.fullmatch(str(written).strip().lower())
    if not match:
        raise BadValueError(key, f"{written!r} is not a size with a unit; write it as 4096 B, 64 KiB or 2.5 GiB")
    number, prefix, binary, byte = match.groups()
    base = 1000 if byte and not binary else 1024
    size = int(float(number) * base ** ("kmgt".index(prefix) + 1 if prefix else 0))
    if not 0 < size <= _MAX_BYTES:
        raise BadValueError(key, "must be at least 1 B and at most 128 TiB")
    return size


def _usable_cores() -> int:
    """The cores that this process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return cores
