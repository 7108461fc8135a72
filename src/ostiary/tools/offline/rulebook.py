"""Which rules an offline command runs, and the order in which it shows their answers."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.dialects.command_line import conventions_of
from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.admission import BOTH
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.effects import Delete, Mutate, MutateExisting
from ostiary.ir.match import EVERYTHING
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.summary import Phase, phases_of


class Rulebook:
    """A snapshot, and its rules by phase and policy. Policies may share a name, so they go by identity."""

    def __init__(self, snapshot: Snapshot, as_given: Sequence[Policy]) -> None:
        self.snapshot = snapshot
        rules: dict[int, list[ActiveRule]] = {}
        for active in snapshot.rules:
            rules.setdefault(id(active.policy), []).append(active)
        # Mutations are shown as they run. The rest are shown by dialect, and then as they were given.
        shown = sorted(as_given, key=lambda policy: policy.rank)
        self.entries = [
            (phase, policy, own)
            for phase in Phase
            for policy in (snapshot.policies if phase is Phase.MUTATE else shown)
            if (own := [each for each in rules.get(id(policy), ()) if phase in phases_of(each.rule.effect)])
        ]
        tries_some = any(phase in BOTH and _is_only_tried(policy) for phase, policy, _ in self.entries)
        self._in_force = snapshot.where(lambda each, _: not _is_only_tried(each)) if tries_some else snapshot

    def snapshot_for(self, policy: Policy) -> Snapshot:
        """The rules that a policy runs among. One that is only tried must not change what a cluster decides."""
        return self.snapshot if _is_only_tried(policy) else self._in_force


def _is_only_tried(policy: Policy) -> bool:
    return not (policy.triggers.admission or policy.triggers.payload)


def for_objects(
    policies: Sequence[Policy], exceptions: Sequence[PolicyException], *, has_targets: bool
) -> Rulebook:
    """It has the policies that are off at admission too, so that they can be tried."""

    def runs(policy: Policy, rule: Rule) -> bool:
        return not policy.triggers.payload and (has_targets or not repeats_a_mutation(policy, rule))

    return Rulebook(Snapshot(policies, exceptions).where(runs), policies)


def for_webhooks(policies: Sequence[Policy], exceptions: Sequence[PolicyException]) -> Rulebook:
    """Only what a cluster would run."""
    enforced = Snapshot(policies, exceptions).for_admission()
    return Rulebook(enforced.where(lambda policy, rule: not repeats_a_mutation(policy, rule)), policies)


def for_payloads(policies: Sequence[Policy], exceptions: Sequence[PolicyException]) -> Rulebook:
    narrowed = [each for each in map(with_payload_rules, policies) if each.rules]
    return Rulebook(Snapshot(narrowed, exceptions), narrowed)


def with_payload_rules(policy: Policy) -> Policy:
    """The policy with only the rules that judge a JSON payload."""
    if policy.triggers.payload:
        return policy
    deletes = conventions_of(policy.ref).deletes_payloads
    rules = (rule for rule in policy.rules if deletes and isinstance(rule.effect, Delete))
    return replace(policy, rules=tuple(replace(rule, match=EVERYTHING) for rule in rules))


def repeats_a_mutation(policy: Policy, rule: Rule) -> bool:
    """With no targets, what is written once for new and existing objects would run twice on one object."""
    return isinstance(rule.effect, MutateExisting) and any(
        isinstance(other.effect, Mutate) and other.name == rule.name for other in policy.rules
    )
