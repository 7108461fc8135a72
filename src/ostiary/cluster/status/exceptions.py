"""Shows in each PolicyException's status whether it lifts anything."""

import asyncio
import time
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.policy_watch import PolicyWatch, is_same_version
from ostiary.cluster.reconcile import reconcile
from ostiary.cluster.replicas import Roster
from ostiary.dialects.exception_standing import ExceptionStanding, end_of, named_policies, standing_of
from ostiary.dialects.status import condition
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.ir.summary import PolicySummary
from ostiary.kube.client import Client
from ostiary.kube.stored import uid_of
from ostiary.kube.transport import tolerating
from ostiary.model.result import PolicyRef
from ostiary.model.values import dig

_RECHECK_SECONDS = 300


class _ShownStatus(NamedTuple):
    """What a status was written for."""

    document: Document
    end: float | None
    causes: tuple[str, bool]  # its error, and whether it had expired
    names: frozenset[str] | None  # of the policies that it depends on; None if it may hint at any


class ExceptionStatus:
    """Only the leader runs it. Ready means that every live replica honours the exception."""

    def __init__(self, client: Client, policies: PolicyWatch, loaded: Callable[[], list[Loaded]]) -> None:
        self._client, self._policies, self._loaded = client, policies, loaded
        self._flag = asyncio.Event()
        self._followed: list[Loaded] | None = None
        self._by_uid: dict[str, Loaded] = {}
        self._summaries: dict[str, PolicySummary] = {}  # by revision
        self._rules: dict[PolicyRef, list[str]] = {}
        self._known: dict[str, _ShownStatus] = {}  # by uid
        self._standings: dict[str, ExceptionStanding] = {}  # under these rules, by what is named

    def wake(self) -> None:
        self._flag.set()

    async def run(self, roster: Roster) -> None:
        self._roster = roster
        await reconcile("writing an exception's status", self._flag, self._step)

    async def _step(self) -> float:
        """Each change comes here several times, so an exception that it does not touch must cost little."""
        documents, now = self._policies.exception_documents(), time.time()
        if documents:
            self._follow(self._loaded())
        present = set(map(id, documents))
        current = {
            id(shown.document)
            for shown in self._known.values()
            if shown.end is None or shown.end > now or shown.causes[1]
        }
        due = {uid_of(each.body): each for each in documents if id(each) not in current}
        if due or len(self._known) > len(documents):
            known = self._known.items()
            self._known = {uid: shown for uid, shown in known if id(shown.document) in present or uid in due}
        for uid, document in due.items():
            await self._update(document, self._by_uid.get(uid), end_of(document), now)
            await asyncio.sleep(0)  # Reviews are answered on this loop.
        ends = (shown.end for shown in self._known.values() if shown.end is not None and shown.end > now)
        return min(min(ends, default=inf) - time.time(), _RECHECK_SECONDS)

    def _follow(self, loaded: list[Loaded]) -> None:
        if loaded is self._followed:
            return
        self._followed, self._by_uid = loaded, {each.uid: each for each in loaded if not each.summary}
        before, self._summaries = (
            self._summaries,
            {each.revision: each.summary for each in loaded if each.summary},
        )
        gone, come = _rules_beyond(before, self._summaries), _rules_beyond(self._summaries, before)
        if gone != come:
            changed = {ref.name for ref in gone | come if gone.get(ref) != come.get(ref)}
            self._rules = {ref: names for ref, names in self._rules.items() if ref not in gone} | come
            self._standings = {}
            self._known = {
                uid: shown
                for uid, shown in self._known.items()
                if shown.names and shown.names.isdisjoint(changed)
            }

    async def _update(self, document: Document, loaded: Loaded | None, end: float | None, now: float) -> None:
        unit, uid = Unit(document), uid_of(document.body)
        counts, has_expired = self._policies.counts(unit), end is not None and end <= now
        if counts and not (loaded and self._is_everywhere(loaded, document)):
            return
        causes, known = (loaded.error if loaded else "", has_expired), self._known.get(uid)
        if known and known.causes == causes and is_same_version(known.document.body, document.body):
            self._known[uid] = known._replace(document=document)
            return
        named = list(named_policies(document))
        standing = self._standings.get(repr(named)) if counts and not has_expired else None
        if standing is None:
            standing = standing_of(unit, self._rules, self._policies.source.exception_namespaces, now)
            if counts and not has_expired:
                self._standings[repr(named)] = standing
        await self._write(document, causes[0], standing)
        names = None if any(standing) else frozenset(name.rpartition("/")[2] for _, name, _ in named)
        self._known[uid] = _ShownStatus(document, end, causes, names)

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


def _rules_beyond(
    these: dict[str, PolicySummary], others: dict[str, PolicySummary]
) -> dict[PolicyRef, list[str]]:
    """The rules' names, in the revisions that only `these` have."""
    return {each.ref: [rule.name for rule in each.rules] for key, each in these.items() if key not in others}
