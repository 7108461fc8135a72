"""The names by which work and generated objects refer to a rule and to its trigger."""

import re
from hashlib import sha256

from msgspec import Struct

from ostiary.kube.stored import Address
from ostiary.model.result import PolicyRef

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?", re.ASCII)


class RuleKey(Struct, frozen=True, gc=False, array_like=True):
    """A rule's name, in the form that the labels of generated objects hold."""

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


def label_value(text: str) -> str:
    """The text itself if a label can hold it; otherwise its start and a hash."""
    if _LABEL_VALUE.fullmatch(text):
        return text
    start = re.sub(r"[^\w.-]", "-", text, flags=re.ASCII)[:50].strip("-_.")
    return f"{start}-{sha256(text.encode()).hexdigest()[:12]}".lstrip("-")
