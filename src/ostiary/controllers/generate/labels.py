"""How a generated object says where it came from in Kyverno's labels. Anyone can write them, so they prove nothing."""

import re
from hashlib import sha256

from msgspec import Struct

from ostiary.kube.stored import Address, address_of, labels_of, uid_of
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject

PREFIX = "generate.kyverno.io/"
POLICY_NAME = PREFIX + "policy-name"
TRIGGER_UID = PREFIX + "trigger-uid"
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?", re.ASCII)


class RuleKey(Struct, frozen=True, gc=False, array_like=True):
    """A rule, as labels name it."""

    namespace: str
    policy: str
    rule: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.policy}/{self.rule}"


class Owner(Struct, frozen=True, gc=False):
    """A rule with one of its triggers: the unit of work, and what generated objects belong to."""

    rule: RuleKey
    trigger: Address

    def __str__(self) -> str:
        return f"{self.rule} for {self.trigger}"


def rule_key(policy: PolicyRef, rule: str) -> RuleKey:
    return RuleKey(policy.namespace, label_value(policy.name), label_value(rule))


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


def label_value(text: str) -> str:
    """The text itself if a label can hold it; otherwise its start and a hash."""
    if _LABEL_VALUE.fullmatch(text):
        return text
    start = re.sub(r"[^\w.-]", "-", text, flags=re.ASCII)[:50].strip("-_.")
    return f"{start}-{sha256(text.encode()).hexdigest()[:12]}".lstrip("-")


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
