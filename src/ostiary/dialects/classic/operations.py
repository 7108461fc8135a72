"""Finds the operations that a rule's preconditions ask for by name."""

from collections.abc import Sequence

from ostiary.analysis.walk import find
from ostiary.ir.bindings import Binding
from ostiary.ir.comparisons import Compare, Comparisons
from ostiary.ir.context import ContextEntry
from ostiary.ir.expressions import JmesPath
from ostiary.lang.comparisons import NEGATED, OPERATORS
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.tree import Node
from ostiary.model.request import OPERATIONS

_OPERATION = tree.Chain(tree.Name("request"), tree.Field(tree.Literal("operation")))


def asked_operations(context: Sequence[Binding], conditions: Comparisons) -> set[str]:
    """Those that a precondition compares `request.operation` with, other than to rule them out."""
    entries = (each.value for each in context if isinstance(each.value, ContextEntry))
    variables = {
        each.name: [] if each.looks_up else [query.tree for query in find(each, JmesPath)] for each in entries
    }
    return {
        name
        for condition in conditions.any + conditions.all
        for name in OPERATIONS
        if _asks_for(condition, name, variables)
    }


def _asks_for(condition: Compare, name: str, variables: dict[str, list[Node]]) -> bool:
    sides = condition.key.tree, condition.value.tree
    key, value = (_parts(side, variables) for side in sides)
    if _OPERATION not in key + value:
        return False
    ruled_out = [
        side
        for part in key + value
        if isinstance(part, tree.Compare) and part.operator == "ne"
        for side in (part.left, part.right)
    ]
    named = [
        part
        for part in key + value
        if isinstance(part, tree.Literal) and part.value != "*" and OPERATORS["AnyIn"](name, part.value)
    ]
    # `NotEquals`, a `!=` and a comparison with false each turn the sense round.
    negated = (condition.operator in NEGATED) ^ (tree.Literal(False) in sides)
    return any((part in ruled_out) == negated for part in named)


def _parts(node: Node, variables: dict[str, list[Node]]) -> list[Node]:
    """Every node of an expression, and of the variables that it reads."""
    parts, unread = list(tree.walk(node)), dict(variables)
    for part in parts:
        if isinstance(part, tree.Name):
            parts += [inner for each in unread.pop(part.name, ()) for inner in tree.walk(each)]
    return parts
