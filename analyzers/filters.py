"""Which results to audit, as `filters:` in the configuration says."""

from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from analyzers.model import Finding, Origin

Level = Literal["none", "note", "warning", "error"]
LEVELS: tuple[str, ...] = get_args(Level)


class Globs(Struct, frozen=True, forbid_unknown_fields=True):
    include: Annotated[tuple[str, ...], Meta(description="If given, only what matches one of these globs.")] = ()
    exclude: Annotated[tuple[str, ...], Meta(description="Never what matches one of these globs.")] = ()


class Filters(Struct, frozen=True, forbid_unknown_fields=True):
    rules: Annotated[Globs, Meta(description="By rule id, such as `core.*`.")] = Globs()
    paths: Annotated[Globs, Meta(description="By file or folder, such as `third_party` or `src/*.c`.")] = Globs()
    min_level: Annotated[Level, Meta(description="The lowest SARIF level to audit.")] = "none"

    def admits(self, finding: Finding, path: str | None) -> bool:
        """`path` is the finding's file, relative to the source if it lies there. A patch has no rule or level."""
        if not _admits(self.paths, path, is_path=True):
            return False
        return finding.origin == Origin.PATCH or (
            LEVELS.index(finding.level) >= LEVELS.index(self.min_level) and _admits(self.rules, finding.rule, False)
        )


@lru_cache(maxsize=1 << 14)
def _admits(globs: Globs, name: str | None, is_path: bool) -> bool:
    matches = _matches_path if is_path else fnmatchcase
    if name is None:
        return not globs.include
    included = not globs.include or any(matches(name, glob) for glob in globs.include)
    return included and not any(matches(name, glob) for glob in globs.exclude)


def _matches_path(path: str, glob: str) -> bool:
    """A glob may start at any folder, since reports come from other roots, and a folder stands for all below it."""
    path = "/" + path.replace("\\", "/") + "/"
    glob = glob.removeprefix("./").strip("/")
    return any(fnmatchcase(path, f"*/{form}/*") for form in (glob, glob.replace("**/", "")))
