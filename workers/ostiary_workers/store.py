"""A worker's compiled policies, and the generations that are built from them."""

import asyncio
import gc
import sys
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from ostiary.dialects.compiler import broken_policy, compile_unit, with_rights
from ostiary.dialects.units import Unit
from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.fused_groups import FusedGroup, fuse_group, plan_groups
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.policy import Policy, PolicyException
from ostiary.ir.selection import selects
from ostiary.ir.summary import is_only_audited
from ostiary.model.errors import BudgetExceeded, InputError
from ostiary.model.result import Wording
from ostiary.process import allocator
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.ledger import Ledger
from ostiary_workers.watchdog import Watchdog

_MAX_VIEWS = 1024
_MAX_SPARE = 64  # compiled units that were checked, and that no generation uses
_FUSING_PAUSE_SECONDS = 0.1  # Fusing a group holds reviews up, and their queue must clear before the next.


class _TooCostly(InputError):
    """Compiling a policy took too long."""


class Compiled(Struct, frozen=True):
    """An exception that does not compile has no product, and so exempts nothing."""

    product: Policy | PolicyException | None
    error: str = ""


class Generation:
    """One numbered set of policies, as each webhook path sees it."""

    def __init__(self, shard: wire.Shard, compiled: list[Compiled]) -> None:
        self.keys = {source.key for source in shard.sources}
        self.count_by_kind = shard.count_by_kind
        self.slow_seconds = shard.slow_seconds
        policies, exceptions = [], []
        for each in compiled:
            if isinstance(each.product, Policy):
                policies.append(each.product)
            elif each.product is not None:
                exceptions.append(each.product)
        self.snapshot = Snapshot(policies, exceptions).for_admission(shard.controller_user)
        self._views: dict[tuple[str, int], tuple[bool, Snapshot]] = {}

    def add_groups(self, groups: Iterable[FusedGroup]) -> None:
        self.snapshot = self.snapshot.with_groups((*self.snapshot.groups, *groups))
        self._views = {}

    def view(self, path: str, part: wire.Part.ValueType = wire.WHOLE) -> tuple[bool, Snapshot]:
        """Whether a path mutates, and the rules that it runs."""
        view = self._views.get((path, part))
        if view is None:
            if len(self._views) >= _MAX_VIEWS:
                self._views.clear()
            webhook, slash, rest = path[1:].partition("/")
            selected = {each.ref for each in self.snapshot.policies if selects(slash + rest, each)}
            chosen = self.snapshot.where(lambda policy, _: policy.ref in selected)
            if part != wire.WHOLE:
                chosen = chosen.where(
                    lambda policy, rule: is_only_audited(policy, rule) == (part == wire.AUDITS)
                )
            view = self._views[path, part] = (webhook == "mutate", chosen)
        return view


class Store:
    def __init__(self, watchdog: Watchdog, ledger: Ledger) -> None:
        self.generations: dict[int, Generation] = {}
        self._watchdog = watchdog
        self._ledger = ledger
        self._compiled: dict[str, Compiled] = {}
        self._churn = sys.maxsize  # units compiled or dropped since the last full collection
        self._fusing: asyncio.Task[None] | None = None

    async def compile(self, source: wire.Source) -> Compiled:
        compiled = self._compiled.get(source.key)
        if compiled is None:
            compiled = self._compiled[source.key] = self._compile(source)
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
        earlier = [group for each in kept.values() for group in each.snapshot.groups]
        groups, planned = plan_groups(generation.snapshot.rules, earlier)
        generation.add_groups(groups)
        if kept:  # The change is enforced at once, and made fast afterwards.
            self._fusing = asyncio.create_task(_fuse(generation, planned, _FUSING_PAUSE_SECONDS))
        else:
            await _fuse(generation, planned, 0)
        self.collect_tallies()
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

    def collect_tallies(self) -> None:
        for generation in self.generations.values():
            self._ledger.add_tallies(generation.snapshot)

    def _compile(self, source: wire.Source) -> Compiled:
        unit = msgspec.json.decode(source.unit, type=Unit)
        try:
            return Compiled(self._compile_unit(unit, source.refusal))
        except InputError as error:
            return Compiled(None if unit.is_exception else self._stand_in(unit, error, source), str(error))

    def _stand_in(self, unit: Unit, error: InputError, source: wire.Source) -> Policy:
        """What broke the compiler may break this too, so less is tried each time."""
        for compiles in (False,) if source.refusal or isinstance(error, _TooCostly) else (True, False):
            try:
                self._watchdog.compiling = unit
                return with_rights(unit, broken_policy(unit, error, compiles=compiles))
            except (Exception, BudgetExceeded):
                continue
            finally:
                self._watchdog.compiling = None
        return Policy(unit.ref, (), Wording.POLICY, load_error=str(error))

    def _compile_unit(self, unit: Unit, refusal: str) -> Policy | PolicyException:
        try:
            self._watchdog.compiling = unit
            if not refusal:
                compiled = compile_unit(unit)
                return with_rights(unit, compiled) if isinstance(compiled, Policy) else compiled
        except InputError:
            raise
        except BudgetExceeded as error:
            raise _TooCostly(str(error), unit.document.origin()) from None
        except Exception as error:
            refusal = f"cannot be compiled, by a fault in Ostiary: {type(error).__name__}: {error}"
        finally:
            self._watchdog.compiling = None
        raise InputError(refusal, unit.document.origin())


async def _fuse(generation: Generation, planned: list[list[ActiveRule]], pause: float) -> None:
    for rules in planned:
        await asyncio.sleep(pause)
        generation.add_groups([fuse_group(rules)])
