"""Sorts the requests of one webhook into lots, each with the rules that want it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from ostiary.cluster.screen.duties import Duty
from ostiary.cluster.webhooks import label_sets
from ostiary.cluster.webhooks.coverage import KindResolver, ResourceOperation, common, touches
from ostiary.cluster.webhooks.label_sets import LabelSet
from ostiary.cluster.webhooks.layout import Hook

_MOST_CELLS = 500  # A wildcard is not spelt out as more.


class RuleClaim(NamedTuple):
    """A rule wants some of a webhook's requests, in these namespaces."""

    duty: Duty
    enforced: bool
    cell: ResourceOperation
    namespaces: tuple[LabelSet, ...]


class Lot(NamedTuple):
    """Requests that no other lot has. A namespace selector says nothing about those that are not `namespaced`."""

    namespaced: bool
    claims: list[RuleClaim]

    @property
    def cells(self) -> set[ResourceOperation]:
        return {claim.cell for claim in self.claims}

    @property
    def enforced(self) -> list[Duty]:
        return list(dict.fromkeys(claim.duty for claim in self.claims if claim.enforced))

    @property
    def observed(self) -> list[RuleClaim]:
        return [claim for claim in self.claims if not claim.enforced]

    def without(self, judged: Collection[Duty]) -> "Lot":
        """What is left once these rules are known to pass."""
        return self._replace(
            claims=[claim for claim in self.claims if not (claim.enforced and claim.duty in judged)]
        )

    def within(self, region: LabelSet) -> "Lot":
        if not (self.namespaced and region):
            return self
        reaching = {
            sets
            for sets in {claim.namespaces for claim in self.claims}
            if any(label_sets.overlap(region, each) is not None for each in sets)
        }
        return self._replace(claims=[claim for claim in self.claims if claim.namespaces in reaching])


def lots_of(coverage: KindResolver, hook: Hook, duties: list[Duty]) -> list[Lot]:
    """What no rule enforces or observes is in none."""
    claims = list(_claims(hook, duties, common))
    if len({claim.cell for claim in claims} - hook.cells) > _MOST_CELLS:
        claims = list(_claims(hook, duties, lambda cell, wanted: common(cell, wanted) and cell))
    cells = {claim.cell for claim in claims}
    wildcards = [cell for cell in cells if cell.is_wildcard]

    # Not by group or version, between which the API server may convert a request.
    def place_of(cell: ResourceOperation) -> tuple[str, str]:
        under = any(cell.operation == each.operation and touches(cell, each) for each in wildcards)
        return "*" if under else cell.resource, cell.operation

    places = {cell: place_of(cell) for cell in cells}
    scopes = {cell: coverage.scopes(cell) for cell in cells}
    found: dict[tuple[bool, str, str], list[RuleClaim]] = defaultdict(list)
    for claim in claims:
        for namespaced in scopes[claim.cell]:
            scoped = claim
            if len(scopes[claim.cell]) > 1:
                scoped = claim._replace(cell=claim.cell._replace(namespaced=frozenset({namespaced})))
            found[namespaced, *places[claim.cell]].append(scoped)
    lots = (Lot(key[0], found[key]).within(hook.filter.namespaces) for key in sorted(found))
    return [lot for lot in lots if lot.claims]


def _claims(
    hook: Hook,
    duties: Iterable[Duty],
    meet: Callable[[ResourceOperation, ResourceOperation], ResourceOperation | None],
) -> Iterator[RuleClaim]:
    wildcards = [cell for cell in hook.cells if cell.is_wildcard]
    by_resource: dict[tuple[str, str], list[ResourceOperation]] = defaultdict(list)
    for cell in hook.cells.difference(wildcards):
        by_resource[cell.group, cell.resource].append(cell)

    @cache  # Many rules want the same.
    def shared_with(wanted: ResourceOperation) -> list[ResourceOperation]:
        alike = by_resource.get((wanted.group, wanted.resource), ())
        cells = hook.cells if wanted.is_wildcard else (*wildcards, *alike)
        return [shared for cell in cells if (shared := meet(cell, wanted))]

    for duty in duties:
        tenant = duty.policy.namespace if duty.stands_for is None else ""
        home = (label_sets.of_names([tenant]),) if tenant else ()
        for enforced, wants in ((True, duty.enforced), (False, duty.observed)):
            for destination, wanted, reach in wants:
                if destination == hook.destination:
                    for shared in shared_with(wanted):
                        yield RuleClaim(duty, enforced, shared, home or reach.namespaces)
