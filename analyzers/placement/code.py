"""Joins the text of a build to its operations: which operations belong to each token of a statement."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from analyzers.model import Frame
from analyzers.paths import PathIndex
from analyzers.placement.expressions import Form, Node, Tree
from analyzers.placement.names import SEPARATOR, bare_name
from analyzers.program import Kind, Op, OpRef, Program
from analyzers.readers.frames import is_runtime
from analyzers.statements import Source, Statement
from analyzers.target import Place, Span

CALLS = frozenset({Kind.CALL})
# Debug information has 16 bits for a column.
_LAST_COLUMN = 0xFFFF
_LINE_DIRECTIVE = re.compile(r"[ \t]*#[ \t]*(?:line[ \t]+)?(\d{1,10})\b(?:[ \t]*\"([^\"]*)\")?")


class Listing:
    """A file's text, and the presumed file and line that its `#line` directives give each physical line."""

    def __init__(self, path: str, source: Source, files: PathIndex) -> None:
        self.path, self.source = path, source
        # From each of these physical lines on: the presumed file, and what to add to the line.
        self._stretches = [(1, path, 0)]
        for directive in source.directives:
            if found := _LINE_DIRECTIVE.match(source.lines[directive.line - 1]):
                file = self._stretches[-1][1]
                if name := found[2]:
                    beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                    named = files.candidates(name)
                    file = beside if beside in named or not named else named[0]
                self._stretches.append((directive.end_line + 1, file, int(found[1]) - directive.end_line - 1))

    def presumed(self, line: int) -> tuple[str, int]:
        _, file, shift = self._stretches[bisect_right(self._stretches, line, key=lambda stretch: stretch[0]) - 1]
        return file, line + shift

    def physical(self, file: str, line: int) -> list[int]:
        lines = {line - shift for _, presumed, shift in self._stretches if presumed == file}
        return [at for at in sorted(lines) if 1 <= at <= len(self.source.lines) and self.presumed(at) == (file, line)]


class Parsed(Tree):
    """A statement of this build. `refs` are the operations at each of its tokens."""

    def __init__(self, code: "Code", listing: Listing, statement: Statement) -> None:
        super().__init__(statement)
        self.code, self.listing = code, listing
        at: dict[tuple[int, int], list[OpRef]] = defaultdict(list)
        for line in {token.line for token in statement}:
            for ref in code.refs_on(*listing.presumed(line)):
                at[line, code.op(ref).column].append(ref)
        self.refs = [at.get((token.line, token.column), []) for token in statement]
        self.all_refs = [ref for refs in self.refs for ref in refs]
        for node in self.root.walk():
            # A method's call is at its name, but one through a member that is a pointer is at the start.
            if node.form == Form.CALL and not self.has([node.anchor], CALLS) and self.has([node.first], CALLS):
                node.anchor = node.first

    def has(self, tokens: Iterable[int], kinds: frozenset[Kind]) -> bool:
        return any(self.code.op(ref).kind in kinds for token in tokens for ref in self.refs[token])

    def is_macro_use(self, node: Node) -> bool:
        """A function's arguments have code of their own."""
        is_call = node.form == Form.CALL and bool(self.refs[node.first])
        return is_call and not any(self.refs[node.operator : node.last + 1])

    def spans(self, tokens: Iterable[int] | None = None) -> list[Span]:
        """One for each run of adjacent tokens on a line; by default, of the whole statement."""
        runs: list[list[int]] = []
        for index in range(len(self.tokens)) if tokens is None else sorted(tokens):
            if runs and runs[-1][1] == index - 1 and self.tokens[index - 1].line == self.tokens[index].line:
                runs[-1][1] = index
            else:
                runs.append([index, index])
        spans = []
        for first, last in runs:
            file, line = self.listing.presumed(self.tokens[first].line)
            spans.append(Span(file, line, self.tokens[first].column, line, self.tokens[last].end_column))
        return spans


class Code:
    """A program with its sources, each read and parsed when it is first asked for."""

    def __init__(self, program: Program, read: Callable[[str], bytes]) -> None:
        self.program, self._read = program, read
        self.file_ids = {file: index for index, file in enumerate(program.files)}
        self._paths = PathIndex(program.files)
        self._listings: dict[str, Listing | None] = {}
        self._parsed: dict[tuple[str, int, int], Parsed] = {}
        self._bodies: dict[int, list[Parsed]] = {}
        self._lines: dict[tuple[int, int], list[OpRef]] = defaultdict(list)
        self._named: dict[str, list[int]] = defaultdict(list)
        self._symbols: dict[str, list[int]] = defaultdict(list)
        for number, function in enumerate(program.functions):
            for name in {bare_name(function.name), function.symbol}:
                self._named[name].append(number)
            self._symbols[function.symbol].append(number)
            for position, op in enumerate(function.ops):
                self._lines[op.file, op.line].append((number, position))

    def op(self, ref: OpRef) -> Op:
        return self.program.functions[ref[0]].ops[ref[1]]

    def name(self, function: int) -> str:
        return bare_name(self.program.functions[function].name)

    def refs_on(self, file: str, line: int) -> Sequence[OpRef]:
        return self._lines.get((self.file_ids.get(file, -1), line), ())

    def refs_of(self, function: int, kinds: frozenset[Kind]) -> list[OpRef]:
        ops = self.program.functions[function].ops
        return [(function, position) for position, op in enumerate(ops) if op.kind in kinds and op.line]

    def named(self, name: str | None, file: str | None = None) -> list[int]:
        """The functions that a report can mean by a name; if a file is given, those with code in it."""
        found = self._named.get(bare_name(name), []) if name else []
        return [number for number in found if file is None or file in self.files_of(number)]

    def files_of(self, function: int) -> set[str]:
        defined = self.program.functions[function]
        return {self.program.files[file] for file in {defined.file, *(op.file for op in defined.ops)}}

    def callees(self, ref: OpRef) -> list[int]:
        """The project's definitions of what a direct call names: none for a library, the C++ headers included."""
        functions, callee = self.program.functions, self.op(ref).callee
        units = set(functions[ref[0]].units)
        defined = self._symbols.get(self._aliases.get(callee, callee), [])
        visible = [number for number in defined if not units.isdisjoint(functions[number].units)]
        visible = visible or [number for number in defined if not functions[number].local]
        return [number for number in visible if not is_runtime(Frame(file=self.program.files[functions[number].file]))]

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return {alias: symbol for unit in self.program.units for alias, symbol in unit.aliases.items()}

    def listing(self, file: str) -> Listing | None:
        """None for a file that cannot be read. One that the build did not compile is never opened."""
        if file not in self._listings:
            try:
                known = file in self.file_ids
                self._listings[file] = Listing(file, Source(self._read(file)), self._paths) if known else None
            except OSError:
                self._listings[file] = None
        return self._listings[file]

    def written_at(self, file: str, line: int) -> list[tuple[Listing, int]]:
        """Where the text of a line of debug information is: in a unit that renumbers its lines, else in that file."""
        units = {unit for function, _ in self.refs_on(file, line) for unit in self.program.functions[function].units}
        mains = sorted({self.program.files[self.program.units[unit].file] for unit in units} - {file})
        for listing in filter(None, map(self.listing, [*mains, file])):
            if lines := listing.physical(file, line):
                return [(listing, at) for at in lines]
        return []

    def parse(self, listing: Listing, statement: Statement) -> Parsed:
        key = listing.path, statement[0].line, statement[0].column
        if key not in self._parsed:
            self._parsed[key] = Parsed(self, listing, statement)
        return self._parsed[key]

    def statements_on(self, listing: Listing, line: int) -> list[Parsed]:
        return [self.parse(listing, statement) for statement in listing.source.statements_on(line)]

    def body(self, function: int) -> list[Parsed]:
        """A function's statements in order, from its header to the last that has code."""
        if function not in self._bodies:
            defined, files = self.program.functions[function], self.program.files
            positions = {(defined.file, defined.line), *((op.file, op.line) for op in defined.ops)}
            written = [
                found for file, line in sorted(positions) if line for found in self.written_at(files[file], line)
            ]
            self._bodies[function] = [
                self.parse(listing, statement)
                for listing in dict.fromkeys(listing for listing, _ in written)
                for lines in [[line for other, line in written if other is listing]]
                for statement in listing.source.statements_between(min(lines), max(lines))
            ]
        return self._bodies[function]

    def is_compiled_out(self, listing: Listing, line: int) -> bool:
        branch = listing.source.conditional_around(line)
        return branch is not None and not any(self.refs_on(*listing.presumed(at)) for at in branch)

    def place(self, spans: Iterable[Span], file: str, line: int, function: str | None = None) -> Place | None:
        """The place of these spans, in `function` alone if it has code there. None if they hold no operation."""
        unique = tuple(dict.fromkeys(spans))
        refs = {
            ref
            for span in unique
            for ref in self.refs_on(span.file, span.line)
            if span.column <= self.op(ref).column <= span.end_column
        }
        named = set(self.named(function))
        ops = sorted({ref for ref in refs if ref[0] in named} or refs)
        names = dict.fromkeys(self.name(number) for number, _ in ops)
        return Place(SEPARATOR.join(names), file, line, unique, tuple(ops)) if ops else None

    def spans_of(self, refs: Iterable[OpRef]) -> list[Span]:
        ops = map(self.op, refs)
        return [Span(self.program.files[op.file], op.line, op.column, op.line, op.column) for op in ops if op.line]


def whole_line(file: str, line: int) -> Span:
    return Span(file, line, 0, line, _LAST_COLUMN)
