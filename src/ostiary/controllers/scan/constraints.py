"""Fills the audit fields in the status of Gatekeeper's constraints."""

import asyncio
import logging
from datetime import UTC, datetime

from ostiary.controllers.scan.scanner import Scanner
from ostiary.dialects.units import CONSTRAINTS_GROUP
from ostiary.documents.document import Document
from ostiary.kube.client import Client
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject, dig
from ostiary.reporting.entries import GATEKEEPER, SCAN, VIOLATIONS, Author, Entry, author_of
from ostiary.reporting.store import Store, Subject

log = logging.getLogger(__name__)

# Gatekeeper's own limits.
_LISTED = 20
_LONGEST_MESSAGE = 256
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
            if ref.group == CONSTRAINTS_GROUP and policy.triggers.background and not policy.load_error
        }
        state = plan, scanner.finished_at, store.revision
        if not constraints or scanner.is_busy or state == seen:
            continue
        seen, found, latest = state, _violations(store), {}
        at = datetime.fromtimestamp(scanner.finished_at, UTC) if scanner.finished_at else datetime.now(UTC)
        for author, document in constraints.items():
            uid = document.body["metadata"]["uid"]
            status = _status(document, found.get(author, [])) | {"auditTimestamp": f"{at:%Y-%m-%dT%H:%M:%SZ}"}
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


def _violations(store: Store) -> dict[Author, list[tuple[Subject, Entry]]]:
    found: dict[Author, list[tuple[Subject, Entry]]] = {}
    for record in store.records.values():
        for entry in record.entries:
            if entry.source == GATEKEEPER and entry.result in VIOLATIONS and entry.get("process") == SCAN:
                found.setdefault(entry.author, []).append((record.subject, entry))
    return found


def _status(constraint: Document, violations: list[tuple[Subject, Entry]]) -> JsonObject:
    from ostiary.dialects.gatekeeper.constraints import AUDIT, actions_at

    action = dig(constraint.body, "spec", "enforcementAction") or "deny"
    actions = {"enforcementAction": action} | (
        {"enforcementActions": actions_at(constraint, AUDIT)} if action == "scoped" else {}
    )
    first = sorted(violations, key=lambda pair: (pair[0].place, pair[1].message))[:_LISTED]
    listed = [actions | _violation(subject, entry.message) for subject, entry in first]
    return {"totalViolations": len(violations), "violations": listed or None}


def _violation(subject: Subject, message: str) -> JsonObject:
    group, _, version = subject.api_version.rpartition("/")
    return {
        "group": group,
        "version": version,
        "kind": subject.kind,
        "name": subject.name,
        "message": message if len(message) <= _LONGEST_MESSAGE else message[: _LONGEST_MESSAGE - 3] + "...",
    } | ({"namespace": subject.namespace} if subject.namespace else {})
