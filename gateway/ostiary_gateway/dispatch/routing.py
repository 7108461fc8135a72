"""Finds the policies that a request may concern, and the workers that hold them all."""

from collections import deque
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from ostiary.controllers.handover.routes import is_handed_over
from ostiary.ir.routing import may_match, may_match_in
from ostiary.ir.selection import selects
from ostiary.ir.summary import Phase, PolicySummary
from ostiary.model.request import Route
from ostiary.model.result import Action, PolicyRef
from ostiary_gateway.envelope import Header
from ostiary_gateway.telemetry.counts import Histogram, Tally

if TYPE_CHECKING:
    from ostiary_gateway.dispatch.review import Review

_MAX_LANES = 4096
_FIRST_GUESS_SECONDS = 0.0005
_MANY_AUDITS = 64  # Fewer audited rules cost less than a second trip to a worker.


class Table(Struct, frozen=True):
    """One generation of policies, and which of them each worker has acknowledged."""

    generation: int
    policies: tuple[PolicySummary, ...]
    held: dict[int, frozenset[PolicyRef]]


class Target(Struct, frozen=True):
    """What a request's URL says. The proof is no part of `path`, which logs and recordings show."""

    path: str
    webhook: str
    selection: str
    timeout: float
    proven: bool = True  # to come from the API server; observers hear of no other review
    converted: bool = False  # its selection depends on the version that the client asked in


class _Concern(NamedTuple):
    """A policy on one route."""

    policy: PolicySummary
    denies: bool  # a review that cannot be evaluated
    audits: int  # how many of its rules are only audited


class Lane:
    """The reviews that need the same policies. Each lane queues, and is shed, on its own.

    `audits` is the lane in which its reviews' audited rules may wait, to run after the answer.
    """

    __slots__ = (
        "audits",
        "cost",
        "histograms",
        "is_answered",
        "open",
        "policies",
        "queue",
        "strict",
        "workers",
    )

    def __init__(
        self, policies: dict[PolicyRef, bool], workers: list[int], histograms: list[Histogram], cost: float
    ) -> None:
        self.policies = tuple(policies)
        # Those that deny a review which cannot be evaluated.
        self.strict = tuple(policy for policy, denies in policies.items() if denies)
        self.workers = workers
        self.histograms = histograms
        self.cost = cost  # a moving average of a review's seconds in a worker
        self.queue: deque[Review] = deque()
        self.open = 0  # accepted and not yet answered
        self.audits: Lane | None = None
        self.is_answered = False  # true of such a lane: nobody waits for its reviews


class Router:
    """`spread` is told of policies that some request needs together and that no one worker holds."""

    def __init__(
        self,
        table: Table,
        tally: Tally,
        spread: Callable[[tuple[PolicyRef, ...]], None],
        previous: "Router | None",
    ) -> None:
        self.table = table
        self._tally = tally
        self._spread = spread
        self._tenants = {policy.ref.namespace for policy in table.policies} - {""}
        self._lanes: dict[Hashable, Lane] = {}
        self._concerned: dict[tuple[str, Route], list[_Concern]] = {}
        self._denying: dict[tuple[Lane, str | None], tuple[PolicyRef, ...]] = {}
        self._costs: dict[Hashable, float] = (
            {key: lane.cost for key, lane in previous._lanes.items()} if previous else {}
        )

    def lane(self, target: Target, header: Header) -> Lane:
        namespace = header.namespace
        tenant = namespace if namespace in self._tenants else not namespace
        key = (target.path, header.resource, header.sub_resource, header.kind.kind, header.operation, tenant)
        lane = self._lanes.get(key)
        if lane is None:
            if len(self._lanes) >= _MAX_LANES:
                self._lanes.clear()
                self._concerned.clear()
            cost = self._costs.get(key, _FIRST_GUESS_SECONDS)
            lane = self._lanes[key] = self._make_lane(target, header, cost)
        return lane

    def denying(self, target: Target, header: Header, lane: Lane) -> tuple[PolicyRef, ...]:
        """The policies that deny a review with no verdict. Those for other namespaces, by name, do not."""
        if not lane.strict or not header.route.namespaced:
            return lane.strict
        key = lane, header.namespace
        if key not in self._denying:
            if len(self._denying) >= _MAX_LANES:
                self._denying.clear()
            phase, route, strict = Phase(target.webhook), header.route, set(lane.strict)
            covers = cache(partial(may_match_in, route=route, namespace=header.namespace or ""))
            spared = {
                policy.ref
                for policy, *_ in self._concerned_with(target.webhook, route)
                if policy.ref in strict
                and not any(
                    phase in rule.phases and Action.DENY in rule.actions and covers(rule.match)
                    for rule in policy.rules
                )
            }
            self._denying[key] = tuple(policy for policy in lane.strict if policy not in spared)
        return self._denying[key]

    def _make_lane(self, target: Target, header: Header, cost: float) -> Lane:
        concerns = [
            each
            for each in self._concerned_with(target.webhook, header.route)
            if each.policy.ref.namespace in ("", header.namespace) and selects(target.selection, each.policy)
        ]
        policies = {each.policy.ref: each.denies for each in concerns}
        workers = [worker for worker, held in sorted(self.table.held.items()) if held.issuperset(policies)]
        if not workers:
            self._spread(tuple(policies))
        histograms = self._tally.histograms(target.webhook, header.kind.kind, header.operation)
        lane = Lane(policies, workers, histograms, cost)
        if sum(each.audits for each in concerns) >= _MANY_AUDITS and not self._triggers_on(header.route):
            lane.audits = Lane(policies, list(workers), [], cost)
            lane.audits.is_answered = True
        return lane

    def _triggers_on(self, route: Route) -> bool:
        """The controller hears of a review when its audits end, and a trigger must not wait for that."""
        return any(is_handed_over(rule, route) for policy in self.table.policies for rule in policy.rules)

    def _concerned_with(self, webhook: str, route: Route) -> list[_Concern]:
        if (webhook, route) not in self._concerned:
            phase, found = Phase(webhook), []
            applies = cache(partial(may_match, route=route))  # Many rules have one match.
            for policy in self.table.policies:
                rules = [rule for rule in policy.rules if phase in rule.phases and applies(rule.match)]
                if rules and policy.triggers.admission and not policy.triggers.payload:
                    denies = policy.fail_closed and any(Action.DENY in rule.actions for rule in rules)
                    found.append(_Concern(policy, denies, sum(rule.only_audited for rule in rules)))
            self._concerned[webhook, route] = found
        return self._concerned[webhook, route]
