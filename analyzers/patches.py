"""Places one change of a patch: on whichever side the tree is, its lines and the operations that they guard."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from analyzers.model import Change, Finding, Role
from analyzers.placement.code import Code, Listing
from analyzers.placement.files import Absent, Files
from analyzers.placement.guards import Guarded, follow, taking
from analyzers.placement.macros import Use, uses_of
from analyzers.placement.values import touched_by, touched_with
from analyzers.program import OpRef
from analyzers.shortest import closure
from analyzers.statements import Source
from analyzers.target import Place, Span, Target, TargetState


class _Fit(Struct, frozen=True, order=True):
    """Where one side of a change lies. The least is the best: most context, then nearest, then most lines."""

    context_dropped: int
    distance: int
    minus_length: int
    line: int
    applied: bool


def place_change(code: Code, files: Files, finding: Finding, file: str, change: Change) -> Target:
    """The note says which side the tree is on."""
    listings = filter(None, map(code.listing, files.candidates(finding, file)))
    fitting = [(fit, listing) for listing in listings if (fit := min(_fits(listing.source, change), default=None))]
    if not fitting:
        raise Absent("The patch fits this file neither as it was before the change nor as it is after it.")
    if len(fitting) > 1:
        raise files.ambiguity(file, [listing.path for _, listing in fitting])
    fit, listing = fitting[0]
    side = "The patch is applied in this tree." if fit.applied else "The patch is not applied in this tree."
    lines = range(fit.line, fit.line - fit.minus_length)
    guarded = list(_guarded(code, listing, lines, change))
    if place := code.place((span for part in guarded for span in part.own), listing.path, fit.line):
        # What callees do with the values is matched, but not aimed at: other callers run it too.
        spans = dict.fromkeys([*place.spans, *(span for part in guarded for span in part.called)])
        states = (TargetState(Role.USE, (replace(place, spans=tuple(spans)),)),)
        gate, limits_depth = _gate(code, place, guarded), any(part.recursion for part in guarded)
        return Target(finding, listing.path, fit.line, states, note=side, gate=gate, limits_depth=limits_depth)
    if code.is_compiled_out(listing, fit.line):
        raise Absent(f"{side} Line {fit.line} is compiled out of this build.")
    raise Absent(f"{side} The change has no code here, and guards no operation that could fail.")


def _guarded(code: Code, listing: Listing, lines: range, change: Change) -> Iterator[Guarded]:
    for use in _macro_uses(code, listing, lines):
        yield from _through_macro(code, use)
    if not code.is_compiled_out(listing, lines.start) or any(code.refs_on(*listing.presumed(at)) for at in lines):
        statements = listing.source.statements_between(lines.start, lines.stop - 1)
        changed = [code.parse(listing, statement) for statement in statements]
        yield _itself([span for parsed in changed if parsed.all_refs for span in parsed.spans()])
        yield follow(code, listing, lines, changed, touched_by(change))


def _macro_uses(code: Code, listing: Listing, lines: range) -> Iterator[Use]:
    """The uses of the macros that hold one of the lines or, where there are none, the gap."""
    for directive in listing.source.directives:
        is_changed = directive.line < lines.stop and lines.start <= directive.end_line
        if is_changed and directive.name == "define" and directive.macro:
            with suppress(Absent):
                yield from uses_of(code, listing, directive)


def _through_macro(code: Code, use: Use) -> Iterator[Guarded]:
    """A macro's code is what has changed. A constant changes the operations that take it, and what it bounds."""
    parsed = use.statement
    if expansion := use.expansion():
        yield _itself(expansion)
    else:
        lines = range(parsed.tokens[0].line, parsed.tokens[-1].line + 1)
        yield _itself(taking(parsed, use.token))
        yield follow(code, parsed.listing, lines, [parsed], touched_with(parsed, use.name))


def _itself(spans: list[Span]) -> Guarded:
    return Guarded(own=spans, called=[], gate=spans)


def _gate(code: Code, place: Place, guarded: Sequence[Guarded]) -> tuple[OpRef, ...]:
    """Empty where no way to the place's operations goes round the change."""
    passing = code.place((span for part in guarded for span in part.gate), place.file, place.line)
    gate = passing.ops if passing else ()
    return gate if any(_goes_round(code, function, gate, place) for function in {f for f, _ in place.ops}) else ()


def _goes_round(code: Code, function: int, gate: Sequence[OpRef], place: Place) -> bool:
    # The position of the gate's first operation in each block that has one.
    first = {code.op(ref).block: ref[1] for ref in reversed(gate) if ref[0] == function}
    successors = enumerate(code.program.functions[function].successors)
    before = closure({block: () if block in first else onward for block, onward in successors}, [0])
    own = ((code.op(ref).block, ref[1]) for ref in place.ops if ref[0] == function)
    return any(block in before and position < first.get(block, position + 1) for block, position in own)


def _fits(source: Source, change: Change) -> Iterator[_Fit]:
    """Each side's occurrences, white space aside. With less than all its context, a side must be unique."""
    text, index = _index(source)
    before, after = _squeezed(change.before), _squeezed(change.after)
    most = max(len(before), len(after))
    for applied, side, expected in ((False, change.removed, change.old_line), (True, change.added, change.new_line)):
        for dropped in range(max(most, 1)):
            above, below = before[max(len(before) - most + dropped, 0) :], after[: most - dropped]
            wanted = [*above, *_squeezed(side), *below]
            rarest = min(range(len(wanted)), key=lambda at: len(index.get(wanted[at], ())), default=None)
            starts = [at - rarest for at in index.get(wanted[rarest], ())] if rarest is not None else []
            starts = [start for start in starts if start >= 0 and text[start : start + len(wanted)] == wanted]
            if dropped == 0 or len(starts) == 1:
                for line in (start + len(above) + 1 for start in starts):
                    yield _Fit(dropped, abs(line - expected), -len(side), line, applied)


# A patch's changes come file by file.
@lru_cache(maxsize=1)
def _index(source: Source) -> tuple[list[bytes], dict[bytes, list[int]]]:
    text = [b"".join(line.encode("latin-1").split()) for line in source.lines]
    index = defaultdict(list)
    for at, line in enumerate(text):
        index[line].append(at)
    return text, index


def _squeezed(lines: Sequence[str]) -> list[bytes]:
    return [b"".join(line.encode(errors="replace").split()) for line in lines]
