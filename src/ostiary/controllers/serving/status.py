"""Writes each policy's status. Ready means that every live replica enforces that revision."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from ostiary.controllers.policy_watch import PolicyWatch
from ostiary.controllers.serving.conditions import Standing, is_ready, policy_status
from ostiary.controllers.serving.enforced import Loaded
from ostiary.controllers.serving.reconcile import reconcile
from ostiary.controllers.serving.registration import Registration
from ostiary.controllers.serving.replicas import Roster
from ostiary.controllers.serving.scan_rights import ScanRights
from ostiary.dialects.units import Unit
from ostiary.ir.summary import PolicySummary
from ostiary.kube.client import Client
from ostiary.kube.transport import ApiError
from ostiary.model.document import Document
from ostiary.model.values import Json, JsonObject

# The rights that the controller lacks for a policy, in words.
Permissions: TypeAlias = Callable[[PolicySummary], Awaitable[list[str]]]

# A revision is normally everywhere within this time, and is then written once, as Ready.
_PATIENCE_SECONDS = 2
_RECHECK_SECONDS = 30
_RECHECK_MISSING_SECONDS = 5


class StatusWriter:
    """Only the leader runs it."""

    def __init__(
        self,
        client: Client,
        policies: PolicyWatch,
        loaded: Callable[[], list[Loaded]],
        permissions: Permissions,
        scan_rights: ScanRights,
    ) -> None:
        self._client, self._policies, self._loaded = client, policies, loaded
        self._permissions, self._scan_rights = permissions, scan_rights
        self._flag = asyncio.Event()
        # All by revision, and only for the revisions that are loaded.
        self._waiting_since: dict[str, float] = {}
        self._missing: dict[str, tuple[float, tuple[str, str]]] = {}  # until when the texts hold
        self._written: dict[
            str, tuple[Standing, Json, Json]
        ] = {}  # the resourceVersion written over, and the result

    def wake(self) -> None:
        self._flag.set()

    async def run(self, roster: Roster, registration: Registration) -> None:
        await roster.synced.wait()
        await reconcile("writing policy status", self._flag, lambda: self._step(roster, registration))

    async def _step(self, roster: Roster, registration: Registration) -> float:
        loaded = {each.unit.ref: each for each in self._loaded()}
        revisions = {each.revision for each in loaded.values()}
        for table in (self._waiting_since, self._missing, self._written):
            for revision in table.keys() - revisions:
                del table[revision]
        failure = None
        for document in self._policies.documents():
            unit = Unit(document)
            policy = loaded.get(unit.ref)
            if policy is None or unit.is_exception or not _is_current(policy, unit):
                continue
            try:
                standing = await self._standing(policy, document, roster, registration)
                if standing is not None:
                    await self._write(policy, document, standing)
            except ApiError as error:
                if error.status != 404:
                    failure = failure or ApiError(error.status, f"{unit.ref}: {error}")
        if failure:
            raise failure
        return _PATIENCE_SECONDS / 2 if self._waiting_since else _RECHECK_MISSING_SECONDS

    async def _standing(
        self, policy: Loaded, document: Document, roster: Roster, registration: Registration
    ) -> Standing | None:
        """None while it is too early to say."""
        if problem := policy.error or registration.refused.get(policy.unit.ref):
            return Standing(problem)
        # A starting replica answers nothing yet, so it takes nothing from a policy that was ready. It does
        # hold back a new revision, which may have come after its list.
        was_ready = is_ready(document)
        behind = sorted(
            replica.name
            for replica in roster.replicas.values()
            if (not was_ready if replica.enforces is None else policy.revision not in replica.enforces)
        )
        waiting = ""
        if policy.revision not in registration.registered:
            waiting = registration.problem or "waiting for the webhooks to be registered"
        elif behind or not roster.replicas:
            waiting = f"waiting for these replicas to enforce it: {', '.join(behind) or 'all'}"
        if not waiting:
            self._waiting_since.pop(policy.revision, None)
        elif (
            time.monotonic() - self._waiting_since.setdefault(policy.revision, time.monotonic())
            < _PATIENCE_SECONDS
        ):
            return None
        return Standing(waiting, *await self._missing_rights(policy))

    async def _missing_rights(self, policy: Loaded) -> tuple[str, str]:
        """What the controller lacks to act on the policy, and to report on it."""
        until, texts = self._missing.get(policy.revision, (0.0, ("", "")))
        if policy.summary and time.monotonic() >= until:
            texts = (
                "; ".join(await self._permissions(policy.summary)),
                await self._scan_rights.problem(policy.unit.document, policy.summary),
            )
            seconds = _RECHECK_MISSING_SECONDS if any(texts) else _RECHECK_SECONDS
            self._missing[policy.revision] = time.monotonic() + seconds - 1, texts
        return texts

    async def _write(self, policy: Loaded, document: Document, standing: Standing) -> None:
        stored, metadata = document.body.get("status"), document.body["metadata"]
        # A CRD's schema may prune or default what we send, and our watch may not have seen it yet.
        last = self._written.get(policy.revision)
        if last and last[0] == standing and (stored == last[2] or metadata["resourceVersion"] == last[1]):
            return
        status = policy_status(document, policy.summary, standing)
        resource = self._policies.resource_of(document)
        if status == stored or resource is None:
            return
        patch: list[JsonObject] = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": metadata["resourceVersion"]},
            {"op": "add", "path": "/status", "value": status},
        ]
        written = await self._client.patch(resource, document.name, document.namespace, patch, "status")
        self._written[policy.revision] = standing, metadata["resourceVersion"], written.get("status")


def _is_current(policy: Loaded, unit: Unit) -> bool:
    """Tell whether what is loaded is what is stored now."""
    ours, theirs = (each.document.body["metadata"] for each in (policy.unit, unit))
    return all(ours.get(key) == theirs.get(key) for key in ("uid", "generation", "labels", "annotations"))
