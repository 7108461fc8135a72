"""Gatekeeper's `match` and `applyTo`."""

from collections.abc import Iterator

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.bindings import Condition
from ostiary.ir.match import (
    AllOf,
    AnyOf,
    Kind,
    Labels,
    Match,
    Names,
    NamespaceLabels,
    Namespaces,
    Not,
    Operations,
    Scoped,
)
from ostiary.ir.replication import NotExcluded
from ostiary.model.request import OPERATIONS
from ostiary.model.result import Action
from ostiary.model.wildcard import has_wildcard

WRITES = ("CREATE", "UPDATE")
ACTIONS = {"deny": Action.DENY, "warn": Action.WARN, "dryrun": Action.AUDIT}

_MAX_NAME_LENGTH = 63

# The subresources that Gatekeeper's webhook receives, by the group and kind of the object that they carry.
_SUBRESOURCES = {
    ("", "Pod"): (Kind("", "*", "Pod", "ephemeralcontainers"), Kind("", "*", "Pod", "resize")),
    ("", "Service"): (Kind("", "*", "Service", "status"),),
    ("", "Binding"): (Kind("", "*", "Pod", "binding"),),
    ("policy", "Eviction"): (Kind("", "*", "Pod", "eviction"),),
    ("autoscaling", "Scale"): (
        *(Kind("apps", "*", kind, "scale") for kind in ("Deployment", "ReplicaSet", "StatefulSet")),
        Kind("", "*", "ReplicationController", "scale"),
    ),
}
_CONNECTIONS = {
    "PodExecOptions": Kind("", "*", "Pod", "exec"),
    "PodAttachOptions": Kind("", "*", "Pod", "attach"),
    "PodPortForwardOptions": Kind("", "*", "Pod", "portforward"),
    "PodProxyOptions": Kind("", "*", "Pod", "proxy"),
    "ServiceProxyOptions": Kind("", "*", "Service", "proxy"),
    "NodeProxyOptions": Kind("", "*", "Node", "proxy"),
}
_HAS_NO_NAMESPACE = AllOf((Scoped(False), Not(Kind("", "*", "Namespace"))))

_EXCLUSION = "namespace-not-excluded-by-config"
CONSTRAINT_NOT_EXCLUDED = Condition(_EXCLUSION, NotExcluded("webhook", "audit"))
# No audit runs a mutator.
MUTATOR_NOT_EXCLUDED = Condition(_EXCLUSION, NotExcluded("mutation-webhook", "mutation-webhook"))


def read_match(field: Field, operations: tuple[str, ...] = WRITES) -> Match:
    """Every part that is given must hold. The caller asks `takes_source` too."""
    field.only(
        "kinds",
        "scope",
        "namespaces",
        "excludedNamespaces",
        "labelSelector",
        "namespaceSelector",
        "name",
        "source",
    )
    takes_source(field, "Original")
    parts: list[Match] = [AnyOf(tuple(_kinds(field["kinds"], operations)))]
    if (scope := field["scope"].choice(("*", "Cluster", "Namespaced"), "*")) != "*":
        parts.append(Scoped(scope == "Namespaced"))
    if field["labelSelector"]:
        parts.append(Labels(read_selector(field["labelSelector"])))
    parts += namespace_parts(field)
    if name := field["name"].text():
        parts.append(Names((name,), wildcards=True))
    return AllOf(tuple(parts))


def namespace_parts(field: Field) -> Iterator[Match]:
    """They hold of an object that has no namespace."""
    if namespaces := field["namespaces"].texts():
        yield AnyOf((_HAS_NO_NAMESPACE, Namespaces(namespaces)))
    if excluded := field["excludedNamespaces"].texts():
        yield AnyOf((_HAS_NO_NAMESPACE, Not(Namespaces(excluded))))
    if field["namespaceSelector"]:
        yield NamespaceLabels(read_selector(field["namespaceSelector"]))


def takes_source(field: Field, source: str) -> bool:
    """Tell whether a match is about Original objects, or about Generated ones."""
    return field["source"].choice(("All", "Original", "Generated"), "All") in ("All", source)


def check_name_length(document: Document) -> None:
    if len(document.name) > _MAX_NAME_LENGTH:
        name = Field.root(document)["metadata"]["name"]
        raise name.error(f"is longer than {_MAX_NAME_LENGTH} characters; shorten it")


def read_apply_to(field: Field) -> Match:
    options: list[Match] = []
    for item in field.required():
        item.only("groups", "versions", "kinds", "operations")
        kinds = [
            Kind(group, version, kind)
            for group in item["groups"].required().texts()
            for version in item["versions"].required().texts()
            for kind in item["kinds"].required().texts()
            if not has_wildcard(group + version + kind)
        ]
        options.append(AllOf((AnyOf(tuple(kinds)), Operations(_mutated_on(item["operations"])))))
    return AnyOf(tuple(options))


def _mutated_on(field: Field) -> tuple[str, ...]:
    """Gatekeeper mutates on CREATE and UPDATE alone, and refuses any other operation."""
    listed = tuple(item.required().choice(("*", *WRITES)) for item in field)
    if len(set(listed)) < len(listed) or ("*" in listed and len(listed) > 1):
        raise field.error("names an operation twice, or beside *; list each once")
    return WRITES if listed in ((), ("*",)) else listed


def apply_to_warnings(field: Field) -> Iterator[str]:
    for item in field:
        for name in (*item["groups"], *item["versions"], *item["kinds"]):
            if has_wildcard(name.text()):
                yield f"{name.path} matches nothing, here or in Gatekeeper: it takes no wildcard; list each name"


def read_operations(field: Field) -> tuple[str, ...]:
    return tuple(item.required().choice(("*", *OPERATIONS)) for item in field) or WRITES


def _kinds(field: Field, operations: tuple[str, ...]) -> Iterator[Match]:
    pairs = [
        (group, kind)
        for item in field
        for group in item.only("apiGroups", "kinds")["apiGroups"].texts() or ("*",)
        for kind in item["kinds"].texts() or ("*",)
    ]
    for group, kind in pairs or [("*", "*")]:
        kinds = [Kind(group, "*", kind)]
        for (carried_group, carried_kind), subresources in _SUBRESOURCES.items():
            kinds += subresources if group in ("*", carried_group) and kind in ("*", carried_kind) else ()
        yield AllOf((AnyOf(tuple(kinds)), Operations(operations)))
        if group in ("", "*") and kind in _CONNECTIONS:
            yield AllOf((_CONNECTIONS[kind], Operations(("CONNECT",))))
