"""Makes up for what `kyverno apply` lacks offline: custom kinds, and lists as a cluster gives them."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from ostiary.backends.cel.text.code import Code, add, literal
from ostiary.backends.cel.text.syntax import is_name, is_text, parsed
from ostiary.lang.cel import tree
from ostiary.model.request import Route
from ostiary.model.values import Json, JsonObject
from ostiary.tools.migrating.writing.specs import EXPRESSION_KEYS

# By API version and plural, the namespaces with objects.
Stored: TypeAlias = Mapping[tuple[str, str], set[str]]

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
    codes: dict[str | None, Code] = {name: literal(value) for name, value in known.items()}
    spec = _rewritten(document["spec"], lambda node, _: codes.get(tree.dotted_name(node)))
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


def with_whole_lists(document: JsonObject, stored: Stored) -> JsonObject:
    """The program fails to list a resource of which it has no object, and never lists across namespaces."""

    def listing(node: tree.Node, source: str) -> Code | None:
        if not (isinstance(node, tree.Call) and node.name == "List" and (resource := resource_read(node))):
            return None
        if resource not in stored:
            return literal({"items": []})
        place = node.arguments[2] if len(node.arguments) > 2 else None
        if place is None or not is_text(place, "") or stored[resource] == {""}:
            return None
        head, tail = source[node.start : place.start], source[place.end : node.end]
        lists = (Code(f"dyn({head}{literal(each)}{tail}).items") for each in sorted(stored[resource]))
        return Code(f"{{'items': {add(*lists)}}}")

    return document | {"spec": _rewritten(document["spec"], listing)}


def _rewritten(part: Json, replacement: Callable[[tree.Node, str], Code | None], key: str = "") -> Json:
    """Copy a part of a policy, with the nodes of its CEL that have a replacement replaced."""
    if isinstance(part, list):
        return [_rewritten(item, replacement) for item in part]
    if isinstance(part, dict):
        return {name: _rewritten(item, replacement, name) for name, item in part.items()}
    if key not in EXPRESSION_KEYS or not part:
        return part
    pieces, position = [], 0
    for node in tree.walk(parsed(part)):
        if node.start >= position and (code := replacement(node, part)) is not None:
            pieces += [part[position : node.start], code.text]
            position = node.end
    return "".join(pieces) + part[position:]
