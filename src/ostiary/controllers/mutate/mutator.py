"""Runs one mutate-existing rule for one trigger, and writes its changes."""

from functools import partial

from msgspec.structs import replace

from ostiary.controllers.manager.runtime import Activity, BackgroundOutcome, Runtime
from ostiary.controllers.manager.work_queue import Retry
from ostiary.controllers.rules.background import BackgroundRule, RunCause
from ostiary.controllers.rules.trigger import evaluate, find_trigger
from ostiary.controllers.watching.own_writes import OwnWrites
from ostiary.dialects.traits import traits_of
from ostiary.facts.tenancy import check_target
from ostiary.kube.stored import Address, address_of
from ostiary.kube.transport import ApiError, tolerating
from ostiary.model.errors import EvalError, OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import EditableResources
from ostiary.model.result import Change, Result, Status
from ostiary.model.values import JsonObject


class Mutator:
    def __init__(self, runtime: Runtime, writes: OwnWrites) -> None:
        self._runtime, self._writes = runtime, writes

    async def run(self, rule: BackgroundRule, address: Address, cause: RunCause) -> None:
        runtime = self._runtime
        trigger = await find_trigger(runtime, rule, address, cause.operations, cause.request)
        if trigger is None:
            return
        problem = ""
        for result in await evaluate(runtime, rule, trigger.requests, answers=trigger.answers):
            try:
                plans = tuple([each for each in result.plans if not await self._is_spared(rule, each)])
                if result.plans and not plans:
                    continue
                stored = await self._carry_out(rule, replace(result, plans=plans), cause.mutated)
            except (OstiaryError, EvalError) as error:
                problem = trigger.redacted(rule, error)
                # A conflict means only that the target has to be read again.
                if not (isinstance(error, ApiError) and error.status == 409):
                    runtime.report_failure(
                        Activity.MUTATE, result.policy, result.rule, trigger.object, error, problem
                    )
            else:
                done = replace(result, plans=())
                runtime.report(BackgroundOutcome(Activity.MUTATE, done, trigger.object, stored, bool(stored)))
        if problem:
            raise Retry(problem)

    async def _is_spared(self, rule: BackgroundRule, plan: object) -> bool:
        """Some rules reach whatever targets they name, such as Nodes."""
        assert isinstance(plan, Change)
        if not traits_of(rule.policy.ref).spares_targets:
            return False
        resource, _ = await self._endpoint(rule, plan.before)
        return self._runtime.spares(resource, address_of(plan.before))

    async def _carry_out(
        self, rule: BackgroundRule, result: Result, mutated: set[Address]
    ) -> tuple[JsonObject, ...]:
        if result.status is Status.ERROR:
            raise EvalError(result.message)
        stored = []
        for change in result.plans:
            assert isinstance(change, Change)
            address = address_of(change.before)
            if address in mutated:
                continue
            if address_of(change.after) != address:
                raise EvalError(f"the mutation of {address} changes its kind, name or namespace")
            with tolerating(404):
                stored.append(await self._write(rule, change))
            mutated.add(address)
        return tuple(stored)

    async def _write(self, rule: BackgroundRule, change: Change) -> JsonObject:
        resource, subresource = await self._endpoint(rule, change.before)
        address = address_of(change.before)
        check_target(
            rule.policy.ref.namespace, resource.kind, address.namespace, namespaced=resource.namespaced
        )
        # Whatever the mutation did to these, the write is for the object that was read.
        read = {key: change.before["metadata"].get(key) for key in ("uid", "resourceVersion")}
        body = change.after | {"metadata": change.after["metadata"] | read}
        return await self._writes.make(
            address, partial(self._runtime.client.replace, resource, body, subresource)
        )

    async def _endpoint(self, rule: BackgroundRule, target: JsonObject) -> tuple[ApiResource, str]:
        """Where a target is written: its resource, and a subresource if the rule names one."""
        discovery = self._runtime.client.discovery
        endpoints = []
        for access in rule.summary.writes:
            name, _, subresource = access.resource.partition("/")
            if subresource in ("", "*"):
                continue
            group, _, version = access.api_version.rpartition("/")
            if "*" in (group, name):
                own = await discovery.require(target["apiVersion"], target["kind"])
                resource = own if EditableResources(group, version, name).covers(own) else None
            else:
                resource = await discovery.find(access.api_version, name)
            if resource and (resource.kind == target["kind"] or subresource == target["kind"].lower()):
                endpoints.append((resource, subresource))
        return (
            endpoints[0] if endpoints else (await discovery.require(target["apiVersion"], target["kind"]), "")
        )
