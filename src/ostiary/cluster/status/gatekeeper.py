"""Status in Gatekeeper's shape. One entry of `byPod` stands for all the replicas."""

from ostiary.cluster.status.constraint_crds import TEMPLATE_KIND
from ostiary.dialects.units import CONSTRAINTS_GROUP
from ostiary.documents.document import Document
from ostiary.kube.stored import objects_in
from ostiary.model.values import JsonObject, dig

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
