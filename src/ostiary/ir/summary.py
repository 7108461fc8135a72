"""A policy without its expressions: what routing, registration and status need."""

from enum import StrEnum

from msgspec import Struct

from ostiary.ir.effects import (
    Access,
    Delete,
    Effect,
    Generate,
    Mutate,
    MutateExisting,
    Validate,
    VerifyImages,
)
from ostiary.ir.match import AllOf, AnyOf, Match, Not
from ostiary.ir.policy import Policy, Rule, Triggers, Webhook
from ostiary.ir.rights import Right
from ostiary.ir.routing import confined
from ostiary.model.phrases import PHRASES
from ostiary.model.result import Action, PolicyRef
from ostiary.model.values import JsonObject


class Phase(StrEnum):
    """When a rule runs."""

    MUTATE = "mutate"
    VALIDATE = "validate"
    PLAN = "plan"  # generate and mutate existing, once the trigger is stored
    DELETE = "delete"


class RuleSummary(Struct, frozen=True):
    name: str
    effect: str  # the name of the effect's class
    phases: tuple[Phase, ...]
    match: Match
    actions: Action  # all that a failure or an error may do
    needs_admission: bool = False
    writes: tuple[Access, ...] = ()
    sources: tuple[Access, ...] = ()
    synchronizes: bool = False
    only_audited: bool = False
    broken: bool = False
    denies_where: Match | None = None  # if overrides make it deny only a part of its match


class PolicySummary(Struct, frozen=True):
    ref: PolicyRef
    rules: tuple[RuleSummary, ...]
    fail_closed: bool
    triggers: Triggers
    webhook: Webhook
    status: JsonObject
    warnings: tuple[str, ...]
    load_error: str
    rights: tuple[Right, ...] = ()  # what a namespaced policy's author must be allowed


def summarize(policy: Policy) -> PolicySummary:
    return PolicySummary(
        policy.ref,
        tuple(_summarize_rule(policy, rule) for rule in policy.rules),
        policy.fail_closed,
        policy.triggers,
        policy.webhook,
        policy.status,
        policy.warnings,
        policy.load_error,
        policy.rights,
    )


def phases_of(effect: Effect) -> tuple[Phase, ...]:
    match effect:
        case Validate() | VerifyImages(pin=None):
            return (Phase.VALIDATE,)
        case VerifyImages():
            return (Phase.MUTATE, Phase.VALIDATE)
        case Mutate():
            return (Phase.MUTATE,)
        case Delete():
            return (Phase.DELETE,)
    return (Phase.PLAN,)


def validation_of(effect: Effect) -> Validate | None:
    if isinstance(effect, VerifyImages):
        return effect.validate
    return effect if isinstance(effect, Validate) else None


def is_only_audited(policy: Policy, rule: Rule) -> bool:
    """Tell whether no result of a rule can change an admission response, or another rule's result."""
    effect = rule.effect
    return (
        isinstance(effect, Validate)
        and effect.actions is Action.AUDIT
        and not (effect.overrides or rule.audit_annotations or policy.first_rule_only)
        and not PHRASES[policy.wording].logs_audits
    )


def _summarize_rule(policy: Policy, rule: Rule) -> RuleSummary:
    effect = rule.effect
    actions = Action.DENY if isinstance(effect, Mutate) else Action.NONE
    if validation := validation_of(effect):
        actions = validation.actions
        for override in validation.overrides:
            actions |= override.actions
    return RuleSummary(
        rule.name,
        type(effect).__name__,
        phases_of(effect),
        confined(policy.ref, rule.match),
        actions,
        rule.needs_admission,
        effect.writes if isinstance(effect, Generate | MutateExisting) else (),
        effect.sources if isinstance(effect, Generate) else (),
        isinstance(effect, Generate) and effect.synchronize,
        is_only_audited(policy, rule),
        rule.broken,
        _denied_part(validation) if validation and validation.overrides else None,
    )


def _denied_part(validation: Validate) -> Match:
    """The first override that matches counts."""
    parts: list[Match] = []
    spared: list[Match] = []
    for override in validation.overrides:
        if Action.DENY in override.actions:
            parts.append(AllOf((override.match, Not(AnyOf(tuple(spared))))))
        else:
            spared.append(override.match)
    if Action.DENY in validation.actions:
        parts.append(Not(AnyOf(tuple(spared))))
    return AnyOf(tuple(parts))
