"""The syntax tree of JMESPath expressions and of the templates around them."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import astuple

from ostiary.model.values import Json


class Node(Struct, frozen=True):
    """Gives a value, from the current one."""


class Current(Node, frozen=True):
    """`@`."""


class Literal(Node, frozen=True):
    value: Json


class Name(Node, frozen=True):
    """A name in the scope. With `or_old`, `request.object` is the old object on DELETE."""

    name: str
    or_old: bool = False


class Field(Node, frozen=True):
    """A key of the current object. It is a Literal, unless a variable is part of it."""

    key: Node


class Index(Node, frozen=True):
    position: int


class Slice(Node, frozen=True):
    start: int | None
    stop: int | None
    step: int | None


class Chain(Node, frozen=True):
    """`left.right`, which a missing key ends. When `piped`, `left | right`: there a missing key is null."""

    left: Node
    right: Node
    piped: bool = False


class Flatten(Node, frozen=True):
    source: Node


class Values(Node, frozen=True):
    source: Node


class Forgiving(Node, frozen=True):
    """Null in place of a function's error: what Kyverno makes of `x` in `x[]`, `x.*`, `x[?y]`."""

    source: Node


class Project(Node, frozen=True):
    """`each` of every item that passes `condition`, without the nulls. Null if `source` is no list."""

    source: Node
    each: Node
    condition: Node | None = None


class Compare(Node, frozen=True):
    operator: str  # eq, ne, lt, lte, gt or gte
    left: Node
    right: Node


class Or(Node, frozen=True):
    left: Node
    right: Node


class And(Node, frozen=True):
    left: Node
    right: Node


class Not(Node, frozen=True):
    operand: Node


class ListOf(Node, frozen=True):
    """`[a, b]`. When `guarded`, it is null where the current value is."""

    items: tuple[Node, ...]
    guarded: bool = False


class MapOf(Node, frozen=True):
    """`{a: b}`, guarded like a ListOf."""

    keys: tuple[Node, ...]
    values: tuple[Node, ...]
    guarded: bool = False


class Call(Node, frozen=True):
    name: str
    arguments: tuple[Node, ...]


class Reference(Node, frozen=True):
    """`&body`, as an argument of a function."""

    body: Node


class Variable(Node, frozen=True):
    """`{{ source }}`: a missing key is an error here."""

    expression: Node
    source: str


class Text(Node, frozen=True):
    """Parts joined into a string; what is not a string is written as JSON."""

    parts: tuple[Node, ...]


class Expand(Node, frozen=True):
    """A value in which, if it is a string of the policy's author, variables are substituted in turn."""

    value: Node


class Evaluate(Node, frozen=True):
    """An expression whose text is known only at run time."""

    text: Text  # of Literals and Variables
    rooted: bool  # it reads the scope's names, not the current value
    or_old: bool = False


def children(node: Node) -> Iterator[Node]:
    if not isinstance(node, Literal):
        for part in astuple(node):
            if isinstance(part, Node):
                yield part
            elif isinstance(part, tuple):
                yield from part


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (found := pending.pop())
        pending += children(found)


def names_read(*nodes: Node) -> frozenset[str] | None:
    """The scope names that these may read, or None for any."""
    names = set()
    for found in (inner for node in nodes for inner in walk(node)):
        if (isinstance(found, Evaluate) and found.rooted) or found == Name("@"):
            return None
        if isinstance(found, Name):
            names.add(found.name.partition(".")[0] if found.name in REQUEST_PARTS else found.name)
    return frozenset(names)


# Parts of the request that are read as names of their own: Kyverno adds to them, or stands in for them.
REQUEST_PARTS = ("request.object", "request.roles", "request.clusterRoles")
