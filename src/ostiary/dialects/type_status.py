"""What a policy's status says of its fields and types. A policy with no finding has nothing there."""

from collections.abc import Sequence
from typing import NamedTuple

from ostiary.analysis.types.findings import TypeFinding
from ostiary.documents.document import Document
from ostiary.model.url_credentials import without_url_credentials
from ostiary.model.values import JsonObject, dig, objects_in

TYPES_FIELD = "typeChecking"
TYPES_CONDITION = "TypeChecked"  # in place of the field, where the CRD has none

_MAX_LISTED = 10
_MAX_MESSAGE = 400
_CERTAIN, _DOUBTFUL = "Faulty", "Doubtful"


class ListedFinding(NamedTuple):
    certain: bool
    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


def to_list(findings: Sequence[TypeFinding]) -> list[ListedFinding]:
    return [
        ListedFinding(each.certain, each.origin.path, without_url_credentials(each.message)[:_MAX_MESSAGE])
        for each in findings[:_MAX_LISTED]
    ]


def as_field(findings: Sequence[ListedFinding], generation: int) -> JsonObject:
    return {"findings": [each._asdict() for each in findings], "observedGeneration": generation}


def as_condition(findings: Sequence[ListedFinding]) -> tuple[str, str]:
    """Its message and its reason."""
    return "\n".join(map(str, findings)), _CERTAIN if any(each.certain for each in findings) else _DOUBTFUL


def stored_findings(document: Document, conditions: Sequence[JsonObject]) -> list[ListedFinding]:
    """Those about this generation, whose `conditions` these are."""
    field = dig(document.body, "status", TYPES_FIELD)
    if field and dig(field, "observedGeneration") == dig(document.body, "metadata", "generation"):
        return [
            ListedFinding(each.get("certain") is True, str(each.get("field", "")), str(each.get("message")))
            for each in objects_in(field.get("findings"))
        ]
    return [
        ListedFinding(each.get("reason") == _CERTAIN, "", str(each.get("message")))
        for each in conditions
        if each.get("type") == TYPES_CONDITION
    ]
