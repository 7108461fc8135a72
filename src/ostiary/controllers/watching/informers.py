"""Informers that keep only a fingerprint of each object, and ignore changes to its status."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import aclosing
from enum import Enum, auto

from msgspec import Struct

from ostiary.controllers.watching.own_writes import OwnWrites
from ostiary.kube.client import Client
from ostiary.kube.stored import Address, address_of, fingerprint, uid_of
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Happened, Selection, events
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject

_POLL_SECONDS = 1
_RETRY_WATCH_SECONDS = 60


class EventType(Enum):
    FOUND = auto()  # it was there when the informer started
    CREATED = auto()
    UPDATED = auto()
    GONE = auto()


class ObjectEvent(Struct, frozen=True):
    change: EventType
    address: Address
    body: JsonObject  # empty when it is gone
    ours: bool = False  # the controller made this change


class _MayNotWatch(Exception):
    pass


class Informer:
    """Lists and watches one resource, at its handler's pace. If RBAC allows no watch, it polls."""

    def __init__(
        self,
        client: Client,
        selection: Selection,
        writes: OwnWrites,
        handle: Callable[[ObjectEvent], Awaitable[None]],
    ) -> None:
        self.synced = False
        self.version = ""  # everything up to this resourceVersion has been handled
        self._error: OstiaryError | None = None
        self._settled = asyncio.Event()
        self._client, self._selection, self._writes, self._handle = client, selection, writes, handle
        self._known: dict[Address, tuple[str, bytes]] = {}  # the UID and the fingerprint
        self._unlisted: set[Address] = set()
        self._listed_version = 0

    async def settled(self) -> OstiaryError | None:
        """Wait for the first list, and return the cause if it has failed so far."""
        await self._settled.wait()
        return None if self.synced else self._error

    def expect(self, stored: JsonObject) -> None:
        """Remember an object that we just wrote, so that its deletion is noticed even between two polls."""
        self._known.setdefault(address_of(stored), (uid_of(stored), fingerprint(stored)))

    async def run(self) -> None:
        while True:
            try:
                async with aclosing(events(self._client, self._selection, self._note_error)) as stream:
                    async for happened, body in stream:
                        await self._take(happened, body)
            except _MayNotWatch:
                await self._poll(time.monotonic() + _RETRY_WATCH_SECONDS)

    def _note_error(self, error: OstiaryError | None) -> None:
        self._error = error
        self._settled.set()
        if self.synced and isinstance(error, ApiError) and error.status == 403:
            raise _MayNotWatch

    async def _poll(self, until: float) -> None:
        selection, took = self._selection, 0.0
        while time.monotonic() < until:
            # Lists of many objects are spaced so that they keep the API server busy for 5% of the time.
            await asyncio.sleep(max(_POLL_SECONDS, min(took * 20, _RETRY_WATCH_SECONDS)))
            began = time.monotonic()
            await self._take(Happened.LISTING, {})
            try:
                async for items, _ in self._client.pages(
                    selection.resource, labels=selection.labels, metadata=selection.metadata
                ):
                    for body in items:
                        await self._take(Happened.LISTED, body)
            except OstiaryError:
                continue
            await self._take(Happened.SYNCED, {})
            took = time.monotonic() - began

    async def _take(self, happened: Happened, body: JsonObject) -> None:
        if happened is Happened.LISTING:
            self._unlisted = set(self._known)
        elif happened is Happened.SYNCED:
            for address in self._unlisted:
                await self._lost(address)
            self._unlisted, self.synced = set(), True
            self.version = str(max(self._listed_version, version_number(self.version)))
            self._settled.set()
        else:
            await (self._lost(address_of(body)) if happened is Happened.DELETED else self._seen(body))
            version = body["metadata"]["resourceVersion"]
            if happened is Happened.LISTED:
                self._listed_version = max(self._listed_version, version_number(version))
            else:
                self.version = version

    async def _seen(self, body: JsonObject) -> None:
        address, now = address_of(body), (uid_of(body), fingerprint(body))
        self._unlisted.discard(address)
        before = self._known.get(address)
        if before == now:
            return
        self._known[address] = now
        same_object = before is not None and before[0] == now[0]
        change = EventType.UPDATED if same_object else EventType.CREATED if self.synced else EventType.FOUND
        await self._handle(ObjectEvent(change, address, body, await self._writes.includes(body)))

    async def _lost(self, address: Address) -> None:
        if self._known.pop(address, None):
            await self._handle(ObjectEvent(EventType.GONE, address, {}))


class Informers:
    """Informers that share a handler. Each starts when first asked for, as a task of the given group."""

    def __init__(
        self,
        client: Client,
        tasks: asyncio.TaskGroup,
        writes: OwnWrites,
        handle: Callable[[Selection, ObjectEvent], Awaitable[None]],
    ) -> None:
        self.running: dict[Selection, Informer] = {}
        self._client, self._tasks, self._writes, self._handle = client, tasks, writes, handle
        self._running_tasks: dict[Selection, asyncio.Task[None]] = {}

    def of(self, selection: Selection) -> Informer:
        if selection not in self.running:
            informer = Informer(
                self._client, selection, self._writes, lambda event: self._handle(selection, event)
            )
            self.running[selection] = informer
            self._running_tasks[selection] = self._tasks.create_task(informer.run())
        return self.running[selection]

    def keep_only(self, wanted: Collection[Selection]) -> list[Selection]:
        """Stop the others, and return them."""
        stopped = [selection for selection in self.running if selection not in wanted]
        for selection in stopped:
            del self.running[selection]
            self._running_tasks.pop(selection).cancel()
        return stopped


def version_number(version: str) -> int:
    """A resourceVersion for ordering, or 0 from a server whose versions are not numbers."""
    return int(version) if version.isdecimal() else 0
