"""Makes up for what `kyverno apply` lacks offline: custom kinds, and an empty answer to a lookup."""

from collections.abc import Callable, Container

from ostiary.dialects.admission.expressions import EXPRESSION_KEYS
from ostiary.lang.cel import tree
from ostiary.model.request import Route
from ostiary.model.values import Json, JsonObject
from ostiary.tools.migrating.cel_syntax import is_name, parsed
from ostiary.tools.migrating.code import literal

STAND_IN = {"apiVersion": "v1", "kind": "PodTemplate"}
_RULE = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["podtemplates"]}


def for_stand_in(document: JsonObject, route: Route) -> JsonObject:
    """The policy or exception that does to the stand-in what this one does to objects of the route's kind."""
    known = {
        "object.kind": route.kind,
        "object.apiVersion": f"{route.group}/{route.version}",
        "request.kind.kind": route.kind,
        "request.resource.resource": route.resource,
        **{f"request.{holder}.group": route.group for holder in ("kind", "resource")},
        **{f"request.{holder}.version": route.version for holder in ("kind", "resource")},
    }
    spec = _with_values(document["spec"], lambda node: known.get(tree.dotted_name(node) or ""))
    if constraints := spec.get("matchConstraints"):
        rules = constraints["resourceRules"]
        constraints["resourceRules"] = [rule | _RULE for rule in rules if _covers(rule, route)] or rules
    return document | {"spec": spec}


def _covers(rule: JsonObject, route: Route) -> bool:
    wanted = {"apiGroups": route.group, "apiVersions": route.version, "resources": route.resource}
    return all({"*", value} & set(rule[key]) for key, value in wanted.items())


def resource_read(node: tree.Node) -> tuple[str, str] | None:
    """The API version and the plural that a lookup names."""
    if isinstance(node, tree.Call) and is_name(node.target, "resource") and node.name in ("Get", "List"):
        named = [each.value for each in node.arguments[:2] if isinstance(each, tree.Literal)]
        return (named[0], named[1]) if len(named) == 2 else None
    return None


def with_empty_lists(document: JsonObject, stored: Container[tuple[str, str]]) -> JsonObject:
    """To the program, listing a resource of which it has no object is an error."""

    def answer(node: tree.Node) -> Json:
        listed = resource_read(node) if isinstance(node, tree.Call) and node.name == "List" else None
        return {"items": []} if listed and listed not in stored else None

    return document | {"spec": _with_values(document["spec"], answer)}


def _with_values(part: Json, value_of: Callable[[tree.Node], Json], key: str = "") -> Json:
    """Copy a part of a policy, with each node of its CEL that has a known value written as that."""
    if isinstance(part, list):
        return [_with_values(item, value_of) for item in part]
    if isinstance(part, dict):
        return {name: _with_values(item, value_of, name) for name, item in part.items()}
    if key not in EXPRESSION_KEYS or not part:
        return part
    pieces, position = [], 0
    for node in tree.walk(parsed(part)):
        if node.start >= position and (value := value_of(node)) is not None:
            pieces += [part[position : node.start], literal(value).text]
            position = node.end
    return "".join(pieces) + part[position:]
