"""Works out, once for each route, which rules may apply, in what order, and which take the fast path."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter

from ostiary.engine.active_rule import ActiveRule, RoutedRule
from ostiary.engine.fast_path import FastStep, fast_path
from ostiary.engine.fused_groups import FusedGroup
from ostiary.ir.effects import VerifyImages
from ostiary.ir.match import NOTHING, Match
from ostiary.ir.routing import narrow
from ostiary.ir.summary import Phase, phases_of
from ostiary.model.request import Route
from ostiary.model.result import PolicyRef, Result
from ostiary.model.wildcard import has_wildcard

_MAX_ROUTES = 4096
_MAX_TENANTS_RULES = 200_000  # on all their routes, each of which lists the cluster-wide rules again
_place = attrgetter("place")


class RouteRules:
    """The `steps` of the fast path try the `fast` rules; the `plain` ones always run in full."""

    def __init__(self, phase: Phase, rules: Sequence[RoutedRule], steps: Sequence[FastStep] = ()) -> None:
        self.phase = phase
        self.all = rules
        self.steps = steps
        self.fast = [quick.routed for step in steps for quick in step.rules]
        tried = set(self.fast)
        self.plain = [routed for routed in rules if routed not in tried]
        self._parts: tuple[RouteRules, ...] = ()

    def joined(self, other: "RouteRules") -> "RouteRules":
        """The rules of both. Nothing is worked out again, since thousands of tenants share the first."""
        both = RouteRules(self.phase, ())
        both.all = sorted((*self.all, *other.all), key=_place)
        both.plain = sorted(self.plain + other.plain, key=_place)
        both.steps, both.fast = (*self.steps, *other.steps), self.fast + other.fast
        both._parts = self, other
        return both

    def place_of(self, result: Result) -> int:
        key = result.policy, result.rule
        return min(part._places.get(key, sys.maxsize) for part in self._parts or (self,))

    @cached_property
    def _places(self) -> dict[tuple[PolicyRef, str], int]:
        return {(routed.policy, routed.active.rule.name): routed.place for routed in self.all}


class RouteIndex:
    """A request meets the cluster-wide rules and its own namespace's. With None for `groups` there is no fast path."""

    def __init__(self, rules: Sequence[ActiveRule], groups: Iterable[FusedGroup] | None) -> None:
        self._rules = rules
        self._groups = None if groups is None else {id(group.rules[0]): group for group in groups}
        self._by_namespace: dict[str, list[int]] = {}
        for at, active in enumerate(rules):
            namespace = active.policy.ref.namespace
            self._by_namespace.setdefault("" if has_wildcard(namespace) else namespace, []).append(at)
        self._cluster_wide = self._by_namespace.pop("", [])
        self._routes: dict[tuple[Phase, Route], RouteRules] = {}
        self._tenants_routes: dict[tuple[Phase, Route, str], RouteRules] = {}
        self._tenants_rules = 0

    def find(self, phase: Phase, route: Route, namespace: str) -> RouteRules:
        if namespace in self._by_namespace:
            return self._tenants_routes.get((phase, route, namespace)) or self._add_tenant(
                phase, route, namespace
            )
        return self._routes.get((phase, route)) or self._add_route(phase, route)

    def routes(self) -> list[tuple[Phase, Route]]:
        return list(self._routes)

    def _add_route(self, phase: Phase, route: Route) -> RouteRules:
        if len(self._routes) >= _MAX_ROUTES:
            self._routes.clear()
        found = self._routes[phase, route] = self._route_rules(self._cluster_wide, phase, route)
        return found

    def _add_tenant(self, phase: Phase, route: Route, namespace: str) -> RouteRules:
        if self._tenants_rules >= _MAX_TENANTS_RULES or len(self._tenants_routes) >= _MAX_ROUTES:
            self._tenants_routes, self._tenants_rules = {}, 0
        found, own = (
            self.find(phase, route, ""),
            self._route_rules(self._by_namespace[namespace], phase, route),
        )
        if own.all:
            found = found.joined(own) if found.all else own
            self._tenants_rules += len(found.all)
        self._tenants_routes[phase, route, namespace] = found
        return found

    def _route_rules(self, positions: Iterable[int], phase: Phase, route: Route) -> RouteRules:
        routed = sorted(self._routed(positions, phase, route), key=_place)
        if self._groups is None or phase is not Phase.VALIDATE:
            return RouteRules(phase, routed)
        groups = filter(None, (self._groups.get(id(each.active.rule)) for each in routed))
        return RouteRules(phase, routed, fast_path(routed, route, groups))

    def _routed(self, positions: Iterable[int], phase: Phase, route: Route) -> Iterator[RoutedRule]:
        residuals: dict[Match, Match] = {}  # Many rules have one match, and a review is waiting.
        for at in positions:
            active = self._rules[at]
            if phase not in phases_of(active.rule.effect):
                continue
            residual = residuals.get(active.match)
            if residual is None:
                residual = residuals[active.match] = narrow(active.match, route)
            if residual != NOTHING:
                place = at + len(self._rules) if _runs_last(active, phase) else at
                yield RoutedRule(active, active.policy.ref, residual, place)


def _runs_last(active: ActiveRule, phase: Phase) -> bool:
    """Images are pinned once nothing can rewrite them."""
    return isinstance(active.rule.effect, VerifyImages) if phase is Phase.MUTATE else active.relies_on_others
