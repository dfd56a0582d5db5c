"""Turns a frame's line and columns into a place: through `#line`, macros and statements over several lines."""

from collections.abc import Iterator, Sequence

from analyzers.model import BugClass, Frame
from analyzers.placement.code import CALLS, Code, Listing, Parsed, whole_line
from analyzers.placement.files import Absent
from analyzers.placement.habits import Habits
from analyzers.placement.macros import uses_of
from analyzers.placement.operands import Sought, narrow
from analyzers.program import Kind
from analyzers.target import Place, Span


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
        if directive.name != "define" or not directive.macro:
            return [], ""
        note = f"The line is in the macro {directive.macro}, so the finding stands for the places that use it."
        return [span for use in uses_of(code, listing, directive, frame.function) for span in use.expansion()], note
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
