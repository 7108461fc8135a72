"""Lowers the `jmespath` package's parse into our tree, checking function names and argument counts."""

import json
import warnings
from collections.abc import Callable
from functools import reduce

from jmespath import exceptions
from jmespath.lexer import Lexer
from jmespath.parser import Parser
from msgspec.structs import replace

from ostiary.documents.fields import suggest
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.functions.catalog import FUNCTIONS
from ostiary.lang.jmespath.tree import Node
from ostiary.model.errors import SourceError
from ostiary.model.values import Json

_MAX_DEPTH = 80
_MAX_LENGTH = 100_000


class QueryParser(Parser):
    def _token_led_lbracket(self, left: Json) -> Json:
        """The package forgets that a slice after an index, as in `a[0][1:].b`, starts a projection."""
        base: Json = super()  # Its stubs leave out these methods.
        if left["type"] == "index_expression" and "colon" in (base._lookahead(0), base._lookahead(1)):
            left = {"type": "subexpression", "children": [left]}
        return base._token_led_lbracket(left)


def parse(source: str, read_text: Callable[[str], Node] = tree.Literal) -> Node:
    """Parse an expression over a current value. `read_text` makes the node for each string and key."""
    return Lowering(source, read_text).lower(parse_with(QueryParser(), source), 0)


def parse_with(parser: Parser, source: str) -> Json:
    """Give the package's own tree, or raise SourceError."""
    if len(source) > _MAX_LENGTH:
        raise SourceError(
            f"the expression is longer than {_MAX_LENGTH:,} characters; move its data to a variable"
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # about literals that are not JSON
            parsed = parser.parse(source).parsed
        if "\\u" in source:  # An escape may give text that no reply or report can hold.
            json.dumps(parsed, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise SourceError("invalid JMESPath: a string holds half of a surrogate pair; remove it") from None
    except exceptions.ParseError as error:
        reason = "the expression is incomplete" if error.token_type in (None, "EOF") else error.msg
        reason = getattr(error, "message", reason)
        raise SourceError(f"invalid JMESPath: {reason}", source, error.lex_position) from None
    except RecursionError:
        raise SourceError("invalid JMESPath: the expression is nested too deeply") from None
    except ValueError as error:
        raise SourceError(f"invalid JMESPath: {error}", source) from None
    finally:
        Parser.purge()  # Its cache would hold on to text from requests.
    return parsed


def tokens(source: str) -> list[Json]:
    """Each token's `type`, `value` and `start`; none when the text cannot be split."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(Lexer().tokenize(source))
    except (ValueError, RecursionError):
        return []


def rooted(node: Node, or_old: bool = False) -> Node:
    """Make an expression read the scope's names where it would read the current value's keys."""

    def each(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
        return tuple(rooted(inner, or_old) for inner in nodes)

    match node:
        case tree.Field(tree.Literal(name)):
            return tree.Name(name)
        case tree.Current() | tree.Field() | tree.Index() | tree.Slice():
            return tree.Chain(tree.Name("@"), node)
        case tree.Chain(left, right, piped=True):
            start = rooted(left, or_old)
            if left != tree.Current() and start != tree.Name("request"):
                return tree.Chain(start, right, piped=True)
            return tree.Chain(rooted(tree.Chain(left, right), or_old), tree.Current(), piped=True)
        case tree.Chain(tree.Current(), right):
            return rooted(right, or_old)
        case tree.Chain(left, right):
            return _follow(rooted(left, or_old), right, or_old)
        case tree.Flatten() | tree.Values() | tree.Forgiving() | tree.Project():
            return replace(node, source=rooted(node.source, or_old))
        case tree.Compare() | tree.Or() | tree.And():
            return replace(node, left=rooted(node.left, or_old), right=rooted(node.right, or_old))
        case tree.Not(operand):
            return tree.Not(rooted(operand, or_old))
        case tree.ListOf(items):
            return tree.ListOf(each(items))
        case tree.MapOf(keys, values):
            return tree.MapOf(keys, each(values))
        case tree.Call(name, arguments):
            return tree.Call(name, each(arguments))
        case tree.Let(names, values, body):
            return tree.Let(names, each(values), rooted(body, or_old))
    return node


def _follow(left: Node, right: Node, or_old: bool) -> Node:
    if left != tree.Name("request"):
        return tree.Chain(left, right)
    match right:
        case tree.Field(tree.Literal(key)) if f"request.{key}" in tree.REQUEST_PARTS:
            return tree.Name(f"request.{key}", or_old and key == "object")
        case tree.Chain(first):
            return replace(right, left=_follow(left, first, or_old))
    return tree.Chain(left, right)


class Lowering:
    functions = FUNCTIONS

    def __init__(self, source: str, read_text: Callable[[str], Node]) -> None:
        self._source = source
        self._read_text = read_text

    def lower(self, raw: Json, depth: int, in_call: bool = False) -> Node:
        kind, value = raw["type"], raw.get("value")
        if kind == "slice":
            if raw["children"][2] == 0:
                raise self._error("a slice's step cannot be 0", "[")
            return tree.Slice(*raw["children"])
        depth += len(raw["children"]) if kind in ("subexpression", "index_expression") else 1
        if depth > _MAX_DEPTH:
            raise self._error("the expression is nested too deeply", "")
        parts = [self.lower(child, depth, kind == "function_expression") for child in raw["children"]]
        match kind:
            case "current" | "identity":
                return tree.Current()
            case "literal":
                return self._read_text(value) if isinstance(value, str) else tree.Literal(value)
            case "field":
                return tree.Field(self._read_text(value))
            case "index":
                return tree.Index(value)
            case "subexpression" | "index_expression":
                return reduce(tree.Chain, parts)
            case "pipe":
                return tree.Chain(parts[0], parts[1], piped=True)
            case "flatten":
                return tree.Flatten(tree.Forgiving(parts[0]))
            case "projection":
                return tree.Project(*parts)
            case "value_projection":
                return tree.Project(tree.Values(tree.Forgiving(parts[0])), parts[1])
            case "filter_projection":
                return tree.Project(tree.Forgiving(parts[0]), parts[1], parts[2])
            case "comparator":
                return tree.Compare(value, *parts)
            case "or_expression":
                return tree.Or(*parts)
            case "and_expression":
                return tree.And(*parts)
            case "not_expression":
                return tree.Not(*parts)
            case "multi_select_list":
                return tree.ListOf(tuple(parts), guarded=True)
            case "multi_select_dict":
                keys = tuple(self._read_text(pair["value"]) for pair in raw["children"])
                return tree.MapOf(keys, tuple(parts), guarded=True)
            case "key_val_pair":
                return parts[0]
            case "expref":
                if not in_call:
                    raise self._error("`&` belongs only before a function's argument", "&")
                return tree.Reference(*parts)
        return self._call(value, parts)

    def _call(self, name: str, arguments: list[Node]) -> Node:
        function = self.functions.get(name)
        if function is None:
            raise self._error(f'unknown function "{name}"{suggest(name, self.functions)}', name)
        most = len(function.parameters)
        least = most - function.optional
        if len(arguments) < least or (len(arguments) > most and not function.variadic):
            lower = "at least " if function.variadic else f"{least} to " if function.optional else ""
            count = f"{lower}{most} argument{'s' * (most != 1)}"
            raise self._error(f"{name}() takes {count}, not {len(arguments)}", name)
        return tree.Call(name, tuple(arguments))

    def _error(self, problem: str, near: str) -> SourceError:
        return SourceError(f"invalid JMESPath: {problem}", self._source, max(self._source.find(near), 0))
