"""Shows in each PolicyException's status whether it lifts anything."""

import asyncio
import time
from collections.abc import Callable

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.policy_watch import PolicyWatch, is_same_version
from ostiary.cluster.reconcile import reconcile
from ostiary.cluster.replicas import Roster
from ostiary.dialects.exception_standing import ExceptionStanding, end_of, standing_of
from ostiary.dialects.status import condition
from ostiary.dialects.units import Unit, is_exception
from ostiary.documents.document import Document
from ostiary.kube.client import Client
from ostiary.kube.stored import uid_of
from ostiary.kube.transport import tolerating
from ostiary.model.result import PolicyRef
from ostiary.model.values import dig

_RECHECK_SECONDS = 300


class ExceptionStatus:
    """Only the leader runs it. Ready means that every live replica honours the exception."""

    def __init__(self, client: Client, policies: PolicyWatch, loaded: Callable[[], list[Loaded]]) -> None:
        self._client, self._policies, self._loaded = client, policies, loaded
        self._flag = asyncio.Event()
        self._rules: dict[PolicyRef, list[str]] = {}
        # By uid: the copy that the status was written for, its error, and whether it had expired.
        self._known: dict[str, tuple[Document, tuple[str, bool]]] = {}

    def wake(self) -> None:
        self._flag.set()

    async def run(self, roster: Roster) -> None:
        self._roster = roster
        await reconcile("writing an exception's status", self._flag, self._step)

    async def _step(self) -> float:
        exceptions = list(filter(is_exception, self._policies.documents()))
        loaded = self._loaded() if exceptions else []
        rules = {each.unit.ref: [rule.name for rule in each.summary.rules] for each in loaded if each.summary}
        if rules != self._rules:
            self._rules, self._known = rules, {}
        by_uid = {uid_of(each.unit.document.body): each for each in loaded}
        present = (uid_of(each.body) for each in exceptions)
        self._known = {uid: self._known[uid] for uid in present if uid in self._known}
        now = time.time()
        for document in exceptions:
            await self._update(document, by_uid.get(uid_of(document.body)), now)
        ends = (end for end in map(end_of, exceptions) if end is not None and end > now)
        return min([now + _RECHECK_SECONDS, *ends]) - time.time()

    async def _update(self, document: Document, loaded: Loaded | None, now: float) -> None:
        unit, uid, end = Unit(document), uid_of(document.body), end_of(document)
        if self._policies.counts(unit) and not (loaded and self._is_everywhere(loaded, document)):
            return
        causes = loaded.error if loaded else "", end is not None and end <= now
        known = self._known.get(uid)
        if known and known[1] == causes and is_same_version(known[0].body, document.body):
            return
        namespaces = self._policies.source.exception_namespaces
        await self._write(document, causes[0], standing_of(unit, self._rules, namespaces, now))
        self._known[uid] = document, causes
        await asyncio.sleep(0)  # Reviews are answered on this loop.

    def _is_everywhere(self, loaded: Loaded, document: Document) -> bool:
        serving = (each.enforces for each in self._roster.replicas.values() if each.enforces is not None)
        return is_same_version(loaded.unit.document.body, document.body) and (
            bool(loaded.error) or all(loaded.revision in revisions for revisions in serving)
        )

    async def _write(self, document: Document, error: str, standing: ExceptionStanding) -> None:
        success = f"Ready, but {'; '.join(standing.remarks)}" if standing.remarks else "Ready"
        generation = document.body["metadata"]["generation"]
        stored = dig(document.body, "status", "conditions")
        conditions = [condition("Ready", error or standing.problem, success, generation, stored)]
        if conditions != stored and (resource := self._policies.resource_of(document)):
            with tolerating(404):  # Kyverno's own CRDs give exceptions no status.
                patch = {"status": {"conditions": conditions}}
                await self._client.patch(resource, document.name, document.namespace, patch, "status")
