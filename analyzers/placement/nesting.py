"""What the braces tell about a point between two statements: what runs with it, and the loop that it is in."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple, TypeVar

from analyzers.placement.code import Parsed
from analyzers.placement.expressions import Tree
from analyzers.statements import HEADERS

ENDS_BLOCK = frozenset({"}", "else", "case", "default"})
EXITS = frozenset({"return", "goto", "throw", "break", "continue"})
_LOOPS = frozenset({"for", "while", "do"})
_NESTING = {"{": 1, "}": -1}

_T = TypeVar("_T", bound=Tree)


class Rounds(NamedTuple):
    # What is left of this round.
    ending: Sequence[Parsed]
    # What the next one runs on every way back here, less a `for` header, whose first clause does not run again.
    opening: Sequence[Parsed]


def companion(before: Sequence[Parsed], after: Sequence[Parsed]) -> Parsed | None:
    """The nearest statement with code that runs whenever this point does."""
    for parsed in after:
        if parsed.keyword in ENDS_BLOCK:
            break
        if parsed.all_refs:
            return parsed
    start = next(_open_braces(before), 0)
    for parsed in reversed(unconditional(before[start + 1 :])):
        if parsed.tokens[-1].text == ":":
            break
        if parsed.all_refs and parsed.keyword != "}":
            return parsed
    return None


def header_of_block(before: Sequence[Parsed]) -> Parsed | None:
    return next((before[at - 1] for at in _open_braces(before)), None)


def leaves_block(statements: Sequence[Tree]) -> bool:
    """Whether they close a brace that was open before them, or start another `case`."""
    depth = 0
    for tree in statements:
        depth += _NESTING.get(tree.keyword, 0)
        if depth < 0 or (not depth and tree.keyword in ("case", "default")):
            return True
    return False


def chooser(before: Sequence[Parsed]) -> Parsed | None:
    """The statement that runs whichever branch is taken, this point's or one beside it."""
    return companion(before[: next(_open_braces(before), 0)], ())


def around_loop(before: Sequence[Parsed], after: Sequence[Parsed], reached: Container[Parsed]) -> Rounds | None:
    """None outside a loop, or on a way out of it. `reached` holds those of `after` that can follow this point."""
    exits = set(EXITS) - {"continue"}
    for depth, at in enumerate(_open_braces(before), 1):
        header = before[at - 1]
        if header.keyword == "switch":
            exits.discard("break")
        elif header.keyword in _LOOPS:
            ending = _until_closed(after, depth)
            if any(parsed.keyword in exits and parsed in reached for parsed in unconditional(ending)):
                return None
            condition = [header] if header.keyword == "while" else []
            return Rounds(ending, [*condition, *unconditional(before[at + 1 :])])
    return None


def _open_braces(before: Sequence[Parsed]) -> Iterator[int]:
    """The positions of those that are still open, innermost first."""
    depth = 0
    for at in reversed(range(1, len(before))):
        depth += _NESTING.get(before[at].keyword, 0)
        if depth > 0:
            depth = 0
            yield at


def _until_closed(statements: Sequence[Parsed], depth: int) -> Sequence[Parsed]:
    for at, parsed in enumerate(statements):
        if not (depth := depth + _NESTING.get(parsed.keyword, 0)):
            return statements[:at]
    return statements


def unconditional(statements: Sequence[_T]) -> list[_T]:
    """Those that are neither in a block that opens among them, nor the body of a header or an `else`."""
    found, depth, is_body = [], 0, False
    for parsed in statements:
        depth = max(depth + _NESTING.get(parsed.keyword, 0), 0)
        if not depth and not is_body:
            found.append(parsed)
        is_body = parsed.keyword in HEADERS or parsed.keyword == "else"
    return found
