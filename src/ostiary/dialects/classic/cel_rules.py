"""The parts of a classic rule that are in CEL: `validate.cel` and `celPreconditions`."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.backends.python.compiled import CompiledCheck as Check
from ostiary.dialects.admission.expressions import (
    REQUEST_NAMES,
    expression_fields,
    read_audit_annotations,
    read_conditions,
    read_variables,
)
from ostiary.dialects.admission.params import read_params
from ostiary.dialects.admission.validations import read_validations
from ostiary.dialects.classic.validate import validation
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Condition
from ostiary.ir.match import Match
from ostiary.ir.policy import Rule
from ostiary.lang.cel import tree
from ostiary.lang.cel.environment import KUBERNETES, Environment
from ostiary.lang.cel.parser import parse
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json


def names_in(expression: Field) -> set[str]:
    with expression.compiling():
        return {node.name for node in tree.walk(parse(expression.text())) if isinstance(node, tree.Name)}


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
    checks = list(
        map(_failing_on_error, read_validations(Field(cel.document, expressions.path, worded), environment))
    )
    preconditions = read_conditions(rule["celPreconditions"], environment)
    return Rule(
        name,
        match,
        validation(
            spec, validate, [*map(_error_check, preconditions), *checks], f"Validation rule '{name}' passed."
        ),
        _namespace_binding(rule) + variables,
        tuple(map(_true_on_error, preconditions)),
        params,
        read_audit_annotations(cel["auditAnnotations"], environment),
    )


def _failing_on_error(check: Check) -> Check:
    """Kyverno reports an expression's error as a failure, whatever the failurePolicy."""
    run = check.test.run

    def test(scope: Scope) -> Json:
        try:
            return run(scope)
        except EvalError as error:
            return Finding(Status.FAIL, str(error))

    def report(scope: Scope, value: Json) -> Sequence[Finding]:
        return (value,) if isinstance(value, Finding) else check.report(scope, value)

    return Check(replace(check.test, run=test), report, check.origin)


def _true_on_error(condition: Condition) -> Condition:
    """The rule goes on to `_error_check`, unless another precondition is false."""
    run = condition.test.run

    def test(scope: Scope) -> Json:
        try:
            return run(scope)
        except EvalError:
            return True

    return replace(condition, test=replace(condition.test, run=test, form=None))


def _error_check(condition: Condition) -> Check:
    """A precondition's error is a failure too. Any that gets here is true or an error."""
    return _failing_on_error(Check(condition.test, lambda _scope, _value: (), condition.origin))


def _namespace_binding(rule: Field) -> tuple[Binding, ...]:
    """Offline, a Namespace that no file holds still has its name."""

    def namespace(scope: Scope) -> Json:
        request = scope.context.request
        found = scope["namespaceObject"]
        return (
            {"metadata": {"name": request.namespace}} if found is None and request.route.namespaced else found
        )

    if not any("namespaceObject" in names_in(field) for field in expression_fields(rule)):
        return ()
    return (Binding("namespaceObject", Program(namespace, reads=frozenset({"namespaceObject"}))),)
