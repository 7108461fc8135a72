"""A front's stream to one worker. One batch is out at a time; what queues meanwhile is the next."""

import asyncio
from pathlib import Path
from time import monotonic
from typing import Protocol

import grpc

from ostiary_gateway.dispatch.review import Review
from ostiary_proto import channel
from ostiary_proto import worker_pb2 as wire
from ostiary_proto.worker_pb2_grpc import WorkerStub
from ostiary_proto.worker_status import WorkerStatus

# What a call raises when its worker is gone.
BROKEN = (grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError)
_RETRY_SECONDS = 0.05


class Traffic(Protocol):
    def next_work(self, link: "Link") -> wire.Work | None: ...

    def received(self, link: "Link", done: wire.Done) -> None: ...

    def connection_changed(self, link: "Link") -> None: ...


class Link:
    def __init__(self, folder: Path, worker: int, traffic: Traffic) -> None:
        self.worker = worker
        self.status = WorkerStatus(folder, worker)
        self.connected = False
        self.connections = 0
        self.generation = 0  # of the batch that is out
        self.refused = 0  # a generation that the worker turned out not to hold
        self.sent = 0.0  # when the batch that is out went, or 0
        self.held: dict[int, Review] = {}  # being evaluated, or waiting for lookups
        self.answers: list[wire.Answers] = []  # to go with the next batch
        self.idle = False
        self._channel = grpc.aio.insecure_channel(channel.address(folder, worker), channel.OPTIONS)
        self.stub = WorkerStub(self._channel)
        self._traffic = traffic
        self._woken: asyncio.Future[None] | None = None

    def wake(self) -> None:
        """The link stays `idle` until it runs, so that the reviews of one turn of the loop go together."""
        if self._woken is not None and not self._woken.done():
            self._woken.set_result(None)

    async def run(self) -> None:
        """Keep connected until cancelled."""
        try:
            while True:
                await self._channel.channel_ready()
                try:
                    await self._converse()
                except BROKEN:
                    pass
                finally:
                    self.idle, self.sent = False, 0.0
                    self.answers.clear()
                    if self.connected:
                        self.connected = False
                        self._traffic.connection_changed(self)
                await asyncio.sleep(_RETRY_SECONDS)
        finally:
            await self._channel.close()

    async def _converse(self) -> None:
        loop, traffic = asyncio.get_running_loop(), self._traffic
        call = self.stub.Evaluate()
        call.add_done_callback(lambda _: self.wake())
        try:
            await call.write(wire.Work())
            if not isinstance(await call.read(), wire.Done):
                return
            self.connected = True
            self.connections += 1
            traffic.connection_changed(self)
            while not call.done():
                work = traffic.next_work(self)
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
                traffic.received(self, done)
                self.sent = 0.0
        finally:
            call.cancel()
