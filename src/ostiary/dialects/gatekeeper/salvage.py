"""Stands in for a constraint, a mutator or an ExpansionTemplate that does not compile."""

from msgspec.structs import replace

from ostiary.dialects.gatekeeper import constraints
from ostiary.dialects.gatekeeper.matching import (
    ACTIONS,
    CONSTRAINT_NOT_EXCLUDED,
    MUTATOR_NOT_EXCLUDED,
    takes_source,
)
from ostiary.dialects.gatekeeper.widening import widened_match, widened_reach
from ostiary.dialects.salvage import as_list, as_object, attempt, reporting
from ostiary.dialects.units import CONSTRAINTS_GROUP, EXPANSION_GROUP, MUTATIONS_GROUP, Unit
from ostiary.ir.effects import Validate
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.model.errors import InputError
from ostiary.model.result import Action, Wording
from ostiary.model.values import Json, JsonObject, dig


def salvage_policy(unit: Unit, error: InputError) -> Policy | None:
    document = unit.document
    if document.group == CONSTRAINTS_GROUP:
        return _for_constraint(unit, error)
    if document.group == EXPANSION_GROUP:
        actions = ACTIONS.get(str(dig(document.body, "spec", "enforcementAction")), Action.DENY)
        exemption = CONSTRAINT_NOT_EXCLUDED
    elif document.group == MUTATIONS_GROUP and takes_source(widened_match(document), "Original"):
        actions, exemption = Action.DENY, MUTATOR_NOT_EXCLUDED
    else:
        return None  # It matches no requests itself.
    rule = Rule("", widened_reach(document), Validate((), actions), conditions=(exemption,))
    return Policy(
        unit.ref, (reporting(error, rule),), Wording.CONSTRAINT, triggers=Triggers(background=False)
    )


def _for_constraint(unit: Unit, error: InputError) -> Policy:
    document = unit.document
    spec, core = as_object(document.body.get("spec")), {"match": widened_match(document).value}

    def having(fields: JsonObject) -> Unit:
        return replace(unit, document=replace(document, body=document.body | {"spec": core | fields}))

    action = spec.get("enforcementAction")
    scoped = spec.get("scopedEnforcementActions") if action == "scoped" else None
    acting = having({"enforcementAction": action, "scopedEnforcementActions": scoped})
    match, actions = attempt(lambda: constraints.outline(acting), None) or constraints.outline(having({}))
    rule = Rule("", match, Validate((), actions or Action.AUDIT), conditions=(CONSTRAINT_NOT_EXCLUDED,))
    rule = reporting(error, rule)
    return Policy(
        unit.ref,
        attempt(lambda: constraints.rules_by_source(having({}), rule), (rule,)),
        Wording.CONSTRAINT,
        not any(map(_ignores_errors, (each.body for each in unit.companions))),
        Triggers(admission=bool(actions)),
    )


def _ignores_errors(template: Json) -> bool:
    """Only a template in CEL can ask for that."""
    targets = as_list(dig(template, "spec", "targets"))
    sources = (dig(code, "source") for target in targets for code in as_list(dig(target, "code")))
    return any(dig(source, "failurePolicy") == "Ignore" for source in sources)
