"""Finds a request's queue: the policies that it may concern, and the workers that hold them all."""

from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import NamedTuple

from ostiary.ir.routing import may_match, may_match_in
from ostiary.ir.selection import selects
from ostiary.ir.summary import Phase, PolicySummary, RuleSummary
from ostiary.model.request import Route
from ostiary.model.result import Action, PolicyRef
from ostiary_gateway.dispatch.review import PendingReview, ReviewQueue
from ostiary_gateway.envelope import RequestHeader
from ostiary_gateway.paths import WebhookTarget
from ostiary_gateway.policies import Placement
from ostiary_gateway.telemetry.counts import FrontCounts

MAX_QUEUES = 4096
_FIRST_GUESS_SECONDS = 0.0005
_USUAL_BYTES = 32 * 1024


class RoutedPolicy(NamedTuple):
    """A policy, and those of its rules that may match on one route."""

    policy: PolicySummary
    rules: list[RuleSummary]

    @property
    def fails_closed(self) -> bool:
        return self.policy.fail_closed and any(Action.DENY in rule.actions for rule in self.rules)


class Router:
    """`spread` is told of policies that some request needs together and that no one worker holds."""

    def __init__(self, counts: FrontCounts, spread: Callable[[tuple[PolicyRef, ...]], None]) -> None:
        self._counts = counts
        self._spread = spread
        self._queues: dict[Hashable, ReviewQueue] = {}
        self.switch(Placement(0, (), {}))

    def switch(self, placement: Placement) -> None:
        """Start new queues, which inherit only the old ones' costs."""
        self.placement = placement
        self._tenants = placement.by_namespace.keys() - {""}
        self._costs = {key: queue.cost for key, queue in self._queues.items()}
        self._queues = {}
        self._by_route: dict[tuple[str, Route, str], list[RoutedPolicy]] = {}
        self._denying: dict[tuple[ReviewQueue, str | None], tuple[PolicyRef, ...]] = {}

    def queue_of(self, review: PendingReview) -> ReviewQueue:
        return self.queue(review.target, review.envelope.request, len(review.body))

    def queue(self, target: WebhookTarget, header: RequestHeader, size: int) -> ReviewQueue:
        """Large bodies cost more, so each doubling of `size` has a queue of its own."""
        namespace = header.namespace
        tenant = namespace if namespace in self._tenants else not namespace
        rank = (size // _USUAL_BYTES).bit_length()
        key = (
            target.path,
            header.resource,
            header.sub_resource,
            header.kind.kind,
            header.operation,
            tenant,
            rank,
        )
        queue = self._queues.get(key)
        if queue is None:
            if len(self._queues) >= MAX_QUEUES:
                self._queues.clear()
                self._by_route.clear()
            cost = self._costs.get(key, _FIRST_GUESS_SECONDS)
            queue = self._queues[key] = self._make_queue(target, header, cost)
        return queue

    def policies_for(self, target: WebhookTarget, header: RequestHeader) -> list[RoutedPolicy]:
        homes = ("", header.namespace) if header.namespace in self._tenants else ("",)
        return [
            each
            for home in homes
            for each in self._on_route(target.webhook, header.route, home or "")
            if selects(target.selection, each.policy)
        ]

    def denying(self, review: PendingReview) -> tuple[PolicyRef, ...]:
        """The policies that deny a review with no verdict. Those that name only other namespaces do not."""
        queue, header = review.queue, review.envelope.request
        if review.target.role.observes:
            return ()
        if not queue.fail_closed or not header.route.namespaced:
            return queue.fail_closed
        key = queue, header.namespace
        if key not in self._denying:
            if len(self._denying) >= MAX_QUEUES:
                self._denying.clear()
            covers = cache(partial(may_match_in, route=header.route, namespace=header.namespace or ""))
            fail_closed = set(queue.fail_closed)
            spared = {
                policy.ref
                for policy, rules in self.policies_for(review.target, header)
                if policy.ref in fail_closed
                and not any(Action.DENY in rule.actions and covers(rule.match) for rule in rules)
            }
            self._denying[key] = tuple(policy for policy in queue.fail_closed if policy not in spared)
        return self._denying[key]

    def _make_queue(self, target: WebhookTarget, header: RequestHeader, cost: float) -> ReviewQueue:
        routed = self.policies_for(target, header)
        policies = tuple(each.policy.ref for each in routed)
        workers = [
            worker for worker, held in sorted(self.placement.held.items()) if held.issuperset(policies)
        ]
        if not workers:
            self._spread(policies)
        fail_closed = tuple(each.policy.ref for each in routed if each.fails_closed)
        histograms = self._counts.histograms(target.webhook, header.kind.kind, header.operation)
        return ReviewQueue(policies, fail_closed, workers, histograms, cost)

    def _on_route(self, webhook: str, route: Route, namespace: str) -> list[RoutedPolicy]:
        if (webhook, route, namespace) not in self._by_route:
            phase, found = Phase(webhook), []
            applies = cache(partial(may_match, route=route))  # Many rules have one match.
            for policy in self.placement.by_namespace.get(namespace, ()):
                rules = [rule for rule in policy.rules if phase in rule.phases and applies(rule.match)]
                if rules and policy.triggers.admission and not policy.triggers.payload:
                    found.append(RoutedPolicy(policy, rules))
            self._by_route[webhook, route, namespace] = found
        return self._by_route[webhook, route, namespace]
