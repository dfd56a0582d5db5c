"""Turns a frame's line and columns into a place: through `#line`, macros and statements over several lines."""

import re
from collections.abc import Iterator, Sequence

from analyzers.model import BugClass, Frame
from analyzers.placement.code import CALLS, Code, Listing, Parsed, whole_line
from analyzers.placement.files import Absent
from analyzers.placement.habits import Habits
from analyzers.placement.operands import Sought, narrow, operation
from analyzers.program import Kind
from analyzers.target import Place, Span

_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)")


def place_line(code: Code, file: str, line: int, frame: Frame, sought: Sought) -> tuple[Place, str]:
    """The place of a frame whose file is known, and what the user should know about it."""
    own = code.listing(file)
    physical, presumed = [(own, line)] if own else [], code.written_at(file, line)
    readings = [*presumed, *physical] if sought.habits.presumed_lines else [*physical, *presumed]
    if presumed and presumed[0][0] is not own and own and own.presumed(line) == (file, line):
        # A grammar or a template, whose own text is not C: the code is what another file attributes to it.
        readings = presumed
    for listing, at in dict.fromkeys(readings):
        spans, note = _spans(code, listing, at, frame, sought)
        if place := code.place(spans, file, line, frame.function):
            return place, note
    if place := code.place([whole_line(file, line)], file, line, frame.function):
        return place, "" if readings else "The file cannot be read, so the whole line stands for the statement."
    if any(code.is_compiled_out(listing, at) for listing, at in readings):
        raise Absent(f"Line {line} is compiled out of this build.")
    raise Absent(f"Line {line} has no code in this build: it does nothing, or the compiler drops it as dead or unused.")


def _spans(code: Code, listing: Listing, line: int, frame: Frame, sought: Sought) -> tuple[list[Span], str]:
    if directive := listing.source.directive_at(line):
        if not (macro := _DEFINE.match(directive.text)):
            return [], ""
        if _is_in_doubt(code, listing, line, macro[1]):
            raise Absent(f"The macro {macro[1]} has several definitions, and this one may be compiled out.")
        note = f"The line is in the macro {macro[1]}, so the finding stands for the places that use it."
        return _macro_uses(code, macro[1], frame), note
    if code.is_compiled_out(listing, line):
        return [], ""
    statements = code.statements_on(listing, line)
    narrowed = [
        (parsed, narrow(parsed, first, last, sought))
        for parsed, first, last in touched(statements, line, frame, sought.habits)
    ]
    # Columns that touch no token say nothing.
    flagged = narrowed or [(parsed, None) for parsed in statements]
    if sought.bug_class == BugClass.LEAK and _is_bare_brace([parsed for parsed, _ in flagged]):
        return _returns(code, listing, line), "The closing brace has no code, so the function's return stands for it."
    spans = [span for parsed, tokens in flagged for span in parsed.spans(tokens)]
    if code.refs_on(*listing.presumed(line)):
        return spans, ""
    return spans, f"Line {frame.line} has no code of its own, so the statement that it is part of stands for it."


def touched(
    statements: Sequence[Parsed], line: int, frame: Frame, habits: Habits
) -> Iterator[tuple[Parsed, int, int | None]]:
    """The statements of a line that a frame's columns touch, with the first token and, for a range, the last."""
    if not frame.column or not statements:
        return
    source = statements[0].listing.source

    def position(at: int, column: int) -> tuple[int, int]:
        return at, column if habits.byte_columns else source.byte_column(at, column, habits.tab_width)

    start = position(line, frame.column)
    end = position(line + (frame.end_line or 0) - (frame.line or 0) if frame.end_line else line, frame.end_column or 1)
    is_range = frame.end_column is not None and end > start
    end = end if is_range else (line, start[1] + 1)
    for parsed in statements:
        tokens = [
            index
            for index, token in enumerate(parsed.tokens)
            if (token.line, token.end_column) >= start and (token.line, token.column) < end
        ]
        if tokens:
            yield parsed, tokens[0], tokens[-1] if is_range else None


def _is_bare_brace(statements: Sequence[Parsed]) -> bool:
    return any(parsed.keyword == "}" for parsed in statements) and not any(parsed.all_refs for parsed in statements)


def _returns(code: Code, listing: Listing, line: int) -> list[Span]:
    """The returns of the function that a closing brace is in or ends. One that was not compiled has none."""
    functions: list[int] = []
    for at in range(line, 0, -1):
        functions = sorted({function for function, _ in code.refs_on(*listing.presumed(at))})
        if functions or (at < line and listing.source.lines[at - 1].startswith(("{", "}"))):
            break
    if at < line and listing.source.lines[at - 1].startswith("}"):
        return []
    return code.spans_of(ref for function in functions for ref in code.refs_of(function, frozenset({Kind.RETURN})))


def calls_of_function_at(code: Code, file: str, line: int) -> Place | None:
    """Every call that a function makes, if its definition starts on this line."""
    listing = code.listing(file)
    names = {token.text for parsed in (code.statements_on(listing, line) if listing else ()) for token in parsed.tokens}
    functions = [
        at for name in sorted(names) for at in code.named(name, file) if code.program.functions[at].line == line
    ]
    return code.place(code.spans_of(ref for at in functions for ref in code.refs_of(at, CALLS)), file, line)


def _is_in_doubt(code: Code, listing: Listing, line: int, macro: str) -> bool:
    """A macro with several definitions leaves no trace of the one in force, unless code beside it was compiled."""
    defined = (_DEFINE.match(directive.text) for directive in listing.source.directives if macro in directive.text)
    return sum(bool(found and found[1] == macro) for found in defined) > 1 and code.is_compiled_out(listing, line)


def _macro_uses(code: Code, macro: str, frame: Frame) -> list[Span]:
    """Where the macro is used, itself or through others: in the frame's function if it names one."""
    files = sorted({file for function in code.named(frame.function) for file in code.files_of(function)})
    listings = list(filter(None, map(code.listing, files or code.program.files)))
    names = [macro]
    for name in names:
        word = re.compile(rf"\b{name}\b")
        for directive in (directive for listing in listings for directive in listing.source.directives):
            outer = name in directive.text and word.search(directive.text) and _DEFINE.match(directive.text)
            if outer and outer[1] not in names:
                names.append(outer[1])
    return [
        span
        for name in names
        for listing in listings
        for line in listing.source.lines_naming(name)
        for parsed in code.statements_on(listing, line)
        for index, token in enumerate(parsed.tokens)
        if token.text == name and parsed.refs[index]
        for span in parsed.spans(_expansion(parsed, index))
    ]


def _expansion(parsed: Parsed, name: int) -> set[int]:
    """The position of a macro's code, with that of the store if the macro is what is assigned to."""
    node = parsed.around(name, name)
    return operation(parsed, node.parent if node.parent and node.parent.anchor == name else node) | {name}
