"""The parts of a classic rule that are in CEL: `validate.cel` and `celPreconditions`."""

from msgspec.structs import replace

from ostiary.analysis.walk import Tree, find
from ostiary.dialects.admission.expressions import (
    REQUEST_NAMES,
    read_audit_annotations,
    read_conditions,
    read_variables,
)
from ostiary.dialects.admission.params import read_params
from ostiary.dialects.admission.validations import read_validations
from ostiary.dialects.classic.validate import validation
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding, Condition
from ostiary.ir.expressions import Cel
from ostiary.ir.inputs import NamespaceOrName
from ostiary.ir.match import Match
from ostiary.ir.policy import Rule
from ostiary.ir.validations import Holds
from ostiary.lang.cel.environment import KUBERNETES, Environment


def read_cel_preconditions(rule: Field) -> tuple[Condition, ...]:
    return read_conditions(rule["celPreconditions"], Environment(REQUEST_NAMES, KUBERNETES))


def read_cel_rule(spec: Field, rule: Field, match: Match) -> Rule:
    name, validate = rule["name"].text(), rule["validate"]
    cel = validate["cel"].only(
        "expressions", "variables", "paramKind", "paramRef", "auditAnnotations", "generate"
    )
    cel["generate"].flag()  # The screen serves its purpose, asked for or not.
    params = read_params(cel["paramKind"], cel["paramRef"])
    names = REQUEST_NAMES | {"params"} if params else REQUEST_NAMES
    variables, environment = read_variables(cel["variables"], Environment(names, KUBERNETES))
    expressions = cel["expressions"] if cel["auditAnnotations"].value else cel["expressions"].required()
    worded = [
        item.mapping() | {"message": item["message"].text() or validate["message"].text()}
        for item in expressions
    ]
    # Kyverno reports an expression's error as a failure, whatever the failurePolicy.
    checks = [
        replace(check, error_fails=True)
        for check in read_validations(expressions.holding(worded), environment)
    ]
    preconditions = read_conditions(rule["celPreconditions"], environment)
    annotations = read_audit_annotations(cel["auditAnnotations"], environment)
    return Rule(
        name,
        match,
        validation(
            spec, validate, [*map(_error_check, preconditions), *checks], f"Validation rule '{name}' passed."
        ),
        _namespace_binding((variables, checks, preconditions, annotations)) + variables,
        tuple(replace(each, on_error=True) for each in preconditions),
        params,
        annotations,
    )


def _error_check(condition: Condition) -> Holds:
    """A precondition's error lets the rule go on to this check, where it is a failure too."""
    assert isinstance(condition.test, Cel)
    return Holds(condition.test, error_fails=True, origin=condition.origin)


def _namespace_binding(parts: Tree) -> tuple[Binding, ...]:
    """Offline, a Namespace that no file holds still has its name."""
    if not any("namespaceObject" in each.reads for each in find(parts, Cel)):
        return ()
    return (Binding("namespaceObject", NamespaceOrName()),)
