"""Has the workers compile policies and exceptions, and copes with one that crashes them."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import msgspec
from msgspec import Struct

from ostiary.dialects.units import Unit
from ostiary.ir.summary import PolicySummary
from ostiary.model.errors import InputError
from ostiary_gateway.policies import CheckedUnit
from ostiary_gateway.pool.shards import resources_of
from ostiary_gateway.pool.stream import BROKEN, WorkerStream
from ostiary_gateway.pool.workers import WorkerPool
from ostiary_proto import worker_pb2 as wire

_RETRY_SECONDS = 0.1
_SOURCES_AT_ONCE = 32
_CRASHES_TO_REFUSE = 2  # From then on a worker reads only the unit's outline.
_CRASHES_TO_GIVE_UP = 5


class WorkerUnit(Struct):
    """A unit as workers get it, and what they made of it."""

    key: str
    unit: Unit
    checked: CheckedUnit
    resources: frozenset[str] | None = None  # the shards that it is in; None for all
    compiled: bool = False
    crashes: int = 0  # workers that died while they compiled it

    def source(self) -> wire.Source:
        refused = self.crashes >= _CRASHES_TO_REFUSE
        refusal = "crashes the worker that compiles it; simplify it" if refused else ""
        unit = self.unit if self.compiled else self.unit.located()
        return wire.Source(key=self.key, unit=msgspec.json.encode(unit), refusal=refusal)


def worker_unit(unit: Unit, earlier: Mapping[str, WorkerUnit]) -> WorkerUnit:
    """A unit that means the same as an earlier one is not compiled again, even if it has moved in its file.

    Only an error names a line, and so is found anew.
    """
    digest = unit.digest()
    key = f"{digest} lifted" if unit.lifted else digest
    found = earlier.get(key)
    if found is None or (found.checked.error and unit.document.file and found.unit is not unit):
        return WorkerUnit(key, unit, CheckedUnit(unit.ref, digest, None))
    found.unit = unit  # An equal one from before would be a second copy in memory.
    return found


async def compile_on_workers(pool: WorkerPool, units: Collection[WorkerUnit]) -> None:
    while waiting := [unit for unit in units if not unit.compiled]:
        streams = await pool.wait_for(1)
        await asyncio.gather(
            *(_check(stream, waiting[at :: len(streams)]) for at, stream in enumerate(streams))
        )


class WorkerPrinter:
    """Has screens printed by whichever worker is printing least."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._printing: Counter[int] = Counter()

    async def print(self, unit: WorkerUnit) -> bytes:
        for _ in range(_CRASHES_TO_REFUSE):
            streams = reversed(await self._pool.wait_for(1))  # Reviews go to the first that is idle.
            stream = min(streams, key=lambda each: self._printing[each.worker])
            self._printing[stream.worker] += 1
            try:
                printed: wire.Printed = await stream.stub.PrintScreen(unit.source())
            except BROKEN:
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                return printed.unit
            finally:
                self._printing[stream.worker] -= 1
        return b""


async def check_types_on_worker(pool: WorkerPool, units: list[WorkerUnit], schemas: Iterable[bytes]) -> bytes:
    request = wire.TypeCheck(sources=[unit.source() for unit in units], schemas=schemas)
    for _ in range(_CRASHES_TO_REFUSE):
        try:
            found: wire.TypeFindings = await (await pool.wait_for(1))[-1].stub.CheckTypes(request)
        except BROKEN:
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            return found.by_unit
    return b""


async def _check(stream: WorkerStream, units: list[WorkerUnit]) -> None:
    """Have one worker compile units, as far as it gets."""
    if not units:
        return
    waiting, shard = iter(units), wire.Shard()
    for count, unit in enumerate(units, 1):
        shard.sources.append(unit.source())
        if count % _SOURCES_AT_ONCE == 0:
            await asyncio.sleep(0)  # Reviews are answered on this loop.
    try:
        async for compiled in stream.stub.Check(shard):
            unit = next(waiting)
            summary = msgspec.json.decode(compiled.summary or b"null", type=PolicySummary | None)
            unit.checked = CheckedUnit(unit.checked.ref, unit.checked.digest, summary, compiled.error)
            unit.resources, unit.compiled = resources_of(summary) if summary else None, True
    except BROKEN:
        if failed := next(waiting, None):
            failed.crashes += 1
            if failed.crashes >= _CRASHES_TO_GIVE_UP:
                raise InputError(f"{failed.checked.ref} crashes every worker that reads it") from None
        await asyncio.sleep(_RETRY_SECONDS)
