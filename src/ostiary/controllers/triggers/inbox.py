"""Holds each handed-over request until the cluster shows that it was stored, then triggers its rules."""

import time
from dataclasses import dataclass

from ostiary.controllers.handover.messages import HandedReview
from ostiary.controllers.manager.recent import Recent
from ostiary.controllers.manager.runtime import Runtime
from ostiary.controllers.manager.work_queue import QueueLimits, Retry, WorkQueue
from ostiary.controllers.rules.background import Reason, RunCause
from ostiary.controllers.rules.keys import Owner
from ostiary.controllers.triggers.dispatcher import TriggerDispatcher
from ostiary.ir.handover import is_handed_over
from ostiary.kube.client import FIELD_MANAGER
from ostiary.kube.stored import Address, fingerprint, is_leaving, uid_of
from ostiary.kube.transport import tolerating
from ostiary.model.kinds import ApiResource
from ostiary.model.request import Request
from ostiary.model.values import JsonObject, dig, equal

_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
# About 35 s of tries: the API server gives a write 34 s, and other webhooks may use them.
_LIMITS = QueueLimits(limit=2000, attempts=15, first_pause=0.02, longest_pause=5, attempts_when_full=7)
# The gateway may know of a policy before we do, or of one that has been edited again since.
_POLICY_SECONDS = 5
# A leader that is stopping gives each about 5 s to be stored, and as long for its rules to succeed.
_LAST_CONFIRMATIONS, _LAST_RUNS = 9, 7


@dataclass(frozen=True, eq=False)
class _Arrival:
    review: HandedReview
    at: float


class Inbox:
    """`queue.run()` is for the caller to start."""

    def __init__(self, runtime: Runtime, dispatcher: TriggerDispatcher) -> None:
        self.queue: WorkQueue[str, _Arrival] = WorkQueue("requests", self._confirm, runtime.metrics, _LIMITS)
        self._runtime, self._dispatcher = runtime, dispatcher
        self._done: Recent[tuple[Owner, object], None] = Recent(10_000)
        self._username: str | None = None

    def receive(self, review: HandedReview) -> None:
        if _may_trigger(review):
            self.queue.offer(review.request["uid"], _Arrival(review, time.monotonic()))

    async def make_room(self, review: HandedReview) -> None:
        """Wait until the queue has room. Meanwhile the gateway keeps this review and the later ones."""
        if _may_trigger(review):
            await self.queue.wait_for_room()

    def unfinished(self) -> int:
        running = self._dispatcher.queue.count(lambda cause: cause.request, _LAST_RUNS)
        return self.queue.count(bool, _LAST_CONFIRMATIONS) + running

    async def _confirm(self, _: str, arrival: _Arrival) -> None:
        review, dispatcher = arrival.review, self._dispatcher
        await dispatcher.has_rules.wait()
        is_known = dispatcher.digests.issuperset(review.digests)
        if not is_known and time.monotonic() - arrival.at < _POLICY_SECONDS:
            raise Retry("its policies have not arrived")
        request = Request(review.request)
        route = request.route
        by_controller = review.by_controller or await self._is_own_write(review.request)
        rules = [
            rule
            for rule in dispatcher.rules.values()
            if rule.policy.triggers.admission
            and (rule.loaded.digest in review.digests or not is_known)
            and is_handed_over(rule.summary, route)
            and not (by_controller and rule.spec.skip_background_requests)
        ]
        # A Pod's deletion is asked for twice: by the user, and by the kubelet once it has stopped.
        if not rules or (route.operation == "DELETE" and is_leaving(request.old_object)):
            return
        resource = await self._runtime.client.discovery.require(
            f"{route.group}/{route.version}", route.resource
        )
        address = Address(
            route.group, resource.kind, request.namespace if route.namespaced else "", request.name
        )
        if not await self._took_effect(request, resource, address):
            raise Retry("it has not been stored")
        for rule in rules:
            owner = Owner(rule.key, address)
            if (owner, _write_of(request)) not in self._done:
                self._done[owner, _write_of(request)] = None
                await dispatcher.queue.put(owner, RunCause(Reason.TRIGGERED, request=review.request))

    async def _is_own_write(self, request: JsonObject) -> bool:
        """Recognise our writes when the gateway has no `--controller-user`. A person may share our user."""
        if dig(request, "options", "fieldManager") != FIELD_MANAGER:
            return False
        if self._username is None:
            who = None
            with tolerating(403, 404):
                who = await self._runtime.client.request("POST", _WHO_AM_I, {})
            self._username = dig(who, "status", "userInfo", "username") or ""
        return bool(dig(request, "userInfo", "username") == self._username)

    async def _took_effect(self, request: Request, resource: ApiResource, address: Address) -> bool:
        operation, subresource, asked = request.route.operation, request.route.subresource, request.object
        # An exec or a token leaves nothing stored to check.
        if operation == "CONNECT" or (
            operation == "CREATE" and subresource not in ("", "eviction", "binding")
        ):
            return True
        through = "scale" if subresource == "scale" else ""
        stored = await self._runtime.client.get(resource, address.name, address.namespace, through)
        if operation == "DELETE" or subresource == "eviction":
            replaced = stored and request.old_object and uid_of(stored) != uid_of(request.old_object)
            return stored is None or is_leaving(stored) or bool(replaced)
        if stored is None:
            return False
        if subresource == "binding":
            return bool(dig(stored, "spec", "nodeName") == dig(asked, "target", "name"))
        if operation == "CREATE":
            return uid_of(stored) == uid_of(asked)
        return _version(stored) != _version(request.old_object) and self._holds(stored, asked, subresource)

    def _holds(self, stored: JsonObject, asked: JsonObject, subresource: str) -> bool:
        if subresource in ("scale", "status"):
            part = "spec" if subresource == "scale" else "status"
            return equal(stored.get(part), asked.get(part))
        # A later update may have replaced it already.
        return fingerprint(asked) == fingerprint(stored) or fingerprint(asked) in self._dispatcher.seen


def _may_trigger(review: HandedReview) -> bool:
    return review.allowed and bool(review.digests) and not review.request.get("dryRun")


def _write_of(request: Request) -> object:
    """Identify a write. The API server may review it twice, or send it to two webhooks."""
    route = request.route
    if route.subresource:
        return request.raw["uid"]
    return route.operation, fingerprint(request.subject), _version(request.old_object)


def _version(body: JsonObject | None) -> object:
    return dig(body, "metadata", "resourceVersion")
