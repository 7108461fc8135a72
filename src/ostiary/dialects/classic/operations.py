"""Finds the operations that a rule's preconditions ask for by name."""

from ostiary.dialects.classic.conditions import Condition, read_conditions
from ostiary.dialects.classic.operators import NEGATED, OPERATORS
from ostiary.dialects.classic.provenance import variable_nodes
from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.tree import Node
from ostiary.model.request import OPERATIONS

_OPERATION = tree.Chain(tree.Name("request"), tree.Field(tree.Literal("operation")))


def asked_operations(rule: Field) -> set[str]:
    """Those that a precondition compares `request.operation` with, other than to rule them out."""
    variables = {entry["name"].text(): variable_nodes(entry) for entry in rule["context"]}
    conditions = read_conditions(rule["preconditions"])
    return {
        name
        for condition in conditions.any + conditions.all
        for name in OPERATIONS
        if _asks_for(condition, name, variables)
    }


def _asks_for(condition: Condition, name: str, variables: dict[str, list[Node]]) -> bool:
    key, value = (_parts(side, variables) for side in (condition.key, condition.value))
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
    negated = (condition.operator in NEGATED) ^ (tree.Literal(False) in (condition.key, condition.value))
    return any((part in ruled_out) == negated for part in named)


def _parts(node: Node, variables: dict[str, list[Node]]) -> list[Node]:
    """Every node of an expression, and of the variables that it reads."""
    parts, unread = list(tree.walk(node)), dict(variables)
    for part in parts:
        if isinstance(part, tree.Name):
            parts += [inner for each in unread.pop(part.name, ()) for inner in tree.walk(each)]
    return parts
