"""Runs CleanupPolicies and DeletingPolicies when their schedules say."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from ostiary.cluster.matched import matched_resources
from ostiary.controllers.cleanup.deletion import delete_as_read
from ostiary.controllers.manager.policies import CompiledDocument
from ostiary.controllers.manager.runtime import Activity, BackgroundOutcome, Runtime
from ostiary.controllers.manager.work_queue import QueueLimits, Retry, WorkQueue
from ostiary.engine.evaluation import sweep
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.tenancy import check_target
from ostiary.ir.effects import Delete
from ostiary.ir.match import AnyOf
from ostiary.ir.policy import Policy
from ostiary.ir.routing import confined
from ostiary.kube.stored import address_of, created_at, is_leaving, uid_of
from ostiary.kube.transport import ApiError
from ostiary.lang.scope import Context
from ostiary.model.cron import next_run
from ostiary.model.errors import EvalError, OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.result import PolicyRef, Status
from ostiary.model.values import JsonObject, dig

log = logging.getLogger(__name__)

# What still fails after half a minute waits for the next run.
_LIMITS = QueueLimits(workers=2, attempts=5, first_pause=2)


async def run_schedules(runtime: Runtime) -> None:
    queue: WorkQueue[PolicyRef, float] = WorkQueue("cleanup", _Sweeper(runtime).run, runtime.metrics, _LIMITS)
    due: dict[tuple[str, str], float] = {}  # by policy UID and schedule
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(queue.run())
        while True:
            now, earlier, due = time.time(), due, {}
            for policy in runtime.policies.snapshot.policies:
                if schedule := policy.triggers.schedule:
                    loaded = runtime.policies.loaded[policy.ref]
                    key = uid_of(loaded.document.body), schedule
                    due[key] = earlier.get(key) or next_run(schedule, _last_run(runtime, loaded))
                    if due[key] <= now:
                        if policy.ref not in queue:
                            queue.offer(policy.ref, now)
                        due[key] = next_run(schedule, now)
            await asyncio.sleep(1 - time.time() % 1)


def _last_run(runtime: Runtime, loaded: CompiledDocument) -> float:
    """A run that fell due with no leader is made up for, once."""
    uid = uid_of(loaded.document.body)
    for document in runtime.policies.watch.documents():
        if uid_of(document.body) == uid and (last := dig(document.body, "status", "lastExecutionTime")):
            # Its author may be able to write the status, and no schedule can start from year 1 or 9999.
            with suppress(TypeError, ValueError, OverflowError):
                seconds = datetime.fromisoformat(last).timestamp()
                return min(max(seconds, 0), time.time())
    return created_at(loaded.document.body)


class _Sweeper:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def run(self, ref: PolicyRef, began: float) -> None:
        runtime = self._runtime
        loaded = runtime.policies.loaded.get(ref)
        if loaded is None or not isinstance(policy := loaded.compiled, Policy) or policy.load_error:
            return
        match = confined(ref, AnyOf(tuple(rule.match for rule in policy.rules)))
        snapshot = runtime.policies.snapshot.where(lambda owner, _: owner is policy)
        complete = True
        for resource in matched_resources(match, await runtime.client.discovery.served()):
            try:
                async for items, _ in runtime.deleter.pages(resource, ref.namespace):
                    for body in items:
                        if runtime.policies.loaded.get(ref) is not loaded:
                            return
                        complete &= await self._sweep_one(policy, snapshot, resource, body)
            except OstiaryError as error:
                runtime.report_failure(Activity.CLEANUP, ref, "", loaded.document.body, error)
                complete = False
        await self._record(loaded, began)
        if not complete:
            raise Retry("some objects could not be listed or deleted")

    async def _sweep_one(
        self, policy: Policy, snapshot: Snapshot, resource: ApiResource, body: JsonObject
    ) -> bool:
        """Tell whether the object needs no further try."""
        if is_leaving(body) or self._runtime.spares(resource, address_of(body)):
            return True
        runtime, ref = self._runtime, policy.ref
        context = Context(request_for(body, resource=resource), FactTable())
        for result in await runtime.finish(sweep(snapshot, context)):
            try:
                if result.status is Status.ERROR:
                    raise EvalError(result.message)
                if result.status is Status.PASS and not result.exceptions:
                    effect = next(rule.effect for rule in policy.rules if rule.name == result.rule)
                    assert isinstance(effect, Delete)
                    check_target(
                        ref.namespace,
                        resource.kind,
                        address_of(body).namespace,
                        namespaced=resource.namespaced,
                    )
                    if await delete_as_read(runtime.deleter, resource, body, effect.propagation):
                        log.info("%s deleted %s", ref, address_of(body))
                        runtime.report(
                            BackgroundOutcome(Activity.CLEANUP, replace(result, plans=()), body, written=True)
                        )
                    break
            except (OstiaryError, EvalError) as error:
                if not (isinstance(error, ApiError) and error.status == 409):
                    runtime.report_failure(Activity.CLEANUP, ref, result.rule, body, error)
                return isinstance(error, EvalError)
        return True

    async def _record(self, loaded: CompiledDocument, began: float) -> None:
        document, client = loaded.document, self._runtime.client
        resource = await client.discovery.require(document.api_version, document.kind)
        status = {"lastExecutionTime": datetime.fromtimestamp(began, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}
        await client.patch(resource, document.name, document.namespace, {"status": status}, "status")
