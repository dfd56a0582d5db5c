"""How each kind of tool counts lines and columns, and what it underlines."""

import re
from functools import lru_cache

from msgspec import Struct

from analyzers.model import Finding, Origin


class Habits(Struct, frozen=True):
    # SARIF counts characters. Debug information, and so whatever reads it, counts bytes.
    byte_columns: bool = False
    tab_width: int = 1
    # Lines are as `#line` directives number them, not as an editor does.
    presumed_lines: bool = False
    # A column is the very position that Clang gives an instruction.
    exact_columns: bool = False
    # A range over a whole assignment means its store, since a load on the right gets a range of its own.
    underlines_stores: bool = False


_ANALYZERS = (
    (re.compile(r"GNU |GCC"), Habits(tab_width=8, presumed_lines=True, underlines_stores=True)),
    (re.compile(r"SVF|SABER|Cppcheck", re.IGNORECASE), Habits(byte_columns=True, presumed_lines=True)),
)


def habits_of(finding: Finding) -> Habits:
    return _habits(finding.origin, finding.tool)


@lru_cache(maxsize=256)
def _habits(origin: Origin, tool: str) -> Habits:
    if origin == Origin.DUMP:
        # UBSan's first line has the column of the operand, and its stack that of the check.
        return Habits(byte_columns=True, presumed_lines=True, exact_columns=tool != "UBSan")
    return next((habits for name, habits in _ANALYZERS if name.match(tool)), Habits())
