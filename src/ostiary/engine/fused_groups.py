"""Decides which CEL rules share a fused function. Fusing takes about a millisecond a rule."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from msgspec import Struct

from ostiary.backends.python.claims import claim_of
from ostiary.engine.active_rule import ActiveRule
from ostiary.ir.policy import Rule
from ostiary.ir.summary import is_only_audited
from ostiary.lang.scope import Scope

_GROUP_SIZE = 16  # A larger function is no faster, and takes longer to make again when one rule changes.
_MAX_POLICY_RULES = 128  # A policy's bindings are compiled once, but would be fused one by one.


class FusedGroup(Struct, frozen=True, eq=False):
    """Rules with one match. For each, `bits` has those of `judge`'s result that mean failed and unknown."""

    rules: tuple[Rule, ...]
    bits: Sequence[tuple[int, int] | None]  # None for a rule that the function does not cover
    judge: Callable[[Scope], int]


def still_whole(groups: Iterable[FusedGroup], rules: Iterable[ActiveRule]) -> list[FusedGroup]:
    """The groups that have lost none of their rules."""
    present = {id(active.rule) for active in rules}
    return [group for group in groups if present.issuperset(map(id, group.rules))]


def plan_groups(
    rules: Sequence[ActiveRule], earlier: Iterable[FusedGroup] = ()
) -> tuple[list[FusedGroup], list[list[ActiveRule]]]:
    """Return the earlier groups that are still of use, and the rules of those that are to be fused."""
    whole = still_whole(earlier, rules)
    settled = {id(rule) for group in whole if len(group.rules) == _GROUP_SIZE for rule in group.rules}
    grouped = {id(rule) for group in whole for rule in group.rules}
    alike: dict[Hashable, list[ActiveRule]] = {}
    for active in rules:
        if id(active.rule) not in settled:
            alike.setdefault(_kind(active), []).append(active)
    chunks = []
    for candidates in alike.values():
        members = list(filter(_is_fusible, candidates)) if len(candidates) > 1 else []
        # Small groups take in the newcomers, or policies that arrive one by one would never share a function.
        if any(id(active.rule) not in grouped for active in members):
            chunks += [members[at : at + _GROUP_SIZE] for at in range(0, len(members), _GROUP_SIZE)]
    regrouped = {id(active.rule) for chunk in chunks for active in chunk}
    kept = [group for group in whole if id(group.rules[0]) not in regrouped]
    return kept, [chunk for chunk in chunks if len(chunk) > 1]


def fuse_group(rules: Sequence[ActiveRule]) -> FusedGroup:
    from ostiary.lang.cel.fusion import fuse

    claims = [claim for each in rules if (claim := claim_of(each.rule))]
    members = tuple(each.rule for each in rules)
    try:
        return FusedGroup(members, *fuse(claims))
    except Exception:  # A fault of ours: each rule is still judged, by its own code.
        return FusedGroup(members, [None] * len(members), lambda _: 0)


def _kind(active: ActiveRule) -> Hashable:
    """Rules of one kind are on the same routes, and mostly in the same views."""
    policy = active.policy
    webhook = policy.fail_closed, bool(policy.webhook.match_conditions)
    return active.match, policy.ref.namespace, webhook, is_only_audited(policy, active.rule)


def _is_fusible(active: ActiveRule) -> bool:
    rule = active.rule
    runs_often = rule.for_each or rule.over
    if rule.conditions or runs_often or rule.audit_annotations or active.policy.first_rule_only:
        return False
    return not rule.expansion and len(active.policy.rules) <= _MAX_POLICY_RULES and claim_of(rule) is not None
