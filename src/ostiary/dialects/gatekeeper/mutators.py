"""Compiles Assign, AssignMetadata, ModifySet and AssignImage."""

import re
from collections.abc import Callable
from typing import TypeAlias

from ostiary.backends.python.compiled import CompiledEdit as Step
from ostiary.dialects.gatekeeper.locations import ABSENT, Editor, Item, Location, read_location
from ostiary.dialects.gatekeeper.matching import (
    apply_to_warnings,
    is_for_expansion,
    read_apply_to,
    read_match,
)
from ostiary.dialects.gatekeeper.settings import not_excluded
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.effects import Mutate
from ostiary.ir.match import AllOf, Kind, Match
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.request import Request
from ostiary.model.result import Wording
from ostiary.model.values import Json, describe_type, equal

# From the request and the value at the location to the new value.
_Change: TypeAlias = Callable[[Request, Json], Json]

_MAX_NAME_LENGTH = 63
_DOMAIN = re.compile(r"(?:\w[\w-]*\.[\w.-]*\w|localhost)(?::[0-9]+)?", re.ASCII)
_PATH = re.compile(r"[a-z0-9]++(?:(?:__|[._/]|-++)[a-z0-9]++)*+")
_ALGORITHM = r"[A-Za-z][A-Za-z0-9]*+"
_TAG = re.compile(rf":\w[\w.-]{{0,127}}|@{_ALGORITHM}(?:[-_+.]{_ALGORITHM})*+:[0-9A-Fa-f]{{32,}}", re.ASCII)
_IMAGE = re.compile(r"(?:((?:localhost|[^/]*[.:][^/]*))/)?([^:@]*)(.*)", re.DOTALL)


def compile_mutator(unit: Unit) -> Policy:
    document = unit.document
    spec = Field.root(document).only("apiVersion", "kind", "metadata", "spec", "status")["spec"].required()
    if len(document.name) > _MAX_NAME_LENGTH:
        raise Field.root(document)["metadata"]["name"].error(
            f"is longer than {_MAX_NAME_LENGTH} characters; shorten it"
        )
    of_metadata = document.kind == "AssignMetadata"
    spec.only("match", "location", "parameters", *(() if of_metadata else ("applyTo",)))
    location = read_location(spec["location"])
    if not of_metadata and location[0] == "metadata":
        raise spec["location"].error(f"{document.kind} cannot change metadata; use AssignMetadata")
    if len(location) > 1 and isinstance(location[-2], Item) and location[-2].key == location[-1]:
        raise spec["location"].error(
            "cannot change the key by which it selects an item; select by another field"
        )
    change = _READERS[document.kind](spec, location)
    must_exist = _read_path_tests(spec["parameters"]["pathTests"], location)

    def apply(scope: Scope, subject: Json) -> Json:
        request = scope.context.request
        edited = Editor(location, must_exist, lambda current: change(request, current)).edit(subject)
        return subject if edited is ABSENT else edited

    effect = Mutate((Step(apply, spec["location"].text(), spec["location"].origin),), reinvoke=True)
    exemption = not_excluded("mutation-webhook", "mutation-webhook")  # No audit runs a mutator.
    rule = Rule("", _match(spec), effect, conditions=(exemption,), origin=spec.origin)
    warnings = list(apply_to_warnings(spec["applyTo"]))
    if is_for_expansion(spec["match"]):
        warnings.append("spec.match.source is Generated, and nothing is expanded, so it matches nothing")
    return Policy(
        unit.ref,
        (rule,),
        Wording.CONSTRAINT,
        triggers=Triggers(background=False),
        warnings=tuple(warnings),
        origin=document.origin(),
    )


def _match(spec: Field) -> Match:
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


def _read_assigned(field: Field) -> _Change:
    field.required().only("value", "fromMetadata", "externalData")
    if field["externalData"]:
        raise field["externalData"].error("external data is not supported; assign a value")
    if bool(field["value"]) == bool(field["fromMetadata"]):
        raise field.error("must have either a value that is not null, or fromMetadata")
    if field["value"]:
        value = field["value"].value
        return lambda _request, _current: value
    if field["fromMetadata"].only("field")["field"].required().choice(("name", "namespace")) == "name":
        return lambda request, _: request.name
    return lambda request, _: request.namespace if request.route.namespaced else ""


def _assign(spec: Field, location: Location) -> _Change:
    field = spec["parameters"].only("assign", "pathTests")["assign"]
    last = location[-1]
    if isinstance(last, Item):
        if last.value is None:
            raise spec["location"].error("cannot end in *; name one item, or a field of each")
        if not isinstance(field["value"].value, dict) or not equal(
            field["value"].value.get(last.key), last.value
        ):
            raise field["value"].error(
                f"must be an object whose {last.key} is {last.value}, as in the location"
            )
    return _read_assigned(field)


def _assign_metadata(spec: Field, location: Location) -> _Change:
    if location[:-1] not in (("metadata", "labels"), ("metadata", "annotations")) or isinstance(
        location[-1], Item
    ):
        raise spec["location"].error("must be metadata.labels.<key> or metadata.annotations.<key>")
    field = spec["parameters"].only("assign")["assign"]
    assigned = _read_assigned(field)
    if field["value"] and not isinstance(field["value"].value, str):
        raise field["value"].error("must be a string; put it in quotes")
    return lambda request, current: assigned(request, current) if current is ABSENT else ABSENT


def _modify_set(spec: Field, location: Location) -> _Change:
    parameters = spec["parameters"].only("operation", "values", "pathTests")
    _ends_in_a_field(spec, location)
    prunes = parameters["operation"].choice(("merge", "prune")) == "prune"
    values = [item.value for item in parameters["values"].only("fromList")["fromList"].required()]

    def change(_: Request, current: Json) -> Json:
        items = [] if current is ABSENT or current is None else current
        if not isinstance(items, list):
            raise EvalError(f"the location holds {describe_type(items)}, not a list")
        if prunes:
            return (
                [item for item in items if not any(equal(item, value) for value in values)]
                if items
                else ABSENT
            )
        for value in values:
            items = items if any(equal(item, value) for item in items) else [*items, value]
        return items

    return change


def _assign_image(spec: Field, location: Location) -> _Change:
    parameters = spec["parameters"].required().only("assignDomain", "assignPath", "assignTag", "pathTests")
    _ends_in_a_field(spec, location)
    domain, path, tag = (parameters[name].text() for name in ("assignDomain", "assignPath", "assignTag"))
    if not (domain or path or tag):
        raise parameters.error("needs assignDomain, assignPath or assignTag")
    if domain and not _DOMAIN.fullmatch(domain):
        raise parameters["assignDomain"].error("must be a registry's host, such as registry.example:5000")
    if path and (not _PATH.fullmatch(path) or (not domain and _split_image(path)[0])):
        raise parameters["assignPath"].error("must be a repository in lower case, with no host or tag")
    if tag and not _TAG.fullmatch(tag):
        raise parameters["assignTag"].error(
            "must be either a tag that starts with : or a digest that starts with @"
        )

    def change(_: Request, current: Json) -> str:
        if current is not ABSENT and not isinstance(current, str):
            raise EvalError(f"the location holds {describe_type(current)}, not an image")
        old_domain, old_path, old_tag = _split_image("" if current is ABSENT else current)
        return f"{domain or old_domain}/".lstrip("/") + (path or old_path) + (tag or old_tag)

    return change


def _split_image(image: str) -> tuple[str, ...]:
    found = _IMAGE.fullmatch(image)
    return found.groups(default="") if found else ("", image, "")


def _ends_in_a_field(spec: Field, location: Location) -> None:
    if isinstance(location[-1], Item):
        raise spec["location"].error("must end in a field, not in an item of a list")


_READERS = {
    "Assign": _assign,
    "AssignMetadata": _assign_metadata,
    "ModifySet": _modify_set,
    "AssignImage": _assign_image,
}
KINDS = tuple(_READERS)
