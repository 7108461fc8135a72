"""Puts each set of policies on the workers, and switches the front to it once they all hold it."""

import asyncio
from collections.abc import Callable, Iterable
from time import monotonic, monotonic_ns

from ostiary.dialects.units import Unit
from ostiary.model.errors import InputError
from ostiary.model.result import PolicyRef
from ostiary.process import logs
from ostiary_gateway.policies import CheckedUnit, Placement
from ostiary_gateway.pool import shards
from ostiary_gateway.pool.compiling import EncodedUnit, compile_on_workers, encode_units, print_on_worker
from ostiary_gateway.pool.stream import BROKEN, WorkerStream
from ostiary_gateway.pool.workers import WorkerPool
from ostiary_gateway.settings import GatewaySettings
from ostiary_gateway.telemetry.counts import Counts
from ostiary_proto import worker_pb2 as wire

_RETRY_SECONDS = 0.1


class ShardLoader:
    def __init__(self, settings: GatewaySettings, switch: Callable[[Placement], None]) -> None:
        self._stale = asyncio.Event()
        self.pool = WorkerPool(settings, on_change=self._stale.set)
        self._settings = settings
        self._switch = switch
        self._placement: Placement | None = None
        self._units: list[EncodedUnit] = []
        self._controller_user = ""
        self._traffic = shards.HotResources(settings.workers, monotonic())
        self._hot = shards.ALWAYS_HOT
        self._everywhere: set[PolicyRef] = set()
        self._loaded_over: dict[int, int] = {}  # by worker, the connection over which it took its shard
        self._lock = asyncio.Lock()

    @property
    def covered(self) -> bool:
        """Whether every shard is served at the current generation."""
        if self._placement is None or not (serving := self._serving()):
            return False
        held = self._placement.held
        return set().union(*(held[worker] for worker in serving)) == set().union(*held.values())

    def gauges(self) -> dict[tuple[str, ...], float]:
        held, serving = self._placement.held if self._placement else {}, self._serving()
        gauges: dict[tuple[str, ...], float] = {}
        for stream in self.pool.streams:
            worker = str(stream.worker)
            gauges["up", worker] = stream.worker in serving
            gauges["restarts", worker] = max(stream.connections - 1, 0)
            gauges["held", worker] = len(held.get(stream.worker, ()))
        return gauges

    async def run(self) -> None:
        """Place the shards anew whenever workers or traffic change, until cancelled."""
        while True:
            await self._stale.wait()
            async with self._lock:
                if self._stale.is_set() and self._placement is not None:
                    await self._publish()
                else:
                    self._stale.clear()

    def follow_traffic(self, counts: Counts) -> None:
        if self._settings.workers <= shards.REPLICAS:  # Every worker holds every shard anyway.
            return
        if (hot := self._traffic.update(counts, monotonic())) != self._hot:
            logs.info("hot resources changed", resources=sorted(hot))
            self._hot = hot
            self._stale.set()

    def spread(self, policies: Iterable[PolicyRef]) -> None:
        """Put on every worker some policies whose resource's plural was guessed wrong."""
        self._everywhere.update(policies)
        self._stale.set()

    async def load(
        self, units: Iterable[Unit], strict: bool, controller_user: str, on_switch: Callable[[], None]
    ) -> list[CheckedUnit]:
        async with self._lock:
            encoded = encode_units(units, self._units)
            if self._placement is None:
                await self.pool.wait_for_start()
            await compile_on_workers(self.pool, encoded)
            errors = [unit.checked.error for unit in encoded if unit.checked.error]
            if strict and errors:
                raise InputError("\n".join(errors))
            self._units, self._controller_user = encoded, controller_user
            self._everywhere &= {unit.checked.ref for unit in encoded}
            await self._publish(on_switch)
            return [unit.checked for unit in encoded]

    async def check(self, unit: Unit) -> CheckedUnit:
        encoded = encode_units([unit], self._units)
        await compile_on_workers(self.pool, encoded)
        return encoded[0].checked

    async def print_screen(self, unit: Unit) -> bytes:
        return await print_on_worker(self.pool, encode_units([unit], self._units)[0])

    def _serving(self) -> list[int]:
        """The workers that hold their part of the current generation."""
        return [
            stream.worker
            for stream in self.pool.connected()
            if self._loaded_over.get(stream.worker) == stream.connections
        ]

    async def _publish(self, on_switch: Callable[[], None] = lambda: None) -> None:
        policies = tuple(unit.checked.summary for unit in self._units if unit.checked.summary)
        while True:
            streams = await self.pool.wait_for(1)
            self._stale.clear()
            connections = {stream.worker: stream.connections for stream in streams}
            held = shards.place(policies, self._settings.workers, connections, self._hot, self._everywhere)
            # A sidecar's workers outlive a front, so a counter would repeat their generations.
            placement = Placement(monotonic_ns(), policies, held)
            if all(await asyncio.gather(*(self._send(stream, placement) for stream in streams))):
                break
            await asyncio.sleep(_RETRY_SECONDS)
        self._placement, self._loaded_over = placement, connections
        on_switch()
        self._switch(placement)

    async def _send(self, stream: WorkerStream, placement: Placement) -> bool:
        held = placement.held[stream.worker]
        shard = wire.Shard(
            generation=placement.generation,
            serving=self._placement.generation if self._placement else 0,
            sources=[
                unit.source() for unit in self._units if unit.checked.ref in held or not unit.checked.summary
            ],
            controller_user=self._controller_user,
            count_by_kind=self._settings.kyverno_metrics,
            slow_seconds=self._settings.objective.latency_seconds / 2,
        )
        try:
            await stream.stub.Load(shard)
        except BROKEN:
            logs.warning("worker took no policies", worker=stream.worker)
            return False
        return True
