"""Works out, once for each route, which rules may apply, in what order, and which take the fast path."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count

from ostiary.engine.active_rule import ActiveRule, RoutedRule
from ostiary.engine.fast_path import FastStep, fast_path
from ostiary.engine.fused_groups import FusedGroup
from ostiary.ir.effects import VerifyImages
from ostiary.ir.match import NOTHING, Match
from ostiary.ir.routing import narrow
from ostiary.ir.summary import Phase, phases_of
from ostiary.model.request import Route
from ostiary.model.result import PolicyRef, Result


class RouteRules:
    """The `steps` of the fast path try the `fast` rules; the `plain` ones always run in full."""

    def __init__(self, phase: Phase, rules: Sequence[RoutedRule], steps: Sequence[FastStep] = ()) -> None:
        self.phase = phase
        self.all = rules
        self.steps = steps
        self.fast = [quick.routed for step in steps for quick in step.rules]
        tried = set(self.fast)
        self.plain = [routed for routed in rules if routed not in tried]

    def place_of(self, result: Result) -> int:
        return self._places.get((result.policy, result.rule), len(self.all))

    @cached_property
    def _places(self) -> dict[tuple[PolicyRef, str], int]:
        return {(routed.policy, routed.active.rule.name): routed.place for routed in self.all}


def route_rules(
    rules: Iterable[ActiveRule], phase: Phase, route: Route, groups: Sequence[FusedGroup] | None
) -> RouteRules:
    """With None for `groups` there is no fast path."""
    routed = tuple(_routed(rules, phase, route))
    is_fast = groups is not None and phase is Phase.VALIDATE
    return RouteRules(phase, routed, fast_path(routed, route, groups or ()) if is_fast else ())


def _routed(candidates: Iterable[ActiveRule], phase: Phase, route: Route) -> Iterator[RoutedRule]:
    rules = [active for active in candidates if phase in phases_of(active.rule.effect)]
    if phase is Phase.MUTATE:  # Images are pinned once nothing can rewrite them.
        rules.sort(key=lambda active: isinstance(active.rule.effect, VerifyImages))
    else:
        rules.sort(key=lambda active: active.relies_on_others)
    residuals: dict[Match, Match] = {}  # Many rules have one match, and a review is waiting.
    places = count()
    for active in rules:
        residual = residuals.get(active.match)
        if residual is None:
            residual = residuals[active.match] = narrow(active.match, route)
        if residual != NOTHING:
            yield RoutedRule(active, active.policy.ref, residual, next(places))
