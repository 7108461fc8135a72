"""Replaces one validating webhook with those that the screen needs for the same requests.

An enforcing webhook is called for the requests that the screen does not pass, and an observing one for those
that it passes and some rule has to see. Both run the same policies, so a write gets one call and one whole
review, as it would with no screen. Only a screen that has to be split can call twice; see `CallRole`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from ostiary.backends.cel.screen.joining import ScreenedRule, join_screen, other_resources
from ostiary.backends.cel.screen.matching import Settled
from ostiary.cluster.screen.duties import Duty
from ostiary.cluster.screen.lots import Lot, lots_of
from ostiary.cluster.screen.regions import divided, divides, settles
from ostiary.cluster.webhooks import label_sets
from ostiary.cluster.webhooks.coverage import KindResolver, ResourceOperation
from ostiary.cluster.webhooks.label_sets import LabelSet
from ostiary.cluster.webhooks.layout import Hook
from ostiary.ir.call_roles import ALL_KEYS, NO_KEYS, CallRole
from ostiary.model.request import Route
from ostiary.model.result import PolicyRef

_MOST_CHARACTERS = 100_000  # in one expression
_MOST_OBSERVING = 8  # webhooks with selectors of their own, for one region
_ENFORCING, _OBSERVING, _SPARE = CallRole(), CallRole(observes=True), CallRole(share=NO_KEYS)
NO_CONDITIONS = "its webhook has no room for more match conditions"
_NO_REGION = "namespaces are divided by too many selectors, so it is screened as if it covered them all"


class _DividedLot(NamedTuple):
    lot: Lot
    regions: list[LabelSet]


class HookScreener:
    """For one webhook. Its screen may have `most_conditions`, and `most_regions` for a resource.

    Tenants' rules stand only in webhooks for tenants' namespaces. Those of `crowded` namespaces stand in none.
    """

    def __init__(
        self,
        coverage: KindResolver,
        hook: Hook,
        most_conditions: int,
        most_regions: int,
        crowded: Collection[str],
    ) -> None:
        self.unscreened: dict[PolicyRef, str] = {}
        self._coverage, self._hook, self._crowded = coverage, hook, crowded
        self._most_conditions, self._most_regions = most_conditions, most_regions

    def hooks(self, duties: list[Duty]) -> list[Hook]:
        tenants = {
            name for duty in duties if duty.enforced for name in duty.stands_for or (duty.policy.namespace,)
        } - {""}
        groups = (tenants.difference(self._crowded), tenants.intersection(self._crowded))
        tenancies = [label_sets.of_names(names) for names in groups if names]
        undivided: list[tuple[LabelSet, Lot]] = []
        by_home: dict[LabelSet, list[_DividedLot]] = defaultdict(list)
        for whole in lots_of(self._coverage, self._hook, duties):
            for home in self._homes(whole, tenancies):
                if len(regions := self._regions(home, lot := whole.within(home))) > 1:
                    by_home[home].append(_DividedLot(lot, regions))
                else:
                    undivided.append((home, lot))
        layered = [hook for home, lots in by_home.items() for hook in self._layered(home, lots)]
        return sorted([*layered, *self._placed(undivided)], key=lambda hook: _breadth(hook.filter.namespaces))

    def _homes(self, lot: Lot, tenancies: list[LabelSet]) -> list[LabelSet]:
        """They differ in namespaces' names, which never change."""
        has_tenants = lot.namespaced and any(duty.policy.namespace for duty in lot.enforced)
        parted = tenancies if has_tenants and not self._hook.destination else ()
        return divided(self._hook.filter.namespaces, parted, len(tenancies) + 1)[0]

    def _regions(self, home: LabelSet, lot: Lot) -> list[LabelSet]:
        if not (lot.namespaced and self._is_screenable(lot)):
            return [home]
        # A rule that needs the gateway comes first, since it would call for every namespace.
        ordered = sorted(
            lot.enforced, key=lambda duty: (bool(duty.policy.namespace), not duty.screen.obstacle)
        )
        asked = {duty: _selectors(duty, home) for duty in ordered}
        selectors = dict.fromkeys(each for found in asked.values() for each in found)
        regions, left = divided(home, selectors, self._most_regions)
        self.unscreened |= {duty.policy: _NO_REGION for duty in asked if left.intersection(asked[duty])}
        return regions

    def _layered(self, home: LabelSet, parted: list[_DividedLot]) -> Iterator[Hook]:
        """The rules that hold in all regions get one webhook, and the regions' own take what that one passes.

        The API server reads a namespace's labels anew for each webhook, so a write that is timed against a
        change of labels is in no region at all.
        """
        lots = [each.lot for each in parted]
        common = [duty for duty in _duties(lots) if not _selectors(duty, home)]
        placed = [(region, lot.within(region)) for lot, regions in parted for region in regions]
        if not common:
            yield from self._placed(placed)
        elif (conditions := self._join(home, common, lots)) is None:
            # No webhook can test that all their parts pass. So the regions keep them, and these are spares.
            yield from self._placed(placed)
            parts = self._parts(home, common, lots)
            yield from (self._made(home, _cells(lots), each, _SPARE) for _, each in parts)
        else:
            yield self._made(home, _cells(lots), conditions)
            judged = set(common)
            for hook in self._placed((region, lot.without(judged)) for region, lot in placed):
                yield from (hook._replace(screen=(*hook.screen, each)) for each in _any_false(conditions))

    def _placed(self, placed: Iterable[tuple[LabelSet, Lot]]) -> Iterator[Hook]:
        by_region: dict[LabelSet, list[Lot]] = defaultdict(list)
        for region, lot in placed:
            by_region[region] += [lot] if lot.claims else []
        for region, lots in by_region.items():
            enforced = [lot for lot in lots if lot.enforced]
            closed = [lot for lot in enforced if not self._is_screenable(lot)]
            if screenable := [lot for lot in enforced if self._is_screenable(lot)]:
                yield from self._screened(region, screenable)
            if closed:
                yield self._made(region, _cells(closed))
            for namespaces, alike in _by_observers(region, [lot for lot in lots if not lot.enforced]):
                yield self._made(namespaces, _cells(alike), (), _OBSERVING)

    def _is_screenable(self, lot: Lot) -> bool:
        """A match condition does not see a converted request as the gateway does."""
        crowded = any(duty.policy.namespace in self._crowded for duty in lot.enforced)
        return self._most_conditions > 0 and not (crowded or self._hook.destination)

    def _screened(self, region: LabelSet, lots: list[Lot]) -> Iterator[Hook]:
        """One webhook if it can hold them. Only the resources whose rules do not fit in one are split."""
        duties = _duties(lots)
        conditions = self._join(region, duties, lots)
        if conditions is not None:
            yield self._made(region, _cells(lots), conditions)
            yield from self._observing(region, duties, lots) if conditions else ()
            return
        light: list[Lot] = []
        heavy: dict[bool, list[Lot]] = defaultdict(list)  # by whether they are observed
        for lot in lots:
            fits = self._join(region, lot.enforced, [lot]) is not None
            (light if fits else heavy[bool(lot.observed)]).append(lot)
        # If each fits alone, they have too many conditions together.
        for group in filter(None, [light] if heavy else [light[: len(light) // 2], light[len(light) // 2 :]]):
            yield from self._screened(region, group)
        for group in heavy.values():
            yield from self._split(region, _duties(group), group)

    def _observing(self, region: LabelSet, duties: list[Duty], lots: list[Lot]) -> Iterator[Hook]:
        """Called exactly where the enforcing webhook is not. No two conditions are false of one request."""
        for namespaces, alike in _by_observers(region, [lot for lot in lots if lot.observed]):
            # What a wildcard stands for depends on the resources that are named beside it.
            joined = lots if any(cell.is_wildcard for cell in _cells(lots)) else alike
            cells = {claim.cell for lot in alike for claim in lot.observed}
            for passes in _any_false(self._join(region, duties, joined) or ()):
                yield self._made(namespaces, cells, (passes,), _OBSERVING)

    def _split(self, region: LabelSet, duties: list[Duty], lots: list[Lot]) -> Iterator[Hook]:
        """No one webhook can test that every part passes. So an observing one takes all, and alone reports."""
        cells, observed = _cells(lots), any(lot.observed for lot in lots)
        for keys, conditions in self._parts(region, duties, lots):
            yield self._made(region, cells, conditions, CallRole(share=NO_KEYS if observed else keys))
        if observed:
            yield self._made(region, cells, (), _OBSERVING)

    def _parts(
        self, region: LabelSet, duties: list[Duty], lots: list[Lot]
    ) -> list[tuple[range, tuple[str, ...]]]:
        """Each part's keys and conditions. Halving the keys, not the rules, lets most parts outlast a change."""
        parts: list[tuple[range, tuple[str, ...]]] = []

        def join(keys: range) -> tuple[str, ...] | None:
            # The keys of a merged duty's rules may be in any part.
            return self._join(region, [duty for duty in duties if duty.stands_for or duty.key in keys], lots)

        def add(keys: range) -> None:
            if (conditions := join(keys)) is None and len(keys) > 1:
                add(keys[: len(keys) // 2])
                add(keys[len(keys) // 2 :])
            elif parts and (merged := join(both := range(parts[-1][0].start, keys.stop))) is not None:
                parts[-1] = both, merged
            else:
                parts.append((keys, conditions or ()))
                if conditions is None:
                    self.unscreened |= {duty.policy: NO_CONDITIONS for duty in duties if duty.key in keys}

        add(ALL_KEYS)
        return parts

    def _join(self, region: LabelSet, duties: list[Duty], lots: list[Lot]) -> tuple[str, ...] | None:
        """None if they do not fit in one webhook."""
        cells = _cells(lots)
        wild = any(cell.is_wildcard for cell in cells)
        rules = tuple(duty.screened(among_wildcards=wild) for duty in duties)
        conditions = joined(rules, routes_in(self._coverage, cells), region)
        return conditions if conditions is not None and len(conditions) <= self._most_conditions else None

    def _made(
        self,
        namespaces: LabelSet,
        cells: set[ResourceOperation],
        screen: tuple[str, ...] = (),
        role: CallRole = _ENFORCING,
    ) -> Hook:
        where = self._hook.filter._replace(namespaces=namespaces)
        return self._hook._replace(filter=where, cells=cells, screen=screen, role=role)


def routes_in(coverage: KindResolver, cells: Iterable[ResourceOperation]) -> tuple[Route, ...]:
    routes = {
        route
        for cell in cells
        for route in ([other_resources(cell.operation)] if cell.is_wildcard else coverage.routes_of(cell))
    }
    return tuple(sorted(routes, key=repr))


@lru_cache(maxsize=256)  # Each change of one policy registers them all again.
def joined(
    rules: tuple[ScreenedRule, ...], routes: tuple[Route, ...], region: LabelSet
) -> tuple[str, ...] | None:
    return join_screen(rules, routes, _settling(region))


@lru_cache(maxsize=256)  # What is worked out for a rule is remembered by this function's identity.
def _settling(region: LabelSet) -> Settled:
    return partial(settles, region)


def _by_observers(region: LabelSet, lots: list[Lot]) -> Iterable[tuple[LabelSet, list[Lot]]]:
    """Each lot goes with the part of the region in which it is observed."""
    groups: dict[LabelSet, list[Lot]] = defaultdict(list)
    for lot in lots:
        hull = (
            label_sets.hull(each for claim in lot.observed for each in claim.namespaces)
            if lot.namespaced
            else ()
        )
        groups[label_sets.overlap(region, hull) or region].append(lot)
    return groups.items() if len(groups) <= _MOST_OBSERVING else [(region, lots)]


def _any_false(conditions: Sequence[str]) -> list[str]:
    """In as few expressions as hold it."""
    texts: list[str] = []
    for condition in conditions:
        if texts and len(longer := f"{texts[-1]} || !({condition})") <= _MOST_CHARACTERS:
            texts[-1] = longer
        else:
            texts.append(f"!({condition})")
    return texts


def _selectors(duty: Duty, home: LabelSet) -> list[LabelSet]:
    """Those by which it tells some of these namespaces from others."""
    return [each for each in duty.selectors if divides(home, each)]


def _duties(lots: Iterable[Lot]) -> list[Duty]:
    return list(dict.fromkeys(duty for lot in lots for duty in lot.enforced))


def _cells(lots: Iterable[Lot]) -> set[ResourceOperation]:
    return {cell for lot in lots for cell in lot.cells}


def _breadth(region: LabelSet) -> tuple[int, int, str]:
    """The widest comes first, and so gets the name without a number."""
    return sum(not values.but for _, values in region), len(region), str(label_sets.expressions(region))
