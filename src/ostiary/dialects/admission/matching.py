"""Kubernetes' MatchResources, read into a Match."""

from collections.abc import Iterable

from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.match import (
    AllOf,
    AnyOf,
    Labels,
    Match,
    Names,
    NamespaceLabels,
    Not,
    Operations,
    Resources,
    Scoped,
    Unconverted,
)
from ostiary.model.request import OPERATIONS

MATCH_FIELDS = ("resourceRules", "excludeResourceRules", "namespaceSelector", "objectSelector", "matchPolicy")


def read_match_constraints(field: Field, *, stored: bool = False) -> Match:
    """Read a policy's constraints. With `stored` they pick stored objects, which have no operation."""
    if not field["resourceRules"].value:
        raise field.error("a matchConstraints with at least one resource rule is required")
    return read_match_resources(field, stored=stored)


def read_match_resources(field: Field, *, stored: bool = False) -> Match:
    """Read a binding's matchResources, in which no resourceRules means every resource."""
    field.only(*MATCH_FIELDS)
    parts: list[Match] = []
    if rules := [_read_rule(rule, stored) for rule in field["resourceRules"]]:
        parts.append(_any_of(rules))
    if excluded := [_read_rule(rule, stored) for rule in field["excludeResourceRules"]]:
        parts.append(Not(_any_of(excluded)))
    if field["matchPolicy"].choice(("Exact", "Equivalent")) == "Exact":
        parts.append(Unconverted())
    if (labels := read_selector(field["objectSelector"])).requirements:
        parts.append(Labels(labels, or_old=True))
    # Last, because it is the only part that needs a lookup.
    if (namespace_labels := read_selector(field["namespaceSelector"])).requirements:
        parts.append(NamespaceLabels(namespace_labels))
    return all_of(parts)


def all_of(parts: Iterable[Match]) -> Match:
    flat = [inner for part in parts for inner in (part.parts if isinstance(part, AllOf) else (part,))]
    return flat[0] if len(flat) == 1 else AllOf(tuple(flat))


def _any_of(parts: list[Match]) -> Match:
    return parts[0] if len(parts) == 1 else AnyOf(tuple(parts))


def _read_rule(rule: Field, stored: bool) -> Match:
    rule.only("apiGroups", "apiVersions", "resources", "operations", "resourceNames", "scope")
    groups, versions, resources = (
        rule[key].required().texts() for key in ("apiGroups", "apiVersions", "resources")
    )
    parts: list[Match] = [Resources(groups, versions, resources)]
    operations = tuple(item.required().choice((*OPERATIONS, "*")) for item in rule["operations"])
    if not stored:
        # An API server would refuse a rule with none, but Kyverno's command line takes it.
        parts.append(Operations(operations or ("CREATE", "UPDATE")))
    scope = rule["scope"].choice(("Cluster", "Namespaced", "*"), "*")
    if scope != "*":
        parts.append(Scoped(scope == "Namespaced"))
    if names := rule["resourceNames"].texts():
        parts.append(Names(names))
    return all_of(parts)
