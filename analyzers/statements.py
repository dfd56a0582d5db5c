"""Finds the statements on a line of C or C++ from its text alone, reading no more of the file than it must."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

from msgspec import Struct

# Keywords whose parenthesized header is a statement of its own, apart from the body.
HEADERS = frozenset({"if", "while", "for", "switch", "catch"})
_LONE_KEYWORDS = frozenset({"else", "do", "try"})
# A `for` header holds two semicolons, so lexing from the third before a line is in step by that line.
_SEMICOLONS_BACK = 3

# Every branch starts with a fixed character, which lets the search skip ordinary code quickly.
_NOT_CODE = re.compile(
    r"""/(?:/(?:[^\n\\]|\\\r?\n|\\)*|\*[\s\S]*?(?:\*/|\Z))
    |"(?:(?<=R")([^\s()\\]{0,16})\([\s\S]*?\)\1"|(?:[^"\\\n]|\\\r?\n|\\.)*")
    |'(?:(?<!\w')|(?<=\W[LuU]')|(?<=u8'))(?:[^'\\\n]|\\.)*'""",
    re.VERBOSE,
)
_DIRECTIVE = re.compile(r"\n[ \t]*#[ \t]*(\w*)[ \t]*(\w*)(?:[^\n\\]|\\\r?\n|\\)*")
_INCLUDE_GUARD = re.compile(r"\s*#\s*ifndef\s+(\w+)\s+#\s*define\s+\1(?:\s+1)?\s*")
_TOKEN = re.compile(
    r"""\.?\d(?:[eEpP][-+]|[\w.'])*|[\w$\x80-\xff]+|"[^"]*"|'[^']*'
    |<<=|>>=|<=>|\.\.\.|->|\+\+|--|<<|>>|&&|\|\||::|[-+*/%&|^!=<>]=|[^\s\\]""",
    re.VERBOSE | re.ASCII,
)
_VISIBLE = re.compile(r"[^\n]")


class Token(Struct, frozen=True, gc=False):
    """Columns count bytes from 1. The inside of a string or character literal is blank."""

    text: str
    line: int
    column: int

    @property
    def end_column(self) -> int:
        return self.column + len(self.text) - 1

    @property
    def is_name(self) -> bool:
        return self.text[0].isalpha() or self.text[0] in "_$"


Statement = tuple[Token, ...]


class Directive(Struct, frozen=True):
    """A preprocessor line with its continuations, comments blanked. `macro` is the word after its name."""

    name: str
    macro: str
    line: int
    end_line: int
    text: str


class Source:
    """One file. Its text has a character for each byte, so that offsets are the columns of debug information."""

    def __init__(self, data: bytes) -> None:
        self.lines = data.decode("latin-1").split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.directives: list[Directive] = []
        text = re.sub(r"\A\xef\xbb\xbf", "   ", "\n".join(self.lines))
        self._code = _DIRECTIVE.sub(self._take_directive, "\n" + _NOT_CODE.sub(_blank, text))[1:]
        self._on_line: dict[int, tuple[Statement, ...]] = {}

    def _take_directive(self, found: re.Match[str]) -> str:
        line = self._line_of(found.start())
        self.directives.append(Directive(found[1], found[2], line, line + found[0].count("\n") - 1, found[0][1:]))
        return _VISIBLE.sub(" ", found[0])

    def _line_of(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def statements_on(self, line: int) -> tuple[Statement, ...]:
        """Those that start on the line, end on it or pass through it."""
        if line not in self._on_line:
            self._on_line[line] = tuple(self.statements_between(line, line))
        return self._on_line[line]

    def statements_between(self, first: int, last: int) -> Iterator[Statement]:
        if not 1 <= first <= len(self.lines):
            return
        start = self._starts[first - 1]
        for _ in range(_SEMICOLONS_BACK):
            start = max(self._code.rfind(";", 0, start), 0)
        for statement in _Splitter(self._code).split(self._tokens(start)):
            if statement[0].line > last:
                return
            if statement[-1].line >= first:
                yield statement

    def _tokens(self, start: int) -> Iterator[tuple[Token, int]]:
        starts, line = self._starts, self._line_of(start)
        for found in _TOKEN.finditer(self._code, start):
            offset = found.start()
            while offset >= starts[line]:
                line += 1
            yield Token(found[0], line, offset - starts[line - 1] + 1), offset

    def lines_naming(self, name: str) -> list[int]:
        """The lines whose code, outside directives, holds this identifier."""
        found = re.finditer(rf"{re.escape(name)}\b(?<!\w{re.escape(name)})", self._code)
        return sorted({self._line_of(use.start()) for use in found})

    def byte_column(self, line: int, column: int, tab_width: int = 1) -> int:
        """The byte at which a column that counts characters starts."""
        text = self.lines[line - 1] if 1 <= line <= len(self.lines) else ""
        if text.isascii() and tab_width == 1:
            return column
        width = size = 0
        for character in text.encode("latin-1").decode(errors="surrogateescape"):
            if width + 1 >= column:
                return size + 1
            width += tab_width - width % tab_width if character == "\t" else 1
            size += len(character.encode(errors="surrogateescape"))
        return size + max(column - width, 1)

    def directive_at(self, line: int) -> Directive | None:
        index = bisect_right(self.directives, line, key=lambda directive: directive.line) - 1
        return self.directives[index] if index >= 0 and line <= self.directives[index].end_line else None

    @cached_property
    def definitions(self) -> dict[str, list[Directive]]:
        found: dict[str, list[Directive]] = {}
        for directive in self.directives:
            if directive.name == "define" and directive.macro:
                found.setdefault(directive.macro, []).append(directive)
        return found

    def conditional_around(self, line: int) -> range | None:
        """The lines of the innermost branch of an `#if` that holds this line. An include guard is none."""
        index = bisect_right(self._conditionals, line, key=lambda branch: branch.start)
        return next((branch for branch in reversed(self._conditionals[:index]) if line in branch), None)

    @cached_property
    def _conditionals(self) -> list[range]:
        branches: list[range] = []
        starts: list[int] = []
        is_guarded = _INCLUDE_GUARD.fullmatch("\n".join(directive.text for directive in self.directives[:2]))
        for directive in self.directives[bool(is_guarded) :]:
            if starts and directive.name.startswith(("el", "endif")):
                branches.append(range(starts.pop(), directive.line))
            if directive.name.startswith(("if", "el")):
                starts.append(directive.end_line + 1)
        return sorted(branches, key=lambda branch: branch.start)


def _blank(found: re.Match[str]) -> str:
    text = found[0]
    blanked = _VISIBLE.sub(" ", text) if "\n" in text else " " * len(text)
    return blanked if text[0] == "/" else text[0] + blanked[1:-1] + text[0]


class _Splitter:
    """Cuts tokens into statements. Braces of blocks, labels and control headers are each a statement."""

    def __init__(self, code: str) -> None:
        self.code = code
        self.current: list[Token] = []
        self.depth = 0
        self.initializers = 0

    def split(self, tokens: Iterator[tuple[Token, int]]) -> Iterator[Statement]:
        for token, offset in tokens:
            text = token.text
            if text == "{" and (self.initializers or self._opens_initializer(offset)):
                self.initializers += 1
            elif text == "}" and self.initializers:
                self.initializers -= 1
            elif text in ("{", "}") or text in _LONE_KEYWORDS:
                yield from self._flush()
                yield (token,)
                continue
            elif text in HEADERS or self._follows_bare_macro(token):
                yield from self._flush()
            self.current.append(token)
            if text == "(":
                self.depth += 1
            elif text == ")":
                self.depth = max(self.depth - 1, 0)
            if text in ";):" and self._ends_with(text):
                yield from self._flush()
        yield from self._flush()

    def _flush(self) -> Iterator[Statement]:
        statement, self.current, self.depth, self.initializers = tuple(self.current), [], 0, 0
        if statement:
            yield statement

    def _ends_with(self, text: str) -> bool:
        first = self.current[0]
        if text == ":":
            return first.text == "case" or (len(self.current) == 2 and first.is_name)
        if first.text in HEADERS:
            return self.depth == 0
        return text == ";"

    def _opens_initializer(self, offset: int) -> bool:
        """Braces within a statement that hold no statement."""
        if not self.current:
            return False
        if self.current[-1].text == ")" and not self.depth and all(token.text != "=" for token in self.current):
            return False
        end = self.code.find(";", offset)
        inside = self.code[offset:end] if end >= 0 else self.code[offset:]
        return inside.count("}") >= inside.count("{")

    def _follows_bare_macro(self, token: Token) -> bool:
        """`LOCK`, `TRACE(x)` or `FOR_EACH(x)` with no semicolon is not part of the statement after it."""
        current = self.current
        if self.depth or not current or not current[0].is_name or current[0].text in ("return", "throw"):
            return False
        if len(current) == 1:
            return token.is_name and token.line > current[0].line and current[0].text.isupper()
        if current[-1].text != ")" or current[1].text != "(" or not (token.is_name or token.text in ("*", "++", "--")):
            return False
        depths = list(accumulate((seen.text == "(") - (seen.text == ")") for seen in current[1:]))
        return 0 not in depths[:-1]
