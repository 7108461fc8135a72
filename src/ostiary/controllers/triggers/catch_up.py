"""Lists a rule's triggers when it or its leader is new, and queues what no watch told of."""

import logging
import time
from collections.abc import Callable

from msgspec import Struct

from ostiary.controllers.feeds import version_number
from ostiary.controllers.generate.generator import generated
from ostiary.controllers.generate.labels import Owner
from ostiary.controllers.runtime import Runtime
from ostiary.controllers.triggers.dispatcher import Dispatcher
from ostiary.controllers.triggers.duties import STANDING, Cause, Duty, Reason
from ostiary.controllers.triggers.progress import Mark, Progress
from ostiary.kube.stored import address_of, changed_at, is_leaving, uid_of
from ostiary.kube.watch import Selection
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject

log = logging.getLogger(__name__)

# A mark is by the controller's clock, and objects' times are by the API server's.
_SKEW_SECONDS = 60
# Progress is recorded every 2 s, so a leader may have written for so much longer than it says.
_UNRECORDED_SECONDS = 3


class Round(Struct, frozen=True):
    """One rule's pass over one resource."""

    duty: Duty
    new: bool  # to this leader, so triggers may have been missed
    routine: bool  # the rule is not known to have changed


def resource_key(resource: ApiResource) -> str:
    return f"{resource.plural}.{resource.group}"


class CatchUp:
    def __init__(self, runtime: Runtime, dispatcher: Dispatcher, progress: Progress) -> None:
        self._runtime, self._dispatcher, self._progress = runtime, dispatcher, progress
        self._inherited = frozenset(progress.rules)
        if progress.wrote is not None:
            dispatcher.writes.idle_since(progress.wrote + _UNRECORDED_SECONDS)

    async def run(self, resource: ApiResource, rounds: tuple[Round, ...]) -> None:
        try:
            await self._run(resource, rounds)
        except OstiaryError as error:
            log.warning("listing %s for generate and mutate-existing rules: %s", resource.plural, error)
            raise

    async def _run(self, resource: ApiResource, rounds: tuple[Round, ...]) -> None:
        dispatcher = self._dispatcher
        plans = []
        for each in rounds:
            current = dispatcher.duties.get(each.duty.key)
            if current and current.loaded is each.duty.loaded:
                plans.append((each, await self._prepare(each.duty, resource)))
        handled = self._progress.resources.get(resource_key(resource))
        listed = [(each, edited) for each, edited in plans if _needs_list(each)]
        if listed:
            async for items, _ in self._runtime.client.pages(resource):
                for body in items:
                    for each, edited in listed:
                        await self._consider(each, edited, handled, resource, body)
        for each, edited in plans:
            self._progress.rules.setdefault(each.duty.identity, edited)
            await self._repair_known(each, resource)

    async def _prepare(self, duty: Duty, resource: ApiResource) -> Mark:
        """Have the rule's watches running before anything is listed. Return when the rule was edited."""
        feeds, discovery = self._dispatcher.feeds, self._runtime.client.discovery
        if resource in duty.watched_resources() and (error := await feeds.of(Selection(resource)).settled()):
            raise error.with_traceback(None)
        edited = await self._edited(duty)
        if duty.synchronizes:
            self._progress.rules.setdefault(duty.identity, edited)
            for access in duty.summary.writes:
                if written := await discovery.find(access.api_version, access.resource):
                    await feeds.of(generated(written)).settled()
        return edited

    async def _edited(self, duty: Duty) -> Mark:
        document = duty.loaded.document
        resource = await self._runtime.client.discovery.require(document.api_version, document.kind)
        stored = await self._runtime.client.get(resource, document.name, document.namespace)
        seconds = changed_at(stored) if stored else time.time()
        version = version_number(document.body["metadata"]["resourceVersion"])
        return Mark(max(seconds, self._progress.began), version)

    async def _consider(
        self, each: Round, edited: Mark, handled: Mark | None, resource: ApiResource, body: JsonObject
    ) -> None:
        duty, dispatcher = each.duty, self._dispatcher
        if is_leaving(body) or await dispatcher.origins.is_made_by(duty.key, body):
            return
        owner = Owner(duty.key, address_of(body))
        if duty.synchronizes and dispatcher.generator.tracks(owner, uid_of(body)):
            await dispatcher.queue.put(owner, Cause(Reason.REPAIR, routine=each.routine))
        elif duty.covers_existing and duty.may_match(body, resource, STANDING):
            await dispatcher.queue.put(owner, Cause(Reason.EXISTING, routine=each.routine))
        elif duty.is_watched:
            await dispatcher.writes.answered(owner.trigger)
            ours = dispatcher.writes.may_include if duty.rule.skip_background_requests else None
            if duty.synchronizes:  # What it generated may have been deleted with no leader to see it.
                operations = self._progress.rules.get(duty.identity, edited).missed(body, ours)
                dispatcher.forget_fired(owner)
            else:
                # How far a watch has been handled says nothing of a rule that was not yet in force.
                in_force = each.routine and duty.identity in self._inherited
                operations = _missed(body, ours, edited, handled if in_force else None) if each.new else ()
            if operations and ours and await dispatcher.origins.owner_of(body):
                # We created it, so only what others have done to it since counts.
                operations = tuple(each for each in operations if each != "CREATE")
            if operations:
                await dispatcher.fire(duty, resource, body, operations)

    async def _repair_known(self, each: Round, resource: ApiResource) -> None:
        """A list leaves out the triggers that are gone. Those that it showed are mostly still queued."""
        if not each.duty.synchronizes:
            return
        for owner in self._dispatcher.generator.owners():
            trigger = owner.trigger
            if owner.rule == each.duty.key and (trigger.group, trigger.kind) == (
                resource.group,
                resource.kind,
            ):
                await self._dispatcher.queue.put(owner, Cause(Reason.REPAIR, routine=each.routine))


def _needs_list(each: Round) -> bool:
    duty = each.duty
    return duty.covers_existing or (bool(duty.watched_resources()) and (each.new or duty.synchronizes))


def _missed(
    body: JsonObject, ours: Callable[[str, float], bool] | None, edited: Mark, handled: Mark | None
) -> tuple[str, ...]:
    operations = edited.missed(body, ours)
    if handled is None or not operations:
        return operations
    unhandled = Mark(handled.seconds - _SKEW_SECONDS, handled.version).missed(body, ours)
    return tuple(operation for operation in operations if operation in unhandled)
