"""Runs one generate rule for one trigger: creates what is planned, and deletes what no longer is."""

import time
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from ostiary.analysis.chance import may_vary
from ostiary.controllers.generate.downstream import (
    DesiredObject,
    DownstreamWriter,
    WriteOptions,
    desired_object,
)
from ostiary.controllers.generate.inventory import Inventory, InventoryEntry
from ostiary.controllers.generate.labels import POLICY_NAME
from ostiary.controllers.generate.origins import Origins
from ostiary.controllers.generate.sources import SourceRef, Sources
from ostiary.controllers.generate.stamps import StampSigner
from ostiary.controllers.manager.recent import Recent
from ostiary.controllers.manager.runtime import Activity, BackgroundOutcome, Runtime
from ostiary.controllers.manager.work_queue import Retry
from ostiary.controllers.rules.background import OF_EXISTING, BackgroundRule, Reason, RunCause
from ostiary.controllers.rules.keys import Owner
from ostiary.controllers.rules.trigger import Trigger, evaluate, find_trigger
from ostiary.controllers.watching.crds import kind_has_lasted
from ostiary.controllers.watching.informers import Informers
from ostiary.controllers.watching.own_writes import OwnWrites
from ostiary.dialects.traits import traits_of
from ostiary.ir.effects import Generate
from ostiary.ir.handover import fires_on_delete, matches_more_than_objects
from ostiary.kube.stored import Address, address_of, created_at, is_leaving, uid_of
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Selection
from ostiary.model.errors import EvalError, OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import GetObject, ListObjects, Question
from ostiary.model.request import Request
from ostiary.model.result import Creation, Result, Status
from ostiary.model.values import JsonObject, equal

_REMEMBERED_REQUESTS = 2000
_REPAIRS_PER_MINUTE = 20
_ANOTHER_DAY = 400 * 86400 + 3661
_SOMEONE = {"username": "system:ostiary:someone", "groups": ["system:ostiary:others"]}


def generated(resource: ApiResource) -> Selection:
    return Selection(resource, labels=POLICY_NAME)


class Generator:
    def __init__(
        self, runtime: Runtime, informers: Informers, writes: OwnWrites, signer: StampSigner, origins: Origins
    ) -> None:
        self.inventory = Inventory(signer)
        self.sources = Sources()
        self._runtime, self._informers = runtime, informers
        self._writer = DownstreamWriter(runtime.client, writes, signer, self.inventory, origins)
        # A rule that reads the user can be run again only with the request that triggered it.
        self._requests: Recent[Owner, JsonObject] = Recent(_REMEMBERED_REQUESTS)
        self._superseded: dict[Owner, set[Address]] = {}
        self._triggers_created: Recent[Owner, float] = Recent(20_000)
        self._repairs: Recent[tuple[Owner, int], int] = Recent(1000)

    def tracks(self, owner: Owner, trigger_uid: str = "") -> bool:
        return self.inventory.has(owner, trigger_uid) or owner in self.sources

    def owners(self) -> set[Owner]:
        return {*self.inventory.owners(), *self.sources.owners()}

    async def withdraw(self, owner: Owner) -> None:
        """Delete what a removed rule generated. As in Kyverno, clones and objects it no longer named stay."""
        left = self._superseded.get(owner, ())
        records = self.inventory.records(owner)
        await self._delete([each for each in records if each.source is None and each.address not in left])
        self._superseded.pop(owner, None)

    async def run(self, rule: BackgroundRule, owner: Owner, cause: RunCause) -> None:
        if cause.reason is Reason.DRIFT:
            self._limit_repairs(owner)
        is_repair = cause.reason in (Reason.REPAIR, Reason.DRIFT)
        if is_repair and not rule.synchronizes:
            return
        if cause.reason is Reason.DRIFT:
            await self._require_current(rule)
        tracked = rule.synchronizes and self.tracks(owner)
        handed = cause.request or (self._requests.get(owner) if rule.synchronizes else None)
        operations = tuple(dict.fromkeys(cause.operations + OF_EXISTING)) if tracked else cause.operations
        trigger = await find_trigger(self._runtime, rule, owner.trigger, operations, handed)
        if trigger is None:
            follows_trigger = rule.synchronizes and not fires_on_delete(rule.summary.match)
            if follows_trigger and not await self._went_with_its_kind(rule, owner, handed):
                await self._release(owner)
            return
        if rule.synchronizes and "creationTimestamp" in trigger.object["metadata"]:
            self._triggers_created[owner] = created_at(trigger.object)
        if is_leaving(trigger.object) and trigger.requests[0].route.operation != "DELETE":
            return
        try:
            await self._follow_rule(rule, owner, cause, trigger)
        except (OstiaryError, EvalError) as error:
            redacted = trigger.redacted(rule, error)
            if not (isinstance(error, ApiError) and error.status == 409):
                self._runtime.report_failure(
                    Activity.GENERATE, rule.policy.ref, rule.spec.name, trigger.object, error, redacted
                )
            raise Retry(redacted) from None

    async def _went_with_its_kind(
        self, rule: BackgroundRule, owner: Owner, handed: JsonObject | None
    ) -> bool:
        """A trigger is also not found when its CRD is deleted, or stops serving the version that we read."""
        records, address = self.inventory.records(owner), owner.trigger
        if not records:
            return False
        resource = rule.resource_at(address)
        version = handed["resource"]["version"] if handed else resource.version if resource else "*"
        since = max(self._triggers_created.get(owner, 0), *(record.created for record in records))
        return not await kind_has_lasted(
            self._runtime.client, f"{address.group}/{version}", address.kind, since
        )

    async def _follow_rule(
        self, rule: BackgroundRule, owner: Owner, cause: RunCause, trigger: Trigger
    ) -> None:
        read: set[SourceRef] = set()
        asking = partial(self._note_source, rule, owner, read) if rule.synchronizes else None
        results = await evaluate(self._runtime, rule, trigger.requests, asking, answers=trigger.answers)
        if errors := [result.message for result in results if result.status is Status.ERROR]:
            if rule.synchronizes and await self._drop_sourceless(self.inventory.records(owner)):
                return
            if await self._keep_without_user(rule, owner, cause, trigger):
                return
            raise EvalError("; ".join(errors))
        if not _applies(results):
            if rule.synchronizes and not _is_excepted(results):
                if await self._stopped_matching(rule, cause, trigger):
                    await self._release(owner)
                elif not self.inventory.has(owner):
                    self.sources.replace(owner, set())
            for result in results:
                self._runtime.report(BackgroundOutcome(Activity.GENERATE, result, trigger.object))
            return
        if cause.request and rule.synchronizes:
            self._requests[owner] = cause.request
        plans = _plans(results)
        reproducible = await self._reproducible(rule, owner, cause, trigger, plans)
        await self._carry_out(rule, owner, cause, trigger, results, reproducible)
        if rule.synchronizes:
            for plan in plans:
                if plan.source:
                    resource = await self._resource_of(plan.source)
                    address = address_of(plan.source)
                    read.add(SourceRef(resource, address.namespace, address.name))
                    self._informers.of(Selection(resource))
            self.sources.replace(owner, read)

    async def _carry_out(
        self,
        rule: BackgroundRule,
        owner: Owner,
        cause: RunCause,
        trigger: Trigger,
        results: list[Result],
        reproducible: list[Creation] | None,
    ) -> None:
        """Write the planned objects. One failure does not stop the others.

        If `reproducible` is given, only its objects are created, and none is overwritten.
        """
        effect = rule.spec.effect
        assert isinstance(effect, Generate)
        reapplies = (
            effect.server_side_apply and traits_of(rule.policy.ref).reapplies_generated and not cause.routine
        )
        options = WriteOptions(
            (effect.synchronize or reapplies) and reproducible is None,
            effect.server_side_apply,
            cause.routine,
            rule.synchronizes,
        )
        stored, written = [], False
        planned: set[Address] = set()
        failures: list[Exception] = []
        for plan in _plans(results) if reproducible is None else reproducible:
            try:
                desired = await desired_object(self._runtime.client, plan, owner, trigger.object)
                planned.add(desired.address)
                if desired.address != desired.stamp.source:
                    body, changed = await self._ensure(desired, options, rule.synchronizes)
                    stored += [body] if body else []
                    written |= changed
            except (OstiaryError, EvalError) as error:
                failures.append(error)
        if reproducible is not None:
            others = [plan for plan in _plans(results) if address_of(plan.object) not in planned]
            await self._renew_stamps(owner, trigger, others, options)
        if failures:
            raise failures[0]
        if rule.synchronizes and reproducible is None:
            await self._prune(rule, owner, planned)
        result = replace(results[0], plans=())
        self._runtime.report(
            BackgroundOutcome(Activity.GENERATE, result, trigger.object, tuple(stored), written)
        )

    async def _keep_without_user(
        self, rule: BackgroundRule, owner: Owner, cause: RunCause, trigger: Trigger
    ) -> bool:
        """Tell whether the rule erred only because an earlier leader had its request. Its objects then stand."""
        lost_user = rule.spec.needs_admission and cause.request is None and owner not in self._requests
        is_known = rule.synchronizes and self.inventory.has(owner, uid_of(trigger.object))
        if not (lost_user and is_known) or cause.reason is Reason.DRIFT:
            return False
        results = await evaluate(self._runtime, rule, _by_someone(trigger))
        if any(result.status is Status.ERROR for result in results):
            return False
        options = WriteOptions(overwrite=False, server_side=False, yields=True, synchronizes=True)
        await self._renew_stamps(owner, trigger, _plans(results), options)
        return True

    async def _renew_stamps(
        self, owner: Owner, trigger: Trigger, plans: list[Creation], options: WriteOptions
    ) -> None:
        unproven = {record.address for record in self.inventory.records(owner) if not record.proven}
        for plan in plans if unproven else ():
            with suppress(EvalError):  # Without its user, a plan may have no name.
                desired = await desired_object(self._runtime.client, plan, owner, trigger.object)
                if desired.address in unproven and (body := await self._writer.adopt(desired, options)):
                    self.inventory.note(desired.resource, body)

    async def _ensure(
        self, desired: DesiredObject, options: WriteOptions, watched: bool
    ) -> tuple[JsonObject | None, bool]:
        informer = self._informers.of(generated(desired.resource)) if watched else None
        if informer:
            await informer.settled()
        body, changed = await self._writer.ensure(desired, options)
        if informer and body and POLICY_NAME in (body["metadata"].get("labels") or ()):
            self.inventory.note(desired.resource, body)
            informer.expect(body)
        return body, changed

    async def _reproducible(
        self, rule: BackgroundRule, owner: Owner, cause: RunCause, trigger: Trigger, plans: list[Creation]
    ) -> list[Creation] | None:
        """Avoid overwriting what cannot be computed again, such as a random password or a user's name.

        The rule's tree tells whether its plans can vary, and a run at another time, or by another user, which
        of them do. If any does, return the plans that are safe.
        """
        is_known = self.inventory.has(owner, uid_of(trigger.object))
        lost_user = rule.spec.needs_admission and owner not in self._requests
        lost_user &= is_known or cause.reason is Reason.DRIFT
        if not rule.synchronizes or not (lost_user or (is_known and cause.routine and may_vary(rule.spec))):
            return None
        requests = _by_someone(trigger) if lost_user else trigger.requests
        results = await evaluate(self._runtime, rule, requests, now=time.time() + _ANOTHER_DAY)
        again = {address_of(plan.object): plan.object for plan in _plans(results)}
        same = [plan for plan in plans if equal(plan.object, again.get(address_of(plan.object)))]
        if len(same) == len(plans):
            return None
        return same if lost_user else [plan for plan in plans if address_of(plan.object) in again]

    async def _prune(self, rule: BackgroundRule, owner: Owner, planned: set[Address]) -> None:
        """Delete what is no longer planned or, if the dialect keeps that, the clones whose source is gone."""
        self._superseded.pop(owner, None)
        unplanned = [record for record in self.inventory.records(owner) if record.address not in planned]
        if traits_of(rule.policy.ref).prunes_generated:
            await self._delete(unplanned)
        elif unplanned:
            self._superseded[owner] = {record.address for record in unplanned}
            await self._drop_sourceless(unplanned)

    async def _stopped_matching(self, rule: BackgroundRule, cause: RunCause, trigger: Trigger) -> bool:
        if cause.request is None and rule.resource_at(address_of(trigger.object)) is None:
            return False  # The version that the rule names is no longer served; the trigger has not changed.
        if not rule.spec.needs_admission and not matches_more_than_objects(rule.summary.match):
            return True
        # Another user's update is no reason to delete: it has to be the object that stopped matching.
        request = trigger.requests[0]
        if cause.request is None or request.route.operation != "UPDATE":
            return False
        return _applies(await evaluate(self._runtime, rule, [request.with_object(request.old_object)]))

    async def _note_source(
        self, rule: BackgroundRule, owner: Owner, read: set[SourceRef], question: Question
    ) -> None:
        """Start to watch a source before it is read, so that no change to it is missed."""
        query = question.query
        if not isinstance(query, GetObject | ListObjects) or not rule.summary.sources:
            return
        resource = await self._runtime.client.discovery.find(query.api_version, query.resource)
        if resource is None or not any(
            access.resource in ("", resource.kind, resource.plural) for access in rule.summary.sources
        ):
            return
        namespace = query.namespace if resource.namespaced else ""
        if isinstance(query, GetObject):
            source = SourceRef(resource, namespace, query.name)
        else:
            source = SourceRef(resource, namespace, selector=query.selector)
        read.add(source)
        self.sources.add(owner, source)
        await self._informers.of(Selection(resource)).settled()

    async def _drop_sourceless(self, records: list[InventoryEntry]) -> bool:
        """Delete the clones whose source is gone, and tell whether there were any."""
        client, orphans = self._runtime.client, []
        for record in records:
            if record.proven and (source := record.source):
                resource = await client.discovery.require(f"{source.group}/*", source.kind)
                is_absent = await client.get(resource, source.name, source.namespace) is None
                if is_absent and await kind_has_lasted(
                    client, resource.api_version, resource.kind, record.created
                ):
                    orphans.append(record)
        await self._delete(orphans)
        return bool(orphans)

    async def _release(self, owner: Owner) -> None:
        await self._delete(self.inventory.records(owner))
        self.sources.replace(owner, set())
        self._requests.pop(owner, None)
        self._superseded.pop(owner, None)

    async def _delete(self, records: list[InventoryEntry]) -> None:
        for record in records:
            address = record.address
            # Forgotten first, so that the event of its deletion is not taken for drift.
            self.inventory.forget(address)
            try:
                if record.may_be_deleted:
                    await self._runtime.client.delete(
                        record.resource,
                        address.name,
                        address.namespace,
                        uid=record.uid,
                        propagation="Background",
                    )
            except OstiaryError:
                self.inventory.restore(record)
                raise

    async def _resource_of(self, body: JsonObject) -> ApiResource:
        return await self._runtime.client.discovery.require(body["apiVersion"], body["kind"])

    async def _require_current(self, rule: BackgroundRule) -> None:
        """Read the policy again. A user may have turned `synchronize` off just before editing an object."""
        known = rule.loaded.document
        stored = await self._runtime.client.get(
            await self._resource_of(known.body), known.name, known.namespace
        )
        if stored is None or stored.get("spec") != known.body.get("spec"):
            raise Retry("its policy has just changed")

    def _limit_repairs(self, owner: Owner) -> None:
        minute = owner, int(time.monotonic() // 60)
        self._repairs[minute] = self._repairs.get(minute, 0) + 1
        if self._repairs[minute] > _REPAIRS_PER_MINUTE:
            raise Retry("something else keeps changing what this rule generates")


def _by_someone(trigger: Trigger) -> list[Request]:
    other = {"userInfo": _SOMEONE, "oldObject": trigger.object}
    return [Request(request.raw | other) for request in trigger.requests]


def _applies(results: list[Result]) -> bool:
    return any(result.status is Status.PASS for result in results) and not (
        _is_excepted(results) and not _plans(results)
    )


def _is_excepted(results: list[Result]) -> bool:
    return any(result.exceptions for result in results)


def _plans(results: list[Result]) -> list[Creation]:
    return [plan for result in results for plan in result.plans if isinstance(plan, Creation)]
