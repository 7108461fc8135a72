"""What identifies a stored object, and what counts as a change to it."""

from collections.abc import Callable
from datetime import datetime
from hashlib import blake2b

from msgspec import Struct

from ostiary.model.nesting import dump_json
from ostiary.model.values import JsonObject, dig

_MEANINGFUL = ("uid", "labels", "annotations", "finalizers", "ownerReferences")


class Address(Struct, frozen=True, gc=False, array_like=True):
    """Where an object is, in any version of its API."""

    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def address_of(body: JsonObject) -> Address:
    namespace, name = dig(body, "metadata", "namespace"), dig(body, "metadata", "name")
    return Address(body["apiVersion"].rpartition("/")[0], body["kind"], namespace or "", name or "")


def uid_of(body: JsonObject) -> str:
    return str(dig(body, "metadata", "uid") or "")


def labels_of(body: JsonObject) -> dict[str, str]:
    return dig(body, "metadata", "labels") or {}


def is_leaving(body: JsonObject) -> bool:
    return dig(body, "metadata", "deletionTimestamp") is not None


def content_of(body: JsonObject) -> JsonObject:
    """All but the type, the metadata and the status."""
    return {
        key: value for key, value in body.items() if key not in ("apiVersion", "kind", "metadata", "status")
    }


def fingerprint(body: JsonObject) -> bytes:
    """A hash of what a write to the object itself can change, and so not of its status."""
    parts = [content_of(body), *(dig(body, "metadata", key) or None for key in _MEANINGFUL)]
    return blake2b(dump_json(parts, sort_keys=True), digest_size=12).digest()


def created_at(body: JsonObject) -> float:
    return datetime.fromisoformat(body["metadata"]["creationTimestamp"]).timestamp()


def writes_to(body: JsonObject) -> list[tuple[str, float]]:
    """Each field manager, and when it last wrote, to the second. Writes to the status are left out."""
    return [
        (entry.get("manager", ""), datetime.fromisoformat(entry["time"]).timestamp())
        for entry in body["metadata"].get("managedFields") or ()
        if entry.get("time") and not entry.get("subresource")
    ]


def last_recorded_write(body: JsonObject) -> float:
    """The latest time in managedFields, for the status too; 0 if they hold none."""
    times = (entry.get("time") for entry in body["metadata"].get("managedFields") or ())
    return max((datetime.fromisoformat(each).timestamp() for each in times if each), default=0)


def changed_at(body: JsonObject, but: Callable[[str, float], bool] | None = None) -> float:
    """When the object was last written. `but` picks writes to leave out, by their manager and time."""
    writes = [at for manager, at in writes_to(body) if not (but and but(manager, at))]
    return max([created_at(body), *writes])
