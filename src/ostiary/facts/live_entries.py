"""The data of a cluster's GlobalContextEntries, fetched on first use and kept fresh."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from msgspec import Struct

from ostiary.facts.global_entries import entry_query, project
from ostiary.kube.watch import Backoff
from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.lookups import HttpCall, LookupFailed, Question
from ostiary.model.values import Json, JsonObject, dig
from ostiary.sharing import SharedCalls

log = logging.getLogger(__name__)

Fetch: TypeAlias = Callable[[Question], Awaitable[Json]]
_SHORTEST_REFRESH_SECONDS = 0.1


class _Data(Struct):
    """What was fetched for one revision of an entry, and the projections made of it so far."""

    revision: object
    value: Json
    projections: dict[str, Json] = {}
    used_at: float = 0.0
    refresher: asyncio.Task[None] | None = None


def refresh_seconds(entry: JsonObject) -> float:
    nanoseconds = parse_duration(str(dig(entry, "spec", "apiCall", "refreshInterval"))) or 600 * SECOND
    return max(nanoseconds / SECOND, _SHORTEST_REFRESH_SECONDS)


async def fetch_entry(fetch: Fetch, entry: JsonObject) -> Json:
    """Ask an entry's source, as often as its retryLimit allows."""
    query, backoff = entry_query(entry), Backoff(0.05, 0.5)
    tries = dig(entry, "spec", "apiCall", "retryLimit")
    left = min(tries, 10) if isinstance(tries, int) else 1
    while True:
        try:
            answer = await fetch(Question(query))
            if not isinstance(query, HttpCall):
                return answer
            if not 200 <= answer["status"] < 300:
                raise LookupFailed(f"its service answered with HTTP status {answer['status']}")
            return answer["body"]
        except LookupFailed as error:
            left -= 1
            if left <= 0:
                raise LookupFailed(f'GlobalContextEntry "{entry["metadata"]["name"]}": {error}') from None
        await backoff.pause()


class LiveEntries:
    def __init__(self, fetch: Fetch, idle_seconds: float) -> None:
        self._fetch, self._idle_seconds = fetch, idle_seconds
        self._data: dict[str, _Data] = {}
        self._shared: SharedCalls[_Data] = SharedCalls()

    async def read(self, entry: JsonObject, projection: str, source_revision: object = None) -> Json:
        """`source_revision` is that of the watch behind a kubernetesResource entry."""
        metadata = entry["metadata"]
        revision = metadata["uid"], metadata.get("generation"), source_revision
        data = self._data.get(metadata["name"])
        if data is None or data.revision != revision:
            data = await self._shared.call(revision, lambda: self._load(entry, revision))
        data.used_at = time.monotonic()
        if projection not in data.projections:
            data.projections[projection] = project(entry, data.value, projection)
        return data.projections[projection]

    def drop_idle(self) -> None:
        oldest = time.monotonic() - self._idle_seconds
        for name in [name for name, data in self._data.items() if data.used_at < oldest]:
            self.drop(name)

    def drop(self, name: str) -> None:
        data = self._data.pop(name, None)
        if data and data.refresher:
            data.refresher.cancel()

    async def close(self) -> None:
        await self._shared.close()
        refreshers = [data.refresher for data in self._data.values() if data.refresher]
        for name in list(self._data):
            self.drop(name)
        await asyncio.gather(*refreshers, return_exceptions=True)

    async def _load(self, entry: JsonObject, revision: object) -> _Data:
        data = _Data(revision, await fetch_entry(self._fetch, entry), used_at=time.monotonic())
        self.drop(entry["metadata"]["name"])
        self._data[entry["metadata"]["name"]] = data
        if dig(entry, "spec", "apiCall"):
            data.refresher = asyncio.create_task(self._refresh(entry, data))
        return data

    async def _refresh(self, entry: JsonObject, data: _Data) -> None:
        while True:
            await asyncio.sleep(refresh_seconds(entry))
            try:
                data.value, data.projections = await fetch_entry(self._fetch, entry), {}
            except LookupFailed as error:
                # Old data must not pass for current: the next reader asks again, and sees the error.
                log.warning("%s", error)
                data.revision = None
                return
