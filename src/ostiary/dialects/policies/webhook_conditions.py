"""Picks the matchConditions that the API server can evaluate itself, which spares it the call.

The API server refuses a whole webhook configuration over one condition that it cannot compile, so only
plainly safe ones are picked. The engine evaluates all of them again.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from ostiary.dialects.policies.autogen import Autogen
from ostiary.documents.fields import Field
from ostiary.ir.policy import Webhook
from ostiary.lang.cel import tree
from ostiary.lang.cel.parser import parse

_TESTS = {"has", "all", "exists", "exists_one", "contains", "startsWith", "endsWith", "matches", "hasValue"}
_FUNCTIONS = _TESTS | {"size", "filter", "map", "orValue"}
_COMPARISONS = {"==", "!=", "<", "<=", ">", ">=", "in", "&&", "||", "!"}
_REQUEST_PARTS = {"name", "namespace", "operation", "userInfo.username", "userInfo.groups"}


def with_conditions(webhook: Webhook, spec: Field, autogen: Autogen) -> Webhook:
    """With autogen, each condition is one expression that suits every kind."""
    picked = []
    for index, condition in enumerate(spec["matchConditions"]):
        source = condition["expression"].text()
        if not _is_portable(source):
            continue
        for derived in autogen.derived:
            rewritten = derived.spec.value["matchConditions"][index]["expression"]
            if not derived.template:  # Only the gateway can find a custom controller's templates.
                rewritten = "true"
            if rewritten != condition["expression"].value:
                resources = _listing(each.resource for each in derived.controllers)
                source = f"request.resource.resource in {resources} ? ({rewritten}\n) : ({source}\n)"
        picked.append((f"condition-{index}", source))
    return replace(webhook, match_conditions=tuple(picked), guarded=True, optional=True)


def _listing(words: Iterable[str]) -> str:
    return "[" + ", ".join(f"'{word}'" for word in words) + "]"


def _is_portable(source: str) -> bool:
    root = parse(source)
    is_test = isinstance(root, tree.Call) and root.name in _TESTS
    is_comparison = isinstance(root, tree.Operation) and root.operator in _COMPARISONS
    return (is_test or is_comparison) and _is_plain(root, frozenset({"object", "oldObject"}))


def _is_plain(node: tree.Node, names: frozenset[str]) -> bool:
    dotted = tree.dotted_name(node) or ""
    if dotted.startswith("request."):
        return dotted.removeprefix("request.") in _REQUEST_PARTS
    if isinstance(node, tree.Name):
        return node.name in names
    if isinstance(node, tree.Call):
        if node.name not in _FUNCTIONS:
            return False
        if node.target and node.name in ("all", "exists", "exists_one", "filter", "map"):
            variable, *body = node.arguments
            inner = names | {str(tree.dotted_name(variable))}
            return len(body) == 1 and _is_plain(body[0], inner) and _is_plain(node.target, names)
    if isinstance(node, tree.ListLiteral):  # Kubernetes allows no list of mixed types.
        values = [entry.value for entry in node.entries]
        return all(isinstance(value, tree.Literal) and isinstance(value.value, str) for value in values)
    if isinstance(node, tree.MapLiteral):
        return not node.entries
    return all(_is_plain(child, names) for child in tree.children(node))
