"""Set UPDATE_SCHEMAS=1 to rewrite the linter's table from the API server that the tests run."""

import json
import os

import pytest

from ostiary.analysis.schemas import TABLE, type_of
from ostiary.model.kinds import resource_of

SCALAR_OR_FREE = ("Quantity", "IntOrString", "RawExtension", "FieldsV1", "JSON", "JSONSchemaProps")


def short(reference):
    return ".".join(reference.split(".")[-3:])


def type_name(schema, definitions):
    if reference := schema.get("$ref"):
        target = definitions[short(reference)]
        if reference.rpartition(".")[2] in SCALAR_OR_FREE:
            return "any"
        return short(reference) if "properties" in target else type_of(target, "", {})
    if "items" in schema:
        return "[]" + type_name(schema["items"], definitions)
    if "additionalProperties" in schema:
        return "{}" + type_name(schema["additionalProperties"], definitions)
    return type_of(schema, "", {})


def table_from(document):
    definitions = {
        short(name): each for name, each in document["definitions"].items() if name.startswith("io.k8s.")
    }
    kinds = sorted(
        [
            own["group"],
            own["version"],
            own["kind"],
            plural,
            resource_of(api_version, own["kind"]).namespaced,
            name,
        ]
        for name, definition in definitions.items()
        for own in definition.get("x-kubernetes-group-version-kind", ())
        for api_version in [f"{own['group']}/{own['version']}".lstrip("/")]
        for plural in [resource_of(api_version, own["kind"]).plural]
        if any(f"/{api_version}/" in path and path.endswith(f"/{plural}") for path in document["paths"])
    )
    types, pending = {}, [kind[-1] for kind in kinds]
    while pending:
        name = pending.pop()
        if name in definitions and name not in types:
            types[name] = {
                key: type_name(each, definitions) for key, each in definitions[name]["properties"].items()
            }
            pending += (inner.lstrip("[]{}") for inner in types[name].values())
    return {"kinds": kinds, "types": dict(sorted(types.items()))}


@pytest.mark.cluster
def test_the_table_holds_what_the_api_server_publishes(control_plane):
    table = table_from(json.loads(control_plane.kubectl("get", "--raw", "/openapi/v2").stdout))
    if os.environ.get("UPDATE_SCHEMAS"):
        kinds = ",\n".join(map(json.dumps, table["kinds"]))
        types = ",\n".join(
            f'"{name}":{json.dumps(each, separators=(",", ":"))}' for name, each in table["types"].items()
        )
        TABLE.write_text(f'{{"kinds": [\n{kinds}\n], "types": {{\n{types}\n}}}}\n')
    assert json.loads(TABLE.read_text()) == table
