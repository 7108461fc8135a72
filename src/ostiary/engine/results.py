"""Makes results of what a rule found: with what each does to the request, and without secrets."""

from collections.abc import Sequence
from contextlib import suppress

from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.matching import matches
from ostiary.engine.outcomes import HARMLESS
from ostiary.engine.redaction import Redaction, may_leak
from ostiary.ir.effects import Mutate
from ostiary.ir.policy import PolicyException
from ostiary.ir.summary import validation_of
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.request import Request
from ostiary.model.result import Action, Finding, Result, Status

_FAIL = Status.FAIL  # Reading a member from its enum takes as long as a call.


class ResultMaker:
    """For one run of one rule. `actions` are those of a failure."""

    __slots__ = ("_active", "_overrides", "_redaction", "actions")

    def __init__(self, active: ActiveRule) -> None:
        self._active = active
        self._redaction: tuple[tuple[Request, int], Redaction] | None = None
        validation = validation_of(active.rule.effect)
        self._overrides = validation.overrides if validation else ()
        if validation:
            self.actions = validation.actions
        else:
            self.actions = Action.DENY if isinstance(active.rule.effect, Mutate) else Action.NONE

    def apply_overrides(self, context: Context) -> None:
        for override in self._overrides:
            if matches(override.match, context):
                self.actions = override.actions
                return

    def result(
        self,
        finding: Finding,
        context: Context,
        exceptions: Sequence[PolicyException] = (),
        annotations: dict[str, str] | None = None,
        properties: dict[str, str] | None = None,
    ) -> Result:
        policy = self._active.policy
        harmless = finding.status in HARMLESS
        result = Result(
            policy.ref,
            self._active.rule.name,
            finding.status,
            finding.message,
            policy.wording,
            self.actions if finding.status is _FAIL else self._actions_of(finding.status),
            finding.path,
            finding.reason,
            (properties or {}) | finding.properties,
            tuple(exception.ref for exception in exceptions) if harmless and exceptions else (),
            annotations or {},
            finding.plans,
            finding.fields,
        )
        if not may_leak(result, context):
            return result
        # Each one may decode every Secret in sight, and a rule may have a result for each of many objects.
        if self._redaction is None or self._redaction[0] != (context.request, len(context.answers)):
            redaction = Redaction(policy, context.request, context.answers)
            self._redaction = (context.request, len(context.answers)), redaction
        return self._redaction[1].result(result)

    def _actions_of(self, status: Status) -> Action:
        if status in HARMLESS:
            return Action.NONE
        if status is Status.WARN:
            return Action.WARN
        return self.actions if self._active.policy.fail_closed else Action.AUDIT


def gave_up(active: ActiveRule, context: Context, cause: str) -> Result:
    """The error of a rule that ran out of budget or time, and is not run again."""
    maker = ResultMaker(active)
    with suppress(EvalError):
        maker.apply_overrides(context)
    return maker.result(Finding(Status.ERROR, cause), context)


def is_notable(result: Result) -> bool:
    """False for a plain pass or skip, which is all that the fast path leaves out."""
    return result.status not in HARMLESS or bool(
        result.exceptions or result.audit_annotations or result.plans
    )
