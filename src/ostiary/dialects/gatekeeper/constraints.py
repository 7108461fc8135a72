"""Compiles a constraint: its template's code, with its own match, parameters and actions."""

from msgspec.structs import replace

from ostiary.dialects.gatekeeper.implied_rules import implied_rules
from ostiary.dialects.gatekeeper.matching import ACTIONS, CONSTRAINT_NOT_EXCLUDED, read_match, takes_source
from ostiary.dialects.gatekeeper.parameters import conform
from ostiary.dialects.gatekeeper.templates import ConstraintTemplate
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.match import Match, NewOrOld
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.model.result import Action, Wording

WEBHOOK, AUDIT, GATOR = "validation.gatekeeper.sh", "audit.gatekeeper.sh", "gator.gatekeeper.sh"
_GENERATED_POLICY = "vap.k8s.io"


def compile_constraint(unit: Unit) -> Policy:
    document = unit.document
    root = Field.root(document).only("apiVersion", "kind", "metadata", "spec", "status")
    spec = root["spec"].only("match", "parameters", "enforcementAction", "scopedEnforcementActions")
    if not unit.companions:
        raise root["kind"].error(f"no ConstraintTemplate defines {document.kind}; load the template too")
    template = ConstraintTemplate(unit.companions[0])
    warnings: list[str] = []
    parameters = conform(spec["parameters"], template.schema, warnings, template.is_legacy)
    rule = template.rule(document.body, parameters)
    actions = _admission_actions(document)
    rule = replace(
        rule,
        match=NewOrOld(read_match(spec["match"], template.operations)),
        effect=replace(rule.effect, actions=actions or Action.AUDIT),
        conditions=(CONSTRAINT_NOT_EXCLUDED, *rule.conditions),
        origin=spec.origin,
    )
    rules = rules_by_source(unit, rule)
    if not rules:
        warnings.append("spec.match.source is Generated, and no ExpansionTemplate generates its kinds")
    return Policy(
        unit.ref,
        rules,
        Wording.CONSTRAINT,
        template.fail_closed,
        Triggers(admission=bool(actions), background=bool(actions_at(document, AUDIT))),
        annotations=root["metadata"]["annotations"].text_map(),
        warnings=tuple(warnings),
        origin=document.origin(),
    )


def rules_by_source(unit: Unit, rule: Rule) -> tuple[Rule, ...]:
    """The rule itself, for original objects, and those for the workloads that generate such objects."""
    takes_originals = takes_source(Field.root(unit.document)["spec"]["match"], "Original")
    return ((rule,) if takes_originals else ()) + implied_rules(unit, rule)


def outline(unit: Unit) -> tuple[Match, Action]:
    """What a constraint is about and how strict it is, read without compiling its template."""
    match = read_match(Field.root(unit.document)["spec"]["match"])
    return NewOrOld(match), _admission_actions(unit.document)


def actions_at(constraint: Document, point: str) -> list[str]:
    """The enforcement actions that a constraint takes at one enforcement point."""
    spec = Field.root(constraint)["spec"]
    action = spec["enforcementAction"].choice((*ACTIONS, "scoped"), "deny")
    scoped = spec["scopedEnforcementActions"]
    if action != "scoped":
        if scoped.value:
            raise scoped.error("counts only with `enforcementAction: scoped`; set that, or remove this")
        return [action]
    actions = []
    for item in scoped.required():
        action = item.only("action", "enforcementPoints")["action"].required().choice(ACTIONS)
        known = ("*", WEBHOOK, AUDIT, GATOR, _GENERATED_POLICY)
        names = {
            each.only("name")["name"].required().choice(known)
            for each in item["enforcementPoints"].required()
        }
        actions += [action] if names & {"*", point} else []
    return actions


def _admission_actions(constraint: Document) -> Action:
    """Ostiary generates no native policy, so the webhook does what one would have done."""
    actions = Action.NONE
    for action in actions_at(constraint, WEBHOOK) + actions_at(constraint, _GENERATED_POLICY):
        actions |= ACTIONS[action]
    return actions
