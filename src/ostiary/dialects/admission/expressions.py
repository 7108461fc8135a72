"""Compiles the fields that hold CEL: single expressions, variables, conditions and audit annotations."""

from collections.abc import Iterator

from msgspec.structs import replace

from ostiary.documents.fields import Field
from ostiary.ir.bindings import Condition
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.values import type_name
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

REQUEST_NAMES = frozenset({"object", "oldObject", "request", "namespaceObject"})
EXPRESSION_KEYS = ("expression", "messageExpression", "valueExpression")

_MAX_CONDITIONS = 64


def read_expression(field: Field, environment: Environment, *gives: str) -> Program:
    """Compile a required field. `gives` names the CEL types that it may have."""
    with field.compiling():
        return compile_cel(field.required().text(), environment, gives=gives)


def read_variables(field: Field, environment: Environment) -> tuple[tuple[Binding, ...], Environment]:
    """Return the variables, each seeing those before it, and the environment that has them all."""
    bindings = []
    for item in field:
        name = item.only("name", "expression")["name"].required().text()
        bindings.append(Binding(f"variables.{name}", read_expression(item["expression"], environment)))
        environment = environment.with_names([f"variables.{name}"])
    return tuple(bindings), environment


def read_conditions(
    field: Field, environment: Environment, *, skip_on_error: bool = False, names_required: bool = True
) -> tuple[Condition, ...]:
    """Read matchConditions. Under `failurePolicy: Ignore`, one that fails to evaluate skips the policy."""
    conditions = []
    for item in field:
        written = item.only("name", "expression")["name"]
        name = (written.required() if names_required else written).text()
        test = read_expression(item["expression"], environment, "bool")
        conditions.append(Condition(name, _false_on_error(test) if skip_on_error else test, item.origin))
    if len(conditions) > _MAX_CONDITIONS:
        raise field.error(
            f"has {len(conditions)} conditions; join some with &&, for at most {_MAX_CONDITIONS}"
        )
    return tuple(conditions)


def read_audit_annotations(field: Field, environment: Environment) -> tuple[Binding, ...]:
    """Each binding gives a string, or None to leave its annotation out."""
    annotations: dict[str, Binding] = {}
    for item in field:
        key = item.only("key", "valueExpression")["key"].required().text()
        if key in annotations:
            raise item["key"].error(f'"{key}" is used twice; rename one')
        value = read_expression(item["valueExpression"], environment, "string", "null_type")
        annotations[key] = Binding(key, _annotation(key, value))
    return tuple(annotations.values())


def expression_fields(field: Field) -> Iterator[Field]:
    """Yield every field below this one that holds CEL, in the order written."""
    if isinstance(field.value, list):
        for item in field:
            yield from expression_fields(item)
    elif isinstance(field.value, dict):
        for key, value in field.value.items():
            if key in EXPRESSION_KEYS and isinstance(value, str):
                if value:
                    yield field[key]
            elif key != "matchLabels":
                yield from expression_fields(field[key])


def quoting_errors(program: Program) -> Program:
    """Word a program's errors as the API server does."""
    run = program.run

    def quoted(scope: Scope) -> Json:
        try:
            return run(scope)
        except EvalError as error:
            raise EvalError(f"expression '{program.source}' resulted in error: {error}") from None

    return replace(program, run=quoted)


def _false_on_error(program: Program) -> Program:
    run = program.run

    def tolerant(scope: Scope) -> Json:
        try:
            return run(scope)
        except EvalError:
            return False

    return replace(program, run=tolerant)


def _annotation(key: str, program: Program) -> Program:
    def annotate(scope: Scope) -> str | None:
        value = program.run(scope)
        if value is not None and not isinstance(value, str):
            raise EvalError(f"the audit annotation {key} must be a string or null, not {type_name(value)}")
        return (value or "").strip() or None

    return replace(program, run=annotate)
