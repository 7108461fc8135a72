"""The leader's task for generate and mutate-existing rules: follows the policies, and records progress."""

import asyncio
import time
from contextlib import suppress

from ostiary.cluster.matched import ResourceMatcher
from ostiary.cluster.reconcile import reconcile
from ostiary.controllers.generate.stamps import StampSigner
from ostiary.controllers.manager.policies import CompiledDocument
from ostiary.controllers.manager.runtime import Runtime
from ostiary.controllers.manager.work_queue import QueueLimits, WorkQueue
from ostiary.controllers.rules.background import BackgroundRule, Reason, RunCause, background_rules
from ostiary.controllers.rules.keys import RuleKey
from ostiary.controllers.triggers.catch_up import CatchUp, Resync, resource_key
from ostiary.controllers.triggers.dispatcher import TriggerDispatcher
from ostiary.controllers.triggers.inbox import Inbox
from ostiary.controllers.triggers.progress import Checkpoint, Progress, ProgressLease
from ostiary.controllers.watching.crds import crd_has_outlasted
from ostiary.controllers.watching.informers import version_number
from ostiary.ir.effects import Generate
from ostiary.ir.policy import Policy
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Backoff, Selection
from ostiary.model.kinds import ApiResource

_RECORD_SECONDS = 2
_TIDY_SECONDS = 30
_SERVING_SECONDS = 10
# A list that fails, as for want of RBAC, is tried for as long as the rule lasts.
_LIST_LIMITS = QueueLimits(workers=2, attempts=1000, longest_pause=30)


async def run_triggers(runtime: Runtime, signer: StampSigner) -> None:
    lease = ProgressLease(runtime.client, runtime.namespace, runtime.name)
    async with asyncio.TaskGroup() as tasks:
        dispatcher = TriggerDispatcher(runtime, tasks, signer)
        inbox = Inbox(runtime, dispatcher)
        with (
            runtime.reviews.subscribed(inbox.receive),
            runtime.reviews.held_back_by(inbox.make_room),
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
        self, runtime: Runtime, dispatcher: TriggerDispatcher, lease: ProgressLease, progress: Progress
    ) -> None:
        self.outdated = asyncio.Event()
        self.lists: WorkQueue[ApiResource, tuple[Resync, ...]] = WorkQueue(
            "lists", CatchUp(runtime, dispatcher, progress).run, runtime.metrics, _LIST_LIMITS
        )
        self._runtime, self._dispatcher, self._lease, self._progress = runtime, dispatcher, lease, progress
        self._has_followed = False
        self._matcher = ResourceMatcher([])
        self._kinds_changed_at = time.monotonic()
        self._lapsed: dict[RuleKey, BackgroundRule] = {}  # out of force, and not known to be deleted
        self._reached: tuple[int, dict[str, Checkpoint]] | None = None  # true once that many items are done

    def kinds_changed(self) -> None:
        self._kinds_changed_at = time.monotonic()
        self.outdated.set()

    async def follow(self) -> float:
        runtime, dispatcher = self._runtime, self._dispatcher
        await runtime.policies.ready.wait()
        await runtime.client.discovery.refresh()
        served = await runtime.client.discovery.served()
        if served is not self._matcher.served:
            self._matcher = ResourceMatcher(served)
        before, now = (
            dispatcher.rules,
            {rule.key: rule for rule in background_rules(runtime.policies, self._matcher)},
        )
        dispatcher.rules = now
        self._lapsed = {key: rule for key, rule in (self._lapsed | before).items() if key not in now}
        dispatcher.digests = {each.digest for each in runtime.policies.loaded.values()}
        dispatcher.has_rules.set()
        resyncs: dict[ApiResource, list[Resync]] = {}
        for key, rule in now.items():
            earlier = before.get(key)
            known = earlier.resources.values() if earlier and earlier.loaded is rule.loaded else ()
            for resource in rule.resources.values():
                if resource not in known:
                    resyncs.setdefault(resource, []).append(Resync(rule, True, not self._has_followed))
        for resource, due in resyncs.items():
            self.lists.offer(resource, tuple(due))
        self._has_followed = True
        await self._withdraw()
        # A CRD is served a moment after its watch event.
        return 1 if time.monotonic() - self._kinds_changed_at < _SERVING_SECONDS else 60

    async def resync(self) -> None:
        while True:
            await asyncio.sleep(self._runtime.resync_seconds)
            resyncs: dict[ApiResource, list[Resync]] = {}
            for rule in self._dispatcher.rules.values():
                for resource in rule.resources.values():
                    resyncs.setdefault(resource, []).append(Resync(rule, False, True))
            for resource, due in resyncs.items():
                self.lists.offer(resource, tuple(due))

    async def record(self) -> float:
        """Note where the watches are, and store that once all the work queued by then is done."""
        dispatcher, progress = self._dispatcher, self._progress
        if not self._has_followed:
            return _RECORD_SECONDS
        if self._reached is None:
            self._reached = dispatcher.queue.added, self._checkpoints()
        if dispatcher.queue.finished_through(self._reached[0]):
            progress.resources, self._reached = self._reached[1], None
        rules = (*dispatcher.rules.values(), *self._lapsed.values())
        current = {rule.identity for rule in rules}
        progress.rules = {
            identity: checkpoint for identity, checkpoint in progress.rules.items() if identity in current
        }
        progress.wrote = max(progress.wrote or int(time.time()), dispatcher.writes.last_at)
        await self._lease.write(progress)
        return _RECORD_SECONDS

    async def tidy(self) -> float:
        dispatcher = self._dispatcher
        if not dispatcher.queue and not self.lists.is_working:
            for owner in dispatcher.generator.sources.owners():
                if not ((rule := dispatcher.rules.get(owner.rule)) and rule.synchronizes):
                    dispatcher.generator.sources.replace(owner, set())
            for selection in dispatcher.informers.keep_only(dispatcher.wanted_informers()):
                if selection.labels:
                    dispatcher.generator.inventory.forget_resource(selection.resource)
        return _TIDY_SECONDS

    def _checkpoints(self) -> dict[str, Checkpoint]:
        checkpoints = {}
        for rule in self._dispatcher.rules.values():
            for resource in rule.watched_resources():
                key, informer = (
                    resource_key(resource),
                    self._dispatcher.informers.running.get(Selection(resource)),
                )
                last = self._progress.resources.get(key)
                version = version_number(informer.version) if informer and resource not in self.lists else 0
                if version > (last.version if last else 0):
                    checkpoints[key] = Checkpoint(int(time.time()), version)
                elif last:
                    checkpoints[key] = last
        return checkpoints

    async def _withdraw(self) -> None:
        """Delete what was generated by the rules that someone has deleted.

        A rule keeps its objects if it stopped compiling, lost its CRD, or was left to another engine.
        """
        client, policies = self._runtime.client, self._runtime.policies
        withdrawn, settled = set(), []
        for key, rule in self._lapsed.items():
            loaded = policies.loaded.get(rule.policy.ref)
            if loaded and _may_still_have(loaded, rule.spec.name):
                continue
            settled.append(key)
            is_ours = not policies.watch.leaves(rule.policy.ref)
            if (
                is_ours
                and _deletes_when_removed(rule)
                and await crd_has_outlasted(client, rule.loaded.document.body)
            ):
                withdrawn.add(key)
        if withdrawn:
            for owner in {*self._dispatcher.generator.owners(), *self._dispatcher.queue.keys()}:
                if owner.rule in withdrawn:
                    await self._dispatcher.queue.put(owner, RunCause(Reason.WITHDRAW))
        for key in settled:
            del self._lapsed[key]


def _may_still_have(loaded: CompiledDocument, name: str) -> bool:
    """Tell whether a policy has a rule of this name, or does not compile and so may have one."""
    policy = loaded.compiled
    if (
        not name or not isinstance(policy, Policy) or policy.load_error
    ):  # A rule with no name is its whole policy.
        return True
    return any(each.name == name for each in policy.rules)


def _deletes_when_removed(rule: BackgroundRule) -> bool:
    effect = rule.spec.effect
    return isinstance(effect, Generate) and effect.synchronize and not effect.orphan_on_policy_delete


async def _read(lease: ProgressLease) -> Progress:
    backoff = Backoff()
    while True:
        with suppress(ApiError):
            return await lease.read()
        await backoff.pause()
