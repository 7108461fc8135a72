"""Watches that remember only a fingerprint of each object, and tell of real changes."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import aclosing, asynccontextmanager
from enum import Enum, auto

from msgspec import Struct

from ostiary.controllers.recent import Recent
from ostiary.kube.client import FIELD_MANAGER, Client
from ostiary.kube.stored import Address, address_of, fingerprint, uid_of, writes_to
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Happened, Selection, events
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject

_POLL_SECONDS = 1
_RETRY_WATCH_SECONDS = 60


class News(Enum):
    FOUND = auto()  # it was there when the feed began
    CREATED = auto()
    UPDATED = auto()
    GONE = auto()


class Event(Struct, frozen=True):
    news: News
    address: Address
    body: JsonObject  # empty when it is gone
    ours: bool = False  # the controller made this change


class OwnWrites:
    """Recognises the controller's writes, whose events may arrive before their replies."""

    def __init__(self) -> None:
        self.last_at = 0.0  # by the API server's clock
        self._idle_from = self._idle_until = math.inf
        self._in_flight: dict[Address, asyncio.Event] = {}
        self._made: Recent[bytes, None] = Recent(20_000)

    async def make(self, address: Address, write: Callable[[], Awaitable[JsonObject]]) -> JsonObject:
        async with self._turn(address):
            stored = await write()
            self._made[_revision(stored)] = None
            at = max((at for manager, at in writes_to(stored) if manager == FIELD_MANAGER), default=0)
            self.last_at = max(self.last_at, at)
            if self._idle_from < at < self._idle_until:
                self._idle_until = at
            return stored

    def idle_since(self, at: float) -> None:
        """No earlier leader wrote after this time."""
        self._idle_from = at

    def may_include(self, manager: str, at: float) -> bool:
        """For earlier leaders' writes too. Anyone can use our field manager's name, so the time has to fit."""
        return manager == FIELD_MANAGER and not self._idle_from < at < self._idle_until

    async def answered(self, address: Address) -> None:
        if flight := self._in_flight.get(address):
            await flight.wait()

    async def includes(self, body: JsonObject) -> bool:
        await self.answered(address_of(body))
        return _revision(body) in self._made

    @asynccontextmanager
    async def _turn(self, address: Address) -> AsyncIterator[None]:
        while flight := self._in_flight.get(address):
            await flight.wait()
        self._in_flight[address] = asyncio.Event()
        try:
            yield
        finally:
            self._in_flight.pop(address).set()


class _MayNotWatch(Exception):
    pass


class Feed:
    """A slow listener holds the watch back. Where RBAC allows a list and no watch, it polls."""

    def __init__(
        self,
        client: Client,
        selection: Selection,
        writes: OwnWrites,
        tell: Callable[[Event], Awaitable[None]],
    ) -> None:
        self.synced = False
        self.version = ""  # everything up to this resourceVersion has been told
        self._error: OstiaryError | None = None
        self._settled = asyncio.Event()
        self._client, self._selection, self._writes, self._tell = client, selection, writes, tell
        self._known: dict[Address, tuple[str, bytes]] = {}  # the UID and the fingerprint
        self._unlisted: set[Address] = set()
        self._listed_version = 0

    async def settled(self) -> OstiaryError | None:
        """Wait for the first list, and return the cause if it has failed so far."""
        await self._settled.wait()
        return None if self.synced else self._error

    def expect(self, stored: JsonObject) -> None:
        """Know of an object just written, so that even a poll that never sees it tells when it is gone."""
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
        news = News.UPDATED if same_object else News.CREATED if self.synced else News.FOUND
        await self._tell(Event(news, address, body, await self._writes.includes(body)))

    async def _lost(self, address: Address) -> None:
        if self._known.pop(address, None):
            await self._tell(Event(News.GONE, address, {}))


class Feeds:
    """Feeds that start when first asked for, as tasks of the given group, and share a listener."""

    def __init__(
        self,
        client: Client,
        tasks: asyncio.TaskGroup,
        writes: OwnWrites,
        tell: Callable[[Selection, Event], Awaitable[None]],
    ) -> None:
        self.running: dict[Selection, Feed] = {}
        self._client, self._tasks, self._writes, self._tell = client, tasks, writes, tell
        self._handles: dict[Selection, asyncio.Task[None]] = {}

    def of(self, selection: Selection) -> Feed:
        if selection not in self.running:
            feed = Feed(self._client, selection, self._writes, lambda event: self._tell(selection, event))
            self.running[selection] = feed
            self._handles[selection] = self._tasks.create_task(feed.run())
        return self.running[selection]

    def keep_only(self, wanted: Collection[Selection]) -> list[Selection]:
        """Stop the others, and return them."""
        stopped = [selection for selection in self.running if selection not in wanted]
        for selection in stopped:
            del self.running[selection]
            self._handles.pop(selection).cancel()
        return stopped


def version_number(version: str) -> int:
    """A resourceVersion for ordering, or 0 from a server whose versions are not numbers."""
    return int(version) if version.isdecimal() else 0


def _revision(body: JsonObject) -> bytes:
    return f"{uid_of(body)}/{body['metadata'].get('resourceVersion')}".encode()
