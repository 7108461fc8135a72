"""The secret in the registered paths, by which a replica knows that the API server is calling.

It lives in the webhook configurations alone. The API server shows a webhook's URL to a user whose call
failed, so the leader changes it often. Its successor is published ahead, and is used only once every
replica's Lease shows that it knows it; so no review comes with a proof that a replica has yet to hear of.
"""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ostiary.cluster.installation import FORMAT, PREFIX, Installation
from ostiary.cluster.replicas import EDITS, ReplicaStatus
from ostiary.cluster.webhooks.proof_paths import is_proof, proof_of
from ostiary.kube.client import Client
from ostiary.kube.mirror import Mirror, named
from ostiary.model.values import JsonObject, dig

_CURRENT, _NEXT = f"{PREFIX}proof", f"{PREFIX}next-proof"
_LIFETIME_SECONDS = 300
_GRACE_SECONDS = 10  # for an API server that hears of a change later than we do


class PathProofs(NamedTuple):
    """`current` is empty while some replica would not understand it."""

    current: str
    next: str

    def annotations(self) -> dict[str, str]:
        return {FORMAT: "1", _CURRENT: self.current, _NEXT: self.next}


def fingerprint(proof: str) -> str:
    return hashlib.sha256(proof.encode()).hexdigest()[:16]


class Registered:
    """What the webhook configurations hold, as every replica follows them."""

    def __init__(self, client: Client, installation: Installation, on_change: Callable[[], None]) -> None:
        self.proofs: PathProofs | None = None  # the last that were seen
        self._on_change = on_change
        self._in_use: set[str] = set()
        self._retired: dict[str, asyncio.TimerHandle] = {}
        self._mirrors = [
            Mirror(client, named(resource, name), lambda *_: self._changed(), _only_proofs)
            for resource, name in installation.configurations
        ]

    @property
    def exists(self) -> bool:
        return all(len(mirror) for mirror in self._mirrors)

    @property
    def edits(self) -> set[str]:
        """Those that the leader has opened the screen for."""
        return {edit for mirror in self._mirrors for each in mirror.objects() for edit in each["edits"]}

    @property
    def trusted(self) -> frozenset[str]:
        """It holds the empty proof while paths are registered without one."""
        return frozenset(self._in_use | self._retired.keys())

    async def run(self) -> None:
        await asyncio.gather(*(mirror.run() for mirror in self._mirrors))

    async def synced(self) -> None:
        for mirror in self._mirrors:
            await mirror.synced.wait()

    def _changed(self) -> None:
        if found := [each for mirror in self._mirrors for each in mirror.objects()]:
            self.proofs = PathProofs(found[0]["current"], found[0]["next"])
            in_use = {proof for each in found for proof in each["in_use"]}
            for proof in in_use & self._retired.keys():
                self._retired.pop(proof).cancel()
            for proof in self._in_use - in_use:
                self._retired[proof] = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._end, proof)
            self._in_use = in_use
        self._on_change()

    def _end(self, proof: str) -> None:
        del self._retired[proof]
        self._on_change()


class Rotation:
    """The leader's choice of proofs. It moves on when a leader or a replica has gone, since calls fail then."""

    def __init__(self, registered: PathProofs | None) -> None:
        if registered is None:  # No replica is ready yet, so none can miss the first proof.
            self._proofs, self._due = PathProofs(_new(), _new()), time.monotonic() + _LIFETIME_SECONDS
        else:
            self._proofs, self._due = PathProofs(registered.current, registered.next or _new()), 0.0
        self._replicas: set[str] = set()

    def choose(self, replicas: Mapping[str, ReplicaStatus]) -> PathProofs:
        known = {replica.next_proof for replica in replicas.values()}
        if self._replicas - replicas.keys():
            self._due = 0.0
        self._replicas = set(replicas)
        if None in known:
            self._proofs, self._due = self._proofs._replace(current=""), 0.0
        elif time.monotonic() >= self._due and known == {fingerprint(self._proofs.next)}:
            self._proofs, self._due = (
                PathProofs(self._proofs.next, _new()),
                time.monotonic() + _LIFETIME_SECONDS,
            )
        return self._proofs


def _new() -> str:
    return secrets.token_hex(16)


def read_proofs(configuration: JsonObject) -> PathProofs:
    annotations = dig(configuration, "metadata", "annotations") or {}
    return PathProofs(
        *(text if is_proof(text := annotations.get(key, "")) else "" for key in (_CURRENT, _NEXT))
    )


def _only_proofs(configuration: JsonObject) -> JsonObject:
    current, following = read_proofs(configuration)
    # A leader of the first release keeps these annotations, and registers paths without a proof.
    in_paths = map(proof_of, configuration.get("webhooks") or ())
    return {
        "metadata": {"name": configuration["metadata"]["name"]},
        "current": current,
        "next": following,
        "edits": (dig(configuration, "metadata", "annotations", EDITS) or "").split(),
        "in_use": sorted({current, following or current, *in_paths}),
    }
