"""Tells the controller's own writes from everyone else's."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from ostiary.controllers.manager.recent import Recent
from ostiary.kube.client import FIELD_MANAGER
from ostiary.kube.stored import Address, address_of, uid_of, writes_to
from ostiary.model.values import JsonObject

SKEW_SECONDS = 60  # how far the API server's clock may be from ours


class OwnWrites:
    """Recognises the controller's writes, whose events may arrive before their replies."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self.last_at = 0.0  # by the API server's clock
        self._idle_from = self._idle_until = math.inf
        self._in_flight: dict[Address, asyncio.Event] = {}
        self._made: Recent[bytes, None] = Recent(20_000)

    async def make(self, address: Address, write: Callable[[], Awaitable[JsonObject]]) -> JsonObject:
        async with self._turn(address):
            stored = await write()
            self._made[_revision(stored)] = None
            at = self._time_of_write(stored)
            self.last_at = max(self.last_at, at)
            if self._idle_from < at < self._idle_until:
                self._idle_until = at
            return stored

    def _time_of_write(self, stored: JsonObject) -> float:
        """Whoever edits an object can put any time in its managedFields, so one far from now is not ours."""
        times = (at for manager, at in writes_to(stored) if manager == FIELD_MANAGER)
        return max((at for at in times if abs(at - self._clock()) <= SKEW_SECONDS), default=0)

    def idle_since(self, at: float) -> None:
        """Note that no earlier leader wrote after this time."""
        self._idle_from = at

    def may_include(self, manager: str, at: float) -> bool:
        """Tell whether a write may be by any leader. Anyone can use our name, so the time must fit too."""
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


def _revision(body: JsonObject) -> bytes:
    return f"{uid_of(body)}/{body['metadata'].get('resourceVersion')}".encode()
