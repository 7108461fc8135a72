"""Stands in for a Kyverno CEL policy that does not compile."""

from collections.abc import Callable

from msgspec.structs import replace

from ostiary.dialects.admission.salvage import readable_actions, valid_checks, widened, with_spec
from ostiary.dialects.policies.settings import read_triggers
from ostiary.dialects.policies.validating import compile_validating
from ostiary.dialects.salvage import as_object, attempt, readable_keys, reporting
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.effects import Validate
from ostiary.ir.match import AllOf, Not, Operations
from ostiary.ir.policy import Policy, Rule
from ostiary.model.errors import InputError
from ostiary.model.result import Wording
from ostiary.model.values import JsonObject, dig


def salvage_policy(
    unit: Unit, error: InputError, compile_policy: Callable[[Unit], Policy] | None
) -> Policy | None:
    """Only a policy that could have refused a request stands in its way. With no compiler, no expression runs."""
    kind, spec = unit.document.kind.removeprefix("Namespaced"), as_object(unit.document.body.get("spec"))
    mutates = kind == "MutatingPolicy"
    if (
        not (mutates or kind.endswith("ValidatingPolicy"))
        or dig(spec, "evaluation", "mode") in ("JSON", "Envoy", "HTTP")
        or spec.get("targetMatchConstraints")
    ):
        return None
    policy = valid_checks(unit, error, compile_policy) if compile_policy and not mutates else None
    policy = policy or _bare(unit, spec, compiles=compile_policy is not None)
    if policy is None:
        return None
    rules = tuple(_reporting(error, rule) for rule in policy.rules)
    if not mutates:
        return replace(policy, rules=rules)
    rules = tuple(replace(rule, match=AllOf((rule.match, Not(Operations(("DELETE",)))))) for rule in rules)
    triggers = replace(policy.triggers, background=False)
    return replace(policy, rules=rules, wording=Wording.MUTATION, triggers=triggers)


def _reporting(error: InputError, rule: Rule) -> Rule:
    if isinstance(rule.effect, Validate):
        return reporting(error, rule)
    judging = reporting(error, replace(rule, effect=rule.effect.validate))  # type: ignore[union-attr]
    return replace(judging, effect=replace(rule.effect, validate=judging.effect))


def _bare(unit: Unit, spec: JsonObject, *, compiles: bool) -> Policy | None:
    """A ValidatingPolicy that passes all that this one is about, with as many of its settings as compile."""
    document, place = unit.document, Field(unit.document, "spec", spec)
    head = {
        "apiVersion": f"{document.group}/v1",
        "kind": document.kind,
        "metadata": {"name": document.name, "namespace": document.namespace},
    }
    unit = replace(unit, document=replace(document, body=head))
    switches = {key: dig(spec, "evaluation", key) for key in ("admission", "background")}
    core: JsonObject = {
        "matchConstraints": widened(place, spec.get("matchConstraints")),
        "validationActions": readable_actions(place, spec.get("validationActions")),
        "failurePolicy": "Ignore" if spec.get("failurePolicy") == "Ignore" else "Fail",
        "evaluation": readable_keys(read_triggers, place, switches),
        "validations": [{"expression": "true"}],
    }
    additions: list[JsonObject] = [
        {"autogen": {"podControllers": dig(spec, "autogen", "podControllers")}},
        {"webhookConfiguration": spec.get("webhookConfiguration")},
    ]
    if compiles:
        conditions = {"matchConditions": spec.get("matchConditions")}
        additions += [conditions, conditions | {"variables": spec.get("variables")}]
    policy = _compiled(unit, core)
    for addition in additions:
        if policy and (fuller := _compiled(unit, core | addition)):
            policy, core = fuller, core | addition
    return policy and replace(policy, status={}, warnings=())


def _compiled(unit: Unit, spec: JsonObject) -> Policy | None:
    return attempt(lambda: compile_validating(with_spec(unit, spec)), None)
