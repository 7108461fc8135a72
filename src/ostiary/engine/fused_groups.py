"""Decides which CEL rules share a fused function. Fusing takes about a millisecond a rule."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from ostiary.engine.active_rule import ActiveRule
from ostiary.ir.effects import Validate
from ostiary.ir.policy import Rule
from ostiary.ir.summary import is_only_audited
from ostiary.lang.scope import Scope

if TYPE_CHECKING:
    from ostiary.lang.cel.fusion import Claim

_GROUP_SIZE = 16  # A larger function is no faster, and takes longer to make again when one rule changes.
_MAX_POLICY_RULES = 128  # A policy's bindings are compiled once, but would be fused one by one.


class FusedGroup(Struct, frozen=True, eq=False):
    """Rules with one match. For each, `bits` has those of `judge`'s result that mean failed and unknown."""

    rules: tuple[Rule, ...]
    bits: Sequence[tuple[int, int] | None]  # None for a rule that the function does not cover
    judge: Callable[[Scope], int]


def plan_groups(
    rules: Iterable[ActiveRule], earlier: Iterable[FusedGroup] = ()
) -> tuple[list[FusedGroup], list[list[ActiveRule]]]:
    """Return the earlier groups that are still of use, and the rules of those that are to be fused."""
    kinds = {id(active.rule): (_kind(active), active) for active in rules if _is_fusible(active)}
    whole = [group for group in earlier if all(id(rule) in kinds for rule in group.rules)]
    grouped = {id(rule) for group in whole for rule in group.rules}
    growing = {kind for key, (kind, _) in kinds.items() if key not in grouped}
    # Small groups take in the newcomers, or policies that arrive one by one would never share a function.
    kept = [
        group
        for group in whole
        if len(group.rules) == _GROUP_SIZE or kinds[id(group.rules[0])][0] not in growing
    ]
    grouped = {id(rule) for group in kept for rule in group.rules}
    alike: dict[Hashable, list[ActiveRule]] = {}
    for key, (kind, active) in kinds.items():
        if key not in grouped:
            alike.setdefault(kind, []).append(active)
    chunks = (
        each[at : at + _GROUP_SIZE] for each in alike.values() for at in range(0, len(each), _GROUP_SIZE)
    )
    return kept, [chunk for chunk in chunks if len(chunk) > 1]


def fuse_group(rules: Sequence[ActiveRule]) -> FusedGroup:
    from ostiary.lang.cel.fusion import fuse

    return FusedGroup(tuple(each.rule for each in rules), *fuse([_claim(each) for each in rules]))


def _kind(active: ActiveRule) -> Hashable:
    """Rules of one kind are on the same routes, and mostly in the same views."""
    policy = active.policy
    webhook = policy.fail_closed, bool(policy.webhook.match_conditions)
    return active.match, policy.ref.namespace, webhook, is_only_audited(policy, active.rule)


def _is_fusible(active: ActiveRule) -> bool:
    rule = active.rule
    if rule.conditions or rule.for_each or rule.audit_annotations or active.policy.first_rule_only:
        return False
    if not (isinstance(rule.effect, Validate) and rule.effect.checks):
        return False
    if len(active.policy.rules) > _MAX_POLICY_RULES:
        return False
    if not all(check.test.form for check in active.code.checks):  # so that only CEL's users import it
        return False
    from ostiary.lang.cel.fusion import is_fusible

    return is_fusible(_claim(active))


def _claim(active: ActiveRule) -> "Claim":
    from ostiary.lang.cel.fusion import Claim

    return Claim(active.code.bindings, [check.test for check in active.code.checks])
