"""The fields of Kubernetes' built-in kinds, and of the kinds that CRDs define.

A type is a name in the table, a scalar's name, `any`, or `[]` or `{}` before the type of a list's or a map's
values. `tests/tools/test_schemas.py` rebuilds `schemas.json` from a real API server.
"""

from collections.abc import Iterable
from pathlib import Path

import orjson
from msgspec import Struct

from ostiary.model.kinds import ApiResource
from ostiary.model.values import Json, JsonObject, dig

ANY = "any"
TABLE = Path(__file__).with_suffix(".json")


class KnownKind(Struct, frozen=True):
    resource: ApiResource
    type_name: str


class Schemas:
    def __init__(self, objects: Iterable[Json] = ()) -> None:
        table = orjson.loads(TABLE.read_bytes())
        self.types: dict[str, dict[str, str]] = table["types"]
        self.kinds = [KnownKind(ApiResource(*entry[:-1]), entry[-1]) for entry in table["kinds"]]
        for body in objects:
            if dig(body, "kind") == "CustomResourceDefinition":
                self._define(body.get("spec"))
        self.groups = {kind.resource.group for kind in self.kinds}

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
            name = type_of(
                dig(version, "schema", "openAPIV3Schema"), f"{resource.api_version}.{kind}", self.types
            )
            if name in self.types:
                self.types[name] |= {
                    "apiVersion": "string",
                    "kind": "string",
                    "metadata": "meta.v1.ObjectMeta",
                }
            self.kinds.append(KnownKind(resource, name))


def type_of(schema: Json, name: str, types: dict[str, JsonObject]) -> str:
    """Give an OpenAPI schema's type. An object with fields is entered in `types` under `name`."""
    if not isinstance(schema, dict) or schema.get("x-kubernetes-preserve-unknown-fields"):
        return ANY
    if isinstance(schema.get("properties"), dict):
        types[name] = {
            key: type_of(each, f"{name}.{key}", types) for key, each in schema["properties"].items()
        }
        return name
    if schema.get("type") == "array":
        return "[]" + type_of(schema.get("items"), name, types)
    if "additionalProperties" in schema:
        return "{}" + type_of(schema["additionalProperties"], name, types)
    return str(schema["type"]) if schema.get("type") in ("string", "integer", "number", "boolean") else ANY
