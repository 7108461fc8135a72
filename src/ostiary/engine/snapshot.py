"""A fixed set of policies and exceptions, indexed by route. A change makes a new one."""

from collections.abc import Callable, Iterable
from copy import copy

from msgspec.structs import replace

from ostiary.engine.active_rule import ActiveRule, activate
from ostiary.engine.fused_groups import FusedGroup, fuse_group, plan_groups
from ostiary.engine.route_rules import RouteRules, route_rules
from ostiary.ir.match import AllOf, Not, Subjects
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.summary import Phase
from ostiary.model.request import Route

_MAX_ROUTES = 4096


class Snapshot:
    """Policies run by rank, cluster-wide ones first, then by kind and name.

    It takes the plain path, on which every rule runs in full and gives its result, unless it is made `fast`.
    """

    def __init__(self, policies: Iterable[Policy], exceptions: Iterable[PolicyException] = ()) -> None:
        self.policies = tuple(sorted(policies, key=_position))
        self.exceptions = tuple(sorted(exceptions, key=lambda each: (-each.priority, each.ref)))
        self.rules = tuple(rule for policy in self.policies for rule in activate(policy, self.exceptions))
        self.groups: tuple[FusedGroup, ...] | None = None  # None on the plain path
        self._routes: dict[tuple[Phase, Route], RouteRules] = {}

    def on_route(self, phase: Phase, route: Route) -> RouteRules:
        """The rules that may apply to requests on a route."""
        found = self._routes.get((phase, route))
        if found is None:
            if len(self._routes) >= _MAX_ROUTES:
                self._routes.clear()
            found = self._routes[phase, route] = route_rules(self.rules, phase, route, self.groups)
        return found

    def fast(self, groups: Iterable[FusedGroup] | None = None) -> "Snapshot":
        """A view on the fast path, which decides the same, but makes no result for a plain pass or skip.

        Unless the groups are given it fuses them now, which is worth it only for thousands of reviews.
        """
        view = self._view(self.rules)
        view.groups = tuple(map(fuse_group, plan_groups(self.rules)[1]) if groups is None else groups)
        return view

    def where(self, wanted: Callable[[Policy, Rule], bool]) -> "Snapshot":
        """A view of some of the rules. Keep it, since it has its own index."""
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
            replace(active, exceptions=tuple(each for each in active.exceptions if each.background))
            for active in self.rules
            if active.policy.triggers.background and not active.policy.triggers.payload
        )

    def _view(self, rules: Iterable[ActiveRule]) -> "Snapshot":
        view = copy(self)
        view.rules, view._routes = tuple(rules), {}
        return view


def _position(policy: Policy) -> tuple[int, str, str, str]:
    return policy.rank, policy.ref.namespace, policy.ref.kind, policy.ref.name
