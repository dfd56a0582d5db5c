"""Reduces a function's name, however a tool spells it, to the bare name that every tool agrees on."""

import re
from functools import lru_cache

# Joins the names in `Place.function` where one place lies in several functions.
SEPARATOR = ", "

# GCC's and LLVM's clones (`f.isra.0`), symbol versions, ABI tags and Valgrind's or gdb's remarks.
_DECORATION = re.compile(
    r"\(anonymous namespace\)|\[abi:\w+\]|\s*\[(?:clone|with) .*|@.*|\.(?:isra|part|constprop|cold|llvm|lto_priv)\b.*"
)
_BRACKETED = re.compile(r"<[^<>(){}]*>|\([^<>(){}]*\)|\{[^<>(){}]*\}")
_OPERATOR = re.compile(r"\boperator\b\s*(\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[-+*/%^&|~!=<>,]=?[-+&|]?|)")
_QUALIFIERS = re.compile(r"(?:\s+(?:const|volatile|noexcept)|\s*&)+$")
_LAST_NAME = re.compile(r"~?[\w$]+$")


@lru_cache(maxsize=1 << 16)
def bare_name(name: str) -> str:
    """`int ns::Box<int>::get<2>(char*) const` is `get`. Conversions, `new` and `delete` are all plain `operator`."""
    if name.isidentifier():
        return name
    text = _DECORATION.sub("", name)
    # An operator's symbol may hold brackets, so it is spelt in hexadecimal digits while those are removed.
    text = _OPERATOR.sub(lambda found: f"operator${found[1].encode().hex()}$", text)
    count = 1
    while count:
        text, count = _BRACKETED.subn("", text)
    if operator := re.search(r"operator\$((?:[0-7][0-9a-f])*)\$(?!::)(?!.*operator\$)", text):
        return "operator" + bytes.fromhex(operator[1]).decode()
    last = _LAST_NAME.search(_QUALIFIERS.sub("", text.strip()))
    return last[0] if last else name
