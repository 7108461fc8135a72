"""Keeps the fronts beyond the first running, and in step with it."""

import asyncio
import contextlib
import socket
import sys
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from ostiary.process import logs
from ostiary_gateway.dispatch.routing import Table
from ostiary_gateway.http.tls import Credentials
from ostiary_gateway.interface import Filter
from ostiary_gateway.peer import Peer
from ostiary_gateway.settings import Settings
from ostiary_gateway.telemetry.counts import GAUGES, Counts, add_up, new_counts
from ostiary_proto.worker_pb2 import Results

_ANSWER_SECONDS = 5.0
_RESTART_SECONDS = 0.2


class Arrangement(Struct, frozen=True):
    """All that a front needs to know beside its table."""

    credentials: Credentials
    skip: Filter | None
    routes: tuple[str, ...]
    observed: bool
    want_results: Results.ValueType
    want_lookups: bool
    proofs: frozenset[str] | None = None


class _Running(Struct):
    process: asyncio.subprocess.Process
    peer: Peer
    counts: Counts
    listening: bool = False


class ExtraFronts:
    """`handlers` are what the other fronts may ask of the first."""

    def __init__(self, settings: Settings, handlers: Mapping[str, Callable[..., Any]]) -> None:
        self._settings = settings
        self._handlers = handlers
        self._running: dict[int, _Running] = {}
        self._retired = new_counts()  # what fronts that are gone had counted
        self._table: Table | None = None
        self._draining = False

    @property
    def listening(self) -> int:
        return sum(front.listening for front in self._running.values())

    async def run(self, port: int, arrangement: Callable[[], Arrangement]) -> None:
        async with asyncio.TaskGroup() as group:
            for index in range(1, self._settings.fronts):
                group.create_task(self._keep_running(index, port, arrangement))

    def tell(self, name: str, *arguments: object) -> None:
        for front in self._running.values():
            front.peer.tell(name, *arguments)

    async def switch(self, table: Table) -> None:
        self._table = table
        await asyncio.gather(*(_ask(front, "switch", table) for front in self._running.values()))

    async def read_counts(self) -> Counts:
        async def renew(front: _Running) -> None:
            front.counts = await _ask(front, "read_counts") or front.counts

        await asyncio.gather(*(renew(front) for front in self._running.values() if front.listening))
        return add_up([self._retired, *(front.counts for front in self._running.values())])

    async def drain(self) -> None:
        self._draining = True
        await asyncio.gather(
            *(front.peer.call("drain") for front in self._running.values()), return_exceptions=True
        )

    async def _keep_running(self, index: int, port: int, arrangement: Callable[[], Arrangement]) -> None:
        while not self._draining:
            ours, theirs = socket.socketpair()
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "ostiary_gateway.extra_front", str(theirs.fileno())),
                    pass_fds=[theirs.fileno()],
                    stdin=asyncio.subprocess.DEVNULL,
                    start_new_session=True,
                )
            logs.info("front started", front=index, pid=process.pid)
            front = _Running(process, await Peer.over(ours, self._handlers), new_counts())
            self._running[index] = front
            try:
                front.peer.tell("start", self._settings, index, arrangement(), self._table)
                await asyncio.gather(front.peer.run(), _open_port(front, port))
            finally:
                del self._running[index]
                kept = {key: count for key, count in front.counts.items() if key[0] not in GAUGES}
                self._retired = add_up([self._retired, kept])
                _kill(front)
                await process.wait()
            logs.warning("front ended", front=index, pid=process.pid, code=process.returncode)
            await asyncio.sleep(_RESTART_SECONDS)


async def _open_port(front: _Running, port: int) -> None:
    with contextlib.suppress(ConnectionError):
        await front.peer.call("listen", port)
        front.listening = True


async def _ask(front: _Running, name: str, *arguments: object) -> Any:
    """A front that is listening and does not answer is stuck, and is replaced."""
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            return await front.peer.call(name, *arguments)
    except (TimeoutError, ConnectionError):
        if front.listening:
            _kill(front)
        return None


def _kill(front: _Running) -> None:
    with contextlib.suppress(ProcessLookupError):
        front.process.kill()
