"""Gathers the counts of every front and worker into one reading."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Sequence
from time import monotonic

import msgspec
from msgspec import Struct

from ostiary.ir.summary import PolicySummary
from ostiary.model.result import PolicyRef
from ostiary_gateway.dispatch.dispatcher import Dispatcher
from ostiary_gateway.extra_fronts import ExtraFronts
from ostiary_gateway.interface import Checked
from ostiary_gateway.pool.loader import Loader
from ostiary_gateway.pool.shards import Heat
from ostiary_gateway.pool.stream import BROKEN, Link
from ostiary_gateway.settings import Settings
from ostiary_gateway.telemetry.counts import Counts, add_up, new_counts
from ostiary_gateway.telemetry.slo import SloHistory, Standing
from ostiary_proto import worker_pb2 as wire

_READ_SECONDS = 2.0
_DRAIN_WAIT_SECONDS = 0.5
_MAX_CHANGES = 4096
_decode_rows = msgspec.json.Decoder(list[tuple[tuple[str, ...], float]]).decode


class Reading(Struct, frozen=True):
    counts: Counts
    standings: dict[str, Standing]
    policies: tuple[PolicySummary, ...]
    changes: list[tuple[PolicySummary, str, int]]


class Monitor:
    def __init__(
        self, settings: Settings, dispatcher: Dispatcher, extra: ExtraFronts, loader: Loader
    ) -> None:
        self.facts = new_counts()  # what the gateway says of itself
        self._dispatcher = dispatcher
        self._extra = extra
        self._loader = loader
        self._by_policy = new_counts()
        self._drains: dict[int, asyncio.Task[None]] = {}
        self._history = SloHistory(settings.objective, monotonic())
        self._heat = Heat(settings.workers, monotonic()) if settings.workers > 2 else None
        self._loaded: dict[PolicyRef, Checked] = {}
        self._rules: dict[tuple[str, ...], set[str]] = {}  # by a policy's kind and key
        self._keeps_changes = settings.kyverno_metrics
        self._changes: Counter[tuple[PolicyRef, str]] = Counter()
        self._changed: dict[PolicyRef, PolicySummary] = {}

    async def run(self) -> None:
        """Read often, so that little is lost with a process that dies. Runs until cancelled."""
        while True:
            await asyncio.sleep(_READ_SECONDS)
            await self._drain_workers()
            counts = await self._front_counts()
            self._history.record(counts, monotonic())
            if self._heat:
                self._loader.set_hot(self._heat.update(counts, monotonic()))

    def load_failed(self) -> None:
        self.facts["loads", "failed"] += 1
        self.facts["load_failing",] = 1

    def loaded(self, checked: Sequence[Checked]) -> None:
        """Count a load, and forget the series of rules that are gone."""
        policies = {each.ref: each for each in checked if each.summary}
        broken = sum(bool(each.error) for each in policies.values())
        self.facts["loads", "ok"] += 1
        self.facts["load_failing",] = 0
        self.facts["policies", "ok"], self.facts["policies", "broken"] = len(policies) - broken, broken
        if self._keeps_changes:
            self._count_changes(policies)
        self._loaded = policies
        self._rules = {
            (ref.kind, ref.key): {rule.name for rule in each.summary.rules}
            for ref, each in policies.items()
            if each.summary
        }
        self._by_policy = add_up([{key: n for key, n in self._by_policy.items() if self._is_current(key)}])

    async def read(self, ready: bool) -> Reading:
        await self._drain_workers()
        counts = add_up([await self._front_counts(), self._by_policy, self.facts])
        table, serving = self._loader.table, self._loader.serving
        counts["ready",] = ready
        for link in self._dispatcher.links:
            worker = str(link.worker)
            counts["up", worker] = link.worker in serving
            counts["restarts", worker] = max(link.connections - 1, 0)
            counts["held", worker] = len(table.held.get(link.worker, ())) if table else 0
        changes = [(self._changed[ref], change, count) for (ref, change), count in self._changes.items()]
        return Reading(
            counts, self._history.standings(counts, monotonic()), table.policies if table else (), changes
        )

    def _count_changes(self, policies: dict[PolicyRef, Checked]) -> None:
        if len(self._changes) > _MAX_CHANGES:
            self._changes.clear()
            self._changed.clear()
        for ref, latest in (self._loaded | policies).items():
            before, after = self._loaded.get(ref), policies.get(ref)
            if latest.summary and not (before and after and before.digest == after.digest):
                self._changes[ref, "updated" if before and after else "created" if after else "deleted"] += 1
                self._changed[ref] = latest.summary

    async def _front_counts(self) -> Counts:
        others = await self._extra.read_counts()
        return add_up([others, self._dispatcher.read_counts()])

    async def _drain_workers(self) -> None:
        """A worker that is slow to answer is not waited for; its counts join a later reading."""
        for link in self._dispatcher.links:
            if link.connected and (link.worker not in self._drains or self._drains[link.worker].done()):
                self._drains[link.worker] = asyncio.create_task(self._drain(link))
        if self._drains:
            await asyncio.wait(self._drains.values(), timeout=_DRAIN_WAIT_SECONDS)

    async def _drain(self, link: Link) -> None:
        with contextlib.suppress(*BROKEN):
            for key, value in _decode_rows((await link.stub.Drain(wire.Nothing())).rows):
                if key in self._by_policy or self._is_current(key):
                    self._by_policy[key] += value

    def _is_current(self, key: tuple[str, ...]) -> bool:
        rules = self._rules.get(key[1:3])
        return rules is not None and rules.issuperset(key[3:4])
