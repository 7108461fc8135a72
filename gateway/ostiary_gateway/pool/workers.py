"""The workers as a group: which of them are connected, and what they have counted."""

import asyncio
import contextlib
from collections.abc import Callable

import msgspec

from ostiary.process import logs
from ostiary_gateway.pool.stream import BROKEN, WorkerStream
from ostiary_gateway.settings import GatewaySettings
from ostiary_gateway.telemetry.policy_counts import PolicyCounts
from ostiary_proto import worker_pb2 as wire

_STRAGGLER_SECONDS = 5.0
_COUNTS_WAIT_SECONDS = 0.5
_decode_rows = msgspec.json.Decoder(list[tuple[tuple[str, ...], float]]).decode


class WorkerPool:
    """`on_change` is called whenever a worker comes or goes."""

    def __init__(self, settings: GatewaySettings, on_change: Callable[[], None]) -> None:
        folder = settings.socket_folder
        self.streams = [WorkerStream(folder, worker, self._note_change) for worker in range(settings.workers)]
        self._settings = settings
        self._on_change = on_change
        self._changed = asyncio.Event()
        self._collecting: dict[int, asyncio.Task[None]] = {}

    def connected(self) -> list[WorkerStream]:
        return [stream for stream in self.streams if stream.connected]

    async def wait_for(self, count: int) -> list[WorkerStream]:
        while len(connected := self.connected()) < count:
            self._changed.clear()
            await self._changed.wait()
        return connected

    async def wait_for_start(self) -> None:
        """Wait for the first worker, and a while for the rest."""
        if not self._settings.own_workers:
            folder = self._settings.socket_folder
            logs.info("waiting for `ostiary worker`", socket_dir=folder, workers=len(self.streams))
        await self.wait_for(1)
        try:
            await asyncio.wait_for(self.wait_for(len(self.streams)), _STRAGGLER_SECONDS)
        except TimeoutError:
            missing = [stream.worker for stream in self.streams if not stream.connected]
            logs.warning("starting without some workers", workers=missing)

    async def collect_counts(self, counts: PolicyCounts) -> None:
        """A worker that is slow to answer is not waited for; its counts are added when they come."""
        for stream in self.connected():
            if stream.worker not in self._collecting or self._collecting[stream.worker].done():
                self._collecting[stream.worker] = asyncio.create_task(_collect(stream, counts))
        if self._collecting:
            await asyncio.wait(self._collecting.values(), timeout=_COUNTS_WAIT_SECONDS)

    def _note_change(self) -> None:
        self._changed.set()
        self._on_change()


async def _collect(stream: WorkerStream, counts: PolicyCounts) -> None:
    with contextlib.suppress(*BROKEN):
        counts.add(_decode_rows((await stream.stub.Drain(wire.Nothing())).rows))
