"""Checks the stored policies in the background, for their status. They are enforced whatever it finds."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.reconcile import reconcile
from ostiary.cluster.type_checks.checker import TypeChecker, TypeFindings
from ostiary.cluster.type_checks.needs import NeedFinder, SchemaNeeds
from ostiary.kube.schemas import SchemaDocuments

_BATCH = 10
_REST = 3  # times as long as a batch took, so that reviews keep most of a worker
_SETTLING_SECONDS = 0.5  # A change is enforced first, and a burst of changes is checked together.
_RECHECK_SECONDS = 30


class _CheckedRevision(NamedTuple):
    schemas: int  # the hash of what it was checked against
    findings: TypeFindings


class StoredFindings:
    """Only the leader runs it. A policy is checked once for each revision of it and of its schemas."""

    def __init__(self, checker: TypeChecker, loaded: Callable[[], list[Loaded]]) -> None:
        self._checker, self._loaded = checker, loaded
        self._flag = asyncio.Event()
        self._finder: NeedFinder | None = None
        # Both by revision.
        self._needs: dict[str, SchemaNeeds] = {}
        self._checked: dict[str, _CheckedRevision] = {}

    def of(self, policy: Loaded) -> TypeFindings | None:
        """None until it has been checked."""
        checked = self._checked.get(policy.revision)
        return checked.findings if checked else None

    def wake(self) -> None:
        self._flag.set()

    async def run(self, changed: Callable[[Loaded], None]) -> None:
        self._changed = changed
        await reconcile("checking the policies' types", self._flag, self._step)

    async def _step(self) -> float:
        await asyncio.sleep(_SETTLING_SECONDS)
        for needs, policies in (await self._by_needs()).items():
            documents = await self._checker.schemas.read(needs.resources)
            schemas = hash((documents.contents, needs.too_wide, not documents.problem))
            due = [each for each in policies if self._checked.get(each.revision, (None,))[0] != schemas]
            for at in range(0, len(due), _BATCH):
                started = time.monotonic()
                await self._check(due[at : at + _BATCH], needs, documents, schemas)
                await asyncio.sleep(min(_REST * (time.monotonic() - started), 1))
        return _RECHECK_SECONDS

    async def _by_needs(self) -> dict[SchemaNeeds, list[Loaded]]:
        finder = await self._checker.finder()
        known, self._finder = self._needs if finder is self._finder else {}, finder
        self._needs, groups = {}, dict[SchemaNeeds, list[Loaded]]()
        for policy in self._loaded():
            if policy.summary is None or policy.error or not policy.summary.rules:
                continue
            if (needs := known.get(policy.revision)) is None:
                needs = finder.of(policy.summary)
                await asyncio.sleep(0)  # This loop answers reviews too.
            self._needs[policy.revision] = needs
            groups.setdefault(needs, []).append(policy)
        for revision in self._checked.keys() - self._needs.keys():
            del self._checked[revision]
        return groups

    async def _check(
        self, batch: list[Loaded], needs: SchemaNeeds, documents: SchemaDocuments, schemas: int
    ) -> None:
        found = await self._checker.check([each.unit for each in batch], needs, documents)
        # A batch that fails a worker is not tried again, or it would fail one again and again.
        for policy, findings in zip(batch, found or [()] * len(batch), strict=True):
            before = self.of(policy) or ()
            self._checked[policy.revision] = _CheckedRevision(schemas, findings)
            if findings != before:
                self._changed(policy)
