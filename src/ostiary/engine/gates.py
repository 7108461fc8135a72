"""What stands between a matching rule and its effect: conditions and exceptions."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.backends.python.cache import code_of
from ostiary.backends.python.compiled import CompiledCondition
from ostiary.engine.matching import matches
from ostiary.ir.policy import PolicyException
from ostiary.lang.scope import Scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json, describe_type


def unmet_condition(conditions: Sequence[CompiledCondition], scope: Scope) -> CompiledCondition | None:
    """Return the first false condition. An error is raised only if none is false."""
    held: EvalError | None = None
    for condition in conditions:
        try:
            value = condition.test.run(scope)
        except EvalError as error:
            held = held or error.detached()
            continue
        if value is False:
            return condition
        if value is not True:
            held = held or EvalError(
                f"condition {condition.name} gave {describe_type(value)}, not true or false"
            )
    if held is not None:
        raise held.detached()
    return None


def matching_exceptions(exceptions: Sequence[PolicyException], scope: Scope) -> list[PolicyException]:
    """Return the exceptions in force for this request. One whose condition errs exempts nothing.

    They have a budget apart from the rule's, so that none can make it refuse what it would allow.
    """
    budget = scope.context.budget
    try:
        selected = [exception for exception in exceptions if _selects(exception, scope)]
        return [exception for exception in selected if failed_control(exception, scope) is None]
    except (EvalError, BudgetExceeded):
        return []
    finally:
        scope.context.budget = budget


def first_refusal(exceptions: Sequence[PolicyException], scope: Scope) -> Finding | None:
    """Say why an exception that is meant for this request was not granted."""
    guarded = (exception for exception in exceptions if exception.controls)
    for exception in sorted(guarded, key=lambda each: (each.ref.namespace, each.ref.name)):
        if _selects(exception, scope) and (finding := failed_control(exception, scope)):
            return replace(finding, properties={"exceptions": exception.ref.name})
    return None


def failed_control(exception: PolicyException, scope: Scope) -> Finding | None:
    for control in code_of(exception).checks:
        try:
            if (value := control.test.run(scope)) is not True:
                return control.report(scope, value)[0]
        except EvalError as error:
            return Finding(Status.ERROR, f"policy exception {exception.ref.key}: {error}")
    return None


def _selects(exception: PolicyException, scope: Scope) -> bool:
    if exception.expires is not None and exception.expires <= scope.context.now:
        return False
    try:
        if not matches(exception.match, scope.context):
            return False
        code = code_of(exception)
        return not unmet_condition(code.conditions, scope.bind(code.layers))
    except EvalError:
        if exception.error_voids_all:
            raise
        return False


def joined_grants(exceptions: Sequence[PolicyException]) -> dict[str, list[Json]]:
    grants: dict[str, list[Json]] = {}
    for exception in exceptions:
        for key, values in exception.grants.items():
            grants[key] = grants.get(key, []) + values
    return grants
