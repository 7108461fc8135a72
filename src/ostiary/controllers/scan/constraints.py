"""Lists the scan's violations in the status of each policy that shows them there."""

import asyncio
import logging
from collections.abc import Container
from datetime import UTC, datetime

from ostiary.controllers.scan.scanner import Scanner
from ostiary.dialects.reports import Author, author_of
from ostiary.dialects.status import ListedViolation, audit_status, lists_violations
from ostiary.documents.document import Document
from ostiary.kube.client import Client
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject
from ostiary.reporting.entries import SCAN, VIOLATIONS, Entry
from ostiary.reporting.store import ReportSubject, Store

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 2


async def run_audit_status(client: Client, scanner: Scanner, store: Store) -> None:
    """A status is written after each scan, and between scans when its violations change."""
    written: dict[str, JsonObject] = {}  # by UID
    seen: object = None
    complained = False
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        plan = scanner.plan
        constraints = {
            author_of(ref, ""): plan.loaded[ref].document
            for ref, policy in plan.policies.items()
            if lists_violations(ref) and policy.triggers.background and not policy.load_error
        }
        state = plan, scanner.finished_at, store.revision
        if not constraints or scanner.is_busy or state == seen:
            continue
        seen, found, latest = state, _violations(store, constraints), {}
        at = datetime.fromtimestamp(scanner.finished_at, UTC) if scanner.finished_at else datetime.now(UTC)
        for author, document in constraints.items():
            uid = document.body["metadata"]["uid"]
            status = _status(document, found.get(author, []), at)
            try:
                if written.get(uid) != status:
                    resource = await client.discovery.require(document.api_version, document.kind)
                    await client.patch(resource, document.name, "", {"status": status}, "status")
                latest[uid] = status
            except OstiaryError as error:
                if not complained:
                    log.warning("cannot write the status of %s %s: %s", document.kind, document.name, error)
                seen, complained = None, True
        written = latest


def _violations(store: Store, authors: Container[Author]) -> dict[Author, list[tuple[ReportSubject, Entry]]]:
    found: dict[Author, list[tuple[ReportSubject, Entry]]] = {}
    for record in store.records.values():
        for entry in record.entries:
            if entry.author in authors and entry.result in VIOLATIONS and entry.get("process") == SCAN:
                found.setdefault(entry.author, []).append((record.subject, entry))
    return found


def _status(policy: Document, violations: list[tuple[ReportSubject, Entry]], at: datetime) -> JsonObject:
    ordered = sorted(violations, key=lambda pair: (pair[0].place, pair[1].message))
    listed = (
        ListedViolation(
            subject.api_version,
            subject.kind,
            subject.namespace,
            subject.name,
            entry.message,
            dict(entry.properties),
        )
        for subject, entry in ordered
    )
    return audit_status(policy, listed, len(ordered), at)
