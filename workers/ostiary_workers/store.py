"""Keeps a worker's compiled policies, and builds generations from them without holding reviews up."""

import asyncio
from collections.abc import Collection

from ostiary.engine.fused_groups import fuse_group, plan_groups
from ostiary.model.image_reference import DOCKER_IO, set_default_registry
from ostiary.process.long_lived import LongLived
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.compiling import CompiledUnit, compile_source
from ostiary_workers.counts import WorkerCounts
from ostiary_workers.decoding import decode_without_managed_fields
from ostiary_workers.generation import Generation
from ostiary_workers.watchdog import Watchdog

_MAX_ANALYSED = 256  # units, and rules; among more, one nearly always reads the whole object
_ANALYSIS_PAUSE_SECONDS = 0.005
_MAX_SPARE = 64
_FUSING_PAUSE_SECONDS = 0.1  # Fusing a group holds reviews up, and their queue must clear before the next.
_GROUPS_AT_ONCE = 16  # New groups mean working every route out again.


class PolicyStore:
    def __init__(self, watchdog: Watchdog, counts: WorkerCounts) -> None:
        self.generations: dict[int, Generation] = {}
        self._watchdog = watchdog
        self._counts = counts
        self._spare: dict[str, CompiledUnit] = {}  # compiled since the last load
        self._long_lived = LongLived()
        self._fusing: asyncio.Task[None] | None = None
        self.choosing_decoder: asyncio.Task[None] | None = None

    def find(self, key: str) -> CompiledUnit | None:
        tables = (self._spare, *(generation.units for generation in self.generations.values()))
        return next((table[key] for table in tables if key in table), None)

    async def compile(self, source: wire.Source, *, retry: bool = False) -> CompiledUnit:
        """With `retry` an error is found anew, since it names a line, and the unit may have moved."""
        compiled = self.find(source.key)
        if compiled is None or (retry and compiled.error):
            compiled = self._spare[source.key] = compile_source(source, self._watchdog)
            self._long_lived.made()
            await asyncio.sleep(0)  # Let reviews through between policies.
        return compiled

    def trim(self) -> None:
        """Forget all but the newest of the units that were only checked."""
        for key in list(self._spare)[:-_MAX_SPARE]:
            del self._spare[key]

    async def load(self, shard: wire.Shard) -> None:
        """A shard that `is_change` needs the generation that it changes."""
        serving = self.generations.get(shard.serving)
        units = dict(self.generations[shard.serving].units) if shard.is_change else {}
        for key in shard.dropped:
            del units[key]
        for source in shard.sources:
            units[source.key] = await self.compile(source)
        if self._fusing:
            self._fusing.cancel()
        if serving:  # The change is enforced at once, and fused afterwards.
            # Among thousands of rules this takes too long for the loop that answers reviews.
            generation = await asyncio.to_thread(serving.changed, shard, units, serving.routes_in_use())
            self._fusing = asyncio.create_task(_fuse_between_reviews(generation))
        else:
            generation = Generation(shard, units)
            for rules in plan_groups(generation.snapshot.rules)[1]:
                await asyncio.sleep(0)
                generation.groups.append(fuse_group(rules))
        if self.choosing_decoder:
            self.choosing_decoder.cancel()
        self.choosing_decoder = asyncio.create_task(_choose_decoder(generation, units.values()))
        set_default_registry(shard.default_registry or DOCKER_IO, hidden=shard.hides_default_registry)
        self._counts.release_rules()
        self.generations = ({shard.serving: serving} if serving else {}) | {shard.generation: generation}
        self._spare = {}
        if serving:
            self._long_lived.dropped(len(shard.dropped), held=len(units))
        else:
            self._long_lived.freeze()


async def _fuse_between_reviews(generation: Generation) -> None:
    await asyncio.sleep(_FUSING_PAUSE_SECONDS)
    groups, planned = await asyncio.to_thread(generation.plan_fusing)
    for count, rules in enumerate(planned, 1):
        await asyncio.sleep(_FUSING_PAUSE_SECONDS)
        groups.append(fuse_group(rules))
        if count % _GROUPS_AT_ONCE == 0 or count == len(planned):
            await generation.use_groups(groups)
    generation.unfused = set()


async def _choose_decoder(generation: Generation, units: Collection[CompiledUnit]) -> None:
    """Find out between reviews whether they can do without `managedFields`. Until then they have them."""
    if len(units) > _MAX_ANALYSED:
        return
    probes = [probe for unit in units for probe in unit.managed_fields_probes]
    if len(probes) > _MAX_ANALYSED:
        return
    for may_read in probes:
        await asyncio.sleep(_ANALYSIS_PAUSE_SECONDS)
        if may_read():
            return
    generation.decode = decode_without_managed_fields
