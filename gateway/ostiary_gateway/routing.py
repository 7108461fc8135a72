"""Finds the policies that a request may concern, and the workers that hold them all."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from msgspec import Struct

from ostiary.ir.routing import may_match
from ostiary.ir.summary import Phase, PolicySummary
from ostiary.model.request import Route
from ostiary.model.result import Action, PolicyRef
from ostiary_gateway.envelope import Header
from ostiary_gateway.paths import selections
from ostiary_gateway.tally import Histogram, Tally

if TYPE_CHECKING:
    from ostiary_gateway.review import Review

_MAX_LANES = 4096
_FIRST_GUESS_SECONDS = 0.0005


class Table(Struct, frozen=True):
    """One generation of policies, and which of them each worker has acknowledged."""

    generation: int
    policies: tuple[PolicySummary, ...]
    held: dict[int, frozenset[PolicyRef]]


class Target(Struct, frozen=True):
    """What a request's URL says."""

    path: str
    webhook: str
    selection: str
    timeout: float


class Lane:
    """The reviews that need the same policies. Each lane queues, and is shed, on its own."""

    __slots__ = ("cost", "histograms", "open", "policies", "queue", "strict", "workers")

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
        self._concerned: dict[tuple[str, Route], list[tuple[PolicySummary, bool]]] = {}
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

    def _make_lane(self, target: Target, header: Header, cost: float) -> Lane:
        policies = {
            policy.ref: denies
            for policy, denies in self._concerned_with(target.webhook, header.route)
            if policy.ref.namespace in ("", header.namespace) and target.selection in selections(policy)
        }
        workers = [worker for worker, held in sorted(self.table.held.items()) if held.issuperset(policies)]
        if not workers:
            self._spread(tuple(policies))
        histograms = self._tally.histograms(target.webhook, header.kind.kind, header.operation)
        return Lane(policies, workers, histograms, cost)

    def _concerned_with(self, webhook: str, route: Route) -> list[tuple[PolicySummary, bool]]:
        if (webhook, route) not in self._concerned:
            phase, found = Phase(webhook), []
            for policy in self.table.policies:
                if policy.triggers.admission and not policy.triggers.payload:
                    rules = [rule for rule in policy.rules if phase in rule.phases]
                    if actions := [rule.actions for rule in rules if may_match(rule.match, route)]:
                        found.append((policy, policy.fail_closed and any(Action.DENY in a for a in actions)))
            self._concerned[webhook, route] = found
        return self._concerned[webhook, route]
