"""Puts each set of policies on the workers, and switches the front to it once they all hold it."""

import asyncio
from collections.abc import Callable, Iterable
from time import monotonic, monotonic_ns

from ostiary.dialects.units import Unit
from ostiary.model.errors import InputError
from ostiary.model.image_reference import default_registry
from ostiary.model.result import PolicyRef
from ostiary.process import logs
from ostiary.process.long_lived import LongLived
from ostiary_gateway.policies import CheckedUnit, Placement
from ostiary_gateway.pool import shards
from ostiary_gateway.pool.compiling import (
    WorkerPrinter,
    WorkerUnit,
    check_types_on_worker,
    compile_on_workers,
    worker_unit,
)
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
        self._units: dict[str, WorkerUnit] = {}  # by key
        self._printer = WorkerPrinter(self.pool)
        self._long_lived = LongLived()
        self._controller_user = ""
        self._default_registry = default_registry()
        self._traffic = shards.HotResources(settings.workers, monotonic())
        self._hot = shards.ALWAYS_HOT
        self._everywhere: set[PolicyRef] = set()
        self._loaded_over: dict[int, int] = {}  # by worker, the connection over which it took its shard
        self._keys: dict[int, set[str]] = {}  # by worker, the units that it holds of the current generation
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

    def use_default_registry(self, host: str) -> None:
        if host != self._default_registry:
            self._default_registry = host
            self._stale.set()

    def spread(self, policies: Iterable[PolicyRef]) -> None:
        """Put on every worker some policies whose resource's plural was guessed wrong."""
        self._everywhere.update(policies)
        self._stale.set()

    async def load(
        self, units: Iterable[Unit], strict: bool, controller_user: str, on_switch: Callable[[], None]
    ) -> list[CheckedUnit]:
        async with self._lock:
            earlier = self._units
            wanted = {(each := worker_unit(unit, earlier)).key: each for unit in units}
            new = [each for key, each in wanted.items() if key not in earlier]
            if self._placement is None:
                await self.pool.wait_for_start()
            await compile_on_workers(self.pool, new)
            checked = [each.checked for each in wanted.values()]
            if strict and (errors := [each.error for each in checked if each.error]):
                raise InputError("\n".join(errors))
            self._units, self._controller_user = wanted, controller_user
            self._everywhere &= {each.ref for each in checked}
            self._long_lived.made(len(new))
            self._long_lived.dropped(len(earlier) + len(new) - len(wanted), held=len(wanted))
            await self._publish(on_switch)
            return checked

    async def check(self, unit: Unit) -> CheckedUnit:
        await compile_on_workers(self.pool, [found := worker_unit(unit, self._units)])
        return found.checked

    async def print_screen(self, unit: Unit) -> bytes:
        return await self._printer.print(worker_unit(unit, self._units))

    async def check_types(self, units: Iterable[Unit], schemas: Iterable[bytes]) -> bytes:
        return await check_types_on_worker(
            self.pool, [worker_unit(each, self._units) for each in units], schemas
        )

    def _serving(self) -> list[int]:
        """The workers that hold their part of the current generation."""
        return [
            stream.worker
            for stream in self.pool.connected()
            if self._loaded_over.get(stream.worker) == stream.connections
        ]

    async def _publish(self, on_switch: Callable[[], None] = lambda: None) -> None:
        units = self._units.values()
        policies = tuple(each.checked.summary for each in units if each.checked.summary)
        resources = [(each.checked.ref, each.resources) for each in units if each.checked.summary]
        while True:
            streams = await self.pool.wait_for(1)
            self._stale.clear()
            connections = {stream.worker: stream.connections for stream in streams}
            held = shards.place(resources, self._settings.workers, connections, self._hot, self._everywhere)
            keys = {worker: self._keys_of(refs) for worker, refs in held.items()}
            # A sidecar's workers outlive a front, so a counter would repeat their generations.
            placement = Placement(monotonic_ns(), policies, held)
            if await self._send_in_turns(streams, placement.generation, keys):
                break
            await asyncio.sleep(_RETRY_SECONDS)
        self._placement, self._loaded_over, self._keys = placement, connections, keys
        on_switch()
        self._switch(placement)

    def _keys_of(self, policies: frozenset[PolicyRef]) -> set[str]:
        """Every worker holds every exception."""
        units = self._units.values()
        return {each.key for each in units if not each.checked.summary or each.checked.ref in policies}

    async def _send_in_turns(
        self, streams: list[WorkerStream], generation: int, keys: dict[int, set[str]]
    ) -> bool:
        """A shard's two workers are neighbours, so one of them is free for reviews while the other loads."""
        serving = self._serving()
        self._keys = {worker: held for worker, held in self._keys.items() if worker in serving}
        later = [stream for stream in streams if stream.worker in serving[::2]]
        for turn in ([stream for stream in streams if stream not in later], later):
            if not all(
                await asyncio.gather(*(self._send(each, generation, keys[each.worker]) for each in turn))
            ):
                return False
        return True

    async def _send(self, stream: WorkerStream, generation: int, keys: set[str]) -> bool:
        """A worker that holds the current generation is sent only what has changed."""
        held = self._keys.get(stream.worker, set())
        added = keys - held
        shard = wire.Shard(
            generation=generation,
            serving=self._placement.generation if self._placement else 0,
            is_change=bool(held),
            sources=[self._units[key].source() for key in sorted(added)],
            dropped=held - keys,
            controller_user=self._controller_user,
            default_registry=self._default_registry,
            count_by_kind=self._settings.kyverno_metrics,
            slow_seconds=self._settings.objective.latency_seconds / 2,
        )
        try:
            await stream.stub.Load(shard)
        except BROKEN:
            logs.warning("worker took no policies", worker=stream.worker)
            self._keys.pop(stream.worker, None)
            return False
        return True
