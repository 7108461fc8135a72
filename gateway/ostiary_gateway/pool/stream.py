"""The stream to one worker. One batch is out at a time; what queues meanwhile is the next."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from time import monotonic

import grpc

from ostiary_proto import channel
from ostiary_proto import worker_pb2 as wire
from ostiary_proto.worker_pb2_grpc import WorkerStub
from ostiary_proto.worker_status import WorkerStatus

# What a call raises when its worker is gone.
BROKEN = (grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError)
_RETRY_SECONDS = 0.05


class WorkerStream:
    """`on_change` is called whenever it connects or loses its worker."""

    def __init__(self, folder: Path, worker: int, on_change: Callable[[], None]) -> None:
        self.worker = worker
        self.status = WorkerStatus(folder, worker)
        self.connected = False
        self.connections = 0
        self.generation = 0  # of the batch that is out
        self.sent = 0.0  # when the batch that is out went, or 0
        self.idle = False
        self._channel = grpc.aio.insecure_channel(channel.address(folder, worker), channel.OPTIONS)
        self.stub = WorkerStub(self._channel)
        self._on_change = on_change
        self._woken: asyncio.Future[None] | None = None

    def wake(self) -> None:
        """The stream stays `idle` until it runs, so that the reviews of one turn of the loop go together."""
        if self._woken is not None and not self._woken.done():
            self._woken.set_result(None)

    async def run(
        self,
        next_work: Callable[[], wire.Work | None],
        received: Callable[[wire.Done], None],
        lost: Callable[[], None],
    ) -> None:
        """Keep connected until cancelled. When there is no next work, wait for `wake`."""
        try:
            while True:
                await self._channel.channel_ready()
                try:
                    await self._exchange(next_work, received)
                except BROKEN:
                    pass
                finally:
                    self.idle, self.sent = False, 0.0
                    if self.connected:
                        self.connected = False
                        lost()
                        self._on_change()
                await asyncio.sleep(_RETRY_SECONDS)
        finally:
            await self._channel.close()

    async def _exchange(
        self, next_work: Callable[[], wire.Work | None], received: Callable[[wire.Done], None]
    ) -> None:
        loop = asyncio.get_running_loop()
        call = self.stub.Evaluate()
        call.add_done_callback(lambda _: self.wake())
        try:
            await call.write(wire.Work())
            if not isinstance(await call.read(), wire.Done):
                return
            self.connected = True
            self.connections += 1
            self._on_change()
            while not call.done():
                work = next_work()
                if work is None:
                    self.idle, self._woken = True, loop.create_future()
                    await self._woken
                    self.idle = False
                    continue
                self.generation, self.sent = work.generation, monotonic()
                await call.write(work)
                done = await call.read()
                if not isinstance(done, wire.Done):
                    return
                received(done)
                self.sent = 0.0
        finally:
            call.cancel()
