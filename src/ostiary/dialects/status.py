"""A policy's status, in the shape that its API gives it."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice, product

from msgspec import Struct

from ostiary.analysis.types.findings import TypeFinding
from ostiary.dialects.gatekeeper.status import as_conditions, audited_actions, gatekeeper_status
from ostiary.dialects.type_status import (
    TYPES_CONDITION,
    TYPES_FIELD,
    as_condition,
    as_field,
    stored_findings,
    to_list,
)
from ostiary.dialects.units import CONSTRAINTS_GROUP
from ostiary.documents.document import Document
from ostiary.ir.summary import PolicySummary
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json, JsonObject, dig, objects_in

SCREEN_FIELD = "screen"
OWN_FIELDS = (SCREEN_FIELD, TYPES_FIELD)

_MAX_MESSAGE = 4096
# Gatekeeper's own limits.
_LISTED_VIOLATIONS = 20
_MAX_LISTED_MESSAGE = 256


class ScreenStanding(Struct, frozen=True):
    """Whether a policy's compliant writes are admitted with no gateway, and in words why not."""

    screened: bool
    message: str


class Readiness(Struct, frozen=True):
    """What keeps a policy from being ready, and from being reported on. Each is empty when nothing does."""

    enforcement: str = ""
    permissions: str = ""
    reporting: str = ""
    screen: ScreenStanding | None = None
    findings: tuple[TypeFinding, ...] | None = None  # they keep it from nothing; None until it is checked


class ListedViolation(Struct, frozen=True):
    """An object that the scan found at fault, and why."""

    api_version: str
    kind: str
    namespace: str
    name: str
    message: str
    properties: dict[str, str] = {}


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(kind: str, problem: str, success: str, generation: int, stored: Json) -> JsonObject:
    """Make a condition. It keeps the time of the one among `stored` that has its type and status."""
    status = "False" if problem else "True"
    before: JsonObject = next(
        (each for each in objects_in(stored) if (each.get("type"), each.get("status")) == (kind, status)), {}
    )
    return {
        "type": kind,
        "status": status,
        "reason": "Failed" if problem else "Succeeded",
        "message": problem[:_MAX_MESSAGE] or success,
        "observedGeneration": generation,
        "lastTransitionTime": before.get("lastTransitionTime") or timestamp(),
    }


def current_conditions(document: Document) -> list[JsonObject]:
    """The stored conditions that are about this generation."""
    status, generation = document.body.get("status"), dig(document.body, "metadata", "generation")
    if document.group.endswith("gatekeeper.sh"):
        conditions = as_conditions(document)
    else:
        holder = dig(status, "conditionStatus") if document.group == "policies.kyverno.io" else status
        conditions = objects_in(dig(holder, "conditions"))
    return [each for each in conditions if each.get("observedGeneration") == generation]


def stored_screen(document: Document) -> str:
    """What the leader last said of this generation's screen, wherever the CRD let it. Empty if nothing."""
    screen = dig(document.body, "status", SCREEN_FIELD)
    if dig(screen, "observedGeneration") == dig(document.body, "metadata", "generation"):
        return str(dig(screen, "message") or "")
    if not is_ready(document):
        return ""
    classic = (str(each.get("message", "")).partition("Ready. ")[2] for each in current_conditions(document))
    return dig(document.body, "status", "conditionStatus", "message") or "".join(classic)


def is_ready(document: Document) -> bool:
    conditions = current_conditions(document)
    if document.group == "policies.kyverno.io":
        return bool(conditions) and dig(document.body, "status", "conditionStatus", "ready") is True
    return any((each.get("type"), each.get("status")) == ("Ready", "True") for each in conditions)


def policy_status(
    document: Document, summary: PolicySummary | None, standing: Readiness, *, strict_schema: bool = False
) -> JsonObject:
    """The whole status. Fields that others write, such as a cleanup's last run, stay.

    A `strict_schema`, as in Kyverno's own CRDs, has no field for the screen, so a message tells of it.
    A condition then has the findings.
    """
    stored = document.body.get("status") or {}
    generation = document.body["metadata"].get("generation", 0)
    told = standing.screen.message[:_MAX_MESSAGE] if standing.screen else ""
    if document.group.endswith("gatekeeper.sh"):
        status = gatekeeper_status(document, standing.enforcement[:_MAX_MESSAGE])
    else:
        status = {key: value for key, value in stored.items() if key != "autogen"}
        status |= summary.status if summary else {}
    status.pop(SCREEN_FIELD, None)
    if standing.screen and not strict_schema:
        screen = {"screened": standing.screen.screened, "message": told, "observedGeneration": generation}
        status[SCREEN_FIELD] = screen
    status.pop(TYPES_FIELD, None)
    findings = (
        stored_findings(document, current_conditions(document))
        if standing.findings is None
        else to_list(standing.findings)
    )
    if findings and not strict_schema:
        status[TYPES_FIELD] = as_field(findings, generation)
    if document.group.endswith("gatekeeper.sh"):
        return status
    of_types = []
    if findings and strict_schema:
        text, reason = as_condition(findings)
        of_types = [
            condition(TYPES_CONDITION, text, "", generation, current_conditions(document))
            | {"reason": reason}
        ]
    note = told if strict_schema else ""
    problem = "; ".join(filter(None, (standing.enforcement, standing.permissions)))
    if document.group != "policies.kyverno.io":
        success = f"Ready. {note}" if note else "Ready"
        return status | {
            "conditions": [
                condition("Ready", problem, success, generation, stored.get("conditions")),
                *of_types,
            ]
        }
    parts = [
        (
            "RBACPermissionsGranted",
            standing.permissions or standing.reporting,
            "Policy is ready for reporting.",
        )
    ]
    if standing.enforcement or (summary and summary.triggers.admission):
        parts.insert(0, ("WebhookConfigured", standing.enforcement, "Webhook configured."))
    before = dig(stored, "conditionStatus", "conditions")
    conditions = [condition(*part, generation, before) for part in parts] + of_types
    message = problem[:_MAX_MESSAGE] or note
    return status | {"conditionStatus": {"conditions": conditions, "ready": not problem, "message": message}}


def resources_to_report_on(document: Document) -> list[tuple[str, str, str]]:
    """Each group, version and resource that the status says the controller may read, or may not."""
    if not document.kind.endswith("ValidatingPolicy"):
        return []
    return [
        (group, version, resource)
        for rule in dig(document.body, "spec", "matchConstraints", "resourceRules") or ()
        for group, version, resource in product(
            *(rule.get(key) or () for key in ("apiGroups", "apiVersions", "resources"))
        )
        if "*" not in (group, resource) and "/" not in resource
    ]


def lists_violations(ref: PolicyRef) -> bool:
    return ref.group == CONSTRAINTS_GROUP


def audit_status(
    document: Document, violations: Iterable[ListedViolation], total: int, at: datetime
) -> JsonObject:
    """The fields that a scan fills, for a policy that lists its violations."""
    first = islice(violations, _LISTED_VIOLATIONS)
    listed = [audited_actions(document, each.properties) | _listed(each) for each in first]
    return {
        "totalViolations": total,
        "violations": listed or None,
        "auditTimestamp": f"{at:%Y-%m-%dT%H:%M:%SZ}",
    }


def _listed(violation: ListedViolation) -> JsonObject:
    group, _, version = violation.api_version.rpartition("/")
    message = violation.message
    return {
        "group": group,
        "version": version,
        "kind": violation.kind,
        "name": violation.name,
        "message": message
        if len(message) <= _MAX_LISTED_MESSAGE
        else message[: _MAX_LISTED_MESSAGE - 3] + "...",
    } | ({"namespace": violation.namespace} if violation.namespace else {})
