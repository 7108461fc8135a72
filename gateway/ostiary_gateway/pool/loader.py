"""Gets policies compiled and onto workers, and then switches the fronts to them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from time import monotonic_ns

import msgspec
from msgspec import Struct

from ostiary.dialects.units import Unit
from ostiary.ir.summary import PolicySummary
from ostiary.model.errors import InputError
from ostiary.model.result import PolicyRef
from ostiary.process import logs
from ostiary_gateway.dispatch.routing import Table
from ostiary_gateway.interface import Checked
from ostiary_gateway.pool import shards
from ostiary_gateway.pool.stream import BROKEN, Link
from ostiary_gateway.settings import Settings
from ostiary_proto import worker_pb2 as wire

_RETRY_SECONDS = 0.1
_STRAGGLER_SECONDS = 5.0


class _Entry(Struct):
    key: str
    encoded: bytes
    checked: Checked
    compiled: bool = False
    strikes: int = 0  # workers that died while they compiled it

    def source(self) -> wire.Source:
        refusal = "crashes the worker that compiles it; simplify it" if self.strikes >= 2 else ""
        return wire.Source(key=self.key, unit=self.encoded, refusal=refusal)


class Loader:
    def __init__(
        self, settings: Settings, links: Sequence[Link], switch: Callable[[Table], Awaitable[None]]
    ) -> None:
        self.table: Table | None = None
        self._settings = settings
        self._links = links
        self._switch = switch
        self._entries: list[_Entry] = []
        self._controller_user = ""
        self._hot = shards.ALWAYS_HOT
        self._everywhere: set[PolicyRef] = set()
        self._loaded: dict[int, int] = {}  # by worker, the connection over which it took the table's shard
        self._lock = asyncio.Lock()
        self._stale = asyncio.Event()
        self._connection = asyncio.Event()

    @property
    def serving(self) -> list[int]:
        """The workers that hold their part of the current generation."""
        return [link.worker for link in self._live() if self._loaded.get(link.worker) == link.connections]

    @property
    def covered(self) -> bool:
        """Whether every shard is served at the current generation."""
        if self.table is None or not (serving := self.serving):
            return False
        held = self.table.held
        return set().union(*(held[worker] for worker in serving)) == set().union(*held.values())

    async def run(self) -> None:
        """Place the shards anew whenever workers or traffic change, until cancelled."""
        while True:
            await self._stale.wait()
            async with self._lock:
                if self._stale.is_set() and self.table is not None:
                    await self._publish()
                else:
                    self._stale.clear()

    def connection_changed(self, _: Link) -> None:
        self._connection.set()
        self._stale.set()

    def set_hot(self, resources: frozenset[str]) -> None:
        if resources != self._hot:
            logs.info("hot resources changed", resources=sorted(resources))
            self._hot = resources
            self._stale.set()

    def spread(self, policies: Iterable[PolicyRef]) -> None:
        """Put on every worker some policies whose resource's plural was guessed wrong."""
        self._everywhere.update(policies)
        self._stale.set()

    async def load(
        self, units: Iterable[Unit], strict: bool, controller_user: str, on_switch: Callable[[], None]
    ) -> list[Checked]:
        async with self._lock:
            entries = self._entries_for(units)
            if self.table is None:
                await self._gather_workers()
            await self._compile(entries)
            errors = [entry.checked.error for entry in entries if entry.checked.error]
            if strict and errors:
                raise InputError("\n".join(errors))
            self._entries, self._controller_user = entries, controller_user
            self._everywhere &= {entry.checked.ref for entry in entries}
            await self._publish(on_switch)
            return [entry.checked for entry in entries]

    async def check(self, unit: Unit) -> Checked:
        entries = self._entries_for([unit])
        await self._compile(entries)
        return entries[0].checked

    def _entries_for(self, units: Iterable[Unit]) -> list[_Entry]:
        known = {entry.key: entry for entry in self._entries}
        entries = []
        for unit in units:
            digest, document = unit.digest(), unit.document
            key = f"{digest} {document.file}:{document.line}"  # Messages name the place.
            entries.append(
                known.get(key) or _Entry(key, msgspec.json.encode(unit), Checked(unit.ref, digest, None))
            )
        return entries

    def _live(self) -> list[Link]:
        return [link for link in self._links if link.connected]

    async def _gather_workers(self) -> None:
        """Wait for the first, and a while for the rest."""
        if not self._settings.own_workers:
            folder = self._settings.socket_folder
            logs.info("waiting for `ostiary worker`", socket_dir=folder, workers=len(self._links))
        await self._wait_for_workers(1)
        try:
            await asyncio.wait_for(self._wait_for_workers(len(self._links)), _STRAGGLER_SECONDS)
        except TimeoutError:
            missing = [link.worker for link in self._links if not link.connected]
            logs.warning("starting without some workers", workers=missing)

    async def _wait_for_workers(self, count: int) -> list[Link]:
        while len(live := self._live()) < count:
            self._connection.clear()
            await self._connection.wait()
        return live

    async def _compile(self, entries: list[_Entry]) -> None:
        while waiting := [entry for entry in entries if not entry.compiled]:
            live = await self._wait_for_workers(1)
            await asyncio.gather(*(_check(link, waiting[at :: len(live)]) for at, link in enumerate(live)))

    async def _publish(self, on_switch: Callable[[], None] = lambda: None) -> None:
        policies = tuple(entry.checked.summary for entry in self._entries if entry.checked.summary)
        while True:
            live = await self._wait_for_workers(1)
            self._stale.clear()
            connections = {link.worker: link.connections for link in live}
            held = shards.place(policies, len(self._links), connections, self._hot, self._everywhere)
            # A sidecar's workers outlive a front, so a counter would not do.
            table = Table(monotonic_ns(), policies, held)
            if all(await asyncio.gather(*(self._send(link, table) for link in live))):
                break
            await asyncio.sleep(_RETRY_SECONDS)
        self.table, self._loaded = table, connections
        on_switch()
        await self._switch(table)

    async def _send(self, link: Link, table: Table) -> bool:
        held = table.held[link.worker]
        shard = wire.Shard(
            generation=table.generation,
            serving=self.table.generation if self.table else 0,
            sources=[
                each.source()
                for each in self._entries
                if each.checked.ref in held or not each.checked.summary
            ],
            controller_user=self._controller_user,
            count_by_kind=self._settings.kyverno_metrics,
            slow_seconds=self._settings.objective.latency_seconds / 2,
        )
        try:
            await link.stub.Load(shard)
        except BROKEN:
            logs.warning("worker took no policies", worker=link.worker)
            return False
        return True


async def _check(link: Link, entries: list[_Entry]) -> None:
    """Have a worker compile entries, as far as it gets."""
    if not entries:
        return
    waiting = iter(entries)
    try:
        async for compiled in link.stub.Check(wire.Shard(sources=[entry.source() for entry in entries])):
            entry = next(waiting)
            summary = msgspec.json.decode(compiled.summary or b"null", type=PolicySummary | None)
            entry.checked = Checked(entry.checked.ref, entry.checked.digest, summary, compiled.error)
            entry.compiled = True
    except BROKEN:
        if failed := next(waiting, None):
            failed.strikes += 1
            if failed.strikes > 4:  # Not even its outline can be read.
                error = f"{failed.checked.ref} crashes every worker that reads it"
                raise InputError(error) from None
        await asyncio.sleep(_RETRY_SECONDS)
