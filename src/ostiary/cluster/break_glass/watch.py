"""Follows the stored lifts and their deadlines."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from ostiary.cluster.break_glass.lifts import Lifts, LiftState, read_lifts, unexpired
from ostiary.cluster.installation import Installation
from ostiary.kube.client import Client
from ostiary.kube.mirror import Mirror, named
from ostiary.kube.resources import VALIDATING_WEBHOOKS
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject

log = logging.getLogger(__name__)

_CLOCK_SECONDS = 5  # A timer does not follow the wall clock when that is set.


class LiftWatch:
    """Run `run()` as a task. An annotation that cannot be read lifts nothing."""

    def __init__(self, client: Client, installation: Installation) -> None:
        self.current = LiftState()
        self._listeners: list[Callable[[], None]] = []
        selection = replace(named(VALIDATING_WEBHOOKS, installation.resource_webhooks), metadata=True)
        self._mirror = Mirror(client, selection, self._changed)
        self._heard = asyncio.Event()
        self.synced = self._mirror.synced

    def listen(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Returns the function that ends this."""
        self._listeners.append(callback)
        return lambda: self._listeners.remove(callback)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._mirror.run())
            while True:
                self._heard.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._seconds_to_wait()):
                        await self._heard.wait()
                self._adopt(self.current.stored)

    def _seconds_to_wait(self) -> float | None:
        left = [(lift.until - datetime.now(UTC)).total_seconds() for lift in self.current.honoured]
        return min(*left, _CLOCK_SECONDS) if left else None

    def _changed(self, _old: JsonObject | None, new: JsonObject | None) -> None:
        try:
            stored = read_lifts(new)
        except OstiaryError as error:
            log.error("enforcing every policy, since %s", error)
            stored = ()
        self._adopt(stored)
        self._heard.set()

    def _adopt(self, stored: Lifts) -> None:
        before, self.current = self.current, LiftState(stored, unexpired(stored, datetime.now(UTC)))
        for lift in set(before.honoured) - set(self.current.honoured):
            log.warning("this lift of enforcement is over: %s", lift)
        for lift in set(self.current.honoured) - set(before.honoured):
            log.warning("enforcement is lifted for %s", lift)
        if self.current != before:
            for callback in self._listeners:
                callback()
