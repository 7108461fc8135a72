"""Makes the CRD of each ConstraintTemplate's constraints. Only the leader runs it."""

import asyncio
from collections.abc import Callable

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.installation import MANAGED
from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.cluster.reconcile import reconcile
from ostiary.dialects.units import CONSTRAINTS_GROUP
from ostiary.documents.document import Document
from ostiary.kube.client import Client
from ostiary.kube.resources import CRDS
from ostiary.kube.transport import ApiError
from ostiary.model.values import Json, JsonObject, dig

TEMPLATE_KIND = "ConstraintTemplate"
_OPEN = {"x-kubernetes-preserve-unknown-fields": True}
_RETRY_SECONDS = 10
_COLUMNS = [
    {"name": "enforcement-action", "type": "string", "jsonPath": ".spec.enforcementAction"},
    {"name": "total-violations", "type": "integer", "jsonPath": ".status.totalViolations"},
]


def constraint_crd(template: Document) -> JsonObject:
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
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {
            "name": f"{template.name}.{CONSTRAINTS_GROUP}",
            "labels": MANAGED | {"gatekeeper.sh/constraint": "yes"},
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


async def apply_crd(client: Client, template: Document, *, dry_run: bool = False) -> str:
    """Why the API server refuses the template's CRD, or nothing."""
    try:
        await client.apply(CRDS, constraint_crd(template), dry_run=dry_run)
    except ApiError as error:
        # Server-side apply calls a field of the wrong type an internal error.
        if error.status not in (400, 403, 422) and "typed patch object" not in str(error):
            raise
        return f"its constraints' CRD cannot be made: {error}"
    return ""


class ConstraintCrds:
    """A CRD is written once per revision of its template, and again if it is deleted."""

    def __init__(
        self,
        client: Client,
        policies: PolicyWatch,
        loaded: Callable[[], list[Loaded]],
        on_change: Callable[[], None],
    ) -> None:
        self._client, self._policies, self._loaded, self._on_change = client, policies, loaded, on_change
        self._flag = asyncio.Event()
        self._refusals: dict[str, str] = {}  # by revision; empty for one that was applied

    def wake(self) -> None:
        self._flag.set()

    def waiting_for(self, template: Loaded) -> str:
        """What keeps constraints of this template from being created and watched, or nothing."""
        refusal = self._refusals.get(template.revision)
        if refusal == "" and self._is_served(template):
            return ""
        return refusal or "waiting for its constraints' CRD"

    async def run(self) -> None:
        await reconcile("making a constraint CRD", self._flag, self._step)

    def _is_served(self, template: Loaded) -> bool:
        wanted = CONSTRAINTS_GROUP, template.unit.document.name
        return any((each.group, each.plural) == wanted for each in self._policies.resources())

    async def _step(self) -> float:
        templates = {
            each.revision: each
            for each in self._loaded()
            if each.unit.document.kind == TEMPLATE_KIND and not each.error and not each.unit.document.file
        }
        self._refusals = {key: text for key, text in self._refusals.items() if key in templates}
        for revision, template in templates.items():
            document = template.unit.document
            exists = self._policies.has_crd(f"{document.name}.{CONSTRAINTS_GROUP}")
            if (self._refusals.get(revision) != "" or not exists) and self._policies.holds(document):
                self._refusals[revision] = await apply_crd(self._client, document)
                self._on_change()
        return _RETRY_SECONDS
