"""The functions that expressions call, in any of the languages."""

from collections.abc import Iterator

from ostiary.analysis.walk import Tree, cel_nodes, find, jmespath_nodes
from ostiary.ir.validations import Violations
from ostiary.lang.cel import tree as cel
from ostiary.lang.jmespath import tree as jmespath
from ostiary.model.errors import Origin


def calls(root: Tree) -> Iterator[tuple[str, Origin]]:
    """Each function's name, with the origin of the expression that calls it."""
    for node, origin in cel_nodes(root):
        if isinstance(node, cel.Call):
            yield called_name(node), origin
    for query, origin in jmespath_nodes(root):
        if isinstance(query, jmespath.Call):
            yield query.name, origin
    for check in find(root, Violations):
        yield from ((name, check.origin) for name in _rego_calls(tuple(check.trees)))


def called_name(call: cel.Call) -> str:
    """`size`, `time.now`, `object.spec.containers.all`; for a method of anything but a name, `.all`."""
    return call.name if call.target is None else f"{cel.dotted_name(call.target) or ''}.{call.name}"


def _rego_calls(node: object) -> Iterator[str]:
    from ostiary.lang.rego import tree as rego

    if isinstance(node, rego.Call):
        yield ".".join(node.name)
    for child in rego.children(node):
        yield from _rego_calls(child)
