"""Finds where a `#define` is used. A build keeps no trace of macros, so a use in doubt is left out."""

import re
from typing import NamedTuple

from analyzers.placement.code import Code, Listing, Parsed
from analyzers.placement.files import Absent
from analyzers.placement.operands import operation
from analyzers.statements import Directive
from analyzers.target import Span


class Use(NamedTuple):
    statement: Parsed
    token: int

    @property
    def name(self) -> str:
        return self.statement.tokens[self.token].text

    def expansion(self) -> list[Span]:
        """The macro's code, with the store if the macro is what is assigned to. A constant has none."""
        parsed, token = self
        if not parsed.refs[token]:
            return []
        node = parsed.around(token, token)
        whole = node.parent if node.parent and node.parent.anchor == token else node
        return parsed.spans(operation(parsed, whole) | {token})


def uses_of(code: Code, listing: Listing, definition: Directive, function: str | None = None) -> list[Use]:
    """Where a macro is used, itself or through others: in `function`'s files if a report names one."""
    if len(listing.source.definitions[definition.macro]) > 1 and code.is_compiled_out(listing, definition.line):
        raise Absent(f"The macro {definition.macro} has several definitions, and this one may be compiled out.")
    listings = list(filter(None, map(code.listing, code.program.files)))
    named = {file for number in code.named(function) for file in code.files_of(number)}
    uses, pending, seen = [], [(listing, definition)], {definition.macro}
    for home, macro in pending:
        word = re.compile(rf"\b{re.escape(macro.macro)}\b")
        for other, lines in _scope(code, listings, home, macro, named).items():
            for name, (outer, *more) in other.source.definitions.items():
                if macro.macro in outer.text and word.search(outer.text) and not more and name not in seen:
                    seen.add(name)
                    pending.append((other, outer))
            uses += _written(code, other, macro.macro, lines)
    return [use for use in uses if not named or use.statement.listing.path in named]


def _scope(
    code: Code, listings: list[Listing], home: Listing, macro: Directive, named: set[str]
) -> dict[Listing, range]:
    """The lines of each file on which the name means this definition. A report vouches for the `named` files."""
    later = (other for other in home.source.directives if other.line > macro.line and other.name == "undef")
    end = next((other.line for other in later if other.macro == macro.macro), None)
    mains = {code.program.files[unit.file] for unit in code.program.units}
    rivals = {other.path for other in listings if other is not home and macro.macro in other.source.definitions}
    if end or rivals - mains:
        # Another file may have included the other header instead.
        seeing = named
    else:
        seeing = named | set(code.program.files) - (mains if home.path in mains else rivals)
    scope = {other: range(len(other.source.lines) + 1) for other in listings if other.path in seeing}
    return scope | {home: range(macro.line, end or len(home.source.lines) + 1)}


def _written(code: Code, listing: Listing, name: str, lines: range) -> list[Use]:
    naming = (line for line in listing.source.lines_naming(name) if line in lines)
    statements = dict.fromkeys(parsed for line in naming for parsed in code.statements_on(listing, line))
    return [Use(parsed, at) for parsed in statements for at, token in enumerate(parsed.tokens) if token.text == name]
