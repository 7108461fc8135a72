"""Conditions that set two values side by side, and their `any` and `all`."""

from msgspec import Struct

from ostiary.ir.expressions import JmesPath
from ostiary.ir.node import Node
from ostiary.lang.jmespath import tree
from ostiary.model.errors import Origin
from ostiary.model.wildcard import Wild

# An `any` with nothing in it never holds. One false comparison, with this source, stands for it.
EMPTY_ANY = "any: []"


class Compare(Struct, frozen=True):
    """Holds when the operator, one of `lang.comparisons.OPERATORS`, holds between the key and the value."""

    key: JmesPath
    operator: str
    value: JmesPath
    source: str  # as an explanation shows it
    message: JmesPath | None = None
    wild: Wild = Wild()
    quoted: tuple[tree.Node, tree.Node] | None = (
        None  # the sides, if one mixes the requester's text with patterns
    )
    origin: Origin = Origin()

    @property
    def operands(self) -> tuple[tree.Node, tree.Node]:
        """The sides as they are evaluated."""
        return self.quoted or (self.key.tree, self.value.tree)


class Comparisons(Node, frozen=True):
    """True when one of `any`, if there are any, and each of `all` holds.

    An error in `all` counts even when `any` is false. With `all_first`, a false `all` settles the matter.
    """

    any: tuple[Compare, ...] = ()
    all: tuple[Compare, ...] = ()
    all_first: bool = False
    origin: Origin = Origin()

    def __bool__(self) -> bool:
        return bool(self.any or self.all)
