"""Status in Gatekeeper's shape. One entry of `byPod` stands for all the replicas."""

from collections.abc import Mapping

from ostiary.dialects.units import CONSTRAINTS_GROUP, EXPANSION_GROUP, TEMPLATE_KIND
from ostiary.documents.document import Document
from ostiary.model.values import JsonObject, dig, objects_in

_ID = "ostiary"


def gatekeeper_status(document: Document, problem: str) -> JsonObject:
    """The whole status. What the scan writes, such as `violations`, stays."""
    metadata, status = document.body["metadata"], document.body.get("status") or {}
    entry = {"id": _ID, "observedGeneration": metadata.get("generation", 0), "operations": ["webhook"]}
    error = {"code": "ingest_error", "message": problem}
    if document.kind == TEMPLATE_KIND:
        entry["templateUID"] = metadata["uid"]
        status = status | {"created": not problem}
    elif document.group == CONSTRAINTS_GROUP:
        entry |= {"constraintUID": metadata["uid"], "enforced": not problem}
    elif document.group == EXPANSION_GROUP:
        entry["templateUID"] = metadata["uid"]
        del error["code"]
    else:
        entry |= {"mutatorUID": metadata["uid"], "enforced": not problem, "operations": ["mutation-webhook"]}
        del error["code"]
    return status | {"byPod": [entry | {"errors": [error]} if problem else entry]}


def as_conditions(document: Document) -> list[JsonObject]:
    """Read our entry as a Ready condition."""
    return [
        {
            "type": "Ready",
            "status": str(not entry.get("errors")),
            "message": "; ".join(str(error.get("message", "")) for error in objects_in(entry.get("errors"))),
            "observedGeneration": entry.get("observedGeneration"),
        }
        for entry in objects_in(dig(document.body, "status", "byPod"))
        if entry.get("id") == _ID
    ]


def audited_actions(constraint: Document, properties: Mapping[str, str]) -> JsonObject:
    """What a listed violation with these properties says of the constraint's actions."""
    from ostiary.dialects.gatekeeper.constraints import AUDIT, actions_at
    from ostiary.dialects.gatekeeper.implied_rules import ACTION_PROPERTY

    action = properties.get(ACTION_PROPERTY) or dig(constraint.body, "spec", "enforcementAction") or "deny"
    scoped = {"enforcementActions": actions_at(constraint, AUDIT)} if action == "scoped" else {}
    return {"enforcementAction": action} | scoped
