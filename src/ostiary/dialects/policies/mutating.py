"""MutatingPolicy, for requests and for objects that already exist."""

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import read_audit_annotations, read_conditions
from ostiary.dialects.admission.metadata import read_spec
from ostiary.dialects.admission.mutations import read_mutations, reinvokes
from ostiary.dialects.admission.validations import fails_closed
from ostiary.dialects.policies import targets
from ostiary.dialects.policies.autogen import read_autogen
from ostiary.dialects.policies.names import TRIGGER, read_names
from ostiary.dialects.policies.settings import COMMON_FIELDS, assemble, enabled, read_triggers
from ostiary.dialects.policies.syntax import reads_admission
from ostiary.dialects.policies.validating import read_match
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.edits.patches import KeepingVariables
from ostiary.ir.effects import Mutate, MutateExisting, Target
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.ir.targets import StoredTrigger
from ostiary.lang.cel.environment import PATCHES
from ostiary.model.result import Wording

_FIELDS = (
    *COMMON_FIELDS,
    *("mutations", "reinvocationPolicy", "failurePolicy", "autogen"),
    *("targetMatchConstraints", "targetMatchConditions"),
)
_SETTINGS = (
    "mode",
    "admission",
    "background",
    "mutateExisting",
    "skipBackgroundRequests",
    "useServerSideApply",
)


def compile_mutating(unit: Unit) -> Policy:
    spec = read_spec(unit.document, _FIELDS)
    evaluation = spec["evaluation"].only(*_SETTINGS)
    triggers = read_triggers(evaluation)
    existing = enabled(evaluation["mutateExisting"], False)
    _check_modes(spec, triggers, existing)
    rule = _request_rule(spec)
    has_targets = bool(spec["targetMatchConstraints"].value)
    on_requests = not has_targets and (triggers.admission or triggers.payload)
    autogen = read_autogen(spec, "mutatingAdmissionPolicy", applies=on_requests and not triggers.payload)
    rules = (rule, *autogen.rules(_request_rule)) if on_requests else ()
    if existing:
        rules += _existing_rules(spec, rule, triggers)
    policy = assemble(unit, spec, rules, triggers, Wording.MUTATION)
    webhook = replace(policy.webhook, once=not reinvokes(spec))
    return replace(policy, webhook=webhook, status=autogen.status(), warnings=autogen.warnings)


def _check_modes(spec: Field, triggers: Triggers, existing: bool) -> None:
    evaluation = spec["evaluation"]
    if existing and triggers.payload:
        raise evaluation["mutateExisting"].error("does not go with JSON mode, in which nothing is stored")
    if not (existing or triggers.admission or triggers.payload):
        raise evaluation.error("has both admission and mutateExisting disabled, so it never runs; enable one")
    for key in ("targetMatchConstraints", "targetMatchConditions"):
        if spec[key].value and not existing:
            raise spec[key].error(
                "would do nothing, with no existing objects to edit; set spec.evaluation.mutateExisting.enabled to true"
            )


def _request_rule(spec: Field) -> Rule:
    evaluation = spec["evaluation"]
    variables, environment = read_names(spec, PATCHES)
    mutations = read_mutations(
        spec["mutations"], environment, replace_atomic=evaluation["useServerSideApply"].flag()
    )
    # Policies rely on it: one mutation removes the volumes that a variable names, and the next their mounts.
    edits = (KeepingVariables(mutations, variables),) if variables and len(mutations) > 1 else mutations
    return Rule(
        "",
        read_match(spec),
        Mutate(edits, reinvokes(spec), passes_unchanged=True, pass_message="success"),
        variables,
        read_conditions(spec["matchConditions"], environment, skip_on_error=not fails_closed(spec)),
        properties=read_audit_annotations(spec["auditAnnotations"], environment),
        skip_background_requests=evaluation["skipBackgroundRequests"].flag(True),
        origin=spec.origin,
    )


def _existing_rules(spec: Field, rule: Rule, triggers: Triggers) -> tuple[Rule, ...]:
    """In the mutations and the variables that they read, `object` is the target; `request` stays the trigger's."""
    assert isinstance(rule.effect, Mutate)
    bindings, environment = read_names(spec, PATCHES)
    conditions = read_conditions(spec["targetMatchConditions"], environment)
    has_targets = bool(spec["targetMatchConstraints"].value)
    if has_targets:
        stored = targets.read_targets(spec["targetMatchConstraints"], environment)
    else:
        stored = targets.other_matches(spec["matchConstraints"])
    target = Target(stored if has_targets else StoredTrigger(), "object", bindings, conditions)
    effect = MutateExisting((target,), rule.effect.edits, True, targets.written(stored), "success")
    needs_admission = reads_admission((rule, target))
    own = replace(rule, effect=effect, bindings=(TRIGGER, *bindings), needs_admission=needs_admission)
    if has_targets or not triggers.admission:
        return (own,)
    # A request also refreshes every other match. That lists them all, so only a request does it: run for each
    # existing object, as the first rule is when the policy changes, it would take quadratic time.
    others = Target(stored, "object", bindings, rule.conditions + conditions)
    refresh = replace(effect, targets=(others,), on_policy_change=False)
    return own, replace(own, effect=refresh, needs_admission=True)
