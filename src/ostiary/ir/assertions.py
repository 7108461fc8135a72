"""Assertion trees: the shape that a value must have, in which keys and leaves may be expressions over it."""

from typing import TypeAlias

from msgspec import Struct

from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.ir.node import Node
from ostiary.model.errors import Origin

# Reads the value at its place in the tree: JMESPath as the current value, and CEL as `object`.
TreeExpression: TypeAlias = JmesPath | Cel


class Branch(Struct, frozen=True):
    """One key of a tree: `~index.step->name`. The step is a field, which must be there, or an expression."""

    written: str
    step: str | TreeExpression
    expects: "AssertionTree"
    for_each: bool = False  # it is each item of a list, or each value of an object, that must fit
    index_name: str = ""  # beneath this key, the scope's name for that item's index or key
    value_name: str = ""  # and for the step's whole value


class Branches(Node, frozen=True):
    """All must hold. With none, the value only must not be null."""

    branches: tuple[Branch, ...]


class InOrder(Node, frozen=True):
    """A list of just this length, with a tree for each item."""

    items: "tuple[AssertionTree, ...]"


# A leaf gives the value that is expected.
AssertionTree: TypeAlias = Branches | InOrder | Constant | JmesPath | Cel


class Assertion(Struct, frozen=True):
    tree: AssertionTree
    label: str = ""  # what the paths in its failures start with, as in `all[0].check`
    message: JmesPath | None = None
    origin: Origin = Origin()


class Asserts(Node, frozen=True):
    """Holds if the subject fits one tree of `any`, or there is none, and every tree of `all`.

    It is a check, and as an expression it gives true or false.
    """

    subject: JmesPath
    any: tuple[Assertion, ...] = ()
    all: tuple[Assertion, ...] = ()
    message: JmesPath | None = None  # comes before those of the trees
    negated: bool = False  # as an expression, it gives the opposite
    origin: Origin = Origin()
