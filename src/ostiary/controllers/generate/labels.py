"""Kyverno's labels for generated objects. Anyone can write them, so they prove nothing."""

from ostiary.controllers.rules.keys import RuleKey, label_value
from ostiary.kube.stored import address_of, labels_of, uid_of
from ostiary.model.values import JsonObject

PREFIX = "generate.kyverno.io/"
POLICY_NAME = PREFIX + "policy-name"
TRIGGER_UID = PREFIX + "trigger-uid"


def labelled_rule(body: JsonObject) -> RuleKey | None:
    labels = labels_of(body)
    if POLICY_NAME not in labels:
        return None
    namespace, rule = labels.get(PREFIX + "policy-namespace", ""), labels.get(PREFIX + "rule-name", "")
    return RuleKey(namespace, labels[POLICY_NAME], rule)


def origin_labels(rule: RuleKey, trigger: JsonObject, source: JsonObject | None) -> dict[str, str]:
    labels = {"policy-name": rule.policy, "policy-namespace": rule.namespace, "rule-name": rule.rule}
    # A GeneratingPolicy has no rule names, and only it labels objects with names.
    labels |= _describe("trigger", trigger, named=not rule.rule)
    if source is not None:
        labels |= _describe("source", source, named=not rule.rule)
    return {"app.kubernetes.io/managed-by": "kyverno"} | {PREFIX + key: text for key, text in labels.items()}


def _describe(role: str, body: JsonObject, named: bool) -> dict[str, str]:
    address = address_of(body)
    parts = {
        "group": address.group,
        "version": body["apiVersion"].rpartition("/")[2],
        "kind": address.kind,
        "namespace": address.namespace,
        "uid": uid_of(body),
    }
    if named:
        parts["name"] = address.name
    return {f"{role}-{key}": label_value(text) for key, text in parts.items()}
