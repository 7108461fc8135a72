"""Runs one generate rule for one trigger: creates what is planned, and deletes what no longer is."""

import time
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from ostiary.controllers.definitions import kind_has_lasted
from ostiary.controllers.feeds import Feeds, OwnWrites
from ostiary.controllers.generate.downstream import Manner, Wanted, Writer, wanted_for
from ostiary.controllers.generate.labels import POLICY_NAME, Owner
from ostiary.controllers.generate.ledger import Ledger, Record
from ostiary.controllers.generate.origins import Origins
from ostiary.controllers.generate.sources import Source, Sources
from ostiary.controllers.generate.stamps import Signer
from ostiary.controllers.handover.routes import fires_on_delete, matches_more_than_objects
from ostiary.controllers.recent import Recent
from ostiary.controllers.runtime import Activity, Outcome, Runtime
from ostiary.controllers.triggers.duties import STANDING, Cause, Duty, Reason
from ostiary.controllers.triggers.occasion import Occasion, evaluate, find_occasion
from ostiary.controllers.work_queue import Retry
from ostiary.ir.effects import Generate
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
        self, runtime: Runtime, feeds: Feeds, writes: OwnWrites, signer: Signer, origins: Origins
    ) -> None:
        self.ledger = Ledger(signer)
        self.sources = Sources()
        self._runtime, self._feeds = runtime, feeds
        self._writer = Writer(runtime.client, writes, signer, self.ledger, origins)
        # A rule that reads the user can be run again only with the request that triggered it.
        self._requests: Recent[Owner, JsonObject] = Recent(_REMEMBERED_REQUESTS)
        self._superseded: dict[Owner, set[Address]] = {}
        self._triggers_created: Recent[Owner, float] = Recent(20_000)
        self._repairs: Recent[tuple[Owner, int], int] = Recent(1000)

    def tracks(self, owner: Owner, trigger_uid: str = "") -> bool:
        return self.ledger.has(owner, trigger_uid) or owner in self.sources

    def owners(self) -> set[Owner]:
        return {*self.ledger.owners(), *self.sources.owners()}

    async def withdraw(self, owner: Owner) -> None:
        """The rule is gone. As in Kyverno, its clones stay, and so does what it had stopped naming."""
        left = self._superseded.get(owner, ())
        records = self.ledger.records(owner)
        await self._delete([each for each in records if each.source is None and each.address not in left])
        self._superseded.pop(owner, None)

    async def run(self, duty: Duty, owner: Owner, cause: Cause) -> None:
        if cause.reason is Reason.DRIFT:
            self._stop_a_fight(owner)
        is_repair = cause.reason in (Reason.REPAIR, Reason.DRIFT)
        if is_repair and not duty.synchronizes:
            return
        if cause.reason is Reason.DRIFT:
            await self._require_current(duty)
        tracked = duty.synchronizes and self.tracks(owner)
        handed = cause.request or (self._requests.get(owner) if duty.synchronizes else None)
        operations = tuple(dict.fromkeys(cause.operations + STANDING)) if tracked else cause.operations
        occasion = await find_occasion(self._runtime, duty, owner.trigger, operations, handed)
        if occasion is None:
            follows_trigger = duty.synchronizes and not fires_on_delete(duty.summary.match)
            if follows_trigger and not await self._went_with_its_kind(duty, owner, handed):
                await self._release(owner)
            return
        if duty.synchronizes and "creationTimestamp" in occasion.trigger["metadata"]:
            self._triggers_created[owner] = created_at(occasion.trigger)
        if is_leaving(occasion.trigger) and occasion.requests[0].route.operation != "DELETE":
            return
        try:
            await self._follow_rule(duty, owner, cause, occasion)
        except (OstiaryError, EvalError) as error:
            told = occasion.told(duty, error)
            if not (isinstance(error, ApiError) and error.status == 409):
                self._runtime.report_failure(
                    Activity.GENERATE, duty.policy.ref, duty.rule.name, occasion.trigger, error, told
                )
            raise Retry(told) from None

    async def _went_with_its_kind(self, duty: Duty, owner: Owner, handed: JsonObject | None) -> bool:
        """A trigger is also not found when its CRD is deleted, or stops serving the version that we read."""
        records, trigger = self.ledger.records(owner), owner.trigger
        if not records:
            return False
        resource = duty.resource_at(trigger)
        version = handed["resource"]["version"] if handed else resource.version if resource else "*"
        since = max(self._triggers_created.get(owner, 0), *(record.created for record in records))
        return not await kind_has_lasted(
            self._runtime.client, f"{trigger.group}/{version}", trigger.kind, since
        )

    async def _follow_rule(self, duty: Duty, owner: Owner, cause: Cause, occasion: Occasion) -> None:
        read: set[Source] = set()
        asking = partial(self._note_source, duty, owner, read) if duty.synchronizes else None
        results = await evaluate(self._runtime, duty, occasion.requests, asking, answers=occasion.answers)
        if errors := [result.message for result in results if result.status is Status.ERROR]:
            if duty.synchronizes and await self._drop_sourceless(self.ledger.records(owner)):
                return
            raise EvalError("; ".join(errors))
        if not _applies(results):
            if duty.synchronizes and not _is_excepted(results):
                if await self._stopped_matching(duty, cause, occasion):
                    await self._release(owner)
                elif not self.ledger.has(owner):
                    self.sources.replace(owner, set())
            for result in results:
                self._runtime.report(Outcome(Activity.GENERATE, result, occasion.trigger))
            return
        if cause.request and duty.synchronizes:
            self._requests[owner] = cause.request
        plans = _plans(results)
        steady = await self._steady(duty, owner, cause, occasion, plans)
        await self._carry_out(duty, owner, cause, occasion, results, steady)
        if duty.synchronizes:
            for plan in plans:
                if plan.source:
                    resource = await self._resource_of(plan.source)
                    address = address_of(plan.source)
                    read.add(Source(resource, address.namespace, address.name))
                    self._feeds.of(Selection(resource))
            self.sources.replace(owner, read)

    async def _carry_out(
        self,
        duty: Duty,
        owner: Owner,
        cause: Cause,
        occasion: Occasion,
        results: list[Result],
        steady: list[Creation] | None,
    ) -> None:
        """With `steady`, make only those plans and change nothing. One failure holds up no other plan."""
        effect = duty.rule.effect
        assert isinstance(effect, Generate)
        # A GeneratingPolicy that uses server-side apply applies again on each trigger, synchronized or not.
        reapplies = effect.server_side_apply and not duty.rule.name and not cause.routine
        manner = Manner(
            (effect.synchronize or reapplies) and steady is None,
            effect.server_side_apply,
            cause.routine,
            duty.synchronizes,
        )
        stored, written = [], False
        planned: set[Address] = set()
        failures: list[Exception] = []
        for plan in _plans(results) if steady is None else steady:
            try:
                wanted = await wanted_for(self._runtime.client, plan, owner, occasion.trigger)
                planned.add(wanted.address)
                if wanted.address != wanted.stamp.source:
                    body, changed = await self._ensure(wanted, manner, duty.synchronizes)
                    stored += [body] if body else []
                    written |= changed
            except (OstiaryError, EvalError) as error:
                failures.append(error)
        if steady is not None:
            unsteady = [plan for plan in _plans(results) if address_of(plan.object) not in planned]
            await self._renew_stamps(owner, occasion, unsteady, manner)
        if failures:
            raise failures[0]
        if duty.synchronizes and steady is None:
            await self._prune(duty, owner, planned)
        result = replace(results[0], plans=())
        self._runtime.report(Outcome(Activity.GENERATE, result, occasion.trigger, tuple(stored), written))

    async def _renew_stamps(
        self, owner: Owner, occasion: Occasion, plans: list[Creation], manner: Manner
    ) -> None:
        unproven = {record.address for record in self.ledger.records(owner) if not record.proven}
        for plan in plans if unproven else ():
            with suppress(EvalError):  # Without its user, a plan may have no name.
                wanted = await wanted_for(self._runtime.client, plan, owner, occasion.trigger)
                if wanted.address in unproven and (body := await self._writer.adopt(wanted, manner)):
                    self.ledger.note(wanted.resource, body)

    async def _ensure(self, wanted: Wanted, manner: Manner, watched: bool) -> tuple[JsonObject | None, bool]:
        feed = self._feeds.of(generated(wanted.resource)) if watched else None
        if feed:
            await feed.settled()
        body, changed = await self._writer.ensure(wanted, manner)
        if feed and body and POLICY_NAME in (body["metadata"].get("labels") or ()):
            self.ledger.note(wanted.resource, body)
            feed.expect(body)
        return body, changed

    async def _steady(
        self, duty: Duty, owner: Owner, cause: Cause, occasion: Occasion, plans: list[Creation]
    ) -> list[Creation] | None:
        """Guard against writing what cannot be worked out again: a random password, or a lost user.

        If a run at another time, or by another user, plans something else, return the plans that are safe.
        """
        is_known = self.ledger.has(owner, uid_of(occasion.trigger))
        lost_user = duty.rule.needs_admission and owner not in self._requests
        lost_user &= is_known or cause.reason is Reason.DRIFT
        if not duty.synchronizes or not (lost_user or (is_known and cause.routine)):
            return None
        other = {"userInfo": _SOMEONE, "oldObject": occasion.trigger} if lost_user else {}
        requests = [Request(request.raw | other) for request in occasion.requests]
        results = await evaluate(self._runtime, duty, requests, now=time.time() + _ANOTHER_DAY)
        again = {address_of(plan.object): plan.object for plan in _plans(results)}
        same = [plan for plan in plans if equal(plan.object, again.get(address_of(plan.object)))]
        if len(same) == len(plans):
            return None
        return same if lost_user else [plan for plan in plans if address_of(plan.object) in again]

    async def _prune(self, duty: Duty, owner: Owner, planned: set[Address]) -> None:
        """A classic rule leaves an object that it has stopped naming, unless it is a clone with no source."""
        self._superseded.pop(owner, None)
        unplanned = [record for record in self.ledger.records(owner) if record.address not in planned]
        if not duty.rule.name:
            await self._delete(unplanned)
        elif unplanned:
            self._superseded[owner] = {record.address for record in unplanned}
            await self._drop_sourceless(unplanned)

    async def _stopped_matching(self, duty: Duty, cause: Cause, occasion: Occasion) -> bool:
        if cause.request is None and duty.resource_at(address_of(occasion.trigger)) is None:
            return False  # The version that the rule names is no longer served; the trigger has not changed.
        if not duty.rule.needs_admission and not matches_more_than_objects(duty.summary.match):
            return True
        # Another user's update is no reason to delete: it has to be the object that stopped matching.
        request = occasion.requests[0]
        if cause.request is None or request.route.operation != "UPDATE":
            return False
        return _applies(await evaluate(self._runtime, duty, [request.with_object(request.old_object)]))

    async def _note_source(self, duty: Duty, owner: Owner, read: set[Source], question: Question) -> None:
        """Follow a source from before it is read, so that no change falls in between."""
        query = question.query
        if not isinstance(query, GetObject | ListObjects) or not duty.summary.sources:
            return
        resource = await self._runtime.client.discovery.find(query.api_version, query.resource)
        if resource is None or not any(
            access.resource in ("", resource.kind, resource.plural) for access in duty.summary.sources
        ):
            return
        namespace = query.namespace if resource.namespaced else ""
        if isinstance(query, GetObject):
            source = Source(resource, namespace, query.name)
        else:
            source = Source(resource, namespace, selector=query.selector)
        read.add(source)
        self.sources.add(owner, source)
        await self._feeds.of(Selection(resource)).settled()

    async def _drop_sourceless(self, records: list[Record]) -> bool:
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
        await self._delete(self.ledger.records(owner))
        self.sources.replace(owner, set())
        self._requests.pop(owner, None)
        self._superseded.pop(owner, None)

    async def _delete(self, records: list[Record]) -> None:
        for record in records:
            address = record.address
            # Forgotten first, so that the event of its deletion is not taken for drift.
            self.ledger.forget(address)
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
                self.ledger.restore(record)
                raise

    async def _resource_of(self, body: JsonObject) -> ApiResource:
        return await self._runtime.client.discovery.require(body["apiVersion"], body["kind"])

    async def _require_current(self, duty: Duty) -> None:
        """A user who turns `synchronize` off and then edits an object may be ahead of the policy watch."""
        known = duty.loaded.document
        stored = await self._runtime.client.get(
            await self._resource_of(known.body), known.name, known.namespace
        )
        if stored is None or stored.get("spec") != known.body.get("spec"):
            raise Retry("its policy has just changed")

    def _stop_a_fight(self, owner: Owner) -> None:
        minute = owner, int(time.monotonic() // 60)
        self._repairs[minute] = self._repairs.get(minute, 0) + 1
        if self._repairs[minute] > _REPAIRS_PER_MINUTE:
            raise Retry("something else keeps changing what this rule generates")


def _applies(results: list[Result]) -> bool:
    return any(result.status is Status.PASS for result in results) and not (
        _is_excepted(results) and not _plans(results)
    )


def _is_excepted(results: list[Result]) -> bool:
    return any(result.exceptions for result in results)


def _plans(results: list[Result]) -> list[Creation]:
    return [plan for result in results for plan in result.plans if isinstance(plan, Creation)]
