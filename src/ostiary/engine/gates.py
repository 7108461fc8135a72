"""What stands between a matching rule and its effect: conditions and exceptions."""

from collections.abc import Sequence

from ostiary.engine.active_rule import ActiveException
from ostiary.engine.matching import matches
from ostiary.ir.effects import Condition
from ostiary.ir.policy import PolicyException
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.values import Json, describe_type


def unmet_condition(conditions: Sequence[Condition], scope: Scope) -> Condition | None:
    """Return the first false condition. An error is raised only if none is false."""
    held: EvalError | None = None
    for condition in conditions:
        try:
            value = condition.test.run(scope)
        except EvalError as error:
            held = held or error
            continue
        if value is False:
            return condition
        if value is not True:
            held = held or EvalError(
                f"condition {condition.name} gave {describe_type(value)}, not true or false"
            )
    if held is not None:
        raise held
    return None


def matching_exceptions(exceptions: Sequence[ActiveException], scope: Scope) -> list[PolicyException]:
    """Return the exceptions in force for this request. One whose condition errs exempts nothing."""
    found = []
    for active in exceptions:
        exception = active.exception
        if exception.expires is not None and exception.expires <= scope.context.now:
            continue
        try:
            if matches(exception.match, scope.context) and not unmet_condition(
                exception.conditions, scope.bind(active.layers)
            ):
                found.append(exception)
        except EvalError:
            continue
    return found


def joined_grants(exceptions: Sequence[PolicyException]) -> dict[str, list[Json]]:
    grants: dict[str, list[Json]] = {}
    for exception in exceptions:
        for key, values in exception.grants.items():
            grants[key] = grants.get(key, []) + values
    return grants
