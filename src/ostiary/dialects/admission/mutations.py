"""Reads JSONPatch and ApplyConfiguration mutations."""

from collections.abc import Iterator

from ostiary.dialects.admission.expressions import read_expression
from ostiary.documents.fields import Field
from ostiary.ir.edits.patches import ApplyConfiguration, ComputedPatch
from ostiary.lang.cel import tree
from ostiary.lang.cel.environment import Environment

_BODIES = {"ApplyConfiguration": "applyConfiguration", "JSONPatch": "jsonPatch"}
_FORMS = {
    "ApplyConfiguration": "Object{metadata: Object.metadata{labels: {'team': 'shop'}}}",
    "JSONPatch": "[JSONPatch{op: 'add', path: '/metadata/labels/team', value: 'shop'}]",
}


def read_mutations(
    field: Field, environment: Environment, *, replace_atomic: bool = False
) -> tuple[ComputedPatch | ApplyConfiguration, ...]:
    """With `replace_atomic`, an ApplyConfiguration may replace what cannot be merged."""
    return tuple(_read_mutation(item, environment, replace_atomic) for item in field.required())


def reinvokes(spec: Field) -> bool:
    return spec["reinvocationPolicy"].choice(("Never", "IfNeeded")) == "IfNeeded"


def _read_mutation(
    item: Field, environment: Environment, replace_atomic: bool
) -> ComputedPatch | ApplyConfiguration:
    patch_type = item.only("patchType", *_BODIES.values())["patchType"].required().choice(_BODIES)
    body = _BODIES[patch_type]
    for other in _BODIES.values():
        if other != body and item[other]:
            raise item[other].error(
                f"does not go with patchType {patch_type}; write {body}, or change the type"
            )
    expression = item[body].required().only("expression")["expression"]
    is_patch = patch_type == "JSONPatch"
    value = read_expression(expression, environment, "list" if is_patch else "map")
    if any(isinstance(part, tree.MapLiteral) for part in _outcomes(value.tree)):
        # Kubernetes refuses it too, and autogen could not point it at a Pod template.
        raise expression.error(f"gives a plain map; write it as {_FORMS[patch_type]}")
    return ComputedPatch(value) if is_patch else ApplyConfiguration(value, replace_atomic)


def _outcomes(node: tree.Node) -> Iterator[tree.Node]:
    """The expressions that give a mutation its value, or the items of its list."""
    if isinstance(node, tree.Operation) and node.operator in ("?:", "+"):
        parts = node.operands[1:] if node.operator == "?:" else node.operands
    elif isinstance(node, tree.ListLiteral):
        parts = tree.children(node)
    elif isinstance(node, tree.Call) and node.name == "map":
        parts = node.arguments[-1:]
    else:
        yield node
        return
    for part in parts:
        yield from _outcomes(part)
