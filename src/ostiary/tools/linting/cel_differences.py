"""Finds the parts of a CEL policy about Pods that Kyverno does not carry over to their controllers."""

from collections.abc import Iterator

from ostiary.documents.fields import Field
from ostiary.ir.policy import Policy
from ostiary.lang.cel.tree import Call, Index, Literal, Name, Node, ObjectLiteral, Select, dotted_name, walk
from ostiary.tools.linting.expressions import expressions_in

_OBJECTS = ("object", "oldObject")
_REWRITTEN = [(name, part) for name in _OBJECTS for part in ("spec", "metadata")]


def in_cel_policy(policy: Policy, spec: Field) -> Iterator[tuple[str, Field]]:
    """Yield rows of the table of differences, each with a field that it is about."""
    if all(rule.generated_from is None for rule in policy.rules):
        return
    for mutation in spec["mutations"]:
        if mutation["jsonPatch"]:
            yield "autogen-json-patch", mutation["jsonPatch"]
        for expression in expressions_in(mutation["applyConfiguration"]):
            if any(map(_sets_metadata, walk(expression.tree))):
                yield "autogen-metadata", expression.field
    for expression in expressions_in(spec):
        is_rewritten = not (expression.variable and spec["mutations"])
        if is_rewritten and any(map(_misleads_a_textual_rewrite, walk(expression.tree))):
            yield "autogen-spelling", expression.field
        reads = {path[1:] for path in map(_path, walk(expression.tree)) if path and path[0] in _OBJECTS}
        if not is_rewritten:
            if reads & {("spec",), ("metadata",)}:
                yield "autogen-variables", expression.field
        elif reads & {("metadata", "name"), ("metadata", "namespace")}:
            yield "autogen-object-namespace", expression.field


def _misleads_a_textual_rewrite(node: Node) -> bool:
    """Kyverno replaces the text `object.spec` wherever it stands, and no other spelling of it."""
    if isinstance(node, Literal):
        return isinstance(node.value, str) and any(".".join(each) in node.value for each in _REWRITTEN)
    return _path(node) in _REWRITTEN and dotted_name(node) is None


def _sets_metadata(node: Node) -> bool:
    if not isinstance(node, ObjectLiteral):
        return False
    keys = (entry.key.value for entry in node.entries if isinstance(entry.key, Literal))
    return node.type_name == "Object" and "metadata" in keys


def _path(node: Node) -> tuple[str, ...]:
    """The name and the keys of `a.b`, `a.?b`, `a['b']` or `dyn(a).b`; nothing for any other expression."""
    match node:
        case Name():
            return (node.name,)
        case Call(target=None, name="dyn", arguments=(inner,)):
            return _path(inner)
        case Select(operand=operand, field=key) | Index(operand=operand, key=Literal(value=str(key))):
            return (*start, key) if (start := _path(operand)) else ()
    return ()
