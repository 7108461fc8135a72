"""Deletes the objects whose `cleanup.kyverno.io/ttl` label has run out."""

import asyncio
import logging
import time

from ostiary.cluster.reconcile import reconcile
from ostiary.controllers.cleanup.deletion import delete_as_read
from ostiary.controllers.manager.runtime import Activity, BackgroundOutcome, Runtime
from ostiary.controllers.manager.work_queue import QueueLimits, WorkQueue
from ostiary.controllers.watching.informers import Informers, ObjectEvent
from ostiary.controllers.watching.own_writes import OwnWrites
from ostiary.kube.discovery import Served
from ostiary.kube.mirror import named
from ostiary.kube.stored import Address, is_leaving
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Selection
from ostiary.model.expiry import TTL_LABEL, expiry_of
from ostiary.model.kinds import ApiResource
from ostiary.model.result import PolicyRef, Result, Status
from ostiary.model.values import JsonObject, dig

log = logging.getLogger(__name__)

_PROPAGATION = "cleanup.kyverno.io/propagation-policy"
_RULES_REVIEW = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
_RIGHTS_SECONDS = 10
_NO_POLICY = PolicyRef("", "")


async def run_ttl(runtime: Runtime) -> None:
    async with asyncio.TaskGroup() as tasks:
        expirer = _Expirer(runtime, tasks)
        tasks.create_task(expirer.queue.run())
        try:
            await reconcile("finding what the TTL label may delete", asyncio.Event(), expirer.follow_rights)
        finally:
            for timer in expirer.timers.values():
                timer.cancel()


class _Expirer:
    def __init__(self, runtime: Runtime, tasks: asyncio.TaskGroup) -> None:
        self.queue: WorkQueue[Address, ApiResource] = WorkQueue(
            "ttl", self._expire, runtime.metrics, QueueLimits()
        )
        self.timers: dict[Address, asyncio.TimerHandle] = {}
        self._runtime = runtime
        self._informers = Informers(runtime.deleter, tasks, OwnWrites(), self._on_event)

    async def follow_rights(self) -> float:
        """Watch each resource that RBAC lets the deleter list and delete."""
        runtime = self._runtime
        review = await runtime.deleter.request(
            "POST", _RULES_REVIEW, {"spec": {"namespace": runtime.namespace}}
        )
        rules = [
            rule for rule in review["status"].get("resourceRules") or () if not rule.get("resourceNames")
        ]
        wanted = {
            Selection(served.resource, labels=TTL_LABEL, metadata=True)
            for served in await runtime.client.discovery.served()
            if served.preferred and all(_allows(rules, verb, served) for verb in ("list", "delete"))
        }
        self._informers.keep_only(wanted)
        for selection in wanted:
            self._informers.of(selection)
        return _RIGHTS_SECONDS

    async def _on_event(self, selection: Selection, event: ObjectEvent) -> None:
        address = event.address
        if timer := self.timers.pop(address, None):
            timer.cancel()
        if not event.body:
            return
        expiry = expiry_of(event.body)
        if expiry is None:
            log.warning(
                "%s: %s is not like 2d, 2030-01-31 or 2030-01-31T120000Z; it is kept", address, TTL_LABEL
            )
        elif expiry <= time.time():
            await self.queue.put(address, selection.resource)
        else:
            self._wake_at(expiry, address, selection.resource)

    def _wake_at(self, expiry: float, address: Address, resource: ApiResource) -> None:
        def wake() -> None:
            del self.timers[address]
            if self.queue.has_room:
                self.queue.offer(address, resource)
            else:
                self._wake_at(time.time() + _RIGHTS_SECONDS, address, resource)

        if timer := self.timers.get(address):
            timer.cancel()
        self.timers[address] = asyncio.get_running_loop().call_later(expiry - time.time(), wake)

    async def _expire(self, address: Address, resource: ApiResource) -> None:
        """The label is read again, since it may have been changed or removed."""
        runtime = self._runtime
        fields = named(resource, address.name).fields
        for body in await runtime.deleter.list(resource, address.namespace, labels=TTL_LABEL, fields=fields):
            if is_leaving(body) or (expiry := expiry_of(body)) is None:
                return
            if expiry > time.time():
                self._wake_at(expiry, address, resource)
                return
            propagation = dig(body, "metadata", "annotations", _PROPAGATION) or ""
            try:
                deleted = await delete_as_read(runtime.deleter, resource, body, propagation)
            except ApiError as error:
                if error.status != 409:
                    runtime.report_failure(Activity.TTL, _NO_POLICY, TTL_LABEL, body, error)
                raise
            if deleted:
                log.info("%s deleted %s", TTL_LABEL, address)
                runtime.report(
                    BackgroundOutcome(
                        Activity.TTL, Result(_NO_POLICY, TTL_LABEL, Status.PASS), body, written=True
                    )
                )


def _allows(rules: list[JsonObject], verb: str, served: Served) -> bool:
    asked = {"verbs": verb, "apiGroups": served.resource.group, "resources": served.resource.plural}
    return verb in served.verbs and any(
        all({"*", value} & set(rule.get(key) or ()) for key, value in asked.items()) for rule in rules
    )
