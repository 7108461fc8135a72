"""The parts of a classic rule that are in CEL: `validate.cel` and `celPreconditions`."""

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import (
    REQUEST_NAMES,
    read_audit_annotations,
    read_conditions,
    read_variables,
)
from ostiary.dialects.admission.params import read_params
from ostiary.dialects.admission.validations import read_validations
from ostiary.dialects.classic.validate import validation
from ostiary.ir.effects import Condition
from ostiary.ir.match import Match
from ostiary.ir.policy import Rule
from ostiary.lang.cel.environment import KUBERNETES, Environment
from ostiary.model.fields import Field


def read_cel_preconditions(rule: Field) -> tuple[Condition, ...]:
    return read_conditions(rule["celPreconditions"], Environment(REQUEST_NAMES, KUBERNETES))


def read_cel_rule(spec: Field, rule: Field, match: Match) -> Rule:
    name, validate = rule["name"].text(), rule["validate"]
    cel = validate["cel"].only(
        "expressions", "variables", "paramKind", "paramRef", "auditAnnotations", "generate"
    )
    params = read_params(cel["paramKind"], cel["paramRef"])
    names = REQUEST_NAMES | {"params"} if params else REQUEST_NAMES
    variables, environment = read_variables(cel["variables"], Environment(names, KUBERNETES))
    expressions = cel["expressions"] if cel["auditAnnotations"].value else cel["expressions"].required()
    worded = [
        item.mapping() | {"message": item["message"].text() or validate["message"].text()}
        for item in expressions
    ]
    checks = read_validations(Field(cel.document, expressions.path, worded), environment)
    compiled = Rule(
        name, match, validation(spec, validate, checks, f"Validation rule '{name}' passed."), variables
    )
    return replace(
        compiled,
        conditions=read_conditions(rule["celPreconditions"], environment),
        for_each=params,
        audit_annotations=read_audit_annotations(cel["auditAnnotations"], environment),
    )
