"""Follows the cluster's own admission policies, which the API server enforces and does not report on."""

import asyncio
import logging
from collections.abc import Callable

from ostiary.controllers.manager.policies import CompiledDocument
from ostiary.dialects.compiler import broken_policy, compile_unit
from ostiary.dialects.traits import SERVER_ENFORCED
from ostiary.dialects.units import Unit, sort_documents
from ostiary.documents.document import Document
from ostiary.kube.client import Client
from ostiary.kube.mirror import Mirror
from ostiary.kube.stored import labels_of
from ostiary.kube.watch import Backoff, Selection
from ostiary.model.errors import InputError
from ostiary.model.result import PolicyRef

log = logging.getLogger(__name__)


class NativePolicies:
    """Run `run()` as a task, and read `loaded` once `ready` is set."""

    def __init__(self, client: Client) -> None:
        self.loaded: dict[PolicyRef, CompiledDocument] = {}
        self.ready = asyncio.Event()
        self.on_change: Callable[[], None] = lambda: None
        self._client = client

    async def run(self) -> None:
        changed = asyncio.Event()
        selections = await Backoff(0.2, 10).retry("not scanning native policies yet", self._selections)
        mirrors = [Mirror(self._client, each, lambda *_: changed.set()) for each in selections]
        async with asyncio.TaskGroup() as tasks:
            for mirror in mirrors:
                tasks.create_task(mirror.run())
            # A kind that may not be listed is logged, and holds back no other report.
            await asyncio.gather(*(mirror.settled() for mirror in mirrors), return_exceptions=True)
            while True:
                changed.clear()
                documents = [
                    Document(body)
                    for mirror in mirrors
                    for body in mirror.objects()
                    # Kyverno made these from policies that are reported already.
                    if labels_of(body).get("app.kubernetes.io/managed-by") != "kyverno"
                ]
                self.loaded = {unit.ref: await self._load(unit) for unit in sort_documents(documents).units}
                self.ready.set()
                self.on_change()
                await changed.wait()

    async def _selections(self) -> list[Selection]:
        find = self._client.discovery.find
        found = [await find(f"{group}/*", kind, refresh=False) for group, kind in SERVER_ENFORCED]
        return [Selection(resource) for resource in found if resource]

    async def _load(self, unit: Unit) -> CompiledDocument:
        digest, known = unit.digest(), self.loaded.get(unit.ref)
        if known and known.digest == digest:
            return CompiledDocument(unit.document, digest, known.compiled)
        await asyncio.sleep(0)
        try:
            return CompiledDocument(unit.document, digest, compile_unit(unit))
        except InputError as error:
            log.warning("%s cannot be scanned: %s", unit.ref, error)
            return CompiledDocument(unit.document, digest, broken_policy(unit, error))
