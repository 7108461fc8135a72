"""Stores a change of lifts together with the webhooks that honour it, whoever else is writing."""

import asyncio
from collections.abc import Awaitable, Callable

from ostiary.cluster.break_glass.lifts import (
    Lifts,
    lifted_policies,
    lifts_annotation,
    read_lifts,
    readable_lifts,
)
from ostiary.cluster.break_glass.namespaces import sparing
from ostiary.cluster.installation import Installation
from ostiary.cluster.webhooks.leader_flags import read_leader_flags
from ostiary.cluster.webhooks.proof_paths import hiding_proofs
from ostiary.kube.client import Client
from ostiary.kube.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Backoff
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject
from ostiary.tools.break_glass.planning import StandInLeader

_TRIES = 20
_HALF_DONE = (
    "the change is stored, but mutations lack it until a leader runs, or `ostiary break-glass --refresh` does"
)


class WebhookRewriter:
    def __init__(self, client: Client, where: Installation) -> None:
        self._client, self._where = client, where
        self._leader: StandInLeader | None = None

    async def configurations(self) -> list[JsonObject]:
        """The validating one, the mutating one and, unless it was deleted, the one for policies."""
        where = self._where
        # In the reverse order of writing, and before any policy: whatever changes later then fails our write.
        found = [await self._client.get(kind, name) for kind, name in reversed(where.configurations)][::-1]
        if not (found[0] and found[1]):
            raise OstiaryError(
                f"a webhook configuration {where.resource_webhooks} is missing; check --name, or start a replica"
            )
        flags = read_leader_flags(found[0])
        if flags and flags.installation.namespace != where.namespace:
            home = flags.installation.namespace
            raise OstiaryError(
                f'"{where.name}" is installed in the namespace "{home}"; pass --namespace {home}'
            )
        return [each for each in found if each]

    async def find_policy(self, target: str) -> str:
        return await self._stand_in((await self.configurations())[0]).find_policy(target)

    async def rewrite(
        self, change: Callable[[Lifts], Lifts], on_stored: Callable[[], Awaitable[None]]
    ) -> None:
        """`on_stored` is called once the change counts, even if it cannot be finished."""
        await self._write_validating(lambda stored: change(read_lifts(stored)), afresh=False)
        try:
            await self._write_mutating(afresh=False)
        finally:
            await on_stored()

    async def refresh(self) -> None:
        await self._write_validating(readable_lifts, afresh=True)
        await self._write_mutating(afresh=True)

    async def settle(self) -> None:
        """An API server learns of its webhooks by a watch, and acknowledges nothing."""
        flags = read_leader_flags((await self.configurations())[0])
        await asyncio.sleep((flags.installation if flags else self._where).settling_seconds)

    async def _write_validating(self, lifts_after: Callable[[JsonObject], Lifts], afresh: bool) -> None:
        """This write makes the change count."""

        async def attempt() -> None:
            stored = await self.configurations()
            lifts = lifts_after(stored[0])
            validating, _ = await self._webhooks(stored, lifts, afresh)
            await self._replace(VALIDATING_WEBHOOKS, stored[0], validating, lifts)

        await _until_first(attempt, "the webhooks were not rewritten")

    async def _write_mutating(self, afresh: bool) -> None:
        async def attempt() -> None:
            stored = await self.configurations()
            lifts = readable_lifts(stored[0])
            _, mutating = await self._webhooks(stored, lifts, afresh)
            await self._replace(MUTATING_WEBHOOKS, stored[1], mutating, lifts)

        await _until_first(attempt, _HALF_DONE)

    async def _webhooks(
        self, stored: list[JsonObject], lifts: Lifts, afresh: bool
    ) -> tuple[list[JsonObject], list[JsonObject]]:
        validating, mutating = stored[:2]
        made_for = (lifted_policies(readable_lifts(each)) for each in (validating, mutating))
        if afresh or any(policies != lifted_policies(lifts) for policies in made_for):
            planned = await self._stand_in(validating).plan(lifts, stored)
            return planned.validating, planned.mutating
        return (
            sparing(validating.get("webhooks") or [], self._where, lifts),
            sparing(mutating.get("webhooks") or [], self._where, lifts),
        )

    async def _replace(
        self, resource: ApiResource, stored: JsonObject, webhooks: list[JsonObject], lifts: Lifts
    ) -> None:
        annotations = (stored["metadata"].get("annotations") or {}) | lifts_annotation(lifts)
        metadata = stored["metadata"] | {"annotations": annotations}
        await self._client.replace(resource, stored | {"metadata": metadata, "webhooks": webhooks})

    def _stand_in(self, configuration: JsonObject) -> StandInLeader:
        flags = read_leader_flags(configuration)
        if flags is None:
            raise OstiaryError(
                "another release registered the webhooks, so this one cannot work them out; "
                "use that release's command, or lift a namespace"
            )
        if flags.files:
            raise OstiaryError(
                "the gateways also serve policy files, which this command cannot see and would stop "
                "enforcing; lift a namespace"
            )
        self._leader = self._leader or StandInLeader(self._client, flags)
        return self._leader


async def _until_first(attempt: Callable[[], Awaitable[None]], complaint: str) -> None:
    """Start again for as long as someone else writes first."""
    backoff = Backoff(0.05, 1)
    for left in reversed(range(_TRIES)):
        try:
            return await attempt()
        except OstiaryError as error:
            if not (left and isinstance(error, ApiError) and error.status == 409):
                raise OstiaryError(f"{complaint}: {hiding_proofs(str(error))}") from None
        await backoff.pause()
