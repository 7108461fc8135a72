"""Compiles a native policy into one rule per binding."""

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import (
    REQUEST_NAMES,
    read_audit_annotations,
    read_conditions,
    read_variables,
)
from ostiary.dialects.admission.matching import all_of, read_match_constraints, read_match_resources
from ostiary.dialects.admission.metadata import is_scored, read_annotations, read_spec
from ostiary.dialects.admission.mutations import read_mutations, reinvokes
from ostiary.dialects.admission.params import read_params
from ostiary.dialects.admission.validations import fails_closed, read_actions, read_validations
from ostiary.dialects.units import NATIVE_GROUP, Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.effects import Mutate, Validate
from ostiary.ir.match import Match, Not, Resources
from ostiary.ir.policy import Policy, Rule, Triggers, Webhook
from ostiary.lang.cel.environment import KUBERNETES, PATCHES, Environment
from ostiary.model.errors import InputError
from ostiary.model.result import Action, Wording

_VALIDATING = "ValidatingAdmissionPolicy"
_SHARED_FIELDS = ("paramKind", "matchConstraints", "matchConditions", "variables", "failurePolicy")
_BINDING_FIELDS = ("policyName", "paramRef", "matchResources")
# As in Kubernetes, so that no policy can stop itself from being mended.
_THEMSELVES = Resources(
    (NATIVE_GROUP,),
    ("*",),
    tuple(
        f"{effect}admission{noun}{part}"
        for effect in ("validating", "mutating")
        for noun in ("policies", "policybindings")
        for part in ("", "/status")
    ),
)


def compile_unit(unit: Unit) -> Policy:
    document = unit.document
    spec = _policy_spec(document)
    unbound = _unbound_rule(spec)
    rules = tuple(_bind(unbound, spec, binding) for binding in unit.companions)
    warnings: tuple[str, ...] = ()
    if not rules:
        rules = (replace(unbound, for_each=read_params(spec["paramKind"], spec["paramRef"])),)
        warnings = (f"has no binding, so it is not enforced at admission; add a {document.kind}Binding",)
    annotations = read_annotations(document)
    return Policy(
        unit.ref,
        rules,
        Wording.BINDING,
        fails_closed(spec),
        Triggers(admission=bool(unit.companions)),
        Webhook(once=document.kind != _VALIDATING and not reinvokes(spec)),
        scored=is_scored(annotations),
        annotations=annotations,
        warnings=warnings,
        origin=document.origin(),
    )


def salvage(unit: Unit, error: InputError, compiles: bool) -> Policy | None:
    from ostiary.dialects.native.salvage import salvage_policy

    return salvage_policy(unit, error, compile_unit, compiles=compiles)


def _policy_spec(document: Document) -> Field:
    own = (
        ("validations", "auditAnnotations")
        if document.kind == _VALIDATING
        else ("mutations", "reinvocationPolicy")
    )
    return read_spec(document, (*_SHARED_FIELDS, *own))


def _match(spec: Field) -> Match:
    return all_of((read_match_constraints(spec["matchConstraints"]), Not(_THEMSELVES)))


def _unbound_rule(spec: Field) -> Rule:
    validating = spec.document.kind == _VALIDATING
    names = REQUEST_NAMES | {"params"} if spec["paramKind"] else REQUEST_NAMES
    libraries = KUBERNETES if validating else KUBERNETES + PATCHES
    variables, environment = read_variables(spec["variables"], Environment(names, libraries))
    conditions = read_conditions(
        spec["matchConditions"], environment, skip_on_error=not fails_closed(spec), quoted=True
    )
    annotations = read_audit_annotations(spec["auditAnnotations"], environment)
    effect: Validate | Mutate
    if validating:
        effect = Validate(read_validations(spec["validations"], environment), stop_at_first_failure=False)
        if not (effect.checks or annotations):
            raise spec["validations"].error("validations or auditAnnotations must contain at least one item")
    else:
        effect = Mutate(
            read_mutations(spec["mutations"], environment), reinvokes(spec), passes_unchanged=True
        )
    return Rule(
        "",
        _match(spec),
        effect,
        variables,
        conditions,
        audit_annotations=annotations,
        origin=spec.origin,
    )


def _bind(rule: Rule, policy: Field, document: Document) -> Rule:
    effect = rule.effect
    if isinstance(effect, Validate):
        binding = read_spec(document, (*_BINDING_FIELDS, "validationActions"))
        effect = replace(effect, actions=read_actions(binding["validationActions"]))
        if Action.DENY | Action.WARN in effect.actions:
            raise binding["validationActions"].error("must not contain both Deny and Warn; keep one")
    else:
        binding = read_spec(document, _BINDING_FIELDS)
    return replace(
        rule,
        name=document.name,
        match=all_of((rule.match, read_match_resources(binding["matchResources"]))),
        effect=effect,
        for_each=read_params(policy["paramKind"], binding["paramRef"]),
    )
