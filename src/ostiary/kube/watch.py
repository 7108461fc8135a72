"""List, then watch, for as long as it takes: through `410 Gone`, restarts and lost connections."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from enum import Enum, auto
from typing import TypeVar

import aiohttp
from msgspec import Struct

from ostiary.kube.client import Client, metadata_only, path_of
from ostiary.kube.decoding import decode
from ostiary.kube.transport import ApiError
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject, dig

log = logging.getLogger(__name__)
_Value = TypeVar("_Value")

# Bookmarks come about once a minute, so after a longer silence the connection is made again.
_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=15, sock_read=100)


class Selection(Struct, frozen=True):
    """What to watch. With `metadata`, objects come with nothing else."""

    resource: ApiResource
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    metadata: bool = False


class Happened(Enum):
    LISTING = auto()  # a full list begins; what it leaves out is gone
    LISTED = auto()
    SYNCED = auto()  # the list is complete
    ADDED = auto()
    MODIFIED = auto()
    DELETED = auto()


class Backoff:
    """Pauses that double, with jitter so that replicas do not return together."""

    def __init__(self, first: float = 0.1, longest: float = 3) -> None:
        self._first, self._longest, self._next = first, longest, first

    def reset(self) -> None:
        self._next = self._first

    async def pause(self) -> None:
        await asyncio.sleep(self._next * random.uniform(0.5, 1))
        self._next = min(self._next * 2, self._longest)

    async def retry(self, complaint: str, attempt: Callable[[], Awaitable[_Value]]) -> _Value:
        """Try until it succeeds, and log each new cause of failure. A conflict needs only another try."""
        last_problem = ""
        while True:
            try:
                return await attempt()
            except OstiaryError as error:
                if str(error) != last_problem and getattr(error, "status", 0) != 409:
                    log.warning("%s: %s", complaint, error)
                last_problem = str(error)
            await self.pause()


async def events(
    client: Client, selection: Selection, on_error: Callable[[OstiaryError | None], None] | None = None
) -> AsyncGenerator[tuple[Happened, JsonObject]]:
    """Yield events without end, storing nothing. `on_error` hears of each failure, and None of recovery."""
    version, backoff, last_problem = "", Backoff(), ""

    def connected() -> None:
        nonlocal last_problem
        if last_problem and on_error:
            on_error(None)
        last_problem = ""

    while True:
        began = time.monotonic()
        try:
            if not version:
                yield Happened.LISTING, {}
                listed_at = ""
                async for items, listed_at in client.pages(  # noqa: B007
                    selection.resource,
                    selection.namespace,
                    labels=selection.labels,
                    fields=selection.fields,
                    metadata=selection.metadata,
                    consistent=True,
                ):
                    for item in items:
                        yield Happened.LISTED, item
                    items.clear()  # Or the last page would stay for as long as the watch.
                version = listed_at
                yield Happened.SYNCED, {}
            async with aclosing(_stream(client, selection, version, connected)) as stream:
                async for kind, item in stream:
                    version = dig(item, "metadata", "resourceVersion") or version
                    if kind != "BOOKMARK":
                        yield Happened[kind], item
        except OstiaryError as error:
            status = error.status if isinstance(error, ApiError) else 0
            # A restored etcd is behind the version that we hold, and answers 504 for ever.
            if status in (404, 410, 504):
                version = ""
            if status != 410:
                if str(error) != last_problem:
                    log.warning("watching %s: %s", selection.resource.plural, error)
                last_problem = str(error)
                if on_error:
                    on_error(error)
        if time.monotonic() - began > 5:
            backoff.reset()
        await backoff.pause()


async def _stream(
    client: Client, selection: Selection, version: str, connected: Callable[[], None]
) -> AsyncGenerator[tuple[str, JsonObject]]:
    resource = selection.resource
    query = {
        "watch": "true",
        "resourceVersion": version,
        "allowWatchBookmarks": "true",
        "timeoutSeconds": str(random.randint(300, 600)),
        "labelSelector": selection.labels,
        "fieldSelector": selection.fields,
    }
    headers = {"Accept": metadata_only("PartialObjectMetadata")} if selection.metadata else None
    identity = {"apiVersion": resource.api_version, "kind": resource.kind}
    path = path_of(resource, selection.namespace)
    async with client.transport.open("GET", path, None, query, headers, _TIMEOUT) as response:
        connected()
        # aiohttp's own line reader refuses lines as long as a large object's.
        pending = bytearray()
        while chunk := await _next_chunk(response):
            pending += chunk
            if b"\n" not in chunk:
                continue
            *lines, pending = pending.split(b"\n")
            for line in filter(None, lines):
                try:
                    event = decode(line)
                    kind, item = event["type"], event["object"]
                except (ValueError, KeyError, TypeError):
                    raise ApiError(0, "the watch sent something that is not an event") from None
                if kind == "ERROR":
                    raise ApiError(item.get("code", 0), item.get("message", ""))
                yield kind, item | identity


async def _next_chunk(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readany()
    except TimeoutError:
        return b""
