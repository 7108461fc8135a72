"""A bounded cache whose misses share one computation."""

from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from time import monotonic
from typing import Generic, NamedTuple, TypeVar

from ostiary.sharing import SharedCalls

_Value = TypeVar("_Value")
_MAX_BYTES = 64 * 1024 * 1024


class CacheEntry(NamedTuple, Generic[_Value]):
    value: _Value
    expires: float  # by the monotonic clock
    size: int = 0


def lasting(seconds: float, value: _Value, size: int = 0) -> CacheEntry[_Value]:
    return CacheEntry(value, monotonic() + seconds, size)


class Cache(Generic[_Value]):
    """Drops the least recently used entry first. An exception reaches every waiter and is not kept."""

    def __init__(self, capacity: int, max_bytes: int = _MAX_BYTES) -> None:
        self._capacity, self._max_bytes = capacity, max_bytes
        self._entries: OrderedDict[Hashable, CacheEntry[_Value]] = OrderedDict()
        self._running: SharedCalls[CacheEntry[_Value]] = SharedCalls()
        self._bytes = 0

    async def get(
        self, key: Hashable, compute: Callable[[], Coroutine[None, None, CacheEntry[_Value]]]
    ) -> CacheEntry[_Value]:
        """A caller that gives up leaves the computation running, so that its retry finds the answer."""
        if (entry := self._entries.get(key)) is not None:
            if monotonic() < entry.expires:
                self._entries.move_to_end(key)
                return entry
            self._bytes -= self._entries.pop(key).size
        return await self._running.call(key, lambda: self._fill(key, compute))

    def put(self, key: Hashable, entry: CacheEntry[_Value]) -> None:
        if (earlier := self._entries.pop(key, None)) is not None:
            self._bytes -= earlier.size
        if entry.expires > monotonic():
            self._entries[key] = entry
            self._bytes += entry.size
            self._trim()

    async def close(self) -> None:
        await self._running.close()

    async def _fill(
        self, key: Hashable, compute: Callable[[], Coroutine[None, None, CacheEntry[_Value]]]
    ) -> CacheEntry[_Value]:
        self.put(key, entry := await compute())
        return entry

    def _trim(self) -> None:
        while self._entries and (
            len(self._entries) > self._capacity
            or self._bytes > self._max_bytes
            or next(iter(self._entries.values())).expires <= monotonic()
        ):
            self._bytes -= self._entries.popitem(last=False)[1].size
