"""The syntax tree of JMESPath expressions and of the templates around them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import astuple

from ostiary.model.values import Json


class _Syntax(Struct, frozen=True, tag=True):
    """Gives a value, from the current one. Tagged with its class's name, so that it can be decoded again."""


class Current(_Syntax, frozen=True):
    """`@`."""


class Literal(_Syntax, frozen=True):
    value: Json


class Name(_Syntax, frozen=True):
    """A name in the scope. With `or_old`, `request.object` is the old object on DELETE."""

    name: str
    or_old: bool = False


class Field(_Syntax, frozen=True):
    """A key of the current object. It is a Literal, unless a variable is part of it."""

    key: Node


class Index(_Syntax, frozen=True):
    position: int


class Slice(_Syntax, frozen=True):
    start: int | None
    stop: int | None
    step: int | None


class Chain(_Syntax, frozen=True):
    """`left.right`, which a missing key ends. When `piped`, `left | right`: there a missing key is null."""

    left: Node
    right: Node
    piped: bool = False


class Flatten(_Syntax, frozen=True):
    source: Node


class Values(_Syntax, frozen=True):
    source: Node


class Forgiving(_Syntax, frozen=True):
    """Null in place of a function's error: what Kyverno makes of `x` in `x[]`, `x.*`, `x[?y]`."""

    source: Node


class Project(_Syntax, frozen=True):
    """`each` of every item that passes `condition`, without the nulls. Null if `source` is no list."""

    source: Node
    each: Node
    condition: Node | None = None


class Compare(_Syntax, frozen=True):
    operator: str  # eq, ne, lt, lte, gt or gte
    left: Node
    right: Node


class Or(_Syntax, frozen=True):
    left: Node
    right: Node


class And(_Syntax, frozen=True):
    left: Node
    right: Node


class Not(_Syntax, frozen=True):
    operand: Node


class ListOf(_Syntax, frozen=True):
    """`[a, b]`. When `guarded`, it is null where the current value is."""

    items: tuple[Node, ...]
    guarded: bool = False


class MapOf(_Syntax, frozen=True):
    """`{a: b}`, guarded like a ListOf."""

    keys: tuple[Node, ...]
    values: tuple[Node, ...]
    guarded: bool = False


class Call(_Syntax, frozen=True):
    name: str
    arguments: tuple[Node, ...]


class Reference(_Syntax, frozen=True):
    """`&body`, as an argument of a function."""

    body: Node


class Let(_Syntax, frozen=True):
    """`let $a = value in body`, which only assertion trees have."""

    names: tuple[Name, ...]
    values: tuple[Node, ...]
    body: Node


class Variable(_Syntax, frozen=True):
    """`{{ source }}`: a missing key is an error here."""

    expression: Node
    source: str


class Text(_Syntax, frozen=True):
    """Parts joined into a string; what is not a string is written as JSON."""

    parts: tuple[Node, ...]


class Expand(_Syntax, frozen=True):
    """A value in which, if it is a string of the policy's author, variables are substituted in turn."""

    value: Node


class Evaluate(_Syntax, frozen=True):
    """An expression whose text is known only at run time."""

    text: Text  # of Literals and Variables
    rooted: bool  # it reads the scope's names, not the current value
    or_old: bool = False


Node: TypeAlias = (
    Current
    | Literal
    | Name
    | Field
    | Index
    | Slice
    | Chain
    | Flatten
    | Values
    | Forgiving
    | Project
    | Compare
    | Or
    | And
    | Not
    | ListOf
    | MapOf
    | Call
    | Reference
    | Let
    | Variable
    | Text
    | Expand
    | Evaluate
)


def children(node: Node) -> Iterator[Node]:
    if not isinstance(node, Literal):
        for part in astuple(node):
            if isinstance(part, tuple):
                yield from part
            elif isinstance(part, _Syntax):
                yield part  # type: ignore[misc]  # Every subclass is in the union, which is slower to test.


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
