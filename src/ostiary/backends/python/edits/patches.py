"""Compiles the edits that CEL expressions compute."""

from ostiary.backends.python.bindings import compile_bindings
from ostiary.backends.python.compiled import CompiledEdit
from ostiary.backends.python.expressions.cel import cel_program
from ostiary.backends.python.values.inputs import with_template_metadata
from ostiary.ir.edits.patches import (
    ApplyConfiguration,
    CelEdit,
    ComputedPatch,
    KeepingVariables,
    OnCompletedTemplate,
)
from ostiary.lang.apply_configuration import apply_configuration
from ostiary.lang.cel.values import to_json, type_name
from ostiary.lang.program import layer
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.patch import FailedTest, MissingPath, apply_patch
from ostiary.model.values import Json, JsonObject, dig


def compile_cel_edit(edit: CelEdit) -> CompiledEdit:
    match edit:
        case ComputedPatch():
            return _computed_patch(edit)
        case ApplyConfiguration():
            return _apply_configuration(edit)
        case KeepingVariables():
            return _keeping_variables(edit)
        case OnCompletedTemplate():
            return _on_completed_template(edit)


def _computed_patch(edit: ComputedPatch) -> CompiledEdit:
    program = cel_program(edit.operations)

    def apply(scope: Scope, subject: Json) -> Json:
        value = to_json(program.run(scope))
        if not isinstance(value, list):
            raise EvalError(
                f"jsonPatch.expression must give a list of JSONPatch{{...}}, not {type_name(value)}"
            )
        return _patched(subject, value)

    return apply


def _apply_configuration(edit: ApplyConfiguration) -> CompiledEdit:
    program = cel_program(edit.configuration)

    def apply(scope: Scope, subject: Json) -> Json:
        value = to_json(program.run(scope))
        if not isinstance(value, dict):
            raise EvalError(
                f"applyConfiguration.expression must give an Object{{...}}, not {type_name(value)}"
            )
        return apply_configuration(subject, value, edit.replace_atomic)

    return apply


def _keeping_variables(edit: KeepingVariables) -> CompiledEdit:
    """The steps become one, since between steps the engine computes every binding anew."""
    steps = [compile_cel_edit(each) for each in edit.edits]
    variables = compile_bindings(edit.variables)

    def apply(scope: Scope, subject: Json) -> Json:
        current = scope
        known: JsonObject = {}
        for step in steps:
            subject = step(current, subject)
            known = _computed(current) | known
            unread = layer(binding for binding in variables if binding.name not in known)
            current = scope.child(known | {"object": subject}).bind(unread)
        return subject

    return apply


def _computed(scope: Scope | None) -> JsonObject:
    """The variables that have been read, up to the scope that gave `object` its value."""
    found: JsonObject = {}
    while scope is not None and scope.pending:
        found = {name: value for name, value in scope.items() if name.startswith("variables.")} | found
        scope = scope.parent
    return found


def _on_completed_template(edit: OnCompletedTemplate) -> CompiledEdit:
    step, metadata = compile_cel_edit(edit.edit), (*edit.template, "metadata")

    def apply(scope: Scope, subject: Json) -> Json:
        completed = with_template_metadata(subject, edit.template)
        edited = step(scope, completed)
        if completed is subject or dig(edited, *metadata) != {}:
            return edited
        return apply_patch(edited, [{"op": "remove", "path": "/".join(("", *metadata))}])

    return apply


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
