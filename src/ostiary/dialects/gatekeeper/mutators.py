"""Compiles Assign, AssignMetadata, ModifySet and AssignImage."""

import re

from ostiary.dialects.gatekeeper.locations import read_location
from ostiary.dialects.gatekeeper.matching import (
    MUTATOR_NOT_EXCLUDED,
    apply_to_warnings,
    check_name_length,
    read_apply_to,
    read_match,
    takes_source,
)
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.edits.assignments import (
    ImageParts,
    KeyedItems,
    Location,
    NewValue,
    ProviderValue,
    RequestField,
    SetAt,
    SetMembers,
)
from ostiary.ir.effects import Mutate
from ostiary.ir.expressions import Constant
from ostiary.ir.match import AllOf, Kind, Match
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.model.result import Wording
from ostiary.model.values import equal

_DOMAIN = re.compile(r"(?:\w[\w-]*\.[\w.-]*\w|localhost)(?::[0-9]+)?", re.ASCII)
_PATH = re.compile(r"[a-z0-9]++(?:(?:__|[._/]|-++)[a-z0-9]++)*+")
_ALGORITHM = r"[A-Za-z][A-Za-z0-9]*+"
_TAG = re.compile(rf":\w[\w.-]{{0,127}}|@{_ALGORITHM}(?:[-_+.]{_ALGORITHM})*+:[0-9A-Fa-f]{{32,}}", re.ASCII)


def compile_mutator(unit: Unit) -> Policy:
    """One that is only for generated objects has no rule: the constraints that judge those run it."""
    document = unit.document
    spec = Field.root(document)["spec"]
    edit = read_edit(document)
    effect = Mutate((edit,), reinvoke=True)
    rule = Rule("", read_mutator_match(spec), effect, conditions=(MUTATOR_NOT_EXCLUDED,), origin=spec.origin)
    takes_originals = takes_source(spec["match"], "Original")
    return Policy(
        unit.ref,
        (rule,) if takes_originals else (),
        Wording.CONSTRAINT,
        triggers=Triggers(admission=takes_originals, background=False),
        warnings=tuple(apply_to_warnings(spec["applyTo"])),
        origin=document.origin(),
    )


def read_edit(document: Document) -> SetAt:
    spec = Field.root(document).only("apiVersion", "kind", "metadata", "spec", "status")["spec"].required()
    check_name_length(document)
    of_metadata = document.kind == "AssignMetadata"
    spec.only("match", "location", "parameters", *(() if of_metadata else ("applyTo",)))
    location = read_location(spec["location"])
    if not of_metadata and location[0] == "metadata":
        raise spec["location"].error(f"{document.kind} cannot change metadata; use AssignMetadata")
    if len(location) > 1 and isinstance(location[-2], KeyedItems) and location[-2].key == location[-1]:
        raise spec["location"].error(
            "cannot change the key by which it selects an item; select by another field"
        )
    value = _READERS[document.kind](spec, location)
    must_exist = _read_path_tests(spec["parameters"]["pathTests"], location)
    if of_metadata:  # It never replaces a value.
        must_exist = {len(location) - 1: False}
    return SetAt(location, value, must_exist, spec["location"].origin)


def read_mutator_match(spec: Field) -> Match:
    kinds = Kind("*", "*", "*") if spec.document.kind == "AssignMetadata" else read_apply_to(spec["applyTo"])
    return AllOf((kinds, read_match(spec["match"])))


def _read_path_tests(field: Field, location: Location) -> dict[int, bool]:
    must_exist: dict[int, bool] = {}
    for item in field:
        path = read_location(item.only("subPath", "condition")["subPath"])
        if location[: len(path)] != path:
            raise item["subPath"].error("must be the start of the location")
        exists = item["condition"].required().choice(("MustExist", "MustNotExist")) == "MustExist"
        if must_exist.setdefault(len(path) - 1, exists) != exists:
            raise item["condition"].error("contradicts an earlier test of the same path; remove one")
        by_depth = [must_exist[depth] for depth in sorted(must_exist)]
        if by_depth != sorted(by_depth, reverse=True):
            raise item["condition"].error(
                "a path cannot exist below one that must not exist; remove one test"
            )
    return must_exist


def _read_assigned(field: Field) -> NewValue:
    field.required().only("value", "fromMetadata", "externalData")
    if sum(bool(field[key]) for key in ("value", "fromMetadata", "externalData")) != 1:
        raise field.error("must have either a value that is not null, or fromMetadata, or externalData")
    if field["externalData"]:
        return _read_external_data(field["externalData"])
    if field["value"]:
        return Constant(field["value"].value)
    part = field["fromMetadata"].only("field")["field"].required().choice(("name", "namespace"))
    return RequestField("name" if part == "name" else "namespace")


def _read_external_data(field: Field) -> ProviderValue:
    field.only("provider", "dataSource", "failurePolicy", "default")
    on_failure = field["failurePolicy"].choice(("Fail", "Ignore", "UseDefault"), "Fail")
    if on_failure == "UseDefault" and not field["default"].text():
        raise field["default"].error("must not be empty when failurePolicy is UseDefault")
    of_user = field["dataSource"].choice(("ValueAtLocation", "Username")) == "Username"
    return ProviderValue(field["provider"].required().text(), of_user, on_failure, field["default"].text())


def _assign(spec: Field, location: Location) -> NewValue:
    field = spec["parameters"].only("assign", "pathTests")["assign"]
    last = location[-1]
    if isinstance(last, KeyedItems):
        if last.value is None:
            raise spec["location"].error("cannot end in *; name one item, or a field of each")
        if not isinstance(field["value"].value, dict) or not equal(
            field["value"].value.get(last.key), last.value
        ):
            raise field["value"].error(
                f"must be an object whose {last.key} is {last.value}, as in the location"
            )
    return _read_assigned(field)


def _assign_metadata(spec: Field, location: Location) -> NewValue:
    if location[:-1] not in (("metadata", "labels"), ("metadata", "annotations")) or isinstance(
        location[-1], KeyedItems
    ):
        raise spec["location"].error("must be metadata.labels.<key> or metadata.annotations.<key>")
    field = spec["parameters"].only("assign")["assign"]
    assigned = _read_assigned(field)
    if field["value"] and not isinstance(field["value"].value, str):
        raise field["value"].error("must be a string; put it in quotes")
    if isinstance(assigned, ProviderValue) and not assigned.of_user:
        raise field["externalData"]["dataSource"].error("must be Username: AssignMetadata replaces no value")
    return assigned


def _modify_set(spec: Field, location: Location) -> NewValue:
    parameters = spec["parameters"].only("operation", "values", "pathTests")
    _ends_in_a_field(spec, location)
    prunes = parameters["operation"].choice(("merge", "prune")) == "prune"
    values = parameters["values"].only("fromList")["fromList"].required()
    return SetMembers(tuple(item.value for item in values), prunes)


def _assign_image(spec: Field, location: Location) -> NewValue:
    parameters = spec["parameters"].required().only("assignDomain", "assignPath", "assignTag", "pathTests")
    _ends_in_a_field(spec, location)
    domain, path, tag = (parameters[name].text() for name in ("assignDomain", "assignPath", "assignTag"))
    if not (domain or path or tag):
        raise parameters.error("needs assignDomain, assignPath or assignTag")
    if domain and not _DOMAIN.fullmatch(domain):
        raise parameters["assignDomain"].error("must be a registry's host, such as registry.example:5000")
    if path and (not _PATH.fullmatch(path) or (not domain and ImageParts.of(path).domain)):
        raise parameters["assignPath"].error("must be a repository in lower case, with no host or tag")
    if tag and not _TAG.fullmatch(tag):
        raise parameters["assignTag"].error(
            "must be either a tag that starts with : or a digest that starts with @"
        )
    return ImageParts(domain, path, tag)


def _ends_in_a_field(spec: Field, location: Location) -> None:
    if isinstance(location[-1], KeyedItems):
        raise spec["location"].error("must end in a field, not in an item of a list")


_READERS = {
    "Assign": _assign,
    "AssignMetadata": _assign_metadata,
    "ModifySet": _modify_set,
    "AssignImage": _assign_image,
}
