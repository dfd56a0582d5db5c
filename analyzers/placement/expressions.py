"""Parses one statement into a tree of operands. It knows no types, and makes a tree of any tokens whatever."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from analyzers.statements import HEADERS, Statement


class Form(Enum):
    NAME = auto()
    LITERAL = auto()
    # Parentheses, a cast or a braced list: its value is that of what it holds.
    GROUP = auto()
    SUBSCRIPT = auto()
    ARROW = auto()
    DOT = auto()
    DEREFERENCE = auto()
    CALL = auto()
    # `++` or `--`, on either side.
    STEP = auto()
    UNARY = auto()
    BINARY = auto()
    ASSIGN = auto()
    STATEMENT = auto()


MEMBERS = (Form.ARROW, Form.DOT)
LVALUES = (*MEMBERS, Form.SUBSCRIPT, Form.DEREFERENCE)

_LEVELS = (
    "= += -= *= /= %= &= |= ^= <<= >>=",
    "? :",
    "||",
    "&&",
    "|",
    "^",
    "&",
    "== !=",
    "< <= > >= <=>",
    "<< >>",
    "+ -",
    "* / %",
)
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_PREFIXES = {"*": Form.DEREFERENCE, "++": Form.STEP, "--": Form.STEP} | dict.fromkeys(
    ("&", "-", "+", "!", "~", "sizeof", "new", "delete", "throw"), Form.UNARY
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_TYPE_ENDING = re.compile(r"[*&]|\w+_t|void|char|short|int|long|float|double|bool|(?:un)?signed|const")
# The template arguments in real code are shorter than this, and a longer search would be quadratic.
_LONGEST_TYPE = 40


class Node:
    """Tokens `first` to `last` of a statement. Clang gives its operation the position of token `anchor`."""

    __slots__ = ("anchor", "children", "first", "form", "last", "operator", "parent")

    def __init__(self, form: Form, first: int, last: int, operator: int, children: list["Node"]) -> None:
        self.form, self.first, self.last, self.children = form, first, last, children
        # The token that makes the node what it is: a sign, an opening bracket, `->`, or a leaf's own.
        self.operator = self.anchor = operator
        self.parent: Node | None = None
        for child in children:
            child.parent = self

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, outer ones first."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    @property
    def inner(self) -> "Node":
        """Without the parentheses and casts around it."""
        node = self
        while node.form == Form.GROUP and len(node.children) == 1:
            node = node.children[0]
        return node


class Tree:
    def __init__(self, statement: Statement) -> None:
        self.tokens = statement
        parser = _Parser(statement)
        try:
            children = parser.sequence(None)
        except RecursionError:
            children = []
        self.root = Node(Form.STATEMENT, 0, len(statement) - 1, 0, children)

    @property
    def keyword(self) -> str:
        return self.tokens[0].text

    def sign(self, node: Node) -> str:
        return self.tokens[node.operator].text

    def text(self, node: Node) -> str:
        return "".join(token.text for token in self.tokens[node.first : node.last + 1])

    def around(self, first: int, last: int) -> Node:
        """The smallest node that holds these tokens."""
        node = self.root
        while child := next((c for c in node.children if c.first <= first and last <= c.last), None):
            node = child
        return node

    def assignments(self) -> Iterator[tuple[Node, Node]]:
        """Each target with its value. The target of `T *p = v`, which reads as a product, is `p`."""
        for node in self.root.walk():
            if node.form == Form.ASSIGN and len(node.children) == 2:
                target, value = node.children
                while target.form == Form.BINARY or (target.form == Form.DEREFERENCE and self.declares(target)):
                    target = target.children[-1]
                yield target.inner, value

    def declares(self, node: Node) -> bool:
        """Whether a type comes before this node, as in `char name[8]` or `char **p`."""
        if node.parent and node.parent.form == Form.BINARY and self.sign(node.parent) == "*":
            return node.parent.parent is not None and node.parent.parent.form == Form.ASSIGN
        before = self.tokens[node.first - 1] if node.first else None
        return before is not None and before.is_name and before.text not in ("return", "case", *_PREFIXES)


class _Parser:
    def __init__(self, statement: Statement) -> None:
        self.tokens = statement
        self.texts = [token.text for token in statement] + [""]
        self.at = int(self.texts[0] in HEADERS or self.texts[0] in ("return", "case"))

    def sequence(self, closer: str | None) -> list[Node]:
        """The expressions up to a closing bracket, which is consumed. Whatever separates them is passed over."""
        nodes = []
        while text := self.texts[self.at]:
            if text == closer:
                self.at += 1
                break
            if node := self._expression(0):
                nodes.append(node)
            else:
                self.at += 1
        return nodes

    def _expression(self, lowest: int) -> Node | None:
        left = self._unary()
        while left and (level := _PRECEDENCE.get(self.texts[self.at], -1)) >= lowest:
            operator = self.at
            self.at += 1
            right = self._expression(level + 1 if level else 0)
            form = Form.BINARY if level else Form.ASSIGN
            left = Node(form, left.first, self.at - 1, operator, [left, right] if right else [left])
        return left

    def _unary(self) -> Node | None:
        start, text = self.at, self.texts[self.at]
        form = _PREFIXES.get(text)
        if form:
            self.at += 3 if self.texts[start : start + 3] == ["delete", "[", "]"] else 1
        elif text == "(" and self.texts[start - 1] != "sizeof" and (end := self._cast_end()):
            form, self.at = Form.GROUP, end
        else:
            return self._postfix()
        operand = self._unary()
        return Node(form, start, self.at - 1, start, [operand] if operand else [])

    def _cast_end(self) -> int | None:
        end = self._type_end(self.at + 1)
        if self.texts[end] != ")" or end == self.at + 1 or not self.texts[end + 1]:
            return None
        follower = self.texts[end + 1]
        starts_operand = follower[0].isalnum() or follower[0] in "_\"'~" or follower == "!"
        return end + 1 if starts_operand or _TYPE_ENDING.fullmatch(self.texts[end - 1]) else None

    def _type_end(self, at: int) -> int:
        """Past the words of a type and then its stars: a word after a star makes it a product."""
        while self.texts[at] and (self.tokens[at].is_name or self.texts[at] == "::"):
            at = self._past_template(at + 1)
        while self.texts[at] in ("*", "&", "const"):
            at += 1
        return at

    def _past_template(self, at: int) -> int:
        """Past `<...>` if that holds only what a type can, or else `at` itself."""
        depth = 0
        for end in range(at, min(at + _LONGEST_TYPE, len(self.tokens))):
            text = self.texts[end]
            depth += {"<": 1, ">": -1, ">>": -2}.get(text, 0)
            if depth <= 0:
                return end + 1 if end > at and depth == 0 else at
            if not (text[0].isalnum() or text[0] == "_" or text in ("<", ">", ">>", "::", ",", "*", "&")):
                break
        return at

    def _postfix(self) -> Node | None:
        node = self._primary()
        while node:
            operator, text = self.at, self.texts[self.at]
            if text in ("(", "["):
                self.at += 1
                callee, inside = node, self.sequence(_CLOSERS[text])
                form = Form.CALL if text == "(" else Form.SUBSCRIPT
                node = Node(form, node.first, self.at - 1, operator, [node, *inside])
                node.anchor = callee.anchor if form == Form.CALL else node.first
            elif text in ("->", ".") and self.texts[operator + 1]:
                self.at += 2
                node = Node(Form.ARROW if text == "->" else Form.DOT, node.first, self.at - 1, operator, [node])
                node.anchor = node.last
            elif text in ("++", "--"):
                self.at += 1
                node = Node(Form.STEP, node.first, operator, operator, [node])
            else:
                break
        return node

    def _primary(self) -> Node | None:
        start, text = self.at, self.texts[self.at]
        if text in ("(", "{"):
            self.at += 1
            inside = self.sequence(_CLOSERS[text])
            return Node(Form.GROUP, start, self.at - 1, start, inside)
        if text and (self.tokens[start].is_name or text == "::"):
            self.at = self._past_template(start + 1)
            while "::" in self.texts[self.at - 1 : self.at + 1] and self.texts[self.at]:
                self.at = self._past_template(self.at + 1)
            return Node(Form.NAME, start, self.at - 1, start, [])
        if text and (text[0].isdigit() or text[0] in "\"'" or text[:2].lstrip(".").isdigit()):
            self.at += 1
            return Node(Form.LITERAL, start, start, start, [])
        return None
