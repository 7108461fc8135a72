"""The engine's decision, in the plain terms that the API promises."""

from copy import deepcopy
from typing import Literal

from msgspec import Struct

from ostiary.model.result import Action
from ostiary.model.values import Json, JsonObject
from ostiary.tools.offline.admitter import Judgement
from ostiary.tools.offline.answers import generated_by


class RuleResult(Struct, frozen=True):
    """What one rule made of a request. A rule that does not match has none."""

    kind: str  # the policy's
    policy: str  # its name, or `namespace/name`
    rule: str  # empty where a policy is one rule; a binding's name for a native policy
    status: Literal["pass", "fail", "warn", "error", "skip"]
    message: str
    denies: bool  # false for a failure that is only audited or warned of


class AdmissionDecision(Struct, frozen=True):
    """What a cluster would answer. It is true when the request is allowed."""

    allowed: bool
    message: str  # the denial, as kubectl would show it
    warnings: list[str]
    results: list[RuleResult]
    object: Json  # after all mutations; None for a DELETE
    generated: list[JsonObject]  # what generate rules would create for it

    def __bool__(self) -> bool:
        """Or `assert policies.admit(pod)` could never fail."""
        return self.allowed


def decision_of(judgement: Judgement) -> AdmissionDecision:
    """Objects are copied, since they may share parts with the policies that wrote them."""
    decision = judgement.decision
    results = [
        RuleResult(
            result.policy.kind,
            result.policy.key,
            result.rule,
            answer.status_of(result).value,
            result.message,
            Action.DENY in result.actions,
        )
        for answer in judgement.answers
        for result in answer.results
    ]
    generated = [body for answer in judgement.answers for body in generated_by(answer.results)]
    return AdmissionDecision(
        decision.allowed,
        decision.message,
        list(decision.warnings),
        results,
        deepcopy(decision.object),
        deepcopy(generated),
    )
