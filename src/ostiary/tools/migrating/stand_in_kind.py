"""Passes a custom kind off as a built-in one, since `kyverno apply` runs CEL policies on no other offline."""

from ostiary.dialects.admission.expressions import EXPRESSION_KEYS
from ostiary.lang.cel import tree
from ostiary.model.request import Route
from ostiary.model.values import Json, JsonObject
from ostiary.tools.migrating.cel_syntax import parsed
from ostiary.tools.migrating.code import literal

STAND_IN = {"apiVersion": "v1", "kind": "PodTemplate"}
_RULE = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["podtemplates"]}


def for_stand_in(document: JsonObject, route: Route) -> JsonObject:
    """The policy or exception that does to the stand-in what this one does to objects of the route's kind."""
    spec = _with_kind_written_in(document["spec"], route)
    if constraints := spec.get("matchConstraints"):
        rules = constraints["resourceRules"]
        constraints["resourceRules"] = [rule | _RULE for rule in rules if _covers(rule, route)] or rules
    return document | {"spec": spec}


def _covers(rule: JsonObject, route: Route) -> bool:
    wanted = {"apiGroups": route.group, "apiVersions": route.version, "resources": route.resource}
    return all({"*", value} & set(rule[key]) for key, value in wanted.items())


def _with_kind_written_in(part: Json, route: Route, key: str = "") -> Json:
    if isinstance(part, list):
        return [_with_kind_written_in(item, route) for item in part]
    if isinstance(part, dict):
        return {name: _with_kind_written_in(item, route, name) for name, item in part.items()}
    if key not in EXPRESSION_KEYS or not part:
        return part
    known = {
        "object.kind": route.kind,
        "object.apiVersion": f"{route.group}/{route.version}",
        "request.kind.kind": route.kind,
        "request.resource.resource": route.resource,
        **{f"request.{holder}.group": route.group for holder in ("kind", "resource")},
        **{f"request.{holder}.version": route.version for holder in ("kind", "resource")},
    }
    for node in reversed(list(tree.walk(parsed(part)))):
        if (name := tree.dotted_name(node)) in known:
            part = part[: node.start] + literal(known[name]).text + part[node.end :]
    return part
