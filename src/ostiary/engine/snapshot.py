"""A fixed set of policies and exceptions, indexed by route and namespace. A change makes a new one."""

from collections.abc import Callable, Iterable
from copy import copy

from msgspec.structs import replace

from ostiary.engine.active_rule import ActiveRule, activate
from ostiary.engine.exception_table import ExceptionTable
from ostiary.engine.fused_groups import FusedGroup, fuse_group, plan_groups
from ostiary.engine.route_rules import RouteIndex, RouteRules
from ostiary.ir.match import AllOf, Not, Subjects
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.summary import Phase
from ostiary.model.request import Route


class Snapshot:
    """Policies run by rank, cluster-wide ones first, then by kind and name.

    It takes the plain path, on which every rule runs in full and gives its result, unless it is made `fast`.
    An `earlier` snapshot changes no answer. It only spares work for the policies and exceptions that it shares.
    """

    def __init__(
        self,
        policies: Iterable[Policy],
        exceptions: Iterable[PolicyException] = (),
        earlier: "Snapshot | None" = None,
    ) -> None:
        self.policies = tuple(sorted(policies, key=_position))
        exceptions = tuple(exceptions)
        self._table: ExceptionTable
        if earlier and earlier._table.holds_just(exceptions):
            self._table = earlier._table
        else:
            self._table = ExceptionTable(exceptions, earlier._table if earlier else None)
        self.exceptions = self._table.exceptions
        self._activated: dict[int, list[ActiveRule]] = {
            id(policy): (earlier and earlier._rules_under(self._table, policy))
            or activate(policy, self._table)
            for policy in self.policies
        }
        self.rules = tuple(active for policy in self.policies for active in self._activated[id(policy)])
        self.groups: tuple[FusedGroup, ...] | None = None  # None on the plain path
        self._index: RouteIndex | None = None

    def on_route(self, phase: Phase, route: Route, namespace: str) -> RouteRules:
        """The rules that may apply to requests on a route, in a namespace."""
        if self._index is None:
            self._index = RouteIndex(self.rules, self.groups)
        return self._index.find(phase, route, namespace)

    def routes_asked(self) -> list[tuple[Phase, Route]]:
        """Those that `on_route` has worked out, oldest first."""
        return self._index.routes() if self._index else []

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
            replace(active, exceptions=active.exceptions.in_background, in_background=True)
            for active in self.rules
            if active.policy.triggers.background and not active.policy.triggers.payload
        )

    def _rules_under(self, table: ExceptionTable, policy: Policy) -> list[ActiveRule] | None:
        """A policy's rules as they are here, if another table gives them the same exceptions."""
        is_same = table is self._table or table.naming(policy.ref) == self._table.naming(policy.ref)
        return self._activated.get(id(policy)) if is_same else None

    def _view(self, rules: Iterable[ActiveRule]) -> "Snapshot":
        view = copy(self)
        view.rules, view._index = tuple(rules), None
        return view


def _position(policy: Policy) -> tuple[int, str, str, str]:
    return policy.rank, policy.ref.namespace, policy.ref.kind, policy.ref.name
