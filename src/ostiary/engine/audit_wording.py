"""Words a fault that is only audited from what the fast path found, so that its rule does not run again."""

from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.redaction import has_secrets_in_sight
from ostiary.engine.results import ResultMaker
from ostiary.ir.effects import Validate
from ostiary.ir.summary import is_only_audited
from ostiary.lang.scope import Scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.lookups import FactNeeded
from ostiary.model.result import Finding, Result, Status


class AuditWording:
    """For one rule. The result of a check whose words never vary is made once."""

    __slots__ = ("_active", "_fixed")

    def __init__(self, active: ActiveRule) -> None:
        self._active = active
        self._fixed: dict[int, Result] = {}

    def error(self, error: EvalError, scope: Scope) -> Result | None:
        """Returns None if it takes a full run."""
        if self._active.rule.properties:
            return None
        return ResultMaker(self._active).result(Finding(Status.ERROR, str(error)), scope.context)

    def failure(self, place: int, value: object, scope: Scope) -> Result | None:
        """`value` is what the check at that place gave. Returns None if it takes a full run."""
        context = scope.context
        if place in self._fixed and not has_secrets_in_sight(context):
            return self._fixed[place]
        code = self._active.code
        if code.properties:
            return None
        check = code.checks[place]
        context.policy = self._active.policy.ref
        try:
            (finding,) = check.report(scope.bind(code.layers), value)
        except (Exception, BudgetExceeded, FactNeeded):
            return None
        result = ResultMaker(self._active).result(finding, context)
        if check.has_fixed_words and not has_secrets_in_sight(context):
            self._fixed[place] = result
        return result


def audit_wording(active: ActiveRule) -> AuditWording | None:
    """None unless a fault is one result that changes nothing in the response."""
    effect = active.rule.effect
    is_single = isinstance(effect, Validate) and effect.stop_at_first_failure
    return AuditWording(active) if is_single and is_only_audited(active.policy, active.rule) else None
