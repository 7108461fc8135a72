"""A fixed set of policies and exceptions, indexed by route. A change makes a new one."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import count

from msgspec.structs import replace

from ostiary.backends.python.rules import compile_exception
from ostiary.engine.active_rule import ActiveException, ActiveRule, Tally, activate
from ostiary.engine.fused_groups import FusedGroup, fuse_group, plan_groups
from ostiary.engine.shortcut import only_audits, shortcut_for
from ostiary.engine.sieve import RoutedRule, Sieve, make_sieve
from ostiary.ir.effects import VerifyImages
from ostiary.ir.match import NOTHING, AllOf, Match, Not, Subjects
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.routing import narrow
from ostiary.ir.summary import Phase, phases_of
from ostiary.model.request import Route
from ostiary.model.result import PolicyRef

_MAX_ROUTES = 4096


class Snapshot:
    """Policies run by rank, cluster-wide ones first, then by kind and name; or as given, with `keep_order`."""

    def __init__(
        self,
        policies: Iterable[Policy],
        exceptions: Iterable[PolicyException] = (),
        *,
        keep_order: bool = False,
    ) -> None:
        self.policies = tuple(policies if keep_order else sorted(policies, key=_position))
        self.exceptions = tuple(sorted(exceptions, key=lambda each: (-each.priority, each.ref)))
        active = [ActiveException(each, compile_exception(each)) for each in self.exceptions]
        self.rules = tuple(rule for policy in self.policies for rule in activate(policy, active))
        self.groups: tuple[FusedGroup, ...] = ()
        self._sieves: dict[tuple[Phase, Route], Sieve] = {}

    def routed(self, phase: Phase, route: Route) -> tuple[RoutedRule, ...]:
        """The rules that may apply to requests on a route, in the order in which they run."""
        return self.sieve(phase, route).rules

    def sieve(self, phase: Phase, route: Route) -> Sieve:
        sieve = self._sieves.get((phase, route))
        if sieve is None:
            if len(self._sieves) >= _MAX_ROUTES:
                self._sieves.clear()
            sieve = self._sieves[phase, route] = make_sieve(tuple(self._route(phase, route)), self.groups)
        return sieve

    def fused(self) -> "Snapshot":
        """A view that takes a while to make, and is worth it for thousands of reviews."""
        return self.with_groups(map(fuse_group, plan_groups(self.rules)[1]))

    def with_groups(self, groups: Iterable[FusedGroup]) -> "Snapshot":
        view = self._view(self.rules)
        view.groups = tuple(groups)
        return view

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
        nothing = Tally()
        return [
            (each.policy.ref, each.rule.name, each.tally.drain())
            for each in self.rules
            if each.tally != nothing
        ]

    def _view(self, rules: Iterable[ActiveRule]) -> "Snapshot":
        view = copy(self)
        view.rules, view._sieves = tuple(rules), {}
        return view

    def _route(self, phase: Phase, route: Route) -> Iterator[RoutedRule]:
        rules = [active for active in self.rules if phase in phases_of(active.rule.effect)]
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
                shortcut, ref = shortcut_for(active, residual, route), active.policy.ref
                yield RoutedRule(
                    shortcut, ref, active.tally, active, residual, only_audits(active), next(places)
                )


def _position(policy: Policy) -> tuple[int, str, str, str]:
    return policy.rank, policy.ref.namespace, policy.ref.kind, policy.ref.name
