"""What a build is asked to make, and what it made."""

from msgspec import Struct

from analyzers.errors import AuditError


class BuildError(AuditError):
    """The user's build failed, or made nothing that we can instrument."""


class Recipe(Struct, frozen=True):
    """The user's build: `command` runs in a copy of `source`, less `exclude`, and makes the programs of `runs`."""

    source: str
    command: str
    runs: tuple[str, ...]
    timeout: float
    exclude: tuple[str, ...] = ()


class Executable(Struct, frozen=True):
    """One harness, traced to the units and libraries that it is made of."""

    run: str
    argv: tuple[str, ...]  # holds `@@` where the input's path goes; without it the input is on stdin
    path: str
    env: dict[str, str]
    units: tuple[str, ...]  # those of `libraries` too
    libraries: tuple[str, ...]  # the project's shared libraries that it needs or may load
    prebuilt: tuple[str, ...]  # names of what it links that our compiler did not make, less the system's runtime
    is_harness: bool  # its `main` is that of standalone.c


class Build(Struct, frozen=True):
    """One run of the user's build under our compilers."""

    folder: str
    tree: str
    units: dict[str, str]  # digest -> the unit's unoptimized bitcode
    harnesses: tuple[Executable, ...]
    codegen: dict[str, tuple[str, ...]] = {}  # digest -> flags that compiling the bitcode needs and it does not hold
    outside: tuple[str, ...] = ()  # the headers and libraries that it read from outside its folder
    headers: tuple[str, ...] = ()  # those that it read in its copy of the tree, by their paths in the source
