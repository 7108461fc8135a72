"""Reads the fields that hold CEL: single expressions, variables, conditions and audit annotations."""

from functools import lru_cache

from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding, Condition
from ostiary.ir.expressions import Cel
from ostiary.ir.inputs import AnnotationText
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import Environment
from ostiary.lang.precompiled import PRECOMPILED
from ostiary.model.errors import Origin

REQUEST_NAMES = frozenset({"object", "oldObject", "request", "namespaceObject"})

_MAX_CONDITIONS = 64


def checked(source: str, environment: Environment, origin: Origin, *gives: str, quoted: bool = False) -> Cel:
    """Make an expression's node, or raise SourceError. `gives` names the CEL types that it may have."""
    environment = _interned(environment)
    program = compile_cel(source, environment, gives=gives)
    expression = Cel(source, environment, program.reads or frozenset(), origin, quoted)
    PRECOMPILED[expression] = program
    return expression


def read_expression(field: Field, environment: Environment, *gives: str, quoted: bool = False) -> Cel:
    with field.compiling():
        return checked(field.required().text(), environment, field.origin, *gives, quoted=quoted)


def read_variables(field: Field, environment: Environment) -> tuple[tuple[Binding, ...], Environment]:
    """Return the variables, each seeing those before it, and the environment that has them all."""
    bindings = []
    for item in field:
        name = item.only("name", "expression")["name"].required().text()
        value = read_expression(item["expression"], environment)
        bindings.append(Binding(f"variables.{name}", value, value.origin))
        environment = environment.with_names([f"variables.{name}"])
    return tuple(bindings), environment


def read_conditions(
    field: Field,
    environment: Environment,
    *,
    skip_on_error: bool = False,
    names_required: bool = True,
    quoted: bool = False,
) -> tuple[Condition, ...]:
    """Read matchConditions. Under `failurePolicy: Ignore`, one that fails to evaluate skips the policy."""
    conditions = []
    for item in field:
        written = item.only("name", "expression")["name"]
        name = (written.required() if names_required else written).text()
        test = read_expression(item["expression"], environment, "bool", quoted=quoted)
        conditions.append(Condition(name, test, item.origin, on_error=False if skip_on_error else None))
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
        annotations[key] = Binding(key, AnnotationText(key, value), value.origin)
    return tuple(annotations.values())


@lru_cache(maxsize=256)
def _interned(environment: Environment) -> Environment:
    """Every expression keeps its environment, and most are equal."""
    return environment
