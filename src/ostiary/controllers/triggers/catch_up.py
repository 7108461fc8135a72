"""Lists a rule's triggers, and queues those that changed while no watch was running."""

import logging
import time
from collections.abc import Callable

from msgspec import Struct

from ostiary.controllers.generate.generator import generated
from ostiary.controllers.manager.runtime import Runtime
from ostiary.controllers.rules.background import OF_EXISTING, BackgroundRule, Reason, RunCause
from ostiary.controllers.rules.keys import Owner
from ostiary.controllers.triggers.dispatcher import TriggerDispatcher
from ostiary.controllers.triggers.progress import Checkpoint, Progress
from ostiary.controllers.watching.informers import version_number
from ostiary.controllers.watching.own_writes import SKEW_SECONDS
from ostiary.kube.stored import address_of, changed_at, is_leaving, last_recorded_write, uid_of
from ostiary.kube.watch import Selection
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject

log = logging.getLogger(__name__)

# Progress is recorded every 2 s, so a leader may have written for so much longer than it says.
_UNRECORDED_SECONDS = 3


class Resync(Struct, frozen=True):
    """A request to list one resource for one rule."""

    rule: BackgroundRule
    new: bool  # to this leader, so triggers may have been missed
    routine: bool  # the rule is not known to have changed


def resource_key(resource: ApiResource) -> str:
    return f"{resource.plural}.{resource.group}"


class CatchUp:
    def __init__(self, runtime: Runtime, dispatcher: TriggerDispatcher, progress: Progress) -> None:
        self._runtime, self._dispatcher, self._progress = runtime, dispatcher, progress
        self._inherited = frozenset(progress.rules)
        if progress.wrote is not None:
            dispatcher.writes.idle_since(progress.wrote + _UNRECORDED_SECONDS)

    async def run(self, resource: ApiResource, resyncs: tuple[Resync, ...]) -> None:
        try:
            await self._run(resource, resyncs)
        except OstiaryError as error:
            log.warning("listing %s for generate and mutate-existing rules: %s", resource.plural, error)
            raise

    async def _run(self, resource: ApiResource, resyncs: tuple[Resync, ...]) -> None:
        dispatcher = self._dispatcher
        plans = []
        for each in resyncs:
            current = dispatcher.rules.get(each.rule.key)
            if current and current.loaded is each.rule.loaded:
                plans.append((each, await self._prepare(each.rule, resource)))
        handled = self._progress.resources.get(resource_key(resource))
        listed = [(each, edited) for each, edited in plans if _needs_list(each)]
        if listed:
            async for items, _ in self._runtime.client.pages(resource):
                for body in items:
                    for each, edited in listed:
                        await self._consider(each, edited, handled, resource, body)
        for each, edited in plans:
            self._progress.rules.setdefault(each.rule.identity, edited)
            await self._repair_known(each, resource)

    async def _prepare(self, rule: BackgroundRule, resource: ApiResource) -> Checkpoint:
        """Have the rule's watches running before anything is listed. Return when the rule was edited."""
        informers, discovery = self._dispatcher.informers, self._runtime.client.discovery
        if resource in rule.watched_resources() and (
            error := await informers.of(Selection(resource)).settled()
        ):
            raise error.with_traceback(None)
        edited = await self._edited(rule)
        if rule.synchronizes:
            self._progress.rules.setdefault(rule.identity, edited)
            for access in rule.summary.writes:
                if written := await discovery.find(access.api_version, access.resource):
                    await informers.of(generated(written)).settled()
        return edited

    async def _edited(self, rule: BackgroundRule) -> Checkpoint:
        document = rule.loaded.document
        resource = await self._runtime.client.discovery.require(document.api_version, document.kind)
        stored = await self._runtime.client.get(resource, document.name, document.namespace)
        seconds = changed_at(stored) if stored else time.time()
        version = version_number(document.body["metadata"]["resourceVersion"])
        return Checkpoint(max(seconds, self._progress.began), version)

    async def _consider(
        self,
        each: Resync,
        edited: Checkpoint,
        handled: Checkpoint | None,
        resource: ApiResource,
        body: JsonObject,
    ) -> None:
        rule, dispatcher = each.rule, self._dispatcher
        if is_leaving(body) or await dispatcher.origins.is_made_by(rule.key, body):
            return
        owner = Owner(rule.key, address_of(body))
        if rule.synchronizes and dispatcher.generator.tracks(owner, uid_of(body)):
            await dispatcher.queue.put(owner, RunCause(Reason.REPAIR, routine=each.routine))
        elif rule.covers_existing and rule.may_match(body, resource, OF_EXISTING):
            await dispatcher.queue.put(owner, RunCause(Reason.EXISTING, routine=each.routine))
        elif rule.is_watched:
            await dispatcher.writes.answered(owner.trigger)
            ours = dispatcher.writes.may_include if rule.spec.skip_background_requests else None
            # How far a watch has been handled says nothing of a rule that was not yet in force.
            in_force = each.new and each.routine and rule.identity in self._inherited
            if rule.synchronizes:  # What it generated may have been deleted with no leader to see it.
                operations = self._progress.rules.get(rule.identity, edited).missed(body, ours)
                dispatcher.forget_fired(owner)
            else:
                operations = _missed(body, ours, edited, handled if in_force else None) if each.new else ()
            if in_force and handled and not operations and _has_unrecorded_write(body, edited, handled):
                operations = ("UPDATE",)
            if operations and ours and await dispatcher.origins.owner_of(body):
                # We created it, so only what others have done to it since counts.
                operations = tuple(each for each in operations if each != "CREATE")
            if operations:
                await dispatcher.fire(rule, resource, body, operations)

    async def _repair_known(self, each: Resync, resource: ApiResource) -> None:
        """Queue every known trigger too, since a list does not show those that were deleted."""
        if not each.rule.synchronizes:
            return
        for owner in self._dispatcher.generator.owners():
            trigger = owner.trigger
            if owner.rule == each.rule.key and (trigger.group, trigger.kind) == (
                resource.group,
                resource.kind,
            ):
                await self._dispatcher.queue.put(owner, RunCause(Reason.REPAIR, routine=each.routine))


def _needs_list(each: Resync) -> bool:
    rule = each.rule
    return rule.covers_existing or (bool(rule.watched_resources()) and (each.new or rule.synchronizes))


def _missed(
    body: JsonObject,
    ours: Callable[[str, float], bool] | None,
    edited: Checkpoint,
    handled: Checkpoint | None,
) -> tuple[str, ...]:
    operations = edited.missed(body, ours)
    if handled is None or not operations:
        return operations
    unhandled = Checkpoint(handled.seconds - SKEW_SECONDS, handled.version).missed(body, ours)
    return tuple(operation for operation in operations if operation in unhandled)


def _has_unrecorded_write(body: JsonObject, edited: Checkpoint, handled: Checkpoint) -> bool:
    """Tell whether the object was written after both checkpoints, though its managedFields do not say so.

    They show no write that only removes fields, and none to an object that was created empty or had them cleared.
    """
    version = version_number(body["metadata"]["resourceVersion"])
    is_later = version > max(edited.version, handled.version)
    return is_later and last_recorded_write(body) < handled.seconds - SKEW_SECONDS
