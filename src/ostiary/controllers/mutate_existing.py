"""Runs one mutate-existing rule for one trigger, and writes its changes."""

from functools import partial

from msgspec.structs import replace

from ostiary.controllers.feeds import OwnWrites
from ostiary.controllers.runtime import Activity, Outcome, Runtime
from ostiary.controllers.triggers.duties import Cause, Duty
from ostiary.controllers.triggers.occasion import evaluate, find_occasion
from ostiary.controllers.work_queue import Retry
from ostiary.facts.tenancy import check_target
from ostiary.kube.stored import Address, address_of
from ostiary.kube.transport import ApiError
from ostiary.model.errors import EvalError, OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.result import Change, Result, Status
from ostiary.model.values import JsonObject


class Mutator:
    def __init__(self, runtime: Runtime, writes: OwnWrites) -> None:
        self._runtime, self._writes = runtime, writes

    async def run(self, duty: Duty, trigger: Address, cause: Cause) -> None:
        runtime = self._runtime
        occasion = await find_occasion(runtime, duty, trigger, cause.operations, cause.request)
        if occasion is None:
            return
        problem = ""
        for result in await evaluate(runtime, duty, occasion.requests, answers=occasion.answers):
            try:
                plans = tuple([each for each in result.plans if not await self._is_spared(duty, each)])
                if result.plans and not plans:
                    continue
                stored = await self._carry_out(duty, replace(result, plans=plans), cause.mutated)
            except (OstiaryError, EvalError) as error:
                problem = occasion.told(duty, error)
                # A conflict means only that the target has to be read again.
                if not (isinstance(error, ApiError) and error.status == 409):
                    runtime.report_failure(
                        Activity.MUTATE, result.policy, result.rule, occasion.trigger, error, problem
                    )
            else:
                done = replace(result, plans=())
                runtime.report(Outcome(Activity.MUTATE, done, occasion.trigger, stored, bool(stored)))
        if problem:
            raise Retry(problem)

    async def _is_spared(self, duty: Duty, plan: object) -> bool:
        """As in Kyverno, a classic rule reaches whatever targets it names, such as Nodes."""
        assert isinstance(plan, Change)
        if duty.policy.ref.group == "kyverno.io":
            return False
        resource, _ = await self._door(duty, plan.before)
        return self._runtime.spares(resource, address_of(plan.before))

    async def _carry_out(self, duty: Duty, result: Result, mutated: set[Address]) -> tuple[JsonObject, ...]:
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
            try:
                stored.append(await self._write(duty, change))
            except ApiError as error:
                if error.status != 404:
                    raise
            mutated.add(address)
        return tuple(stored)

    async def _write(self, duty: Duty, change: Change) -> JsonObject:
        resource, subresource = await self._door(duty, change.before)
        address = address_of(change.before)
        check_target(
            duty.policy.ref.namespace, resource.kind, address.namespace, namespaced=resource.namespaced
        )
        # Whatever the mutation did to these, the write is for the object that was read.
        read = {key: change.before["metadata"].get(key) for key in ("uid", "resourceVersion")}
        body = change.after | {"metadata": change.after["metadata"] | read}
        return await self._writes.make(
            address, partial(self._runtime.client.replace, resource, body, subresource)
        )

    async def _door(self, duty: Duty, target: JsonObject) -> tuple[ApiResource, str]:
        """The resource, and the subresource if the rule names one, that a target is written through."""
        discovery = self._runtime.client.discovery
        doors = []
        for access in duty.summary.writes:
            name, _, subresource = access.resource.partition("/")
            resource = await discovery.find(access.api_version, name) if subresource else None
            if resource and (resource.kind == target["kind"] or subresource == target["kind"].lower()):
                doors.append((resource, subresource))
        return doors[0] if doors else (await discovery.require(target["apiVersion"], target["kind"]), "")
