"""Checks that the controller may read the objects that a policy would report on."""

import time

from ostiary.dialects.status import resources_to_report_on
from ostiary.documents.document import Document
from ostiary.ir.summary import PolicySummary
from ostiary.kube.access import may
from ostiary.kube.client import Client

_VERBS = ("get", "list", "watch")
# Many policies match the same resources, and are rechecked together.
_REMEMBERED_SECONDS = 2


class ScanRights:
    def __init__(self, client: Client, controller_user: str, remembered: float = _REMEMBERED_SECONDS) -> None:
        self._client, self._user, self._remembered = client, controller_user, remembered
        self._known: dict[tuple[str, ...], bool] = {}
        self._known_until = 0.0

    async def problem(self, document: Document, summary: PolicySummary) -> str:
        """What is missing, in Kyverno's words. Wildcards and subresources ask for nothing."""
        if not (self._user and summary.triggers.background):
            return ""
        missing = [
            f"{verb} {group}/{version}, Resource={resource}: "
            for group, version, resource in resources_to_report_on(document)
            for verb in _VERBS
            # A right in the whole cluster spares a question for each tenant.
            if not await self._may(verb, group, resource, "")
            and not await self._may(verb, group, resource, summary.ref.namespace)
        ]
        return (
            f"Policy is not ready for reporting, missing permissions: {'; '.join(missing)}."
            if missing
            else ""
        )

    async def may_scan(self, group: str, resource: str) -> bool:
        return all([await self._may(verb, group, resource, "") for verb in _VERBS])

    async def _may(self, verb: str, group: str, resource: str, namespace: str) -> bool:
        if time.monotonic() > self._known_until:
            self._known, self._known_until = {}, time.monotonic() + self._remembered
        key = verb, group, resource, namespace
        if key not in self._known:
            self._known[key] = await may(
                self._client, self._user, verb=verb, group=group, resource=resource, namespace=namespace
            )
        return self._known[key]
