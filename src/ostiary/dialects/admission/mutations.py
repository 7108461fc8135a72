"""JSONPatch and ApplyConfiguration mutations, as steps."""

from collections.abc import Iterator

from ostiary.backends.python.compiled import CompiledEdit as Step
from ostiary.dialects.admission.apply_configuration import apply_configuration
from ostiary.dialects.admission.expressions import read_expression
from ostiary.documents.fields import Field
from ostiary.lang.cel import tree
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.parser import parse
from ostiary.lang.cel.values import to_json, type_name
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.patch import FailedTest, MissingPath, apply_patch
from ostiary.model.values import Json

_BODIES = {"ApplyConfiguration": "applyConfiguration", "JSONPatch": "jsonPatch"}
_FORMS = {
    "ApplyConfiguration": "Object{metadata: Object.metadata{labels: {'team': 'shop'}}}",
    "JSONPatch": "[JSONPatch{op: 'add', path: '/metadata/labels/team', value: 'shop'}]",
}


def read_mutations(
    field: Field, environment: Environment, *, replace_atomic: bool = False
) -> tuple[Step, ...]:
    """With `replace_atomic`, an ApplyConfiguration may replace what cannot be merged."""
    return tuple(_read_mutation(item, environment, replace_atomic) for item in field.required())


def reinvokes(spec: Field) -> bool:
    return spec["reinvocationPolicy"].choice(("Never", "IfNeeded")) == "IfNeeded"


def _read_mutation(item: Field, environment: Environment, replace_atomic: bool) -> Step:
    patch_type = item.only("patchType", *_BODIES.values())["patchType"].required().choice(_BODIES)
    body = _BODIES[patch_type]
    for other in _BODIES.values():
        if other != body and item[other]:
            raise item[other].error(
                f"does not go with patchType {patch_type}; write {body}, or change the type"
            )
    expression = item[body].required().only("expression")["expression"]
    is_patch = patch_type == "JSONPatch"
    program = read_expression(expression, environment, "list" if is_patch else "map")
    if any(isinstance(part, tree.MapLiteral) for part in _outcomes(parse(program.source))):
        # Kubernetes refuses it too, and autogen could not point it at a Pod template.
        raise expression.error(f"gives a plain map; write it as {_FORMS[patch_type]}")

    def apply(scope: Scope, subject: Json) -> Json:
        value = to_json(program.run(scope))
        if is_patch and isinstance(value, list):
            return _patched(subject, value)
        if not is_patch and isinstance(value, dict):
            return apply_configuration(subject, value, replace_atomic)
        wanted = "a list of JSONPatch{...}" if is_patch else "an Object{...}"
        raise EvalError(f"{body}.expression must give {wanted}, not {type_name(value)}")

    return Step(apply, program.source, expression.origin)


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


def _patched(subject: Json, operations: list[Json]) -> Json:
    """Patch as the API server does, where a `test` that fails cancels the patch and is no error."""
    edited = subject
    try:
        for operation in operations:
            edited = _operated(edited, operation)
    except FailedTest:
        return subject
    return edited


def _operated(subject: Json, operation: Json) -> Json:
    try:
        return apply_patch(subject, (operation,), from_end=True)
    except MissingPath as missing:
        # The API server's library lets `replace` set an absent field, and policies rely on it.
        last = operation["path"].rpartition("/")[2]
        if operation["op"] != "replace" or last == "-" or last.removeprefix("-").isdigit():
            raise
        try:
            return apply_patch(subject, (operation | {"op": "add"},), from_end=True)
        except MissingPath:
            raise missing from None
