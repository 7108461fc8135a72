"""Reads which stored objects a MutatingPolicy edits."""

from collections.abc import Iterator

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import read_expression
from ostiary.dialects.admission.matching import MATCH_FIELDS, read_match_resources
from ostiary.dialects.policies.syntax import fetched_objects
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.effects import Access
from ostiary.ir.targets import StoredObjects, StoredResource
from ostiary.lang.cel.environment import Environment


def read_targets(field: Field, environment: Environment) -> StoredObjects:
    """Read targetMatchConstraints. Its expression proposes the targets; without one, they are listed."""
    field.only("expression", *MATCH_FIELDS)
    constraints = _read_constraints(field)
    if not field["expression"].text():
        for rule in field["resourceRules"].required():
            for key in ("apiGroups", "apiVersions", "resources"):
                if any("*" in part != "*" for text in rule[key].texts() for part in text.split("/")):
                    raise rule[key].error("a wildcard must stand alone, as in * or */status")
        return constraints
    return replace(constraints, proposal=read_expression(field["expression"], environment))


def other_matches(field: Field) -> StoredObjects:
    """The objects that matchConstraints selects, but for the trigger. A wildcard stands for the trigger's own."""
    return replace(_read_constraints(field), beside_trigger=True)


def written(objects: StoredObjects) -> tuple[Access, ...]:
    """What the targets are, as far as the text tells. A subresource is what they are written through."""
    named = [Access(wanted.api_version, wanted.resource) for wanted in objects.included]
    return tuple(dict.fromkeys(named or fetched_objects(objects.proposal)))


def _read_constraints(field: Field) -> StoredObjects:
    rest = {key: value for key, value in field.mapping().items() if key != "expression"}
    read_match_resources(field.holding(rest), stored=True)
    return StoredObjects(
        tuple(_wanted(field["resourceRules"])),
        tuple(_wanted(field["excludeResourceRules"])),
        read_selector(field["objectSelector"]),
        read_selector(field["namespaceSelector"]),
        origin=field.origin,
    )


def _wanted(rules: Field) -> Iterator[StoredResource]:
    for rule in rules:
        for group in rule["apiGroups"].texts():
            for version in rule["apiVersions"].texts():
                for resource in rule["resources"].texts():
                    yield StoredResource(
                        group, version, resource, rule["resourceNames"].texts(), rule["scope"].text()
                    )
