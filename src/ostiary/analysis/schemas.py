"""The fields of Kubernetes' built-in kinds, of the kinds that CRDs define, and of those that a cluster serves.

A type is a name in the table, a scalar's name, `any`, or `[]` or `{}` before the type of a list's or a map's
values. `tests/tools/test_schemas.py` rebuilds `schemas.json` from a real API server.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson
from msgspec import Struct

from ostiary.model.kinds import ApiResource
from ostiary.model.values import Json, JsonObject, dig

ANY, QUANTITY, INT_OR_STRING = "any", "quantity", "int-or-string"
OBJECT_FIELDS = {"apiVersion": "string", "kind": "string", "metadata": "meta.v1.ObjectMeta"}
TABLE = Path(__file__).with_suffix(".json")

_SCALARS = ("string", "integer", "number", "boolean")
_BUILT_IN = (
    "io.k8s.api.",
    "io.k8s.apimachinery.",
    "io.k8s.apiextensions-apiserver.",
    "io.k8s.kube-aggregator.",
)
# These are written in JSON otherwise than their schemas say.
_SPECIAL = {"api.resource.Quantity": QUANTITY, "util.intstr.IntOrString": INT_OR_STRING} | dict.fromkeys(
    ("apiextensions.v1.JSON", "apiextensions.v1.JSONSchemaProps"), ANY
)


class KnownKind(Struct, frozen=True):
    resource: ApiResource
    type_name: str


class Schemas:
    """The kept table, with the CRDs among `objects`."""

    def __init__(self, objects: Iterable[Json] = ()) -> None:
        table = orjson.loads(TABLE.read_bytes())
        # Each of these is by a type's name.
        self.types: dict[str, dict[str, str]] = table["types"]
        self.mixed: dict[str, dict[str, str]] = table[
            "mixed"
        ]  # which `any` is a quantity or an int-or-string
        self.present: dict[str, list[str]] = table[
            "present"
        ]  # the fields that are required or have a default
        self.kept = set(self.types)  # those that a cluster of another version may have otherwise
        self.kinds = [KnownKind(ApiResource(*entry[:-1]), entry[-1]) for entry in table["kinds"]]
        for body in objects:
            if dig(body, "kind") == "CustomResourceDefinition":
                self._define(body.get("spec"))

    @property
    def groups(self) -> set[str]:
        return {kind.resource.group for kind in self.kinds}

    def add_openapi(self, document: JsonObject) -> None:
        """Take in a cluster's `/openapi/v2`, or its `/openapi/v3` of one group and version."""
        definitions = dig(document, "components", "schemas") or document.get("definitions") or {}
        pending = []
        found: dict[ApiResource, str] = {}
        named = {
            (own["group"], own["version"], own["kind"]): name
            for name, schema in definitions.items()
            for own in schema.get("x-kubernetes-group-version-kind", ())
        }
        for resource in _served(document.get("paths") or {}):
            if name := named.get((resource.group, resource.version, resource.kind)):
                found[resource] = _short(name) if _has_fields(definitions[name]) else ANY
                pending.append(name)
        references = _References(definitions, pending)
        while references.pending:
            name = references.pending.pop()
            self._enter(definitions[name], _short(name), references)
        for name in found.values():
            self._complete(name)
        self.kinds = [kind for kind in self.kinds if kind.resource not in found]
        self.kinds += [KnownKind(*each) for each in found.items()]

    def _define(self, spec: Json) -> None:
        names = [dig(spec, "group"), dig(spec, "names", "kind"), dig(spec, "names", "plural")]
        versions = dig(spec, "versions")
        if not (all(isinstance(name, str) for name in names) and isinstance(versions, list)):
            return
        group, kind, plural = names
        for version in versions:
            resource = ApiResource(
                group, str(dig(version, "name")), kind, plural, spec.get("scope") != "Cluster"
            )
            schema = dig(version, "schema", "openAPIV3Schema")
            name = self._enter(schema, f"{resource.api_version}.{kind}", _References({}, []))
            self._complete(name)
            self.kinds.append(KnownKind(resource, name if name in self.types else ANY))

    def _complete(self, name: str) -> None:
        """A CRD need not describe what every object has."""
        if name in self.types:
            self.types[name] |= OBJECT_FIELDS

    def _enter(self, schema: Json, name: str, references: "_References") -> str:
        """Give a schema's type. An object with fields is entered under `name`."""
        if not isinstance(schema, dict) or schema.get("x-kubernetes-preserve-unknown-fields"):
            return ANY
        if referred := references.type_of(schema):
            return referred
        if _has_fields(schema):
            self._enter_fields(schema, name, references)
            return name
        if schema.get("x-kubernetes-int-or-string"):
            return INT_OR_STRING
        if schema.get("type") == "array":
            return "[]" + self._enter(schema.get("items"), name, references)
        if "additionalProperties" in schema:
            return "{}" + self._enter(schema["additionalProperties"], name, references)
        return str(schema["type"]) if schema.get("type") in _SCALARS else ANY

    def _enter_fields(self, schema: JsonObject, name: str, references: "_References") -> None:
        properties = schema["properties"]
        fields = {key: self._enter(each, f"{name}.{key}", references) for key, each in properties.items()}
        mixed = {
            key: each for key, each in fields.items() if each.lstrip("[]{}") in (QUANTITY, INT_OR_STRING)
        }
        self.mixed[name] = mixed
        self.types[name] = fields | {
            key: each.removesuffix(each.lstrip("[]{}")) + ANY for key, each in mixed.items()
        }
        if schema.get("x-kubernetes-embedded-resource"):
            self._complete(name)
        required = schema["required"] if isinstance(schema.get("required"), list) else ()
        known = self.present.get(name, ())  # Version 2 of OpenAPI leaves the defaults out.
        self.present[name] = [
            key
            for key, each in properties.items()
            if key in required or key in known or dig(each, "default") is not None
        ]
        self.kept.discard(name)


class _References:
    """Resolves `$ref`, and notes each definition that has yet to be entered."""

    def __init__(self, definitions: JsonObject, first: list[str]) -> None:
        self.pending = first
        self._definitions = definitions
        self._seen = set(first)

    def type_of(self, schema: JsonObject) -> str:
        wrapped = schema.get("allOf")
        reference = schema.get("$ref") or (isinstance(wrapped, list) and wrapped and dig(wrapped[0], "$ref"))
        if not isinstance(reference, str):
            return ""
        name = reference.rpartition("/")[2]
        target = self._definitions.get(name, {})
        if _short(name) in _SPECIAL:
            return _SPECIAL[_short(name)]
        if not _has_fields(target):
            return str(target["type"]) if target.get("type") in _SCALARS else ANY
        if name not in self._seen:
            self._seen.add(name)
            self.pending.append(name)
        return _short(name)


def _has_fields(schema: JsonObject) -> bool:
    is_open = schema.get("x-kubernetes-preserve-unknown-fields") or schema.get("additionalProperties")
    return isinstance(schema.get("properties"), dict) and not is_open


def _short(name: str) -> str:
    return ".".join(name.split(".")[-3:]) if name.startswith(_BUILT_IN) else name


def _served(paths: JsonObject) -> Iterator[ApiResource]:
    """The resources that can be listed or created. A namespaced one is also listed across namespaces."""
    found: dict[tuple[str, str, str, str], bool] = {}
    for path, operations in paths.items():
        if "{name}" in path or "/watch/" in path:
            continue
        for method in ("get", "post"):
            if own := dig(operations, method, "x-kubernetes-group-version-kind"):
                key = (own["group"], own["version"], own["kind"], path.rpartition("/")[2])
                found[key] = found.get(key, False) or "{namespace}" in path
    return (ApiResource(*key, namespaced) for key, namespaced in found.items())
