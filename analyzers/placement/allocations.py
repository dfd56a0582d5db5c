"""Knows which calls give a new block, and finds the allocation that a report means but does not name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from analyzers.placement.code import Code, Parsed
from analyzers.placement.expressions import LVALUES, Form, Node
from analyzers.program import Kind, OpRef
from analyzers.target import Place

_ALLOCATOR = re.compile(
    r"(?:__)?(?:[mcv]alloc|realloc(?:array)?|aligned_alloc|(?:posix_)?memalign|strn?dup|wcsdup|v?asprintf)|_Zn[wa].*"
)
_HOOK = re.compile(r"alloc", re.IGNORECASE)
# How Clang, GCC and Cppcheck name the pointer that leaks.
_LEAKED_NAME = re.compile(r"['\u2018`]([^'\u2019`\s]+)['\u2019`]|leak: (\S+)")
# A check follows the allocation closely, though two or three blocks are often allocated before any is checked.
_STATEMENTS_BACK = 4


class _Blocks(NamedTuple):
    """One function's allocations, by where their blocks go."""

    # To its caller, as its result or through a pointer.
    handed_out: set[OpRef]
    # Into a member or an element.
    stored: set[OpRef]
    # Only into its variables.
    scratch: set[OpRef]


class Allocations:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._wrappers: dict[int, bool] = {}

    def allocates(self, ref: OpRef) -> bool:
        """Whether this is the call of an allocator, of a hook that is named like one, or of a wrapper of either."""
        code, op = self._code, self._code.op(ref)
        if op.kind != Kind.CALL:
            return False
        if op.callee:
            return bool(_ALLOCATOR.fullmatch(op.callee)) or any(map(self.is_wrapper, code.callees(ref)))
        return any(
            node.form == Form.CALL and ref in parsed.refs[node.anchor] and _HOOK.search(parsed.text(node.children[0]))
            for parsed in code.body(ref[0])
            if ref in parsed.all_refs
            for node in parsed.root.walk()
        )

    def may_allocate(self, ref: OpRef) -> bool:
        """A library's function may too, for all that the program shows."""
        op = self._code.op(ref)
        return self.allocates(ref) or bool(op.callee and not self._code.callees(ref))

    def is_wrapper(self, function: int) -> bool:
        """Whether a function hands a new block to its caller, as its result or through a pointer."""
        if function not in self._wrappers:
            self._wrappers[function] = False  # ends a recursion
            self._wrappers[function] = bool(self._blocks(function).handed_out)
        return self._wrappers[function]

    def scratch_under(self, calls: Iterable[OpRef]) -> list[OpRef]:
        """The allocations, in the wrappers that these calls enter, of blocks that stay in a local variable there."""
        found: list[OpRef] = []
        entered: set[int] = set()
        pending = list(calls)
        while pending:
            for callee in set(self._code.callees(pending.pop())) - entered:
                entered.add(callee)
                blocks = self._blocks(callee)
                pending += blocks.handed_out | blocks.stored
                found += blocks.scratch
        return sorted(found)

    def _blocks(self, function: int) -> _Blocks:
        held: dict[str, set[OpRef]] = defaultdict(set)
        handed_out: set[OpRef] = set()
        stored: set[OpRef] = set()

        def in_value(parsed: Parsed, value: Node) -> set[OpRef]:
            named = (held.get(parsed.text(node), ()) for node in _alternatives(parsed, value))
            return set(self._allocating(parsed, value)).union(*named)

        for parsed in self._code.body(function):
            for target, value in parsed.assignments():
                found = in_value(parsed, value)
                held[parsed.text(target)] |= found
                if target.form != Form.NAME:
                    (handed_out if target.form == Form.DEREFERENCE else stored).update(found)
            if parsed.keyword == "return":
                handed_out.update(*(in_value(parsed, value) for value in parsed.root.children))
        return _Blocks(handed_out, stored, set[OpRef]().union(*held.values()) - handed_out - stored)

    def failing(self, places: Sequence[Place]) -> tuple[Place, ...]:
        """The stack of an allocation that the report has failing, or whose result it tests just afterwards."""
        *callers, place = places
        refs = [ref for ref in place.ops if self.allocates(ref)] or self._just_before(place)
        found = self._place(refs)
        return (*callers, found) if found else ()

    def _just_before(self, place: Place) -> list[OpRef]:
        if not (statements := self._up_to(place)):
            return []
        *earlier, own = statements
        tested = {own.text(node) for node in own.root.walk() if node.form in (Form.NAME, *LVALUES)}
        for parsed in reversed([parsed for parsed in earlier if parsed.all_refs][-_STATEMENTS_BACK:]):
            for target, value in parsed.assignments():
                if parsed.text(target) in tested:
                    return self._allocating(parsed, value)
        return []

    def leaked_at(self, place: Place, message: str) -> Place | None:
        """For a leak with no flow: what its function allocates to the pointer that it names, or else at all."""
        statements = self._up_to(place)
        names = {name for found in _LEAKED_NAME.findall(message) for name in found if name}
        names |= {name.replace(".", "->") for name in names}
        assigned = [(parsed, *assignment) for parsed in statements for assignment in parsed.assignments()]
        named = [(parsed, value) for parsed, target, value in assigned if parsed.text(target) in names]
        refs = [ref for parsed, value in named for ref in self._allocating(parsed, value, libraries=True)]
        own = [ref for ref in place.ops if self.allocates(ref)]
        earlier = (ref for parsed in statements for ref in parsed.all_refs if self.allocates(ref))
        return self._place(refs or own or list(earlier))

    def _allocating(self, parsed: Parsed, value: Node, libraries: bool = False) -> list[OpRef]:
        refs = (ref for node in _alternatives(parsed, value) for ref in parsed.refs[node.anchor])
        return list(filter(self.may_allocate if libraries else self.allocates, refs))

    def _up_to(self, place: Place) -> list[Parsed]:
        """The statements of a place's function, up to and including its own."""
        body, refs = self._code.body(place.ops[0][0]), set(place.ops)
        own = [index for index, parsed in enumerate(body) if not refs.isdisjoint(parsed.all_refs)]
        return body[: own[-1] + 1] if own else []

    def _place(self, refs: Sequence[OpRef]) -> Place | None:
        if not refs:
            return None
        last = self._code.op(refs[-1])
        return self._code.place(self._code.spans_of(refs), self._code.program.files[last.file], last.line)


def _alternatives(parsed: Parsed, value: Node) -> Iterator[Node]:
    """What a pointer expression can evaluate to, or point into."""
    pending = [value]
    while pending:
        node = pending.pop().inner
        sign = parsed.sign(node)
        if node.form == Form.ASSIGN or (node.form == Form.BINARY and sign == "?"):
            pending += node.children[1:]
        elif node.form == Form.BINARY and sign in ("+", ":"):
            pending += node.children
        elif node.form == Form.CALL and "_cast<" in parsed.text(node.children[0]):
            pending += node.children[1:]
        else:
            yield node
