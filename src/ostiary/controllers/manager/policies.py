"""The cluster's policies, compiled, for the process that evaluates them itself."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection

from msgspec import Struct

from ostiary.backends.python.cache import precompile
from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.dialects.compiler import broken_policy, compile_unit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.policy import Policy, PolicyException
from ostiary.kube.stored import uid_of
from ostiary.model.errors import InputError
from ostiary.model.result import PolicyRef
from ostiary.process.long_lived import LongLived

log = logging.getLogger(__name__)


class CompiledDocument(Struct, frozen=True):
    """A policy or an exception. `document` is as it was when this revision was first seen."""

    document: Document
    digest: str
    compiled: Policy | PolicyException | None  # None for an exception that does not compile


class CompiledPolicies:
    """Run `run()` as a task. `snapshot` and `loaded` are replaced together."""

    def __init__(self, watch: PolicyWatch) -> None:
        self.watch = watch
        self.snapshot = Snapshot(())
        self.loaded: dict[PolicyRef, CompiledDocument] = {}
        self.ready = asyncio.Event()
        self._replaced = asyncio.Event()
        self._long_lived = LongLived()

    async def snapshots(self) -> AsyncIterator[Snapshot]:
        """Yield the current snapshot, then each later one. A slow reader skips to the newest."""
        await self.ready.wait()
        while True:
            replaced = self._replaced
            yield self.snapshot
            await replaced.wait()

    async def run(self) -> None:
        changed = asyncio.Event()
        self.watch.listen(changed.set)
        await self.watch.synced.wait()
        while True:
            changed.clear()
            earlier = self.loaded
            loaded = {unit.ref: await self._load(unit) for unit in self.watch.units()}
            gone = sum(loaded.get(ref) is not each for ref, each in earlier.items())
            self._long_lived.dropped(gone, held=len(loaded))
            # Among thousands of rules this takes too long for the loop that answers probes.
            self.snapshot = await asyncio.to_thread(_snapshot_of, loaded.values(), self.snapshot)
            self.loaded = loaded
            self.ready.set()
            self._replaced.set()
            self._replaced = asyncio.Event()
            await changed.wait()

    async def _load(self, unit: Unit) -> CompiledDocument:
        digest, known = unit.digest(), self.loaded.get(unit.ref)
        if known and known.digest == digest and uid_of(known.document.body) == uid_of(unit.document.body):
            return known
        await asyncio.sleep(0)  # Compiling blocks, and the Lease must be renewed meanwhile.
        compiled: Policy | PolicyException | None
        try:
            compiled = compile_unit(unit)
        except InputError as error:
            log.warning("%s does not compile: %s", unit.ref, error)
            compiled = None if unit.is_exception else broken_policy(unit, error)
        if compiled and (fault := precompile(compiled)):
            log.warning("%s %s", unit.ref, fault)
        self._long_lived.made()
        return CompiledDocument(unit.document, digest, compiled)


def _snapshot_of(loaded: Collection[CompiledDocument], earlier: Snapshot) -> Snapshot:
    return Snapshot(
        (each.compiled for each in loaded if isinstance(each.compiled, Policy)),
        (each.compiled for each in loaded if isinstance(each.compiled, PolicyException)),
        earlier,
    )
