"""Keeps the rules in force, and queues one whenever a trigger, a source or a generated object changes."""

import asyncio
from collections.abc import Iterator

from ostiary.controllers.feeds import Event, Feeds, News, OwnWrites
from ostiary.controllers.generate.generator import Generator, generated
from ostiary.controllers.generate.labels import Owner, RuleKey
from ostiary.controllers.generate.origins import Origins
from ostiary.controllers.generate.stamps import Signer
from ostiary.controllers.mutate_existing import Mutator
from ostiary.controllers.recent import Recent
from ostiary.controllers.runtime import Runtime
from ostiary.controllers.triggers.duties import Cause, Duty, Reason
from ostiary.controllers.work_queue import Pace, WorkQueue
from ostiary.ir.effects import Generate
from ostiary.kube.stored import address_of, fingerprint, uid_of
from ostiary.kube.watch import Selection
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject

_OPERATIONS = {News.CREATED: ("CREATE",), News.UPDATED: ("UPDATE",)}


class Dispatcher:
    """Feeds run as tasks of the given group; `queue.run()` is for the caller to start."""

    def __init__(self, runtime: Runtime, tasks: asyncio.TaskGroup, signer: Signer) -> None:
        self.writes = writes = OwnWrites()
        self.duties: dict[RuleKey, Duty] = {}
        self.digests: set[str] = set()  # of the policies that the duties were drawn from
        self.has_duties = asyncio.Event()  # set once they have first been drawn
        self.feeds = Feeds(runtime.client, tasks, writes, self._hear)
        self.origins = Origins(runtime, signer, lambda rule: self.duties.get(rule))
        self.generator = Generator(runtime, self.feeds, writes, signer, self.origins)
        self.queue: WorkQueue[Owner, Cause] = WorkQueue("triggers", self._work, runtime.metrics, Pace())
        self.seen: Recent[bytes, None] = Recent(20_000)  # the fingerprints that triggers have lately had
        self._runtime = runtime
        self._mutator = Mutator(runtime, writes)
        self._fired: Recent[Owner, tuple[str, bytes]] = Recent(20_000)

    async def fire(
        self, duty: Duty, resource: ApiResource, body: JsonObject, operations: tuple[str, ...]
    ) -> None:
        """Trigger a rule, once for each state of an object even if a watch and a list both show it."""
        address = address_of(body)
        owner, state = Owner(duty.key, address), (duty.loaded.digest, fingerprint(body))
        if self._runtime.is_filtered(resource, address) or not duty.may_match(body, resource, operations):
            self._fired.pop(owner, None)
        elif self._fired.get(owner) != state:
            self._fired[owner] = state
            await self.queue.put(owner, Cause(Reason.TRIGGERED, operations))

    def forget_fired(self, owner: Owner) -> None:
        self._fired.pop(owner, None)

    def wanted_feeds(self) -> set[Selection]:
        wanted = {Selection(each) for duty in self.duties.values() for each in duty.watched_resources()}
        wanted |= {Selection(each) for each in self.generator.sources.resources()}
        for owner in self.generator.ledger.owners():
            if (duty := self.duties.get(owner.rule)) and duty.synchronizes:
                wanted |= {generated(record.resource) for record in self.generator.ledger.records(owner)}
                if resource := duty.resource_at(owner.trigger):
                    wanted.add(Selection(resource))
        return wanted

    async def _work(self, owner: Owner, cause: Cause) -> None:
        duty = self.duties.get(owner.rule)
        if duty is None:
            self.generator.sources.replace(owner, set())
            if cause.reason is Reason.WITHDRAW:
                await self.generator.withdraw(owner)
        elif cause.reason is Reason.WITHDRAW or self._is_spared(duty, owner, cause):
            return
        elif isinstance(duty.rule.effect, Generate):
            await self.generator.run(duty, owner, cause)
            if duty.synchronizes and (resource := duty.resource_at(owner.trigger)):
                self.feeds.of(Selection(resource))
        else:
            await self._mutator.run(duty, owner.trigger, cause)

    def _is_spared(self, duty: Duty, owner: Owner, cause: Cause) -> bool:
        """The filters have been applied to a trigger already, here or by the gateway."""
        resource = duty.resource_at(owner.trigger)
        if cause.reason is Reason.TRIGGERED or resource is None:
            return False
        return self._runtime.spares(resource, owner.trigger)

    async def _hear(self, selection: Selection, event: Event) -> None:
        if selection.labels:
            await self._generated_changed(selection.resource, event)
        elif event.news is not News.FOUND:
            if event.body:
                self.seen[fingerprint(event.body)] = None
            for duty in list(self._duties_for(selection.resource)):
                await self._trigger_changed(duty, selection.resource, event)
            for owner in self.generator.sources.readers_of(event.address, event.body):
                if owner.trigger != event.address:
                    await self.queue.put(owner, Cause(Reason.REPAIR))

    def _duties_for(self, resource: ApiResource) -> Iterator[Duty]:
        key = resource.group, resource.kind
        return (duty for duty in self.duties.values() if duty.resources.get(key) == resource)

    async def _trigger_changed(self, duty: Duty, resource: ApiResource, event: Event) -> None:
        owner = Owner(duty.key, event.address)
        if event.news is News.GONE:
            self._fired.pop(owner, None)
            # Its work may still be under way, with nothing in the ledger yet.
            if duty.synchronizes and (self.generator.tracks(owner) or owner in self.queue):
                await self.queue.put(owner, Cause(Reason.REPAIR))
        elif not duty.is_watched or await self.origins.is_made_by(duty.key, event.body):
            return
        elif duty.synchronizes and self.generator.tracks(owner, uid_of(event.body)):
            self._fired.pop(owner, None)
            await self.queue.put(owner, Cause(Reason.REPAIR))
        elif duty.synchronizes and owner in self.queue:  # It may have just stopped matching.
            self._fired.pop(owner, None)
            await self.queue.put(owner, Cause(Reason.TRIGGERED, _OPERATIONS[event.news]))
        elif not (event.ours and duty.rule.skip_background_requests):
            await self.fire(duty, resource, event.body, _OPERATIONS[event.news])

    async def _generated_changed(self, resource: ApiResource, event: Event) -> None:
        ledger = self.generator.ledger
        owner = ledger.owner_of(event.address)
        if event.news is News.GONE:
            ledger.forget(event.address)
        else:
            ledger.note(resource, event.body)
        duty = self.duties.get(owner.rule) if owner else None
        if owner and duty and duty.synchronizes and not event.ours and event.news is not News.FOUND:
            await self.queue.put(owner, Cause(Reason.DRIFT))
