"""Makes a tree node of each grammar rule. A rule that is not listed passes its one part on."""

from collections.abc import Callable

from msgspec import Struct

from ostiary.lang.cel import tree
from ostiary.lang.cel.literals import read_literal
from ostiary.lang.cel.tree import Entry, Node
from ostiary.model.values import Json

OBJECT_FORM = (
    "the type is Object, with a capital, and its fields have no quotes:\n"
    '  Object{metadata: Object.metadata{labels: {"name": "value"}}}\n'
    "For the value of a JSONPatch a plain map will do:\n"
    '  JSONPatch{op: "add", path: "/spec/containers/-", value: {"name": "sidecar"}}'
)
_RESERVED = frozenset(
    "as break const continue else for function if import let loop namespace package return var void while".split()  # noqa: SIM905
)
_LONGEST_CHAIN = 256  # of operands under one `&&` or `||`; a longer one nests, so that parsing stays linear


class CelToken(Struct, frozen=True, gc=False):
    terminal: str
    text: str
    start: int
    end: int


class Misplaced(Exception):
    """A problem at an offset in the expression."""

    def __init__(self, problem: str, offset: int) -> None:
        self.problem = problem
        self.offset = offset


def _conditional(start: int, end: int, test: Node, *rest: Json) -> Node:
    return tree.Operation(start, end, "?:", (test, rest[1], rest[3]), rest[0].start) if rest else test


def _logic(start: int, end: int, left: Node, *rest: Json) -> Node:
    if not rest:
        return left
    sign, right = rest
    if (
        isinstance(left, tree.Operation)
        and left.operator == sign.text
        and len(left.operands) < _LONGEST_CHAIN
    ):
        return tree.Operation(start, end, sign.text, (*left.operands, right), left.mark)
    return tree.Operation(start, end, sign.text, (left, right), sign.start)


def _binary(start: int, end: int, first: Json, right: Node | None = None) -> Json:
    if right is None:
        return first
    left, sign = first
    return tree.Operation(start, end, sign.text, (left, right), sign.start)


def _unary(start: int, end: int, first: Json, operand: Node | None = None) -> Json:
    return first if operand is None else tree.Operation(start, end, first.text, (operand,), start)


def _select(start: int, end: int, operand: Node, *rest: CelToken) -> Node:
    return tree.Select(start, end, operand, rest[-1].text.strip("`"), len(rest) == 3, rest[-1].start)


def _index(start: int, end: int, operand: Node, *rest: Json) -> Node:
    return tree.Index(start, end, operand, rest[-2], len(rest) == 4)


def _method(start: int, end: int, target: Node, _dot: CelToken, name: CelToken, *rest: Json) -> Node:
    return tree.Call(start, end, target, name.text, _enclosed(rest), name.start)


def _function(start: int, end: int, name: CelToken, *rest: Json) -> Node:
    return tree.Call(start, end, None, _identifier(name), _enclosed(rest), name.start)


def _identifier(token: CelToken) -> str:
    if token.text in _RESERVED:
        raise Misplaced(f"{token.text!r} is a reserved word; use another name", token.start)
    return token.text


def _literal(start: int, end: int, token: CelToken) -> Node:
    try:
        return tree.Literal(start, end, read_literal(token.terminal, token.text))
    except ValueError as error:
        raise Misplaced(str(error), start) from None


def _object(start: int, end: int, operand: Node, *rest: Json) -> Node:
    name = tree.dotted_name(operand)
    if name is None:
        raise Misplaced("syntax error: unexpected '{'", rest[0].start)
    return tree.ObjectLiteral(start, end, name, _enclosed(rest))


def _field_entry(_start: int, _end: int, *parts: Json) -> Entry:
    name = parts[-3]
    if name.terminal == "STRING_LIT":
        raise Misplaced(f"an object cannot have a quoted field; {OBJECT_FORM}", name.start)
    return Entry(tree.Literal(name.start, name.end, name.text.strip("`")), parts[-1], len(parts) == 4)


def _sequence(_start: int, _end: int, *parts: Json) -> Json:
    if len(parts) == 1:
        return [parts[0]]
    parts[0].append(parts[2])
    return parts[0]


def _enclosed(parts: tuple[Json, ...]) -> tuple[Json, ...]:
    """The items between two brackets."""
    return tuple(parts[1]) if isinstance(parts[1], list) else ()


_LEFT_AND_SIGN = (
    *(f"relation_{name}" for name in ("lt", "le", "gt", "ge", "eq", "ne", "in")),
    *("addition_add", "addition_sub", "multiplication_mul", "multiplication_div", "multiplication_mod"),
)

REDUCTIONS: dict[str, Callable[..., Json]] = {
    "expr": _conditional,
    **dict.fromkeys(("conditionalor", "conditionaland"), _logic),
    **dict.fromkeys(("relation", "addition", "multiplication"), _binary),
    **dict.fromkeys(_LEFT_AND_SIGN, lambda _start, _end, left, sign: (left, sign)),
    **dict.fromkeys(("exprlist", "listinits", "mapinits", "fieldinits"), _sequence),
    "unary": _unary,
    "member_dot": _select,
    "member_dot_arg": _method,
    "member_index": _index,
    "member_object": _object,
    "ident": lambda start, end, name: tree.Name(start, end, _identifier(name)),
    "dot_ident": lambda start, end, _dot, name: tree.Name(start, end, _identifier(name), rooted=True),
    "ident_arg": _function,
    "dot_ident_arg": lambda start, end, _dot, *rest: _function(start, end, *rest),
    "paren_expr": lambda _start, _end, _open, inner, _close: inner,
    "literal": _literal,
    "list_lit": lambda start, end, *parts: tree.ListLiteral(start, end, _enclosed(parts)),
    "map_lit": lambda start, end, *parts: tree.MapLiteral(start, end, _enclosed(parts)),
    "listinit": lambda _start, _end, *parts: Entry(None, parts[-1], len(parts) == 2),
    "mapinit": lambda _start, _end, *parts: Entry(parts[-3], parts[-1], len(parts) == 4),
    "fieldinit": _field_entry,
}
