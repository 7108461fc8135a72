"""The fastest path: judges most of a route's CEL rules in a few fused functions.

A rule that its function cannot judge goes on to its own shortcut.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from ostiary.engine.active_rule import ActiveRule, Tally
from ostiary.engine.fused_groups import FusedGroup
from ostiary.engine.matching import holds
from ostiary.engine.shortcut import Shortcut, known_to_fail, no_shortcut
from ostiary.ir.match import EVERYTHING, Match
from ostiary.lang.scope import BUDGET, Scope
from ostiary.model.errors import BudgetExceeded
from ostiary.model.lookups import FactNeeded
from ostiary.model.result import PolicyRef

_RULES_IN_A_SLICE = 12


class RoutedRule(NamedTuple):
    """A rule on one route, with what is left of its match."""

    shortcut: Shortcut
    policy: PolicyRef
    tally: Tally
    active: ActiveRule
    residual: Match
    only_audits: bool
    place: int  # in the order in which the route's rules run


class _Member(NamedTuple):
    failed: int  # its bits in the function's result
    unknown: int
    routed: RoutedRule
    failing: RoutedRule  # as it is to go on when it has failed


class _Mesh(Struct, frozen=True):
    """A fused group on one route."""

    judge: Callable[[Scope], int]
    match: Match | None
    policy: PolicyRef
    tallies: list[Tally]
    members: list[_Member]


class Sieve:
    """The rules of one route."""

    def __init__(
        self, rules: tuple[RoutedRule, ...], meshes: Sequence[_Mesh], loose: Sequence[RoutedRule]
    ) -> None:
        self.rules = rules
        self._meshes = meshes
        self._loose = loose

    @cached_property
    def slices(self) -> list["Sieve"]:
        """Sieves that between them sift the same rules."""
        starts = range(0, len(self._loose), _RULES_IN_A_SLICE)
        return [
            *(Sieve((), [mesh], ()) for mesh in self._meshes),
            *(Sieve((), (), self._loose[at : at + _RULES_IN_A_SLICE]) for at in starts),
        ]

    def sift(self, scope: Scope) -> Sequence[RoutedRule]:
        """Count a pass for each rule that is proved to hold, and return the others, in no order."""
        context = scope.context
        left: list[RoutedRule] = []
        for mesh in self._meshes:
            context.budget, context.policy = BUDGET, mesh.policy
            try:
                if mesh.match is not None and not holds(mesh.match, context):
                    continue
                found = mesh.judge(scope)
            except (Exception, BudgetExceeded, FactNeeded):
                found = -1
            if not found:
                for tally in mesh.tallies:
                    tally.passed += 1
                continue
            for failed, unknown, routed, failing in mesh.members:
                if found & unknown:
                    left.append(routed)
                elif found & failed:
                    left.append(failing)
                else:
                    routed.tally.passed += 1
        return [*left, *self._loose] if left else self._loose


def make_sieve(rules: tuple[RoutedRule, ...], groups: Iterable[FusedGroup]) -> Sieve:
    by_rule = {id(routed.active.rule): routed for routed in rules}
    meshes = [
        _mesh(group, [by_rule[id(rule)] for rule in group.rules])
        for group in groups
        # Only whole groups: a view that leaves a policy out must not run it.
        if all(id(rule) in by_rule for rule in group.rules)
    ]
    taken = {member.routed.place for mesh in meshes for member in mesh.members}
    return Sieve(rules, meshes, [routed for routed in rules if routed.place not in taken])


def _mesh(group: FusedGroup, rules: Sequence[RoutedRule]) -> _Mesh:
    members = [
        _Member(*bits, routed, routed._replace(shortcut=known_to_fail))
        for bits, routed in zip(group.bits, rules, strict=True)
        if bits and routed.shortcut is not no_shortcut  # as when it has an exception
    ]
    first = rules[0]
    match = None if first.residual == EVERYTHING else first.residual
    return _Mesh(group.judge, match, first.policy, [member.routed.tally for member in members], members)
