"""Reads a ClusterPolicy or a Policy: its settings, its rules, and those derived for pod controllers."""

from collections.abc import Iterator

from msgspec.structs import replace

from ostiary.dialects.admission.metadata import is_scored
from ostiary.dialects.classic import autogen
from ostiary.dialects.classic.references import note_other_references, resolve_references
from ostiary.dialects.classic.rules import EFFECTS, read_rule
from ostiary.dialects.classic.validate import read_action
from ostiary.documents.fields import Field
from ostiary.ir.policy import Policy, Rule, Triggers, Webhook
from ostiary.model.result import PolicyRef, Wording
from ostiary.model.values import JsonObject

_SPEC_KEYS = (
    "rules",
    "admission",
    "background",
    "applyRules",
    "emitWarning",
    "failurePolicy",
    "validationFailureAction",
    "validationFailureActionOverrides",
    "generateExisting",
    "generateExistingOnPolicyUpdate",
    "mutateExistingOnPolicyUpdate",
    "useServerSideApply",
    "schemaValidation",  # Kyverno keeps the field, and has dropped what it did.
    "webhookConfiguration",
    "webhookTimeoutSeconds",
)
_MAX_TIMEOUT_SECONDS = 30


def read_policy(ref: PolicyRef, root: Field) -> Policy:
    spec = root["spec"].required().only(*_SPEC_KEYS)
    if spec["generateExistingOnPolicyUpdate"]:
        raise spec["generateExistingOnPolicyUpdate"].error("is deprecated; use generateExisting instead")
    read_action(spec, spec["validationFailureAction"])
    _refuse_repeated_names(spec["rules"].required())
    resolved = [resolve_references(rule) for rule in spec["rules"]]
    rules = [read_rule(spec, rule) for rule in resolved]
    controllers = autogen.controllers_for(root)
    derived: list[JsonObject] = []
    notes = list(note_other_references(spec["rules"]))
    for written, rule in zip(spec["rules"], resolved, strict=True):
        bodies = list(autogen.derived_rules(rule, controllers))
        rules += [read_derived(spec, rule, body) for body in bodies]
        derived += bodies if rule.value == written.value else autogen.derived_rules(written, controllers)
        if rule["validate"]["assert"].value:
            from ostiary.dialects.classic.assertions import note_differences

            notes += note_differences(rule, bool(bodies))
    annotations = root["metadata"]["annotations"].mapping()
    policy = Policy(
        ref,
        tuple(rules),
        Wording.RULES,
        fails_closed(spec),
        Triggers(spec["admission"].flag(True), spec["background"].flag(True)),
        first_rule_only=spec["applyRules"].choice(("All", "One")) == "One",
        scored=is_scored(annotations),
        annotations={key: str(value) for key, value in annotations.items()},
        status={
            "autogen": {"rules": [autogen.as_stored(body) for body in derived]} if derived else {},
            "rulecount": {key.lower(): sum(bool(rule[key].value) for rule in resolved) for key in EFFECTS},
        },
        warnings=tuple(each for rule in resolved for each in _warnings(rule)),
        origin=root.origin,
        notes=tuple(notes),
    )
    return under_webhook(policy, spec)


def _warnings(rule: Field) -> Iterator[str]:
    for place in (rule["generate"], *rule["generate"]["foreach"]):
        if (uid := place["uid"]).text():
            yield f"{uid.path}: has no effect, since the API server gives each object its uid; remove it"
    if (dry_run := rule["validate"]["manifests"]["dryRun"]["enable"]).flag():
        yield (
            f"{dry_run.path}: the API server's defaults are allowed for with no dry run; "
            "list what webhooks and a CRD's defaults add in ignoreFields"
        )
    for entry in rule["verifyImages"]:
        if entry["type"].text() == "Notary" and not entry["attestors"].value:
            yield from (
                f"{each.path}: has no attestors, so anyone who can push may attach one that passes; add them"
                for each in entry["attestations"]
                if not each["attestors"].value
            )


def under_webhook(policy: Policy, spec: Field) -> Policy:
    """Add what `webhookConfiguration` asks for."""
    policy = replace(policy, webhook=_read_webhook(spec))
    if not (conditions := spec["webhookConfiguration"]["matchConditions"]).value:
        return policy
    from ostiary.dialects.classic.webhook_conditions import with_webhook_conditions

    rules, left_out = with_webhook_conditions(policy.rules, conditions, policy.fail_closed)
    return replace(policy, rules=tuple(rules), warnings=(*policy.warnings, *left_out))


def fails_closed(spec: Field) -> bool:
    written = spec["webhookConfiguration"]["failurePolicy"] or spec["failurePolicy"]
    return written.choice(("Fail", "Ignore"), "Fail") == "Fail"


def _refuse_repeated_names(rules: Field) -> None:
    seen = set()
    for name in (rule["name"].required() for rule in rules):
        if name.text() in seen:
            raise name.error(f'Duplicate rule name: "{name.value}"; rename one')
        seen.add(name.text())


def read_derived(spec: Field, rule: Field, body: JsonObject) -> Rule:
    return replace(read_rule(spec, rule.holding(body)), generated_from=rule["name"].text())


def _read_webhook(spec: Field) -> Webhook:
    settings = spec["webhookConfiguration"].only("failurePolicy", "timeoutSeconds", "matchConditions")
    timeout = settings["timeoutSeconds"] or spec["webhookTimeoutSeconds"]
    if not 1 <= timeout.integer(1) <= _MAX_TIMEOUT_SECONDS:
        raise timeout.error(f"the timeout value must be between 1 and {_MAX_TIMEOUT_SECONDS} seconds")
    conditions = tuple(
        (item.only("name", "expression")["name"].required().text(), item["expression"].required().text())
        for item in settings["matchConditions"]
    )
    return Webhook(timeout.value, conditions)
