"""The fastest path: proves at one stroke that most of a route's CEL rules pass.

Rules with the same match are fused into one function. When that cannot tell, they go on to their own
shortcuts. Fusing takes about a millisecond a rule, so it waits until a route is busy, and is spread over
many reviews.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from ostiary.engine.active_rule import Tally
from ostiary.engine.matching import holds
from ostiary.engine.shortcut import known_to_fail, no_shortcut
from ostiary.ir.effects import Validate
from ostiary.ir.match import EVERYTHING, Match
from ostiary.lang.scope import BUDGET, Scope
from ostiary.model.errors import BudgetExceeded
from ostiary.model.lookups import FactNeeded
from ostiary.model.result import PolicyRef

if TYPE_CHECKING:
    from ostiary.engine.snapshot import RoutedRule
    from ostiary.lang.cel.fusion import Claim

# Fusing a group holds up a few reviews; this keeps them well under the slowest hundredth.
REVIEWS_BEFORE_FUSING = 1000
_GROUP_SIZE = 16


class _Group(Struct, frozen=True):
    """Rules that one function covers."""

    failing: Callable[[Scope], int]
    match: Match | None
    policy: PolicyRef
    tallies: list[Tally]
    # Each one's bit, its place on the route, and the rule as it is to go on if it fails.
    members: list[tuple[int, int, "RoutedRule"]]


class RoutedRules(tuple["RoutedRule", ...]):
    """The rules of one route, in order."""

    _reviews = 0
    _groups: tuple[_Group, ...] = ()
    _planned: list[list[int]] | None = None  # the places of the groups that are still to be fused
    _settled = False
    _loose: Sequence[tuple[int, "RoutedRule"]] = ()  # the rules in no group, with their places
    _loose_rules: "Sequence[RoutedRule]" = ()

    def sift(self, scope: Scope) -> "Sequence[RoutedRule]":
        """Count a pass for each rule that is proved to hold, and return the others."""
        if not self._settled:
            self._warm_up()
        if not self._groups:
            return self
        context = scope.context
        left: list[tuple[int, RoutedRule]] = []
        for group in self._groups:
            context.budget, context.policy = BUDGET, group.policy
            try:
                failing = group.failing(scope) if group.match is None or holds(group.match, context) else -1
            except (Exception, BudgetExceeded, FactNeeded):
                failing = -1
            if not failing:
                for tally in group.tallies:
                    tally.passed += 1
                continue
            for bit, place, routed in group.members:
                if failing & bit:
                    left.append((place, self[place] if failing < 0 else routed))
                else:
                    routed.tally.passed += 1
        return [routed for _, routed in sorted((*left, *self._loose))] if left else self._loose_rules

    def _warm_up(self) -> None:
        self._reviews += 1
        if self._reviews % REVIEWS_BEFORE_FUSING:
            return
        if self._planned is None:
            self._planned, self._loose = _plan(self), list(enumerate(self))
        if self._planned:
            self._fuse(self._planned.pop())
        self._settled = not self._planned

    def _fuse(self, places: list[int]) -> None:
        from ostiary.lang.cel.fusion import fuse

        covered, failing = fuse([_claim(self[place]) for place in places])
        members = [
            (1 << index, place, self[place]._replace(shortcut=known_to_fail))
            for index, place in enumerate(places)
            if covered >> index & 1
        ]
        first = self[places[0]]
        match = None if first.residual == EVERYTHING else first.residual
        tallies = [routed.tally for _, _, routed in members]
        self._groups += (_Group(failing, match, first.policy, tallies, members),)
        taken = {place for _, place, _ in members}
        self._loose = [(place, routed) for place, routed in self._loose if place not in taken]
        self._loose_rules = [routed for _, routed in self._loose]


def _plan(rules: "Sequence[RoutedRule]") -> list[list[int]]:
    alike: dict[tuple[Match, str], list[int]] = {}
    for place, routed in enumerate(rules):
        if _is_fusible(routed):
            alike.setdefault((routed.residual, routed.policy.namespace), []).append(place)
    groups = (
        places[start : start + _GROUP_SIZE]
        for places in alike.values()
        for start in range(0, len(places), _GROUP_SIZE)
    )
    return [places for places in groups if len(places) > 1]


def _is_fusible(routed: "RoutedRule") -> bool:
    rule = routed.active.rule
    if routed.shortcut is no_shortcut or rule.conditions or not isinstance(rule.effect, Validate):
        return False
    if not all(check.test.form for check in rule.effect.checks):  # so that only CEL's users import it
        return False
    from ostiary.lang.cel.fusion import is_fusible

    return is_fusible(_claim(routed))


def _claim(routed: "RoutedRule") -> "Claim":
    from ostiary.lang.cel.fusion import Claim

    rule = routed.active.rule
    assert isinstance(rule.effect, Validate)
    return Claim(rule.bindings, [check.test for check in rule.effect.checks])
