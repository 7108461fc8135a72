"""A bounded cache whose misses share one computation."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from time import monotonic
from typing import Generic, NamedTuple, TypeVar

_Value = TypeVar("_Value")
_MAX_BYTES = 64 * 1024 * 1024


class Entry(NamedTuple, Generic[_Value]):
    value: _Value
    expires: float  # by the monotonic clock
    size: int = 0


def lasting(seconds: float, value: _Value, size: int = 0) -> Entry[_Value]:
    return Entry(value, monotonic() + seconds, size)


class Cache(Generic[_Value]):
    """Drops the least recently used entry first. An exception reaches every waiter and is not kept."""

    def __init__(self, capacity: int, max_bytes: int = _MAX_BYTES) -> None:
        self._capacity, self._max_bytes = capacity, max_bytes
        self._entries: OrderedDict[Hashable, Entry[_Value]] = OrderedDict()
        self._running: dict[Hashable, asyncio.Task[Entry[_Value]]] = {}
        self._bytes = 0

    async def get(
        self, key: Hashable, compute: Callable[[], Coroutine[None, None, Entry[_Value]]]
    ) -> Entry[_Value]:
        """A caller that gives up leaves the computation running, so that its retry finds the answer."""
        if (entry := self._entries.get(key)) is not None:
            if monotonic() < entry.expires:
                self._entries.move_to_end(key)
                return entry
            self._bytes -= self._entries.pop(key).size
        task = self._running.get(key)
        if task is None:
            task = self._running[key] = asyncio.create_task(compute())
            task.add_done_callback(lambda done: self._finish(key, done))
        return await asyncio.shield(task)

    async def close(self) -> None:
        tasks = list(self._running.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _finish(self, key: Hashable, task: asyncio.Task[Entry[_Value]]) -> None:
        del self._running[key]
        if task.cancelled() or task.exception() or task.result().expires <= monotonic():
            return
        self._entries[key] = task.result()
        self._bytes += task.result().size
        while self._entries and (
            len(self._entries) > self._capacity
            or self._bytes > self._max_bytes
            or next(iter(self._entries.values())).expires <= monotonic()
        ):
            self._bytes -= self._entries.popitem(last=False)[1].size
