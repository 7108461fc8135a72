"""ValidatingPolicy."""

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import read_audit_annotations, read_conditions
from ostiary.dialects.admission.matching import read_match_constraints, read_match_resources
from ostiary.dialects.admission.metadata import read_spec
from ostiary.dialects.admission.validations import fails_closed, read_actions, read_validations
from ostiary.dialects.policies.autogen import read_autogen
from ostiary.dialects.policies.names import read_names
from ostiary.dialects.policies.settings import COMMON_FIELDS, assemble, is_payload_mode, read_triggers
from ostiary.dialects.policies.webhook_conditions import with_conditions
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.effects import Validate
from ostiary.ir.match import EVERYTHING, Match
from ostiary.ir.policy import Policy, Rule
from ostiary.model.result import Wording

_FIELDS = (*COMMON_FIELDS, "validations", "validationActions", "failurePolicy", "autogen")


def compile_validating(unit: Unit) -> Policy:
    spec = read_spec(unit.document, _FIELDS)
    triggers = read_triggers(spec["evaluation"].only("mode", "admission", "background"))
    rule = _rule(spec)
    autogen = read_autogen(spec, "validatingAdmissionPolicy", applies=not triggers.payload)
    policy = assemble(unit, spec, (rule, *autogen.rules(_rule)), triggers, Wording.POLICY)
    warnings = autogen.warnings
    if triggers.payload and spec["matchConstraints"].value:
        warnings += ("spec.matchConstraints: has no effect in JSON mode; pick payloads with matchConditions",)
    webhook = with_conditions(policy.webhook, spec, autogen)
    return replace(policy, webhook=webhook, status=autogen.status(), warnings=warnings)


def read_match(spec: Field) -> Match:
    """In JSON mode every payload matches, though a cluster still wants matchConstraints written."""
    if is_payload_mode(spec["evaluation"]["mode"]):
        read_match_resources(spec["matchConstraints"], stored=True)
        return EVERYTHING
    return read_match_constraints(spec["matchConstraints"])


def _rule(spec: Field) -> Rule:
    bindings, environment = read_names(spec)
    checks = read_validations(spec["validations"], environment, kubernetes=False)
    annotations = read_audit_annotations(spec["auditAnnotations"], environment)
    if not (checks or annotations):
        raise spec["validations"].error("validations or auditAnnotations must contain at least one item")
    return Rule(
        "",
        read_match(spec),
        Validate(checks, read_actions(spec["validationActions"]), pass_message="success"),
        bindings,
        read_conditions(spec["matchConditions"], environment, skip_on_error=not fails_closed(spec)),
        audit_annotations=annotations,
        properties=annotations,
        origin=spec.origin,
    )
