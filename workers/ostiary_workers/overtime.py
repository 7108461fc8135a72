"""The results of a policy that was stopped for running too long."""

from typing import NamedTuple

from ostiary.engine.active_rule import RoutedRule
from ostiary.engine.matching import matches
from ostiary.engine.results import gave_up
from ostiary.engine.route_rules import RouteRules
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.lookups import FactNeeded
from ostiary.model.result import Action, PolicyRef, Result


class StoppedPolicy(NamedTuple):
    policy: PolicyRef
    seconds: float  # that it had run
    errors: list[Result]


def errors_of(policy: PolicyRef, rules: RouteRules, context: Context) -> list[Result]:
    """One error for each thing that the policy's matching rules do: deny, warn or audit."""
    errors: dict[Action, Result] = {}
    for routed in rules.all:
        if routed.policy == policy and _may_match(routed, context):
            error = gave_up(routed.active, context, f"timed out: {policy} ran too long")
            errors.setdefault(error.actions, error)
    return list(errors.values())


def _may_match(routed: RoutedRule, context: Context) -> bool:
    try:
        return matches(routed.residual, context)
    except (EvalError, FactNeeded):
        return True
