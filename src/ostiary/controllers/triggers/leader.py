"""The leader's task for generate and mutate-existing rules: follows the policies, and records progress."""

import asyncio
import time
from contextlib import suppress

from ostiary.cluster.reconcile import reconcile
from ostiary.controllers.compiled_policies import Loaded
from ostiary.controllers.definitions import crd_has_outlasted
from ostiary.controllers.feeds import version_number
from ostiary.controllers.generate.labels import RuleKey
from ostiary.controllers.generate.stamps import Signer
from ostiary.controllers.handover.inbox import Inbox
from ostiary.controllers.runtime import Runtime
from ostiary.controllers.triggers.catch_up import CatchUp, Round, resource_key
from ostiary.controllers.triggers.dispatcher import Dispatcher
from ostiary.controllers.triggers.duties import Cause, Duty, Reason, duties_of
from ostiary.controllers.triggers.progress import Mark, Progress, ProgressLease
from ostiary.controllers.work_queue import Pace, WorkQueue
from ostiary.ir.effects import Generate
from ostiary.ir.policy import Policy
from ostiary.kube.stored import objects_in
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Backoff, Selection
from ostiary.model.kinds import ApiResource
from ostiary.model.values import dig

_RECORD_SECONDS = 2
_TIDY_SECONDS = 30
_SERVING_SECONDS = 10
# A list that fails, as for want of RBAC, is tried for as long as the rule lasts.
_LIST_PACE = Pace(workers=2, attempts=1000, longest_pause=30)


async def run_triggers(runtime: Runtime, signer: Signer) -> None:
    lease = ProgressLease(runtime.client, runtime.namespace, runtime.name)
    async with asyncio.TaskGroup() as tasks:
        dispatcher = Dispatcher(runtime, tasks, signer)
        inbox = Inbox(runtime, dispatcher)
        with (
            runtime.reviews.heard_by(inbox.receive),
            runtime.reviews.slowed_by(inbox.make_room),
            runtime.unfinished.counting(inbox.unfinished),
        ):
            leader = _Leader(runtime, dispatcher, lease, await _read(lease))
            for job in (dispatcher.queue.run(), inbox.queue.run(), leader.lists.run(), leader.resync()):
                tasks.create_task(job)
            tasks.create_task(reconcile("recording progress", asyncio.Event(), leader.record))
            tasks.create_task(reconcile("ending unused watches", asyncio.Event(), leader.tidy))
            tasks.create_task(reconcile("following policies", leader.outdated, leader.follow))
            stop_listening = runtime.policies.watch.listen(leader.kinds_changed, "kinds")
            try:
                async for _ in runtime.policies.snapshots():
                    leader.outdated.set()
            finally:
                stop_listening()


class _Leader:
    def __init__(
        self, runtime: Runtime, dispatcher: Dispatcher, lease: ProgressLease, progress: Progress
    ) -> None:
        self.outdated = asyncio.Event()
        self.lists: WorkQueue[ApiResource, tuple[Round, ...]] = WorkQueue(
            "lists", CatchUp(runtime, dispatcher, progress).run, runtime.metrics, _LIST_PACE
        )
        self._runtime, self._dispatcher, self._lease, self._progress = runtime, dispatcher, lease, progress
        self._has_followed = False
        self._kinds_changed_at = time.monotonic()
        self._lapsed: dict[RuleKey, Duty] = {}  # out of force, and not known to be deleted
        self._reached: tuple[int, dict[str, Mark]] | None = None  # holds once that much work is done

    def kinds_changed(self) -> None:
        self._kinds_changed_at = time.monotonic()
        self.outdated.set()

    async def follow(self) -> float:
        runtime, dispatcher = self._runtime, self._dispatcher
        await runtime.policies.ready.wait()
        await runtime.client.discovery.refresh()
        served = await runtime.client.discovery.served()
        before, now = dispatcher.duties, {duty.key: duty for duty in duties_of(runtime.policies, served)}
        dispatcher.duties = now
        self._lapsed = {key: duty for key, duty in (self._lapsed | before).items() if key not in now}
        dispatcher.digests = {each.digest for each in runtime.policies.loaded.values()}
        dispatcher.has_duties.set()
        rounds: dict[ApiResource, list[Round]] = {}
        for key, duty in now.items():
            earlier = before.get(key)
            known = earlier.resources.values() if earlier and earlier.loaded is duty.loaded else ()
            for resource in duty.resources.values():
                if resource not in known:
                    rounds.setdefault(resource, []).append(Round(duty, True, not self._has_followed))
        for resource, due in rounds.items():
            self.lists.offer(resource, tuple(due))
        self._has_followed = True
        await self._withdraw()
        # A CRD is served a moment after the event that tells of it.
        return 1 if time.monotonic() - self._kinds_changed_at < _SERVING_SECONDS else 60

    async def resync(self) -> None:
        while True:
            await asyncio.sleep(self._runtime.resync_seconds)
            rounds: dict[ApiResource, list[Round]] = {}
            for duty in self._dispatcher.duties.values():
                for resource in duty.resources.values():
                    rounds.setdefault(resource, []).append(Round(duty, False, True))
            for resource, due in rounds.items():
                self.lists.offer(resource, tuple(due))

    async def record(self) -> float:
        """Note where the watches are, and store that once all the work queued by then is done."""
        dispatcher, progress = self._dispatcher, self._progress
        if not self._has_followed:
            return _RECORD_SECONDS
        if self._reached is None:
            self._reached = dispatcher.queue.added, self._marks()
        if dispatcher.queue.finished_through(self._reached[0]):
            progress.resources, self._reached = self._reached[1], None
        duties = (*dispatcher.duties.values(), *self._lapsed.values())
        current = {duty.identity for duty in duties}
        progress.rules = {identity: mark for identity, mark in progress.rules.items() if identity in current}
        progress.wrote = max(progress.wrote or int(time.time()), dispatcher.writes.last_at)
        await self._lease.write(progress)
        return _RECORD_SECONDS

    async def tidy(self) -> float:
        dispatcher = self._dispatcher
        if not dispatcher.queue and not self.lists.is_working:
            for owner in dispatcher.generator.sources.owners():
                if not ((duty := dispatcher.duties.get(owner.rule)) and duty.synchronizes):
                    dispatcher.generator.sources.replace(owner, set())
            for selection in dispatcher.feeds.keep_only(dispatcher.wanted_feeds()):
                if selection.labels:
                    dispatcher.generator.ledger.forget_resource(selection.resource)
        return _TIDY_SECONDS

    def _marks(self) -> dict[str, Mark]:
        marks = {}
        for duty in self._dispatcher.duties.values():
            for resource in duty.watched_resources():
                key, feed = resource_key(resource), self._dispatcher.feeds.running.get(Selection(resource))
                last = self._progress.resources.get(key)
                version = version_number(feed.version) if feed and resource not in self.lists else 0
                if version > (last.version if last else 0):
                    marks[key] = Mark(int(time.time()), version)
                elif last:
                    marks[key] = last
        return marks

    async def _withdraw(self) -> None:
        """Only a rule that someone deleted takes its objects along.

        One that has stopped compiling was not deleted, nor one that went with its CRD or to another engine.
        """
        client, policies = self._runtime.client, self._runtime.policies
        withdrawn, settled = set(), []
        for key, duty in self._lapsed.items():
            loaded = policies.loaded.get(duty.policy.ref)
            if loaded and _may_hold(loaded, duty.rule.name):
                continue
            settled.append(key)
            is_ours = not policies.watch.leaves(duty.policy.ref)
            if is_ours and _takes_back(duty) and await crd_has_outlasted(client, duty.loaded.document.body):
                withdrawn.add(key)
        if withdrawn:
            for owner in {*self._dispatcher.generator.owners(), *self._dispatcher.queue.keys()}:
                if owner.rule in withdrawn:
                    await self._dispatcher.queue.put(owner, Cause(Reason.WITHDRAW))
        for key in settled:
            del self._lapsed[key]


def _may_hold(loaded: Loaded, rule: str) -> bool:
    """A GeneratingPolicy is one rule, with no name."""
    if not rule or not isinstance(loaded.compiled, Policy) or loaded.compiled.load_error:
        return True
    return any(each.get("name") == rule for each in objects_in(dig(loaded.document.body, "spec", "rules")))


def _takes_back(duty: Duty) -> bool:
    effect = duty.rule.effect
    return isinstance(effect, Generate) and effect.synchronize and not effect.orphan_on_policy_delete


async def _read(lease: ProgressLease) -> Progress:
    backoff = Backoff()
    while True:
        with suppress(ApiError):
            return await lease.read()
        await backoff.pause()
