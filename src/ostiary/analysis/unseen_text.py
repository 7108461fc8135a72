"""JMESPath that is known only at run time, and so may read and call anything."""

from ostiary.analysis.walk import Tree, find, jmespath_nodes
from ostiary.ir.context import Authored, ConfigMapLookup
from ostiary.lang.jmespath import tree as jmespath
from ostiary.lang.jmespath.templates import has_variables


def builds_queries(root: Tree) -> bool:
    """Tell whether a variable supplies a part of a query's syntax."""
    return any(isinstance(node, jmespath.Evaluate) for node, _ in jmespath_nodes(root))


def expands_templates(root: Tree) -> bool:
    """Tell whether a template that a ConfigMap or a context variable holds may be filled in."""
    written = (node for node, _ in jmespath_nodes(tuple(find(root, Authored))))
    holds_templates = any(find(root, ConfigMapLookup)) or any(
        isinstance(node, jmespath.Literal) and has_variables(node.value) for node in written
    )
    return holds_templates and any(isinstance(node, jmespath.Expand) for node, _ in jmespath_nodes(root))
