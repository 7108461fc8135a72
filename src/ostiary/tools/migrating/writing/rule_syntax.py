"""Questions about a classic rule's expressions, answered from their syntax trees."""

from collections.abc import Iterator

from ostiary.backends.cel.text import syntax as cel_syntax
from ostiary.dialects.classic.expressions import expressions_in
from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.tree import Node


def nodes_in(field: Field) -> Iterator[Node]:
    return (part for _, node in expressions_in(field) for part in tree.walk(node))


def names_read(field: Field) -> set[str]:
    return {node.name for node in nodes_in(field) if isinstance(node, tree.Name)}


def reads_operation(node: Node) -> bool:
    return any(map(_is_operation, tree.walk(node)))


def _is_operation(node: Node) -> bool:
    if isinstance(node, tree.Chain):
        is_request = isinstance(node.left, tree.Name) and node.left.name == "request"
        return is_request and node.right == tree.Field(tree.Literal("operation"))
    return isinstance(node, tree.Name) and node.name == "request.operation"


def tests_operation(rule: Field) -> bool:
    """Tell whether any of the rule's JMESPath or CEL reads the request's operation."""
    in_cel = cel_syntax.nodes_below([rule["celPreconditions"].value, rule["validate"]["cel"].value])
    return any(map(_is_operation, nodes_in(rule))) or any(map(cel_syntax.is_operation, in_cel))


def calls(field: Field, function: str) -> bool:
    return any(isinstance(node, tree.Call) and node.name == function for node in nodes_in(field))
