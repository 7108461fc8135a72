"""Parses JMESPath Community, the language of assertion trees: it adds `$name`, `let` and arithmetic.

The `jmespath-community` package cannot be installed beside `jmespath`, whose name it imports under.
"""

import re
from collections.abc import Iterator, Mapping
from typing import ClassVar

from jmespath.exceptions import ParseError
from jmespath.lexer import Lexer
from jmespath.parser import ParsedResult

from ostiary.documents.fields import suggest
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.functions.catalog import ALL_FUNCTIONS
from ostiary.lang.jmespath.functions.community import SELECTION, SLICE
from ostiary.lang.jmespath.parser import Lowering, QueryParser, parse_with
from ostiary.lang.jmespath.tree import Node
from ostiary.model.values import Json

# Quoted text and the standard's own operators come first, so that nothing is found inside them.
_ADDED_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|`(?:\\.|[^`\\])*+`|[=!<>]=|-\d"""
    r"|(?P<variable>\$\w*)|(?P<assign>=)|(?P<sum>[-+\u2212])|(?P<product>//|[/%\u00d7\u00f7])",
    re.DOTALL,
)
_IN_ASCII = {"\u2212": "-", "\u00d7": "*", "\u00f7": "/"}


def scope_name(name: str) -> str:
    """What `$name` goes by in the scope, where it must hide none of the rule's own names."""
    return f"bindings.{name}"


def parse_community(source: str, bound: Mapping[str, str]) -> Node:
    """Parse an expression over a current value. `bound` has the scope's name for each `$name` that it may read."""
    return _CommunityLowering(source, bound).lower(parse_with(_CommunityParser(), source), 0)


def _tokens(source: str) -> Iterator[Json]:
    """The package's lexer reads the source with blanks in place of the tokens that it does not know."""
    added = [found for found in _ADDED_TOKEN.finditer(source) if found.lastgroup]
    yield from ({"type": found.lastgroup, "value": found[0], "start": found.start()} for found in added)
    yield from Lexer().tokenize(
        _ADDED_TOKEN.sub(lambda found: " " * len(found[0]) if found.lastgroup else found[0], source)
    )


def _node(kind: str, value: Json, *children: Json) -> Json:
    return {"type": kind, "value": value, "children": list(children)}


class _CommunityParser(QueryParser):
    BINDING_POWER: ClassVar = QueryParser.BINDING_POWER | {"variable": 0, "assign": 0, "sum": 6, "product": 7}

    def _parse(self: Json, expression: str) -> Json:  # The package's stubs leave out its private methods.
        self._tokens, self._index = sorted(_tokens(expression), key=lambda token: token["start"]), 0
        for before, token in zip(self._tokens, self._tokens[1:], strict=False):
            if token["type"] == "star" and _ends_a_value(before):
                token["type"] = "product"
        parsed = self._expression()
        if (token := self._lookahead_token(0))["type"] != "eof":
            raise _unexpected(token)
        return parsed

    def parse(self, expression: str) -> Json:
        """Past the package's cache, which it shares with the standard's parser."""
        return ParsedResult(expression, self._parse(expression))

    def _token_nud_variable(self, token: Json) -> Json:
        return _node("variable", token["value"][1:])

    def _token_nud_unquoted_identifier(self: Json, token: Json) -> Json:
        if token["value"] != "let" or self._current_token() != "variable":
            return _node("field", token["value"])
        names, values = [], []
        while True:
            names.append(self._lookahead_token(0)["value"])
            self._match("variable")
            self._match("assign")
            values.append(self._expression())
            following = self._lookahead_token(0)
            self._advance()
            if (following["type"], following["value"]) == ("unquoted_identifier", "in"):
                return _node("let", [name[1:] for name in names], *values, self._expression())
            if following["type"] != "comma":
                raise _unexpected(following)

    def _token_nud_sum(self: Json, token: Json) -> Json:
        return self._operation(_node("literal", 0), token)

    def _token_led_sum(self: Json, left: Json) -> Json:
        return self._operation(left, self._lookahead_token(-1))

    _token_led_product = _token_led_sum

    def _operation(self: Json, left: Json, token: Json) -> Json:
        right = self._expression(self.BINDING_POWER[token["type"]])
        return _node("function_expression", _IN_ASCII.get(token["value"], token["value"]), left, right)


def _ends_a_value(token: Json) -> bool:
    if token["type"] == "unquoted_identifier":
        return bool(token["value"] != "in")
    closing = ("rparen", "rbracket", "rbrace", "flatten")
    return token["type"] in ("quoted_identifier", "literal", "variable", "current", *closing)


def _unexpected(token: Json) -> ParseError:
    return ParseError(token["start"], token["value"], token["type"], f"Unexpected token: {token['value']}")


class _CommunityLowering(Lowering):
    functions = ALL_FUNCTIONS

    def __init__(self, source: str, bound: Mapping[str, str]) -> None:
        super().__init__(source, tree.Literal)
        self._bound = bound

    def lower(self, raw: Json, depth: int, in_call: bool = False) -> Node:
        match raw:
            case {"type": "variable", "value": name}:
                return self._variable(name)
            case {"type": "let", "value": names, "children": [*values, body]}:
                inner = _CommunityLowering(self._source, {**self._bound, **{n: scope_name(n) for n in names}})
                lowered = tuple(self.lower(value, depth + 1) for value in values)
                return tree.Let(
                    tuple(map(tree.Name, map(scope_name, names))), lowered, inner.lower(body, depth + 1)
                )
            case {"type": "subexpression", "children": steps}:
                for step in steps[1:]:
                    step["follows_dot"] = True
        match node := super().lower(raw, depth, in_call):
            case tree.Project(tree.Chain(subject, tree.Slice(start, stop, step)), tree.Current()):
                return tree.Call(SLICE, (subject, *map(tree.Literal, (start, stop, step))))  # of a string too
            # Only a dot stops at null: `missing.[a]` is null, and `missing | [a]` is `[null]`.
            case tree.ListOf(items) if "follows_dot" not in raw:
                return tree.Call(SELECTION, (tree.ListOf(items),))
            case tree.MapOf(keys, items) if "follows_dot" not in raw:
                return tree.Call(SELECTION, (tree.MapOf(keys, items),))
        return node

    def _variable(self, name: str) -> Node:
        if not name:
            return tree.Literal(None)  # Kyverno gives `$`, the root, no value.
        if name not in self._bound:
            hint = suggest(name, self._bound) or "; bind it in the context, or with `->` in a key above"
            raise self._error(f"variable not defined: ${name}{hint}", f"${name}")
        return tree.Variable(tree.Name(self._bound[name]), f"${name}")
