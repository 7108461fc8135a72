"""The generate and mutate-existing rules in force, and the reasons for running one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from ostiary.cluster.matched import ResourceMatcher
from ostiary.controllers.manager.policies import CompiledDocument, CompiledPolicies
from ostiary.controllers.rules.keys import RuleKey, rule_key
from ostiary.engine.matching import matches
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.effects import Generate, MutateExisting
from ostiary.ir.handover import is_watched, names_its_kinds
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.summary import Phase, RuleSummary, phases_of, summarize
from ostiary.kube.stored import Address, uid_of
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import FactNeeded, FactTable
from ostiary.model.request import request_for
from ostiary.model.values import JsonObject

OF_EXISTING = ("CREATE", "UPDATE")  # the operations that are tried for an object with no request


class Reason(Enum):
    TRIGGERED = auto()
    EXISTING = auto()  # the rule is also for objects that were there before it
    REPAIR = auto()  # something that a synchronizing rule depends on has changed
    DRIFT = auto()  # someone changed or deleted what it generated
    WITHDRAW = auto()  # the rule is gone


@dataclass(frozen=True, slots=True)
class RunCause:
    """Why a rule is queued for a trigger."""

    reason: Reason
    operations: tuple[str, ...] = OF_EXISTING  # the first that the rule matches is used
    request: JsonObject | None = field(default=None, repr=False)  # from the gateway
    routine: bool = False  # nothing is known to have changed
    mutated: set[Address] = field(default_factory=set, compare=False)  # by earlier attempts


@dataclass(frozen=True, eq=False)
class BackgroundRule:
    """A generate or mutate-existing rule, with the resources that can trigger it."""

    key: RuleKey
    loaded: CompiledDocument
    policy: Policy
    spec: Rule
    summary: RuleSummary
    snapshot: Snapshot  # evaluates this rule
    resources: dict[tuple[str, str], ApiResource] = field(repr=False)  # of its triggers, by group and kind

    @property
    def synchronizes(self) -> bool:
        return isinstance(self.spec.effect, Generate) and self.spec.effect.synchronize

    @property
    def covers_existing(self) -> bool:
        effect = self.spec.effect
        return (isinstance(effect, Generate) and effect.for_existing) or (
            isinstance(effect, MutateExisting) and effect.on_policy_change
        )

    @property
    def is_watched(self) -> bool:
        return self.policy.triggers.admission and is_watched(self.summary)

    @property
    def identity(self) -> str:
        """Names the rule for as long as its policy exists."""
        return f"{uid_of(self.loaded.document.body)}/{self.key.rule}"

    def watched_resources(self) -> list[ApiResource]:
        """A synchronizing rule watches for its triggers' deletion, even if the gateway hands them over."""
        wanted = self.is_watched or (self.synchronizes and names_its_kinds(self.summary.match))
        return list(self.resources.values()) if wanted else []

    def resource_at(self, address: Address) -> ApiResource | None:
        return self.resources.get((address.group, address.kind))

    def may_match(self, body: JsonObject, resource: ApiResource, operations: tuple[str, ...]) -> bool:
        """A quick test, with no lookup. If it is false, the object is certainly no trigger."""
        try:
            return any(
                matches(self.summary.match, Context(request_for(body, each, resource=resource), FactTable()))
                for each in operations
            )
        except (FactNeeded, EvalError):
            return True


def background_rules(policies: CompiledPolicies, matcher: ResourceMatcher) -> Iterator[BackgroundRule]:
    for policy in policies.snapshot.policies:
        if not any(Phase.PLAN in phases_of(rule.effect) for rule in policy.rules):
            continue
        ref, alone = policy.ref, Snapshot([policy], policies.snapshot.exceptions, policies.snapshot)
        for index, (rule, summary) in enumerate(zip(policy.rules, summarize(policy).rules, strict=True)):
            if Phase.PLAN not in summary.phases:
                continue
            generates = isinstance(rule.effect, Generate)
            key = rule_key(ref, rule.name) if generates else RuleKey(ref.namespace, str(ref), str(index))
            resources = {(each.group, each.kind): each for each in matcher.resources(ref, summary.match)}
            view = _view(alone, rule)
            yield BackgroundRule(key, policies.loaded[ref], policy, rule, summary, view, resources)


def _view(snapshot: Snapshot, rule: Rule) -> Snapshot:
    """Where only a policy's first matching rule counts, the others have to run too."""
    return snapshot.where(lambda policy, each: each is rule or policy.first_rule_only)
