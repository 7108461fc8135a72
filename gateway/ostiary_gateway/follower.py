"""A front that does as the first one tells it."""

import asyncio
import socket
from collections.abc import Callable
from functools import partial

from ostiary.model.lookups import Question
from ostiary.model.values import Json
from ostiary.process import logs
from ostiary_gateway.dispatch.routing import Table
from ostiary_gateway.extra_fronts import Arrangement
from ostiary_gateway.front import Front, bind
from ostiary_gateway.interface import Finished
from ostiary_gateway.memory import settle_memory
from ostiary_gateway.peer import Peer
from ostiary_gateway.settings import Settings

_MAX_UNSENT_BYTES = 64 * 1024 * 1024


class _Follower:
    peer: Peer
    _front: Front
    _settings: Settings

    def __init__(self, tasks: asyncio.TaskGroup) -> None:
        self._tasks = tasks
        self._has_table = asyncio.Event()
        self.running: asyncio.Task[None] | None = None
        self.handlers: dict[str, Callable[..., object]] = {
            "start": self._start,
            "arrange": self._arrange,
            "switch": self._switch,
            "hold": lambda seconds: self._front.webhook.hold(seconds),
            "listen": self._listen,
            "facts_changed": lambda epoch: setattr(self._front.dispatcher.lookups, "epoch", epoch),
            "read_counts": lambda: self._front.dispatcher.read_counts(),
            "drain": lambda: self._front.webhook.drain(),
        }

    async def fetch(self, question: Question) -> Json:
        return await self.peer.call("fetch", question)

    def _start(self, settings: Settings, index: int, arrangement: Arrangement, table: Table | None) -> None:
        logs.start_logging(settings.log_level)
        spread = partial(self.peer.tell, "spread")
        self._settings = settings
        self._front = Front(settings, index, arrangement.credentials, spread, lambda _: None)
        self._front.dispatcher.lookups.source = self
        self.running = self._tasks.create_task(self._front.run())
        self._arrange(arrangement)
        if table is not None:
            self._switch(table)
        settle_memory()

    def _arrange(self, arrangement: Arrangement) -> None:
        front, dispatcher = self._front, self._front.dispatcher
        front.set_credentials(arrangement.credentials)
        front.webhook.set_routes(
            {path: partial(self.peer.call, "route", path) for path in arrangement.routes}
        )
        front.webhook.trust(arrangement.proofs)
        dispatcher.skip = arrangement.skip
        dispatcher.want_results, dispatcher.want_lookups = arrangement.want_results, arrangement.want_lookups
        dispatcher.closer.observers = [self._pass_on] if arrangement.observed else []

    def _switch(self, table: Table) -> None:
        self._front.switch(table)
        self._has_table.set()

    async def _listen(self, port: int) -> None:
        await self._has_table.wait()
        await self._front.listen(bind(self._settings.host, port, "--port", shared=True))

    def _pass_on(self, finished: Finished) -> None:
        if self.peer.unsent_bytes < _MAX_UNSENT_BYTES:
            self.peer.tell("observe", finished)


async def follow(end: socket.socket) -> None:
    """Serve until the first front closes its end."""
    async with asyncio.TaskGroup() as tasks:
        follower = _Follower(tasks)
        follower.peer = await Peer.over(end, follower.handlers)
        await follower.peer.run()
        if follower.running:
            follower.running.cancel()
