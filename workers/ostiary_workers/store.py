"""Keeps a worker's compiled policies, and builds generations from them without holding reviews up."""

import asyncio
import gc
import sys

from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.fused_groups import fuse_group, plan_groups
from ostiary.process import allocator
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.compiling import CompiledUnit, compile_source
from ostiary_workers.counts import WorkerCounts
from ostiary_workers.generation import Generation
from ostiary_workers.watchdog import Watchdog

_MAX_SPARE = 64  # compiled units that were checked, and that no generation uses
_FUSING_PAUSE_SECONDS = 0.1  # Fusing a group holds reviews up, and their queue must clear before the next.


class PolicyStore:
    def __init__(self, watchdog: Watchdog, counts: WorkerCounts) -> None:
        self.generations: dict[int, Generation] = {}
        self._watchdog = watchdog
        self._counts = counts
        self._compiled: dict[str, CompiledUnit] = {}
        self._churn = sys.maxsize  # units compiled or dropped since the last full collection
        self._fusing: asyncio.Task[None] | None = None

    async def compile(self, source: wire.Source) -> CompiledUnit:
        compiled = self._compiled.get(source.key)
        if compiled is None:
            compiled = self._compiled[source.key] = compile_source(source, self._watchdog)
            self._churn += 1
            await asyncio.sleep(0)  # Let reviews through between policies.
        return compiled

    def trim(self, spare: int = _MAX_SPARE) -> None:
        """Forget all but the newest of the compiled units that no generation uses."""
        used = set().union(*(generation.keys for generation in self.generations.values()))
        unused = [key for key in self._compiled if key not in used]
        for key in unused[: max(len(unused) - spare, 0)]:
            del self._compiled[key]
            self._churn += 1

    async def load(self, shard: wire.Shard) -> None:
        generation = Generation(shard, [await self.compile(source) for source in shard.sources])
        if self._fusing:
            self._fusing.cancel()
        kept = {number: each for number, each in self.generations.items() if number == shard.serving}
        earlier = [group for each in kept.values() for group in each.groups]
        groups, planned = plan_groups(generation.snapshot.rules, earlier)
        generation.add_groups(groups)
        if kept:  # The change is enforced at once, and fused afterwards.
            self._fusing = asyncio.create_task(_fuse(generation, planned, _FUSING_PAUSE_SECONDS))
        else:
            await _fuse(generation, planned, 0)
        self._counts.release_rules()
        self.generations = kept | {shard.generation: generation}
        self.trim(spare=0)
        # Long-lived programs are kept out of the collections that reviews set off. A full collection
        # holds reviews up, so a small edit is not worth one.
        if self._churn > len(self._compiled) // 4 + _MAX_SPARE:
            self._churn = 0
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            allocator.trim()


async def _fuse(generation: Generation, planned: list[list[ActiveRule]], pause: float) -> None:
    for rules in planned:
        await asyncio.sleep(pause)
        generation.add_groups([fuse_group(rules)])
