"""Parses `{{ }}` variables in strings, and in whole JSON values, into a tree."""

import re
from collections.abc import Callable

from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.parser import parse, rooted, tokens
from ostiary.lang.jmespath.tree import Node
from ostiary.model.errors import SourceError
from ostiary.model.values import Json

_BRACES = r"\{\{((?:\{[^{}]*+\}|[^{}])*+)\}\}"
INNERMOST = re.compile(r"(?<!\\)" + _BRACES)
_ESCAPED = re.compile(r"\\" + _BRACES)
_MAX_NESTING = 64  # The readers of a tree recurse.

# While a string is taken apart, one private-use character marks the place of each variable.
FIRST_MARK = 0x100000
MARK = re.compile("([\U00100000-\U0010fffd])")


def unescape(text: str) -> str:
    return _ESCAPED.sub(r"{{\1}}", text)


def has_variables(value: Json) -> bool:
    if isinstance(value, dict):
        return any(has_variables(key) or has_variables(item) for key, item in value.items())
    if isinstance(value, list):
        return any(map(has_variables, value))
    return isinstance(value, str) and "{{" in value and INNERMOST.search(value) is not None


class Marked:
    """A string with its variables, innermost first, replaced by marks."""

    def __init__(self, source: str) -> None:
        if MARK.search(source):
            raise SourceError("a string with variables cannot hold private-use characters of plane 16")
        self.bodies: list[str] = []  # what stood between the braces, itself with marks
        self.text = source
        for _ in range(_MAX_NESTING + 1):
            self.text, count = INNERMOST.subn(self._mark, self.text)
            if not count:
                return
        raise SourceError(f"variables are nested more than {_MAX_NESTING} deep; move some to the context")

    def _mark(self, found: re.Match[str]) -> str:
        if len(self.bodies) >= 0xFFFD:
            raise SourceError("a string holds too many variables")
        self.bodies.append(found[1])
        return chr(FIRST_MARK + len(self.bodies) - 1)

    def restore(self, text: str, edit: Callable[[str], str] = str) -> str:
        """Put the variables back, each with its body edited."""
        return MARK.sub(lambda mark: "{{" + self.restore(edit(self._body(mark[0])), edit) + "}}", text)

    def variable(self, mark: str) -> Node:
        body = self._body(mark).removeprefix("-").strip()
        return tree.Variable(self.expression(body, rooted_at_scope=True, or_old=True), self.restore(body))

    def joined(self, text: str, *, expanding: bool = False) -> Node:
        """The string that marked text stands for. With `expanding`, the author's templates in values count too."""
        parts: list[Node] = []
        for position, piece in enumerate(MARK.split(text)):
            if position % 2:
                deep = expanding and not self._body(piece).startswith("-")
                parts.append(tree.Expand(self.variable(piece)) if deep else self.variable(piece))
            elif piece:
                parts.append(tree.Literal(piece))
        return tree.Text(tuple(parts)) if MARK.search(text) else tree.Literal(text)

    def expression(self, text: str, *, rooted_at_scope: bool, or_old: bool = False) -> Node:
        """Variables within quotes are compiled as data; any other makes the text a run-time matter."""
        if MARK.search(text) and not _only_quoted_marks(text):
            joined = self.joined(text)
            assert isinstance(joined, tree.Text)
            return tree.Evaluate(joined, rooted_at_scope, or_old)
        try:
            node = parse(text, self.joined)
        except SourceError as error:
            offset = len(self.restore(error.source[: error.offset]))
            raise SourceError(error.problem, self.restore(error.source), offset) from None
        return rooted(node, or_old) if rooted_at_scope else node

    def _body(self, mark: str) -> str:
        return self.bodies[ord(mark) - FIRST_MARK]


def _only_quoted_marks(text: str) -> bool:
    found = tokens(text)
    quoted = [token for token in found if text[token["start"] : token["start"] + 1] in ("'", '"')]
    in_quotes = sum(len(MARK.findall(token["value"])) for token in quoted)
    return in_quotes == len(MARK.findall(text)) and not any(token["type"] == "expref" for token in found)


def parse_template(value: Json, *, expanding: bool = True) -> Node:
    """Parse any JSON value. A string that is one variable takes that variable's type."""
    if isinstance(value, dict):
        keys = tuple(parse_text(key, expanding=expanding) for key in value)
        values = tuple(parse_template(item, expanding=expanding) for item in value.values())
        return fold(tree.MapOf(keys, values))
    if isinstance(value, list):
        return fold(tree.ListOf(tuple(parse_template(item, expanding=expanding) for item in value)))
    if not isinstance(value, str) or "{{" not in value:
        return tree.Literal(value)
    marked = Marked(value)
    if MARK.fullmatch(marked.text):
        return marked.variable(marked.text)
    return marked.joined(unescape(marked.text), expanding=expanding)


def parse_text(text: str, *, expanding: bool = True) -> Node:
    """Parse a template that always gives a string."""
    node = parse_template(text, expanding=expanding)
    return tree.Text((node,)) if isinstance(node, tree.Variable) else node


def parse_query(source: str, *, rooted_at_scope: bool = True) -> Node:
    """Parse an expression that is written without braces, and may hold variables."""
    marked = Marked(source.strip())
    return marked.expression(marked.text, rooted_at_scope=rooted_at_scope)


def fold(node: tree.ListOf | tree.MapOf) -> Node:
    """A list or an object of literals is a literal."""
    parts = list(tree.children(node))
    values = [part.value for part in parts if isinstance(part, tree.Literal)]
    if len(values) < len(parts):
        return node
    if isinstance(node, tree.ListOf):
        return tree.Literal(values)
    return tree.Literal(dict(zip(values[: len(node.keys)], values[len(node.keys) :], strict=True)))
