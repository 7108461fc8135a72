"""The syntax tree of an expression. `source[node.start:node.end]` is a node's own text."""

from collections.abc import Iterator

from msgspec import Struct

from ostiary.model.values import Json


class Node(Struct, frozen=True, eq=False):
    start: int
    end: int


class Literal(Node, frozen=True):
    value: Json


class Name(Node, frozen=True):
    """`name`, or with `rooted` `.name`, which no loop variable hides."""

    name: str
    rooted: bool = False


class Select(Node, frozen=True):
    """`operand.field` or `operand.?field`. The field's text begins at `mark`."""

    operand: Node
    field: str
    optional: bool
    mark: int


class Index(Node, frozen=True):
    """`operand[key]` or `operand[?key]`."""

    operand: Node
    key: Node
    optional: bool


class Call(Node, frozen=True):
    """`name(arguments)` or `target.name(arguments)`, macros included. The name begins at `mark`."""

    target: Node | None
    name: str
    arguments: tuple[Node, ...]
    mark: int


class Operation(Node, frozen=True):
    """An operator, written at `mark`. `?:` has three operands; `&&` and `||` have two or more."""

    operator: str
    operands: tuple[Node, ...]
    mark: int


class Entry(Struct, frozen=True, eq=False):
    """An item of a list, map or object. An optional one, `?item`, is left out when it has no value."""

    key: Node | None
    value: Node
    optional: bool = False


class ListLiteral(Node, frozen=True):
    entries: tuple[Entry, ...]


class MapLiteral(Node, frozen=True):
    entries: tuple[Entry, ...]


class ObjectLiteral(Node, frozen=True):
    """`Object.spec{field: value}`. Each key is a Literal holding the field's name."""

    type_name: str
    entries: tuple[Entry, ...]


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Select):
        return (node.operand,)
    if isinstance(node, Operation):
        return node.operands
    if isinstance(node, Call):
        return node.arguments if node.target is None else (node.target, *node.arguments)
    if isinstance(node, Index):
        return (node.operand, node.key)
    if isinstance(node, ListLiteral | MapLiteral | ObjectLiteral):
        return tuple(part for entry in node.entries for part in (entry.key, entry.value) if part is not None)
    return ()


def walk(node: Node) -> Iterator[Node]:
    """Yield every node, parents first, in the order of the text."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))


def dotted_name(node: Node) -> str | None:
    """Return `a.b.c` for a name and the plain selections on it, or None for anything else."""
    parts = []
    while isinstance(node, Select) and not node.optional:
        parts.append(node.field)
        node = node.operand
    return ".".join([node.name, *reversed(parts)]) if isinstance(node, Name) else None
