"""Takes Ready away from the policies when Ostiary is uninstalled, since nothing enforces them then."""

import asyncio
import logging

from ostiary.cluster.installation import Installation
from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.dialects.status import SCREEN_FIELD, Readiness, condition, is_ready, policy_status
from ostiary.documents.document import Document
from ostiary.kube.client import Client
from ostiary.kube.resources import CLUSTER_ROLES
from ostiary.kube.stored import is_leaving
from ostiary.kube.transport import ApiError, tolerating
from ostiary.model.values import JsonObject, dig, objects_in

log = logging.getLogger(__name__)

_GONE = "Ostiary was uninstalled"
_ASKING_SECONDS = 2
_WRITING_SECONDS = 20
_WRITES_AT_ONCE = 16


def withdrawn_status(document: Document) -> JsonObject | None:
    """The status that ends our claim that it is ready. None if there is no such claim."""
    stored, generation = (
        dig(document.body, "status", "conditions"),
        document.body["metadata"].get("generation"),
    )
    claim = {"type": "Ready", "status": "True", "observedGeneration": generation}
    if any(claim.items() <= each.items() for each in objects_in(stored)):
        return {"conditions": [condition("Ready", _GONE, "", generation, stored)]}
    return (
        policy_status(document, None, Readiness(_GONE)) | {SCREEN_FIELD: None} if is_ready(document) else None
    )


async def withdraw_readiness(client: Client, policies: PolicyWatch) -> None:
    turns = asyncio.Semaphore(_WRITES_AT_ONCE)

    async def withdraw(document: Document) -> None:
        if resource := policies.resource_of(document):
            name, namespace = document.name, document.namespace
            async with turns:
                # Read again: the watch may have lost its rights before the leader's last write.
                stored = await client.get(resource, name, namespace, "status")
                if stored and (status := withdrawn_status(Document(stored))):
                    with tolerating(404):
                        await client.patch(resource, name, namespace, {"status": status}, "status")

    await asyncio.gather(*map(withdraw, policies.documents()))


async def bid_farewell(client: Client, installation: Installation, policies: PolicyWatch) -> None:
    """Every replica does this as it stops, since an uninstall takes the leader's Lease away."""
    if installation.shadow or not installation.owner:
        return
    try:
        owner = await asyncio.wait_for(client.get(CLUSTER_ROLES, installation.owner), _ASKING_SECONDS)
    except (ApiError, TimeoutError):
        return
    if owner is None or is_leaving(owner):
        try:
            await asyncio.wait_for(withdraw_readiness(client, policies), _WRITING_SECONDS)
        except (ApiError, TimeoutError) as error:
            log.warning("some policies may still claim to be ready; run `ostiary uninstall`: %s", error)
