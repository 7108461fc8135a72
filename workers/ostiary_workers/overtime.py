"""The results of a policy that was stopped for running too long."""

from ostiary.engine.matching import matches
from ostiary.engine.rule_run import RuleRun
from ostiary.engine.sieve import RoutedRule
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.summary import Phase
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.lookups import FactNeeded
from ostiary.model.result import PolicyRef, Result, Status


def errors_of(policy: PolicyRef, snapshot: Snapshot, phase: Phase, context: Context) -> list[Result]:
    """One error for each thing that the policy's matching rules do: deny, warn or audit."""
    cause = BudgetExceeded(f"timed out: {policy} ran too long")
    scope, errors = root_scope(context), {}
    for routed in snapshot.routed(phase, context.request.route):
        if routed.policy == policy and _may_match(routed, context):
            error = RuleRun(routed.active, phase, scope, {}).gave_up(cause)
            if error.actions not in errors:
                errors[error.actions] = error
                routed.tally.count(Status.ERROR)
    return list(errors.values())


def _may_match(routed: RoutedRule, context: Context) -> bool:
    try:
        return matches(routed.residual, context)
    except (EvalError, FactNeeded):
        return True
