"""What is left of a policy while its enforcement is lifted."""

from msgspec.structs import replace

from ostiary.ir.effects import Mutate, Validate, VerifyImages
from ostiary.ir.policy import Policy, Rule
from ostiary.model.result import Action

_TIMEOUT_SECONDS = 2  # that a write waits for a gateway which does not answer


def unenforced(policy: Policy) -> Policy:
    """It neither denies, warns nor mutates, and blocks nothing in an outage. It still audits and generates."""
    return replace(
        policy,
        rules=tuple(_audited(rule) for rule in policy.rules if not isinstance(rule.effect, Mutate)),
        fail_closed=False,
        webhook=replace(policy.webhook, timeout_seconds=_TIMEOUT_SECONDS),
    )


def _audited(rule: Rule) -> Rule:
    match rule.effect:
        case Validate() as validation:
            return replace(rule, effect=_auditing(validation))
        case VerifyImages(validation) as images:
            return replace(rule, effect=replace(images, validate=_auditing(validation), pin=None))
    return rule


def _auditing(validation: Validate) -> Validate:
    return replace(validation, actions=Action.AUDIT, overrides=())
