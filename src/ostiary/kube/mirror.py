"""A local copy of some objects, kept by a watch."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import aclosing
from typing import TypeAlias

import orjson

from ostiary.kube.client import Client
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Happened, Selection, events
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.nesting import dump_json
from ostiary.model.values import JsonObject

Key: TypeAlias = tuple[str, str]  # namespace and name
OnChange: TypeAlias = Callable[[JsonObject | None, JsonObject | None], None]


def named(resource: ApiResource, name: str, namespace: str = "") -> Selection:
    """Select one object. RBAC can grant this watch by `resourceNames`."""
    escaped = name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
    return Selection(resource, namespace, fields=f"metadata.name={escaped}")


def key_of(item: JsonObject) -> Key:
    return item["metadata"].get("namespace") or "", item["metadata"]["name"]


def without_managed_fields(item: JsonObject) -> JsonObject:
    metadata = {key: value for key, value in item["metadata"].items() if key != "managedFields"}
    return item | {"metadata": metadata}


class Mirror:
    """Run `run()` as a task. `on_change(old, new)` follows each change, with None for no object.

    A new list replaces the copy whole, so a reader never sees half of one. `keep` picks what to store of
    each object. Objects are held as bytes, which the garbage collector does not have to walk.
    """

    def __init__(
        self,
        client: Client,
        selection: Selection,
        on_change: OnChange | None = None,
        keep: Callable[[JsonObject], JsonObject] = without_managed_fields,
        on_sync: Callable[[], None] | None = None,
    ) -> None:
        self.selection = selection
        self.synced = asyncio.Event()  # set after the first full list, for good
        self.error: OstiaryError | None = None  # why the copy is not following the cluster just now
        self._settled = asyncio.Event()
        self._client = client
        self._on_change, self._on_sync = on_change, on_sync
        self._keep = keep
        self._objects: dict[Key, bytes] = {}

    def __len__(self) -> int:
        return len(self._objects)

    def __contains__(self, key: Key) -> bool:
        return key in self._objects

    def get(self, name: str, namespace: str = "") -> JsonObject | None:
        return _decode(self._objects.get((namespace, name)))

    def objects(self, namespace: str = "") -> Iterator[JsonObject]:
        """The objects in the API server's order, of one namespace or of all."""
        chosen = [pair for pair in self._objects.items() if not namespace or pair[0][0] == namespace]
        return (orjson.loads(encoded) for _, encoded in sorted(chosen))

    async def settled(self) -> None:
        """Wait for the first list, and raise the cause if it has failed so far."""
        await self._settled.wait()
        if self.error is not None and not self.synced.is_set():
            raise self.error.with_traceback(None)

    async def run(self, *, until_gone: bool = False) -> None:
        """Follow the objects for good, or with `until_gone` raise the 404 of a resource no longer served."""

        def note(error: OstiaryError | None) -> None:
            self.error = error
            self._settled.set()
            if until_gone and isinstance(error, ApiError) and error.status == 404:
                raise error

        listed: dict[Key, bytes] = {}
        async with aclosing(events(self._client, self.selection, note)) as stream:
            async for happened, item in stream:
                if happened is Happened.LISTING:
                    listed = {}
                elif happened is Happened.LISTED:
                    listed[key_of(item)] = self._encode(item)
                elif happened is Happened.SYNCED:
                    self._replace(listed)
                elif happened is Happened.DELETED:
                    self._tell(self._objects.pop(key_of(item), None), None)
                else:
                    key = key_of(item)
                    old, self._objects[key] = self._objects.get(key), self._encode(item)
                    self._tell(old, self._objects[key])

    def _encode(self, item: JsonObject) -> bytes:
        # orjson's result keeps its whole buffer; the copy is only as long as the text.
        return bytes(memoryview(dump_json(self._keep(item))))

    def _replace(self, listed: dict[Key, bytes]) -> None:
        before, self._objects = self._objects, listed
        self.error = None
        self.synced.set()
        self._settled.set()
        for key in sorted(before.keys() | listed.keys()):
            self._tell(before.get(key), listed.get(key))
        if self._on_sync:
            self._on_sync()

    def _tell(self, old: bytes | None, new: bytes | None) -> None:
        if self._on_change and old != new:
            self._on_change(_decode(old), _decode(new))


def _decode(encoded: bytes | None) -> JsonObject | None:
    return None if encoded is None else orjson.loads(encoded)
