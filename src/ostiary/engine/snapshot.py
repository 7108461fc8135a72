"""A fixed set of policies and exceptions, indexed by route. A change makes a new one."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.engine.active_rule import ActiveException, ActiveRule, Tally, activate
from ostiary.engine.shortcut import Shortcut, only_audits, shortcut_for
from ostiary.engine.sieve import RoutedRules
from ostiary.ir.effects import VerifyImages
from ostiary.ir.match import NOTHING, AllOf, Match, Not, Subjects
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.routing import narrow
from ostiary.ir.summary import Phase, phases_of
from ostiary.lang.scope import layer
from ostiary.model.request import Route
from ostiary.model.result import PolicyRef, Wording

_MAX_ROUTES = 4096
# The order in which Kyverno runs the policy families, which matters for mutations.
_FAMILY_ORDER = (Wording.RULES, Wording.BINDING, Wording.POLICY, Wording.MUTATION, Wording.CONSTRAINT)


class RoutedRule(NamedTuple):
    """A rule on one route, with what is left of its match."""

    shortcut: Shortcut
    policy: PolicyRef
    tally: Tally
    active: ActiveRule
    residual: Match
    only_audits: bool


class Snapshot:
    """Policies run by family, cluster-wide ones first, then by kind and name; or as given, with `keep_order`."""

    def __init__(
        self,
        policies: Iterable[Policy],
        exceptions: Iterable[PolicyException] = (),
        *,
        keep_order: bool = False,
    ) -> None:
        self.policies = tuple(policies if keep_order else sorted(policies, key=_position))
        self.exceptions = tuple(sorted(exceptions, key=lambda each: (-each.priority, each.ref)))
        active = [ActiveException(each, layer(each.bindings)) for each in self.exceptions]
        self.rules = tuple(rule for policy in self.policies for rule in activate(policy, active))
        self._routed: dict[tuple[Phase, Route], RoutedRules] = {}

    def routed(self, phase: Phase, route: Route) -> RoutedRules:
        """The rules that may apply to requests on a route, in the order in which they run."""
        rules = self._routed.get((phase, route))
        if rules is None:
            if len(self._routed) >= _MAX_ROUTES:
                self._routed.clear()
            rules = self._routed[phase, route] = RoutedRules(self._route(phase, route))
        return rules

    def where(self, wanted: Callable[[Policy, Rule], bool]) -> "Snapshot":
        """A view of some of the rules. It shares their tallies; keep it, since it has its own index."""
        return self._view(active for active in self.rules if wanted(active.policy, active.rule))

    def for_admission(self, controller_user: str = "") -> "Snapshot":
        """The view that the webhook enforces."""
        someone_else = Not(Subjects((controller_user,)))
        return self._view(
            replace(active, match=AllOf((active.match, someone_else)))
            if controller_user and active.rule.skip_background_requests
            else active
            for active in self.rules
            if active.policy.triggers.admission and not active.policy.triggers.payload
        )

    def for_background(self) -> "Snapshot":
        """The view for objects that already exist."""
        return self._view(
            replace(active, exceptions=tuple(each for each in active.exceptions if each.exception.background))
            for active in self.rules
            if active.policy.triggers.background and not active.policy.triggers.payload
        )

    def drain_tallies(self) -> list[tuple[PolicyRef, str, Tally]]:
        """Return what each rule counted since the last call."""
        drained = []
        nothing = Tally()
        for active in self.rules:
            if active.tally != nothing:
                drained.append((active.policy.ref, active.rule.name, copy(active.tally)))
                for field in Tally.__struct_fields__:
                    setattr(active.tally, field, 0)
        return drained

    def _view(self, rules: Iterable[ActiveRule]) -> "Snapshot":
        view = copy(self)
        view.rules, view._routed = tuple(rules), {}
        return view

    def _route(self, phase: Phase, route: Route) -> Iterator[RoutedRule]:
        rules = [active for active in self.rules if phase in phases_of(active.rule.effect)]
        if phase is Phase.MUTATE:  # Images are pinned once nothing can rewrite them.
            rules.sort(key=lambda active: isinstance(active.rule.effect, VerifyImages))
        else:
            rules.sort(key=lambda active: active.relies_on_others)
        for active in rules:
            residual = narrow(active.match, route)
            if residual != NOTHING:
                shortcut = shortcut_for(active, residual, route)
                yield RoutedRule(
                    shortcut, active.policy.ref, active.tally, active, residual, only_audits(active)
                )


def _position(policy: Policy) -> tuple[int, str, str, str]:
    return _FAMILY_ORDER.index(policy.wording), policy.ref.namespace, policy.ref.kind, policy.ref.name
