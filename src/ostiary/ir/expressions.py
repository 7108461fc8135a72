"""The leaves of a rule. Each language keeps its own tree, since their errors and nulls do not mix."""

from typing import TYPE_CHECKING

from ostiary.ir.node import Node
from ostiary.lang.cel.environment import Environment
from ostiary.lang.jmespath import tree as jmespath
from ostiary.model.errors import Origin
from ostiary.model.values import Json

if TYPE_CHECKING:
    from ostiary.lang.cel import tree as cel


class Constant(Node, frozen=True):
    value: Json


class Cel(Node, frozen=True, weakref=True):
    """A CEL expression that has passed the checker."""

    source: str
    environment: Environment
    reads: frozenset[str]  # the scope names in it
    origin: Origin = Origin()
    quoted: bool = False  # its errors quote it, as the API server's do

    @property
    def tree(self) -> "cel.Node":
        """Parsed on demand, since a tree takes far more memory than its text."""
        from ostiary.lang.cel.parser import parse

        return parse(self.source)


class JmesPath(Node, frozen=True):
    """A query, or a value with `{{ }}` variables in it."""

    tree: jmespath.Node
    origin: Origin = Origin()
