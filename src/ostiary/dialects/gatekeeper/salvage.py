"""Stands in for a constraint or a mutator that does not compile."""

from collections.abc import Iterator

from msgspec.structs import replace

from ostiary.dialects.gatekeeper import constraints, mutators
from ostiary.dialects.gatekeeper.matching import (
    CONSTRAINT_NOT_EXCLUDED,
    MUTATOR_NOT_EXCLUDED,
    read_apply_to,
    read_match,
)
from ostiary.dialects.salvage import (
    as_list,
    as_object,
    attempt,
    is_readable,
    objects_with,
    readable_keys,
    reporting,
    texts_at,
)
from ostiary.dialects.units import CONSTRAINTS_GROUP, Unit
from ostiary.documents.fields import Field
from ostiary.ir.effects import Validate
from ostiary.ir.match import AllOf, AnyOf, Kind, Match
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.model.errors import InputError
from ostiary.model.result import Action, Wording
from ostiary.model.values import Json, JsonObject, dig


def salvage_policy(unit: Unit, error: InputError) -> Policy | None:
    document = unit.document
    spec, place = as_object(document.body.get("spec")), Field(document, "spec", None)
    is_constraint = document.group == CONSTRAINTS_GROUP
    if not (is_constraint or document.kind in mutators.KINDS):
        return None  # It matches no requests itself.
    core = {"match": _widened(place, spec.get("match"))}

    def having(fields: JsonObject) -> Unit:
        return replace(unit, document=replace(document, body=document.body | {"spec": core | fields}))

    if is_constraint:
        action = spec.get("enforcementAction")
        scoped = spec.get("scopedEnforcementActions") if action == "scoped" else None
        acting = having({"enforcementAction": action, "scopedEnforcementActions": scoped})
        match, actions = attempt(lambda: constraints.outline(acting), None) or constraints.outline(having({}))
        exemption = CONSTRAINT_NOT_EXCLUDED
    else:
        anything = document.kind == "AssignMetadata"
        kinds = Kind("*", "*", "*") if anything else AnyOf(tuple(_applied_to(place, spec.get("applyTo"))))
        match = AllOf((kinds, read_match(place.holding(core["match"]))))
        actions = Action.DENY
        exemption = MUTATOR_NOT_EXCLUDED
    rule = Rule("", match, Validate((), actions or Action.AUDIT), conditions=(exemption,))
    return Policy(
        unit.ref,
        (reporting(error, rule),),
        Wording.CONSTRAINT,
        not any(map(_ignores_errors, (each.body for each in unit.companions))),
        Triggers(admission=bool(actions), background=is_constraint),
    )


def _ignores_errors(template: Json) -> bool:
    """Only a template in CEL can ask for that."""
    targets = as_list(dig(template, "spec", "targets"))
    sources = (dig(code, "source") for target in targets for code in as_list(dig(target, "code")))
    return any(dig(source, "failurePolicy") == "Ignore" for source in sources)


def _widened(place: Field, block: Json) -> Json:
    if is_readable(read_match, place, block):
        return block
    kinds = [
        {"apiGroups": texts_at(("apiGroups",), each), "kinds": named}
        for each in objects_with(("kinds", "kind"), block)
        if (named := texts_at(("kinds", "kind"), each))
    ]
    return {"kinds": kinds} | readable_keys(read_match, place, block)


def _applied_to(place: Field, entries: Json) -> Iterator[Match]:
    for each in objects_with(("kinds", "kind"), entries):
        if is_readable(read_apply_to, place, [each]):
            yield read_apply_to(place.holding([each]))
        else:
            groups, kinds = texts_at(("groups",), each) or ["*"], texts_at(("kinds", "kind"), each)
            yield from (Kind(group, "*", kind) for group in groups for kind in kinds)
