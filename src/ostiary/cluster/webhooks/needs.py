"""What one policy needs the API server to send."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from ostiary.cluster.webhooks.conversions import TargetVersion, conversions
from ostiary.cluster.webhooks.coverage import KindResolver, ResourceOperation
from ostiary.cluster.webhooks.label_sets import ANY_LABELS
from ostiary.cluster.webhooks.reach import MOST_SELECTORS, Reach, joined, reach_of
from ostiary.ir.match import AllOf, Match
from ostiary.ir.routing import in_any_namespace, narrow
from ostiary.ir.selection import PHASES
from ostiary.ir.summary import PolicySummary, RuleSummary

_REMEMBERED_MATCHES = 16384


class Want(NamedTuple):
    """Some requests: as the client sent them, or converted to `destination`."""

    destination: TargetVersion | None
    cell: ResourceOperation
    reach: Reach


class Need(NamedTuple):
    """A namespaced policy wants all of it in its own namespace only."""

    policy: PolicySummary
    wants: list[Want]

    @property
    def cells(self) -> set[ResourceOperation]:
        return {want.cell for want in self.wants if want.destination is None}


class Needs:
    """For one state of discovery."""

    def __init__(self, coverage: KindResolver) -> None:
        self.coverage = coverage
        # Each change of one policy registers them all again, on the loop that answers reviews.
        self._wants = lru_cache(maxsize=_REMEMBERED_MATCHES)(self._find_wants)
        self._reach_of = lru_cache(maxsize=_REMEMBERED_MATCHES)(reach_of)
        self._shared = lru_cache(maxsize=_REMEMBERED_MATCHES)(list[Want])
        self._needs: dict[str, dict[int, Need]] = {}  # the last, by webhook and the identity of the policy

    def of(self, webhook: str, policies: Iterable[PolicySummary]) -> list[Need]:
        """Cluster-wide policies come first. Those that want the same share one list."""
        known, needs = self._needs.get(webhook, {}), {}
        for policy in sorted(policies, key=lambda each: (each.ref.namespace != "", each.ref)):
            if (need := known.get(id(policy))) is None:
                wants = tuple(want for rule in policy.rules for want in self.of_rule(webhook, policy, rule))
                need = Need(policy, self._shared(wants))
            needs[id(policy)] = need
        self._needs[webhook] = needs
        return [
            need
            for need in needs.values()
            if need.wants and need.policy.triggers.admission and not need.policy.triggers.payload
        ]

    def of_rule(
        self, webhook: str, policy: PolicySummary, rule: RuleSummary, within: Match | None = None
    ) -> list[Want]:
        if not any(phase in PHASES[webhook] for phase in rule.phases):
            return []
        match = in_any_namespace(policy.ref, rule.match)  # Many tenants have one policy.
        match = match if within is None else AllOf((match, within))
        return self._wants(webhook, match, bool(policy.ref.namespace), rule.synchronizes)

    def _find_wants(self, webhook: str, match: Match, tenant: bool, synchronizes: bool) -> list[Want]:
        wants = []
        for cell in self.coverage.cells(match):
            if webhook == "mutate" and cell.operation == "DELETE":  # It has no object to change.
                continue
            # A rule that synchronizes must hear of a trigger that it no longer matches.
            reach = Reach() if synchronizes else self._reach_on(cell, match)
            # A mutating webhook that was skipped is not reinvoked when a later one adds the label.
            if webhook == "mutate" or cell.operation == "CONNECT":
                reach = reach._replace(objects=ANY_LABELS)
            if tenant:  # Its selectors would use up those that a resource may have.
                reach = Reach(objects=reach.objects)
            wants.append(Want(None, cell, reach))
            converted = conversions(self.coverage, match, cell, only_served=tenant)
            wants += (Want(destination, target, reach) for destination, target in converted)
        return wants

    def _reach_on(self, cell: ResourceOperation, match: Match) -> Reach:
        """A match can pair each kind with other namespaces."""
        rests = {narrow(match, route) for route in self.coverage.routes_of(cell)}
        return joined([self._reach_of(rest) for rest in rests or (match,)], MOST_SELECTORS)
