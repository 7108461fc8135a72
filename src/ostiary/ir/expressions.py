"""The leaves of a rule. Each language keeps its own tree, since their errors and nulls do not mix."""

from ostiary.ir.node import Node
from ostiary.lang.cel.environment import Environment
from ostiary.lang.jmespath import tree as jmespath
from ostiary.model.errors import Origin
from ostiary.model.values import Json


class Constant(Node, frozen=True):
    value: Json


class Cel(Node, frozen=True):
    """A CEL expression that has passed the checker."""

    source: str
    environment: Environment
    origin: Origin = Origin()


class JmesPath(Node, frozen=True):
    """A query, or a value with `{{ }}` variables in it."""

    tree: jmespath.Node
    origin: Origin = Origin()
