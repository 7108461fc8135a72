"""What the front sends its workers as policies change and workers come and go. The workers are in this process."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

import grpc
import pytest

from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary_gateway.pool.loader import ShardLoader
from ostiary_gateway.settings import GatewaySettings
from ostiary_proto import channel
from ostiary_proto.worker_pb2_grpc import add_WorkerServicer_to_server
from ostiary_proto.worker_status import WorkerStatus
from ostiary_workers.service import WorkerService
from ostiary_workers.watchdog import Watchdog
from tests.support.gateway import PATIENCE
from tests.support.gateway_cases import forbid


class PausingWorker(WorkerService):
    """Takes no shard until it `may_load`."""

    def __init__(self, folder, index):
        super().__init__(Watchdog(WorkerStatus(folder, index)))
        self.shards, self.may_load = [], asyncio.Event()
        self.server = grpc.aio.server(options=channel.OPTIONS)
        add_WorkerServicer_to_server(self, self.server)
        self.server.add_insecure_port(channel.address(folder, index))

    async def Load(self, request, context):
        self.shards.append(request)
        await self.may_load.wait()
        return await super().Load(request, context)

    def holds(self, generation):
        return [each.ref.name for each in self._store.generations[generation].snapshot.policies]


class Front:
    def __init__(self, folder):
        self.folder, self.workers, self.placements = folder, {}, []
        settings = GatewaySettings(folder=folder, socket_folder=folder)
        self.loader = ShardLoader(settings, self.placements.append)

    async def replace(self, index, *, paused=False):
        if index in self.workers:
            await self.workers[index].server.stop(None)
        worker = self.workers[index] = PausingWorker(self.folder, index)
        if not paused:
            worker.may_load.set()
        await worker.server.start()
        return worker

    async def load(self, *labels):
        units = [Unit(Document(forbid(label), "all.yaml", line)) for line, label in enumerate(labels, 1)]
        await self.loader.load(units, True, "", lambda: None)

    def served(self):
        placement = self.placements[-1]
        return {index: self.workers[index].holds(placement.generation) for index in placement.held}


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


@contextlib.asynccontextmanager
async def running():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own paths are too long for a socket
        front = Front(Path(folder))
        async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as group:
            streams = (each.run(lambda: None, print, lambda: None) for each in front.loader.pool.streams)
            tasks = [group.create_task(job) for job in (front.loader.run(), *streams)]
            for index in range(2):
                await front.replace(index)
            await front.load("a", "b")
            yield front
            for task in tasks:
                task.cancel()
        for worker in front.workers.values():
            await worker.server.stop(None)


async def test_policies_that_only_move_in_their_file_are_not_sent_again():
    async with running() as front:
        await front.load("c", "b", "a")
        assert [len(each.shards[-1].sources) for each in front.workers.values()] == [1, 1]
        assert front.served() == {index: ["no-a", "no-b", "no-c"] for index in range(2)}


async def test_a_change_does_not_wait_for_a_replaced_worker_which_then_catches_up():
    async with running() as front:
        slow = await front.replace(1, paused=True)
        await until(lambda: slow.shards)
        await front.load("b", "c")
        await front.load("c", "d")
        assert front.served() == {0: ["no-c", "no-d"]}
        slow.may_load.set()
        await until(lambda: len(front.placements[-1].held) == 2)
        assert front.served() == {index: ["no-c", "no-d"] for index in range(2)}


@pytest.mark.parametrize("lost", [[1], [0, 1]], ids=["one worker", "both"])
async def test_a_change_ends_up_whole_on_workers_that_are_replaced_during_it(lost):
    async with running() as front:
        worker = front.workers[1]
        worker.may_load.clear()
        taken, change = len(worker.shards), asyncio.create_task(front.load("b", "c"))
        await until(lambda: len(worker.shards) > taken)
        for index in lost:
            await front.replace(index)
        await change
        await until(lambda: len(front.loader._serving()) == 2)
        assert front.served() == {index: ["no-b", "no-c"] for index in range(2)}
        assert front.loader.covered
