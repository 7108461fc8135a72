"""Templates, which each define a kind of policy, and so need a CRD made for it."""

from collections.abc import Mapping

from ostiary.dialects.units import CONSTRAINTS_GROUP, TEMPLATE_KIND, TEMPLATES_GROUP
from ostiary.documents.document import Document
from ostiary.model.values import Json, JsonObject, dig

_OPEN = {"x-kubernetes-preserve-unknown-fields": True}
_COLUMNS = [
    {"name": "enforcement-action", "type": "string", "jsonPath": ".spec.enforcementAction"},
    {"name": "total-violations", "type": "integer", "jsonPath": ".status.totalViolations"},
]


def is_template(document: Document) -> bool:
    return document.kind == TEMPLATE_KIND


def template_of(document: Document) -> tuple[str, str, str] | None:
    """The group, kind and name of the template that defines this policy's kind, if one does."""
    if document.group != CONSTRAINTS_GROUP:
        return None
    return TEMPLATES_GROUP, TEMPLATE_KIND, document.kind.lower()


def defined_crd_name(template: Document) -> str:
    return f"{template.name}.{CONSTRAINTS_GROUP}"


def defined_crd(template: Document, labels: Mapping[str, str]) -> JsonObject:
    """The CRD for a template that compiles, with Gatekeeper's names. The gateway itself checks `match`."""
    written = dig(template.body, "spec", "crd", "spec", "names")
    names = {key: written[key] for key in ("kind", "shortNames") if written.get(key)}
    validation = dig(template.body, "spec", "crd", "spec", "validation") or {}
    parameters = validation.get("openAPIV3Schema")
    if not parameters or validation.get("legacySchema"):
        parameters = _structural(parameters)
    properties = {"parameters": parameters, "enforcementAction": {"type": "string", "default": "deny"}}
    parts = {
        "spec": {"type": "object", "properties": properties, **_OPEN},
        "status": {"type": "object", **_OPEN},
    }
    versions: list[JsonObject] = [
        {
            "name": version,
            "served": True,
            "storage": version == "v1beta1",
            "subresources": {"status": {}},
            "additionalPrinterColumns": _COLUMNS,
            "schema": {"openAPIV3Schema": {"type": "object", "properties": parts}},
        }
        for version in ("v1beta1", "v1alpha1")
    ]
    owner = {"apiVersion": template.api_version, "kind": template.kind, "name": template.name}
    uid = dig(template.body, "metadata", "uid")
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": defined_crd_name(template),
            "labels": {**labels, "gatekeeper.sh/constraint": "yes"},
            "ownerReferences": [owner | {"uid": uid}] if uid else [],
        },
        "spec": {
            "group": CONSTRAINTS_GROUP,
            "scope": "Cluster",
            "names": names
            | {
                "plural": template.name,
                "singular": template.name,
                "categories": ["constraint", "constraints"],
            },
            "versions": versions,
        },
    }


def _structural(schema: Json) -> JsonObject:
    """Loosen a schema from before CRDs had to be structural, so that nothing is pruned."""
    result = dict(schema) if isinstance(schema, dict) else {}
    if result.get("type") in (None, "object"):
        result |= _OPEN
    if result.get("type") == "array" or "items" in result:
        result["items"] = _structural(result.get("items"))
    if isinstance(result.get("properties"), dict):
        result["properties"] = {name: _structural(inner) for name, inner in result["properties"].items()}
    if isinstance(result.get("additionalProperties"), dict):
        result["additionalProperties"] = _structural(result["additionalProperties"])
    return result
