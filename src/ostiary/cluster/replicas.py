"""Each replica's Lease says what it enforces and which CA it serves under; the leader reads them all."""

import asyncio
import base64
import hashlib
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from ostiary.cluster.installation import FORMAT, MANAGED, PREFIX, Installation
from ostiary.cluster.reconcile import reconcile
from ostiary.dialects.units import Unit
from ostiary.kube.client import Client
from ostiary.kube.lease import micro_time
from ostiary.kube.mirror import Mirror
from ostiary.kube.resources import LEASES
from ostiary.kube.watch import Selection
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject, dig

LEASE_SECONDS = 15
_RENEW_SECONDS = 4
_STALE_SECONDS = 2 * LEASE_SECONDS  # which leaves room for clocks that differ
_ENFORCES, _CA = f"{PREFIX}enforces", f"{PREFIX}ca"
_NEXT_PROOF = f"{PREFIX}next-proof"
_RECORDS, _LIFTS = f"{PREFIX}records", f"{PREFIX}lifts"
_SHADOW = f"{PREFIX}shadow"
EDITS = f"{PREFIX}edits"
_TOKEN_LENGTH = 8


def revision_of(unit: Unit, digest: str) -> str:
    """A short name for this version of this policy. A Lease has room for 30,000 of them."""
    identity = f"{dig(unit.document.body, 'metadata', 'uid')}/{digest}{'/lifted' if unit.lifted else ''}"
    return base64.b64encode(hashlib.sha256(identity.encode()).digest()).decode()[:_TOKEN_LENGTH]


class ReplicaStatus(Struct, frozen=True):
    name: str
    enforces: frozenset[str] | None  # None until its first load, while it answers no review
    ca: str
    next_proof: str | None = None  # a fingerprint; None from a release that knows no proofs
    records: bool = False  # so it wants the writes that the screen passes, too
    edits: frozenset[str] = frozenset()  # of policies, which it is about to admit
    lifts: str = ""  # a digest of those that it honours
    shadow: bool = False  # so it denies nothing, whatever it has loaded


def read_replica(lease: JsonObject) -> ReplicaStatus:
    annotations = dig(lease, "metadata", "annotations") or {}
    packed, enforces = annotations.get(_ENFORCES), None
    if packed is not None:
        enforces = frozenset(packed[at : at + _TOKEN_LENGTH] for at in range(0, len(packed), _TOKEN_LENGTH))
    name = dig(lease, "spec", "holderIdentity") or ""
    ca, next_proof = annotations.get(_CA, ""), annotations.get(_NEXT_PROOF)
    edits, lifts = frozenset(annotations.get(EDITS, "").split()), annotations.get(_LIFTS, "")
    records, shadow = _RECORDS in annotations, _SHADOW in annotations
    return ReplicaStatus(name, enforces, ca, next_proof, records, edits, lifts, shadow)


def replica_selection(installation: Installation) -> Selection:
    labels = ",".join(f"{key}={value}" for key, value in installation.replica_labels.items())
    return Selection(LEASES, installation.namespace, labels)


def is_fresh(lease: JsonObject, now: datetime) -> bool:
    renewed = dig(lease, "spec", "renewTime")
    return bool(renewed) and (now - datetime.fromisoformat(renewed)).total_seconds() < _STALE_SECONDS


async def live_replicas(client: Client, installation: Installation, now: datetime) -> list[ReplicaStatus]:
    """For a command, which cannot watch the Leases for long enough to see them change."""
    leases = await client.list(LEASES, installation.namespace, labels=replica_selection(installation).labels)
    return [read_replica(lease) for lease in leases if is_fresh(lease, now)]


class Presence:
    """This replica's Lease."""

    def __init__(self, client: Client, installation: Installation, identity: str) -> None:
        self._client, self._installation, self._identity = client, installation, identity
        self._name = f"{installation.name}-replica-{identity}"
        self._annotations = {FORMAT: "1", _NEXT_PROOF: ""} | (
            {_SHADOW: "true"} if installation.shadow else {}
        )
        self._wanted = asyncio.Event()
        self.announced = asyncio.Event()

    def enforce(self, revisions: Iterable[str]) -> None:
        self._set(_ENFORCES, "".join(sorted(revisions)))

    def honour(self, lifts_digest: str) -> None:
        self._set(_LIFTS, lifts_digest)

    def serve_under(self, ca: str) -> None:
        self._set(_CA, ca)

    def record(self) -> None:
        self._set(_RECORDS, "true")

    def expect_edits(self, edits: Iterable[str]) -> None:
        self._set(EDITS, " ".join(sorted(edits)))

    def expect_proof(self, fingerprint: str) -> None:
        self._set(_NEXT_PROOF, fingerprint)

    async def run(self) -> None:
        try:
            await reconcile("renewing this replica's Lease", self._wanted, self._renew)
        finally:
            with suppress(OstiaryError, TimeoutError):
                await asyncio.wait_for(
                    self._client.delete(LEASES, self._name, self._installation.namespace), 2
                )

    def _set(self, key: str, value: str) -> None:
        if self._annotations.get(key) != value:
            self._annotations[key] = value
            self._wanted.set()

    async def _renew(self) -> float:
        metadata = {
            "name": self._name,
            "namespace": self._installation.namespace,
            "labels": MANAGED | self._installation.replica_labels,
            "annotations": self._annotations,
        }
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": LEASE_SECONDS,
            "renewTime": micro_time(),
        }
        body = {"apiVersion": LEASES.api_version, "kind": LEASES.kind, "metadata": metadata, "spec": spec}
        await self._client.apply(LEASES, body)
        self.announced.set()
        return _RENEW_SECONDS


class Roster:
    """The live replicas, as the leader sees them.

    A replica is gone when it deletes its Lease, or leaves it unchanged for its duration while ours is seen
    to be renewed. So an outage of the API server, or of this watch, counts against nobody.
    `on_change` is told whether a serving replica has changed only in what it enforces.
    """

    def __init__(
        self, client: Client, installation: Installation, identity: str, on_change: Callable[[bool], None]
    ) -> None:
        self.replicas: dict[str, ReplicaStatus] = {}  # by Lease name
        self._client, self._namespace, self._identity = client, installation.namespace, identity
        self._on_change = on_change
        self._seen_at: dict[str, float] = {}
        self._own_seen_at = self._steady_since = float("-inf")
        self._mirror = Mirror(client, replica_selection(installation), self._changed)
        self._wanted = asyncio.Event()
        self.synced = self._mirror.synced

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._mirror.run())
            await reconcile("removing a lost replica's Lease", self._wanted, self._remove_lost)

    def _changed(self, old: JsonObject | None, new: JsonObject | None) -> None:
        name, now = dig(new or old, "metadata", "name"), time.monotonic()
        before = self.replicas.pop(name, None)
        self._seen_at.pop(name, None)
        if new is not None:
            self.replicas[name], self._seen_at[name] = read_replica(new), now
            if self.replicas[name].name == self._identity:
                if now - self._own_seen_at > 2 * _RENEW_SECONDS:
                    self._steady_since = now
                self._own_seen_at = now
                self._wanted.set()
        if (after := self.replicas.get(name)) != before:
            self._on_change(_differ_only_in_revisions(before, after))

    async def _remove_lost(self) -> float:
        for name, seen_at in list(self._seen_at.items()):
            if self._own_seen_at - max(seen_at, self._steady_since) > LEASE_SECONDS:
                await self._client.delete(LEASES, name, self._namespace)
        return LEASE_SECONDS


def _differ_only_in_revisions(before: ReplicaStatus | None, after: ReplicaStatus | None) -> bool:
    if before is None or after is None or before.enforces is None:
        return False
    return replace(before, enforces=after.enforces) == after
