"""Visits the nodes of a policy, a rule or any part of one. A new kind of node needs no code here."""

from collections.abc import Iterator
from typing import TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.lang.cel import tree as cel
from ostiary.lang.jmespath import tree as jmespath
from ostiary.model.errors import Origin

# A node of the IR, or a collection of them.
Tree: TypeAlias = object

_Kind = TypeVar("_Kind")
_LEAVES = frozenset((Cel, JmesPath, Constant))
_HOLDERS = (Struct, tuple, list, dict)


def walk(root: Tree) -> Iterator[tuple[Struct, Origin]]:
    """Yield each node, parents first, with its origin or else the nearest one above it.

    An expression is a leaf: `cel_nodes` and `jmespath_nodes` go into its syntax.
    """
    pending = [(root, Origin())]
    while pending:
        part, origin = pending.pop()
        if isinstance(part, Struct):
            own = getattr(part, "origin", None)
            origin = own if own and own.subject else origin
            yield part, origin
        pending += [(inner, origin) for inner in reversed(parts_of(part))]


def parts_of(part: Tree) -> list[Tree]:
    """The nodes and collections that stand directly in a node or a collection."""
    values: tuple[object, ...] | list[object] = ()
    if isinstance(part, tuple | list):
        values = part
    elif isinstance(part, dict):
        values = list(part.values())
    elif isinstance(part, Struct) and type(part) not in _LEAVES:
        values = astuple(part)
    return [each for each in values if isinstance(each, _HOLDERS) and type(each) is not Origin]


def find(root: Tree, kind: type[_Kind]) -> Iterator[_Kind]:
    """The nodes of one class, in the order of `walk`. Lowering uses this, so it spends no time on origins."""
    pending = [root]
    while pending:
        part = pending.pop()
        if isinstance(part, kind):
            yield part
        pending += reversed(parts_of(part))


def cel_nodes(root: Tree) -> Iterator[tuple[cel.Node, Origin]]:
    """Each node of each CEL expression, with the expression's origin."""
    for expression, origin in walk(root):
        if isinstance(expression, Cel):
            yield from ((node, origin) for node in cel.walk(expression.tree))


def jmespath_nodes(root: Tree) -> Iterator[tuple[jmespath.Node, Origin]]:
    """Each node of each query and template, with its origin. Plain text comes as a Literal."""
    for expression, origin in walk(root):
        if isinstance(expression, JmesPath):
            yield from ((node, origin) for node in jmespath.walk(expression.tree))
