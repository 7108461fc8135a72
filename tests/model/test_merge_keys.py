"""Set UPDATE_MERGE_KEYS=1 to rewrite the table from the API server that the tests run."""

import json
import os
from pathlib import Path

import pytest

from ostiary.model import merge_keys
from ostiary.model.merge_keys import shape_of

TABLE = Path(merge_keys.__file__).with_suffix(".json")


def short(reference):
    return ".".join(reference.split(".")[-3:])


def rule_of(field, schemas):
    rule = {}
    if "merge" in field.get("x-kubernetes-patch-strategy", ""):
        rule["patchKey"] = field.get("x-kubernetes-patch-merge-key", "")
    if field.get("x-kubernetes-list-type") in ("map", "set"):
        rule["list"] = field["x-kubernetes-list-type"]
    if "x-kubernetes-list-map-keys" in field:
        rule["keys"] = field["x-kubernetes-list-map-keys"]
    if reference := field.get("items", field).get("$ref"):
        rule["type"] = short(reference)
    own = field if "items" in field or not reference else schemas[short(reference)] | field
    if own.get("x-kubernetes-map-type") == "atomic":
        rule["atomic"] = True
    return rule


def table_from(definitions):
    schemas = {short(name): schema for name, schema in definitions.items() if name.startswith("io.k8s.")}
    rules = {
        name: {key: rule_of(field, schemas) for key, field in schema.get("properties", {}).items()}
        for name, schema in schemas.items()
    }
    kinds = {
        f"{each['group']}/{each['kind']}": name
        for name, schema in sorted(schemas.items())
        if schema.get("properties", {}).get("metadata", {}).get("$ref", "").endswith(".ObjectMeta")
        for each in schema.get("x-kubernetes-group-version-kind", [])
    }
    rules["CustomResource"] = {"metadata": {"type": "meta.v1.ObjectMeta"}}

    def matters(rule, telling):
        return rule.keys() - {"type"} or rule.get("type") in telling

    telling = set()
    while (
        more := {n for n, fields in rules.items() if any(matters(r, telling) for r in fields.values())}
        - telling
    ):
        telling |= more
    types, pending = {}, [*kinds.values(), "CustomResource"]
    while pending:
        name = pending.pop()
        if name in telling and name not in types:
            types[name] = {key: rule for key, rule in rules[name].items() if matters(rule, telling)}
            pending += [rule.get("type") for rule in types[name].values()]
    return {"kinds": kinds, "types": types}


@pytest.mark.cluster
def test_the_table_agrees_with_a_real_api_server(control_plane):
    served = table_from(json.loads(control_plane.api.raw("GET", "/openapi/v2")[2])["definitions"])
    if os.environ.get("UPDATE_MERGE_KEYS"):
        parts = [
            f'"{part}": {{\n' + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in sorted(rows.items())) + "\n}"
            for part, rows in served.items()
        ]
        TABLE.write_text("{\n" + ",\n".join(parts) + "\n}\n")
    assert json.loads(TABLE.read_text()) == served


def test_container_ports_merge_by_different_keys_in_the_two_kinds_of_patch():
    pod = shape_of("apps/v1", "Deployment").field("spec").field("template").field("spec")
    ports = pod.field("containers").field("ports")
    assert (ports.patch_key, ports.list_keys) == ("containerPort", ("containerPort", "protocol"))
    assert (pod.field("tolerations").patch_merges, pod.field("tolerations").list_type) == (False, "atomic")
    assert pod.field("nodeSelector").atomic


def test_only_the_metadata_of_a_custom_kind_is_known():
    widget = shape_of("example.com/v1", "Widget")
    assert widget.field("metadata").field("finalizers").list_type == "set"
    assert not widget.field("spec").field("containers").known
