"""Set UPDATE_SCHEMAS=1 to rewrite the kept table from the API server that the tests run."""

import json
import os

import pytest
from msgspec.structs import astuple

from ostiary.analysis.schemas import TABLE, Schemas


def table_from(documents):
    schemas = Schemas()
    schemas.types, schemas.mixed, schemas.present, schemas.kinds = {}, {}, {}, []
    for document in documents:
        schemas.add_openapi(document)
    parts = {"types": schemas.types, "mixed": schemas.mixed, "present": schemas.present}
    return {"kinds": sorted([*astuple(kind.resource), kind.type_name] for kind in schemas.kinds)} | {
        key: {name: each for name, each in sorted(part.items()) if each} for key, part in parts.items()
    }


def write_table(table):
    parts = ['"kinds": [\n' + ",\n".join(map(json.dumps, table["kinds"])) + "\n]"]
    for key in ("types", "mixed", "present"):
        rows = (f'"{name}":{json.dumps(each, separators=(",", ":"))}' for name, each in table[key].items())
        parts.append(f'"{key}": {{\n' + ",\n".join(rows) + "\n}")
    TABLE.write_text("{" + ", ".join(parts) + "}\n")


@pytest.mark.cluster
def test_the_table_holds_what_the_api_server_publishes(control_plane):
    def fetch(path):
        return json.loads(control_plane.kubectl("get", "--raw", path).stdout)

    built_in = [
        path
        for path in fetch("/openapi/v3")["paths"]
        if path == "api/v1"
        or (path.startswith("apis/") and path.count("/") == 2 and is_built_in(path.split("/")[1]))
    ]
    table = table_from(fetch(f"/openapi/v3/{path}") for path in built_in)
    if os.environ.get("UPDATE_SCHEMAS"):
        write_table(table)
    assert json.loads(TABLE.read_text()) == table
    older_form = table_from([fetch("/openapi/v2")])
    assert {name: older_form["types"][name] for name in table["types"]} == table["types"]


def is_built_in(group):
    """Other tests install CRDs on the same control plane."""
    return "." not in group or group.endswith(".k8s.io")
