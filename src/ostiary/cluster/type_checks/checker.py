"""Fetches the schemas that policies need, and has a worker check the policies against them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from ostiary.analysis.types.findings import TypeFinding
from ostiary.cluster.enforced import Loaded
from ostiary.cluster.type_checks.needs import NeedFinder, SchemaNeeds
from ostiary.dialects.units import Unit
from ostiary.kube.client import Client
from ostiary.kube.schemas import ClusterSchemas, SchemaDocuments
from ostiary.kube.transport import ApiError

TypeFindings: TypeAlias = tuple[TypeFinding, ...]
# Takes units and the contents of schema documents. Gives each unit's findings as JSON, or nothing after a fault.
CheckOnWorker: TypeAlias = Callable[[Sequence[Unit], Sequence[bytes]], Awaitable[bytes]]

_PATIENCE_SECONDS = 10  # half of what the API server gives the webhook
_MAX_TOLD = 10
_UNCHECKED = "its fields and types could not be checked"


class TypeChecker:
    def __init__(self, client: Client, on_worker: CheckOnWorker) -> None:
        self._discovery, self._on_worker = client.discovery, on_worker
        self.schemas = ClusterSchemas(client)
        self._finder = NeedFinder([])

    def kinds_changed(self) -> None:
        self._discovery.invalidate()
        self.schemas.invalidate()

    async def finder(self) -> NeedFinder:
        """It is the same one for as long as the cluster serves the same resources."""
        served = await self._discovery.served()
        if served is not self._finder.served:
            self._finder = NeedFinder(served)
        return self._finder

    async def check(
        self, units: Sequence[Unit], needs: SchemaNeeds, documents: SchemaDocuments
    ) -> list[TypeFindings] | None:
        """None after a fault. Nothing is certain unless every schema is at hand."""
        reply = await self._on_worker(units, documents.contents)
        if not reply:
            return None
        found = msgspec.json.decode(reply, type=list[TypeFindings])
        if documents.problem or needs.too_wide:
            return [tuple(replace(each, certain=False) for each in findings) for findings in found]
        return found

    async def review(self, policy: Loaded) -> tuple[list[str], list[str]]:
        """The reasons to refuse a policy that is being applied, and the warnings."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._discovery.refresh()
                findings, problem = await self._findings_of(policy, confirm=False)
                if any(each.certain for each in findings):  # Its CRD may have been changed a moment ago.
                    findings, problem = await self._findings_of(policy, confirm=True)
        except (TimeoutError, ApiError) as error:
            return [], [f"{_UNCHECKED}: {str(error) or 'that took too long'}"]
        refusals = [f"{each.origin}: {each.message}" for each in findings if each.certain]
        warnings = [f"{each.origin}: {each.message}" for each in findings if not each.certain]
        return refusals[:_MAX_TOLD], [*filter(None, [problem]), *warnings[:_MAX_TOLD]]

    async def _findings_of(self, policy: Loaded, *, confirm: bool) -> tuple[TypeFindings, str]:
        if policy.summary is None or not policy.summary.rules:
            return (), ""
        needs = (await self.finder()).of(policy.summary)
        documents = await self.schemas.read(needs.resources, confirm=confirm)
        found = await self.check([policy.unit], needs, documents)
        if found is None:
            return (), f"{_UNCHECKED}: a worker failed"
        return found[0], documents.problem and f"{_UNCHECKED} in full: {documents.problem}"
