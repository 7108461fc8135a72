"""Queues a rule whenever a trigger, a source or a generated object changes."""

import asyncio
from collections.abc import Iterator

from ostiary.controllers.generate.generator import Generator, generated
from ostiary.controllers.generate.origins import Origins
from ostiary.controllers.generate.stamps import StampSigner
from ostiary.controllers.manager.recent import Recent
from ostiary.controllers.manager.runtime import Runtime
from ostiary.controllers.manager.work_queue import QueueLimits, WorkQueue
from ostiary.controllers.mutate.mutator import Mutator
from ostiary.controllers.rules.background import BackgroundRule, Reason, RunCause
from ostiary.controllers.rules.keys import Owner, RuleKey
from ostiary.controllers.watching.informers import EventType, Informers, ObjectEvent
from ostiary.controllers.watching.own_writes import OwnWrites
from ostiary.ir.effects import Generate
from ostiary.kube.stored import address_of, fingerprint, uid_of
from ostiary.kube.watch import Selection
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject

_OPERATIONS = {EventType.CREATED: ("CREATE",), EventType.UPDATED: ("UPDATE",)}


class TriggerDispatcher:
    """Informers run as tasks of the given group; `queue.run()` is for the caller to start."""

    def __init__(self, runtime: Runtime, tasks: asyncio.TaskGroup, signer: StampSigner) -> None:
        self.writes = writes = OwnWrites()
        self.rules: dict[RuleKey, BackgroundRule] = {}
        self.digests: set[str] = set()  # of the policies that the rules come from
        self.has_rules = asyncio.Event()  # set once they have first been read
        self.informers = Informers(runtime.client, tasks, writes, self._on_event)
        self.origins = Origins(runtime, signer, lambda key: self.rules.get(key))
        self.generator = Generator(runtime, self.informers, writes, signer, self.origins)
        self.queue: WorkQueue[Owner, RunCause] = WorkQueue(
            "triggers", self._work, runtime.metrics, QueueLimits()
        )
        self.seen: Recent[bytes, None] = Recent(20_000)  # the fingerprints that triggers have lately had
        self._runtime = runtime
        self._mutator = Mutator(runtime, writes)
        self._fired: Recent[Owner, tuple[str, bytes]] = Recent(20_000)

    async def fire(
        self, rule: BackgroundRule, resource: ApiResource, body: JsonObject, operations: tuple[str, ...]
    ) -> None:
        """Trigger a rule, once for each state of an object even if a watch and a list both show it."""
        address = address_of(body)
        owner, state = Owner(rule.key, address), (rule.loaded.digest, fingerprint(body))
        if self._runtime.is_filtered(resource, address) or not rule.may_match(body, resource, operations):
            self._fired.pop(owner, None)
        elif self._fired.get(owner) != state:
            self._fired[owner] = state
            await self.queue.put(owner, RunCause(Reason.TRIGGERED, operations))

    def forget_fired(self, owner: Owner) -> None:
        self._fired.pop(owner, None)

    def wanted_informers(self) -> set[Selection]:
        wanted = {Selection(each) for rule in self.rules.values() for each in rule.watched_resources()}
        wanted |= {Selection(each) for each in self.generator.sources.resources()}
        for owner in self.generator.inventory.owners():
            if (rule := self.rules.get(owner.rule)) and rule.synchronizes:
                wanted |= {generated(record.resource) for record in self.generator.inventory.records(owner)}
                if resource := rule.resource_at(owner.trigger):
                    wanted.add(Selection(resource))
        return wanted

    async def _work(self, owner: Owner, cause: RunCause) -> None:
        rule = self.rules.get(owner.rule)
        if rule is None:
            self.generator.sources.replace(owner, set())
            if cause.reason is Reason.WITHDRAW:
                await self.generator.withdraw(owner)
        elif cause.reason is Reason.WITHDRAW or self._is_spared(rule, owner, cause):
            return
        elif isinstance(rule.spec.effect, Generate):
            await self.generator.run(rule, owner, cause)
            if rule.synchronizes and (resource := rule.resource_at(owner.trigger)):
                self.informers.of(Selection(resource))
        else:
            await self._mutator.run(rule, owner.trigger, cause)

    def _is_spared(self, rule: BackgroundRule, owner: Owner, cause: RunCause) -> bool:
        """A new trigger has passed the filters already, in `fire` or in the gateway."""
        resource = rule.resource_at(owner.trigger)
        if cause.reason is Reason.TRIGGERED or resource is None:
            return False
        return self._runtime.spares(resource, owner.trigger)

    async def _on_event(self, selection: Selection, event: ObjectEvent) -> None:
        if selection.labels:
            await self._generated_changed(selection.resource, event)
        elif event.change is not EventType.FOUND:
            if event.body:
                self.seen[fingerprint(event.body)] = None
            for rule in list(self._rules_for(selection.resource)):
                await self._trigger_changed(rule, selection.resource, event)
            for owner in self.generator.sources.readers_of(event.address, event.body):
                if owner.trigger != event.address:
                    await self.queue.put(owner, RunCause(Reason.REPAIR))

    def _rules_for(self, resource: ApiResource) -> Iterator[BackgroundRule]:
        key = resource.group, resource.kind
        return (rule for rule in self.rules.values() if rule.resources.get(key) == resource)

    async def _trigger_changed(self, rule: BackgroundRule, resource: ApiResource, event: ObjectEvent) -> None:
        owner = Owner(rule.key, event.address)
        if event.change is EventType.GONE:
            self._fired.pop(owner, None)
            # Its work may still be under way, with nothing in the inventory yet.
            if rule.synchronizes and (self.generator.tracks(owner) or owner in self.queue):
                await self.queue.put(owner, RunCause(Reason.REPAIR))
        elif not rule.is_watched or await self.origins.is_made_by(rule.key, event.body):
            return
        elif rule.synchronizes and self.generator.tracks(owner, uid_of(event.body)):
            self._fired.pop(owner, None)
            await self.queue.put(owner, RunCause(Reason.REPAIR))
        elif rule.synchronizes and owner in self.queue:  # It may have just stopped matching.
            self._fired.pop(owner, None)
            await self.queue.put(owner, RunCause(Reason.TRIGGERED, _OPERATIONS[event.change]))
        elif not (event.ours and rule.spec.skip_background_requests):
            await self.fire(rule, resource, event.body, _OPERATIONS[event.change])

    async def _generated_changed(self, resource: ApiResource, event: ObjectEvent) -> None:
        inventory = self.generator.inventory
        owner = inventory.owner_of(event.address)
        if event.change is EventType.GONE:
            inventory.forget(event.address)
        else:
            inventory.note(resource, event.body)
        rule = self.rules.get(owner.rule) if owner else None
        if owner and rule and rule.synchronizes and not event.ours and event.change is not EventType.FOUND:
            await self.queue.put(owner, RunCause(Reason.DRIFT))
