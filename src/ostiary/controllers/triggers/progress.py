"""How far the triggers have been handled, kept in a Lease so that the next leader can go on from there."""

import time
from collections.abc import Callable

import msgspec
from msgspec import Struct

from ostiary.controllers.watching.informers import version_number
from ostiary.kube.client import Client
from ostiary.kube.resources import LEASES
from ostiary.kube.stored import changed_at, created_at
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject, dig

ANNOTATION = "ostiary.io/progress"
FORMAT = 1
# A first controller starts a little after its installation, and policies may be in use by then.
_INSTALL_SECONDS = 300


class Checkpoint(Struct, frozen=True, array_like=True):
    """A moment in the cluster's history. Timestamps are whole seconds; the resourceVersion is finer."""

    seconds: float
    version: int = 0

    def missed(self, body: JsonObject, but: Callable[[str, float], bool] | None = None) -> tuple[str, ...]:
        """The operations on an object that may have come after this moment."""
        version = version_number(body["metadata"]["resourceVersion"])
        created, changed = created_at(body), changed_at(body, but)
        if changed < self.seconds or 0 < version <= self.version:
            return ()
        if created < self.seconds:
            return ("UPDATE",)
        return ("CREATE", "UPDATE") if changed > created else ("CREATE",)


class Progress(Struct):
    format: int
    began: float  # nothing before this is anyone's to catch up with
    resources: dict[str, Checkpoint] = {}  # how far each watched resource has been handled
    rules: dict[str, Checkpoint] = {}  # since when each rule has been in force
    wrote: float | None = None  # no leader had written an object after this, as of this record


class _Versioned(Struct):
    format: int


class ProgressLease:
    def __init__(self, client: Client, namespace: str, name: str) -> None:
        self._client, self._namespace, self._name = client, namespace, f"{name}-progress"
        self._written = ""

    async def read(self) -> Progress:
        lease = await self._client.get(LEASES, self._name, self._namespace)
        self._written = dig(lease, "metadata", "annotations", ANNOTATION) or ""
        if not self._written:
            return Progress(FORMAT, int(time.time()) - _INSTALL_SECONDS)
        try:
            found = msgspec.json.decode(self._written, type=_Versioned).format
            if found == FORMAT:
                return msgspec.json.decode(self._written, type=Progress)
            problem = f"has format {found}, from a newer Ostiary; upgrade, or"
        except msgspec.DecodeError as error:
            problem = f"cannot be read ({error});"
        raise OstiaryError(f"Lease {self._namespace}/{self._name}: {ANNOTATION} {problem} delete the Lease")

    async def write(self, progress: Progress) -> None:
        text = msgspec.json.encode(progress).decode()
        if text != self._written:
            metadata = {"name": self._name, "namespace": self._namespace, "annotations": {ANNOTATION: text}}
            await self._client.apply(
                LEASES, {"apiVersion": LEASES.api_version, "kind": LEASES.kind, "metadata": metadata}
            )
            self._written = text
