"""What can be saved of a broken policy in Kubernetes' own shape, which Kyverno's CEL policies share."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from ostiary.dialects.admission.matching import read_match_resources
from ostiary.dialects.admission.validations import read_actions
from ostiary.dialects.salvage import as_list, as_object, is_readable, objects_with, readable_keys, texts_at
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.policy import Policy
from ostiary.model.errors import InputError
from ostiary.model.values import Json, JsonObject

_EXPRESSION = re.compile(r"spec\.(validations|variables|auditAnnotations)\[(\d+)\]")
_MOST_FAULTS = 8  # Each costs another compilation.
_RESOURCE_KEYS = ("resources", "resource")
_ANY_RESOURCE = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]}


def with_spec(unit: Unit, spec: JsonObject) -> Unit:
    return replace(unit, document=replace(unit.document, body=unit.document.body | {"spec": spec}))


def valid_checks(unit: Unit, error: InputError, compile_policy: Callable[[Unit], Policy]) -> Policy | None:
    """Compile a validating policy without its broken expressions. None if anything else is wrong."""
    spec = as_object(unit.document.body.get("spec"))
    for _ in range(_MOST_FAULTS):
        place = _EXPRESSION.match(error.origin.path)
        if place is None:
            return None
        key, index = place[1], int(place[2])
        # A validation keeps its place, since messages name the others by their index.
        filler = [{"expression": "true"}] if key == "validations" else []
        spec = spec | {key: [*spec[key][:index], *filler, *spec[key][index + 1 :]]}
        spec["validations"] = spec.get("validations") or [{"expression": "true"}]
        try:
            return compile_policy(with_spec(unit, spec))
        except InputError as another:
            error = another
    return None


def widened(place: Field, block: Json) -> JsonObject:
    """A MatchResources without what cannot be read. It lists only the resources that are named in it."""
    if is_readable(read_match_resources, place, block):
        return as_object(block)
    rules = [rule for each in objects_with(_RESOURCE_KEYS, block) if (rule := _widened_rule(place, each))]
    excluded = as_list(as_object(block).get("excludeResourceRules"))
    return readable_keys(read_match_resources, place, block) | {
        "resourceRules": rules,
        "excludeResourceRules": [rule for rule in excluded if is_readable(_read_rule, place, rule)],
    }


def readable_actions(place: Field, actions: Json) -> list[Json]:
    """An action that cannot be read may have been Deny."""
    return [each if is_readable(read_actions, place, [each]) else "Deny" for each in as_list(actions)]


def _widened_rule(place: Field, rule: JsonObject) -> JsonObject | None:
    if not (resources := texts_at(_RESOURCE_KEYS, rule)):
        return None
    kept = readable_keys(lambda one: _read_rule(one, _ANY_RESOURCE), place, rule)
    operations = {"operations": ["*"]} if "operations" in rule else {}
    return _ANY_RESOURCE | operations | kept | {"resources": resources}


def _read_rule(rule: Field, defaults: JsonObject | None = None) -> None:
    whole = (defaults or {}) | rule.mapping()
    read_match_resources(rule.holding({"resourceRules": [whole]}))
