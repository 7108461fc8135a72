"""Reads `match` and `exclude`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.match import (
    NOTHING,
    AllOf,
    Annotations,
    AnyOf,
    Kind,
    Labels,
    Match,
    Names,
    NamespaceLabels,
    Namespaces,
    Not,
    Operations,
    Resources,
    Roles,
    Subjects,
)
from ostiary.model.request import OPERATIONS
from ostiary.model.wildcard import has_wildcard

USER_KEYS = ("subjects", "roles", "clusterRoles")

_VERSION = re.compile(r"v[0-9]+(?:(?:alpha|beta)[0-9]+)?|v?[0-9]*\*")
_NOBODY = Not(Subjects(("?*",), ("?*",)))
_NO_ROLES = Not(Roles(("?*",), ("?*",)))


def parse_kind(field: Field) -> Kind:
    """Read `[[group/]version/]Kind[/subresource]`."""
    *parts, last = field.required().text().split("/")
    parts += last.split(".")
    if len(parts) > 4 or not all(parts[1:]):
        raise field.error(f'"{field.value}" is not a kind; write Kind, version/Kind or group/version/Kind')
    if len(parts) == 2 and parts[0] == "*" and parts[1] == parts[1].lower():
        return Kind("*", "*", *parts)
    if len(parts) == 3 and (not _VERSION.fullmatch(parts[0]) or parts[2] != parts[2].lower()):
        return Kind(*parts)
    if len(parts) == 1 or (len(parts) == 2 and not _VERSION.fullmatch(parts[0])):
        return Kind("*", "*", *parts)
    return Kind(*parts) if len(parts) == 4 else Kind("*", *parts)


def filters_of(block: Field) -> Iterator[Field]:
    """Yield each part of a `match` or an `exclude` that may have `resources` and users."""
    yield from (block, *block["any"], *block["all"])


def kind_fields(block: Field) -> Iterator[Field]:
    for part in filters_of(block):
        yield from part["resources"]["kinds"]


def names_users(block: Field) -> bool:
    return any(part[key].value for part in filters_of(block) for key in USER_KEYS)


class _Reading(NamedTuple):
    """What a filter means by what it leaves unsaid."""

    operations: tuple[str, ...] = ()
    anyone_if_unknown: bool = False
    pods_include_debugging: bool = True


def read_match(rule: Field, operations: tuple[str, ...] = ()) -> Match:
    """Read both blocks. A filter of `match` that names no operations gets these."""
    included = _read_block(rule["match"].required(), _Reading(operations, anyone_if_unknown=True))
    excluded = read_block(rule["exclude"])
    return included if excluded == NOTHING else AllOf((included, Not(excluded)))


def read_block(block: Field) -> Match:
    """Read one block. An empty one matches nothing."""
    return _read_block(block, _Reading())


def read_exception_block(block: Field) -> Match:
    """An exception for Pods is none for the ephemeral containers that are added to them."""
    return _read_block(block, _Reading(pods_include_debugging=False))


def _read_block(block: Field, reading: _Reading) -> Match:
    block.only("any", "all", "resources", *USER_KEYS)
    bare = _read_filter(block, reading)
    if any(item["resources"]["operations"].value for item in block["all"]):
        reading = reading._replace(operations=())
    either, every = (
        tuple(_read_filter(item.only("resources", *USER_KEYS), reading) for item in block[key])
        for key in ("any", "all")
    )
    if bool(either) + bool(every) + (bare != NOTHING) > 1:
        raise block.error(
            "can have only one of any, all, and a filter of its own; move the rest into that one"
        )
    return AnyOf(either) if either else AllOf(every) if every else bare


def _read_filter(field: Field, reading: _Reading) -> Match:
    parts = list(_read_resources(field["resources"], reading))
    if users := tuple(_read_users(field)):
        # Offline there may be no user, and Kyverno then runs the rule.
        by_role = any(isinstance(each, Roles) for each in users)
        nobody = AllOf((_NOBODY, _NO_ROLES)) if by_role else _NOBODY
        parts.append(AnyOf((nobody, AllOf(users))) if reading.anyone_if_unknown else AllOf(users))
    if parts and reading.operations and not field["resources"]["operations"].value:
        parts.append(Operations(reading.operations))
    return AllOf(tuple(parts)) if parts else NOTHING


def _read_resources(field: Field, reading: _Reading) -> Iterator[Match]:
    field.only(
        "kinds", "name", "names", "namespaces", "annotations", "selector", "namespaceSelector", "operations"
    )
    if kinds := [parse_kind(item) for item in field["kinds"]]:
        # Ephemeral containers are added through a subresource, and must not escape the rules for Pods.
        debugging = [
            Kind(each.group, each.version, "Pod", "ephemeralcontainers")
            for each in kinds
            if (each.kind, each.subresource) == ("Pod", "") and reading.pods_include_debugging
        ]
        plurals = [
            Resources((each.group,), (each.version,), (f"{each.kind.lower()}/{each.subresource}",))
            for each in kinds
            if each.kind.endswith("s") and each.subresource  # as in `Pods/status`
        ]
        yield AnyOf((*kinds, *debugging, *plurals))
    if field["operations"].value:
        yield Operations(tuple(item.required().choice(OPERATIONS) for item in field["operations"]))
    if field["name"].text():
        yield Names((field["name"].text(),), wildcards=True)
    if field["names"].texts():
        yield Names(field["names"].texts(), wildcards=True)
    if field["namespaces"].texts():
        yield Namespaces(field["namespaces"].texts())
    if field["annotations"].mapping():
        yield Annotations(tuple(field["annotations"].text_map().items()))
    if field["selector"]:
        yield Labels(read_selector(field["selector"], wildcards=True))
    if field["namespaceSelector"]:
        yield read_namespace_selector(field["namespaceSelector"])
        # In Kyverno a Namespace is in no namespace; use `selector`.
        yield Not(Kind("", "*", "Namespace", "*"))


def read_namespace_selector(field: Field) -> Match:
    """A cluster-scoped object counts as being in a namespace with no labels."""
    selector = read_selector(field, wildcards=True)
    return NamespaceLabels(selector, if_cluster_scoped=selector.selects({}))


def _read_users(field: Field) -> Iterator[Match]:
    usernames, groups = [], []
    for item in field["subjects"]:
        item.only("kind", "name", "namespace", "apiGroup")
        kind, name = (
            item["kind"].required().choice(("User", "Group", "ServiceAccount")),
            item["name"].required().text(),
        )
        if kind == "Group":
            groups.append(name)
        else:
            account = kind == "ServiceAccount" and item["namespace"].required().text()
            usernames.append(f"system:serviceaccount:{account}:{name}" if account else name)
    if usernames or groups:
        yield Subjects(tuple(usernames), tuple(groups))
    if field["roles"].texts():
        yield Roles(roles=_exact(field["roles"]))
    if field["clusterRoles"].texts():
        yield Roles(cluster_roles=_exact(field["clusterRoles"]))


def _exact(names: Field) -> tuple[str, ...]:
    """Kyverno compares roles by their whole names, so one with a wildcard selects nobody."""
    return tuple(name for name in names.texts() if not has_wildcard(name))
