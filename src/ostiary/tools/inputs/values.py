"""Values that a user supplies for variables, namespaces and subresources, in place of a cluster."""

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from ostiary.documents.fields import Field
from ostiary.model.kinds import ApiResource
from ostiary.model.request import OPERATIONS
from ostiary.model.values import Json, JsonObject
from ostiary.tools.inputs.side_files import fields, read_root

_FIELDS = ("globalValues", "policies", "namespaceSelector", "namespaces", "subresources")
_API_RESOURCE_FIELDS = (
    *("name", "singularName", "namespaced", "group", "version", "kind"),
    *("verbs", "shortNames", "categories", "storageVersionHash"),
)
_SEGMENT = re.compile(r'"([^"]*)"|([^.]+)')


class Subresource(Struct, frozen=True):
    parent: ApiResource
    name: str


class SuppliedValues(Struct, frozen=True):
    """Variables are keyed by dotted paths, as they were written."""

    everywhere: JsonObject = {}
    by_resource: dict[tuple[str, str], JsonObject] = {}  # by the names of the policy and the resource
    by_rule: dict[tuple[str, str], JsonObject] = {}  # by the names of the policy and the rule
    namespaces: tuple[JsonObject, ...] = ()
    subresources: dict[tuple[str, str], Subresource] = {}  # by apiVersion and kind

    def policy_names(self) -> set[str]:
        return {policy for policy, _ in (*self.by_resource, *self.by_rule)}

    def names_a_variable(self) -> bool:
        """Tell whether any value is for something other than the request."""
        groups = (self.everywhere, *self.by_resource.values(), *self.by_rule.values())
        return any(path.partition(".")[0] != "request" for group in groups for path in group)


def read_values_file(path: str | Path) -> SuppliedValues:
    return _read(read_root(path, "Values", *_FIELDS))


def read_inline_values(field: Field) -> SuppliedValues:
    return _read(fields(field, *_FIELDS))


def overlay(base: Mapping[str, Json], values: JsonObject) -> JsonObject:
    """Merge values into nested objects by their dotted paths, in which a segment may be in double quotes."""
    result: JsonObject = dict(base)
    for path, value in values.items():
        for quoted, plain in reversed(_SEGMENT.findall(path)):
            value = {quoted or plain: value}
        result = _merged(result, value)
    return result


def _merged(base: Json, addition: Json) -> Json:
    if not (isinstance(base, dict) and isinstance(addition, dict)):
        return addition
    return base | {key: _merged(base.get(key), value) for key, value in addition.items()}


def _read(root: Field) -> SuppliedValues:
    by_resource: dict[tuple[str, str], JsonObject] = {}
    by_rule: dict[tuple[str, str], JsonObject] = {}
    for item in root["policies"]:
        policy = fields(item, "name", "resources", "rules")
        name = policy["name"].required().text()
        for resource in (fields(each, "name", "values") for each in policy["resources"]):
            by_resource.setdefault((name, resource["name"].text()), _variables(resource["values"]))
        for rule in (fields(each, "name", "values", "foreachValues") for each in policy["rules"]):
            lists = rule["foreachValues"]
            firsts = {key: each.value for key in lists.mapping() for each in list(lists[key])[:1]}
            by_rule.setdefault((name, rule["name"].text()), _variables(rule["values"]) | firsts)
    selectors = (fields(item, "name", "labels") for item in root["namespaceSelector"])
    namespaces = [item.mapping() for item in root["namespaces"] if item["metadata"]["name"].required()]
    namespaces += (
        {"metadata": {"name": each["name"].text(), "labels": _labels(each["labels"])}} for each in selectors
    )
    root["globalValues"]["request.operation"].choice(OPERATIONS)
    return SuppliedValues(
        _variables(root["globalValues"]),
        by_resource,
        by_rule,
        tuple(namespace | {"apiVersion": "v1", "kind": "Namespace"} for namespace in namespaces),
        dict(map(_subresource, root["subresources"])),
    )


def _variables(field: Field) -> JsonObject:
    if any(not _SEGMENT.search(path) for path in field.mapping()):
        raise field.error("has a value with no name")
    return field.mapping()


def _labels(field: Field) -> dict[str, str]:
    """Kyverno reads `enabled: true` as the text "true" here."""
    return {
        key: str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
        for key, value in field.mapping().items()
    }


def _subresource(field: Field) -> tuple[tuple[str, str], Subresource]:
    pair = fields(field, "subresource", "parentResource")
    own, parent = (_api_resource(pair[key].required()) for key in ("subresource", "parentResource"))
    name = own.plural.partition("/")[2]
    if not name:
        raise pair["subresource"].error('needs a name such as "pods/exec"')
    return (own.api_version, own.kind), Subresource(parent, name)


def _api_resource(field: Field) -> ApiResource:
    resource = fields(field, *_API_RESOURCE_FIELDS)
    group, version, kind, name = (resource[key].text() for key in ("group", "version", "kind", "name"))
    # Files say `namespaced: false` of Pods, having been written by a Go marshaller; the object decides.
    return ApiResource(group, version, kind, name, namespaced=True)
