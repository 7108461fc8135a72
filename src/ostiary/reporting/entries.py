"""A result as a policy report shows it, in Kyverno's shape."""

from collections.abc import Iterable
from typing import TypeAlias

from msgspec import Struct

from ostiary.dialects.units import DIALECTS
from ostiary.ir.policy import Policy
from ostiary.model.result import PolicyRef, Result, Status
from ostiary.model.values import JsonObject

SCAN, ADMISSION = "background scan", "admission review"
CLASSIC, GATEKEEPER = "kyverno", "gatekeeper"
RESULTS = ("pass", "fail", "warn", "error", "skip")
VIOLATIONS = ("fail", "warn", "error")
SEVERITIES = ("info", "low", "medium", "high", "critical")

_ANNOTATIONS = "policies.kyverno.io/"
_LONGEST_MESSAGE = 4096
_TEXTS = ("policy", "rule", "source", "result", "message", "category", "severity")

# Whose result it is: the source, the policy and, where reports name rules, the rule.
Author: TypeAlias = tuple[str, str, str]


class Entry(Struct, frozen=True, order=True, weakref=True, cache_hash=True):
    """It names no object and no time, so the objects with the same result can share it."""

    policy: str
    rule: str
    source: str
    result: str
    message: str = ""
    category: str = ""
    severity: str = ""
    scored: bool = True
    properties: tuple[tuple[str, str], ...] = ()

    @property
    def author(self) -> Author:
        return self.source, self.policy, self.rule if self.source in (CLASSIC, GATEKEEPER) else ""

    def get(self, name: str) -> str:
        return next((text for key, text in self.properties if key == name), "")

    def as_json(self, now: float) -> JsonObject:
        return {name: text for name in _TEXTS if (text := getattr(self, name))} | {
            "scored": self.scored,
            "properties": dict(self.properties),
            "timestamp": {"seconds": int(now), "nanos": 0},
        }


def source_of(ref: PolicyRef) -> str:
    dialect, kind = DIALECTS[ref.group][0], ref.kind.removeprefix("Namespaced")
    return {"classic": CLASSIC, "policies": f"Kyverno{kind}", "native": kind}.get(dialect, dialect)


def author_of(ref: PolicyRef, rule: str) -> Author:
    """Constraints of different kinds may share a name, so the kind stands for their rule."""
    source = source_of(ref)
    return source, ref.key, rule if source == CLASSIC else ref.kind if source == GATEKEEPER else ""


def severity_of(policy: Policy) -> str:
    """The report APIs refuse any but their five severities."""
    written = policy.annotations.get(_ANNOTATIONS + "severity", "").lower()
    return written if written in SEVERITIES else ""


def category_of(policy: Policy) -> str:
    return policy.annotations.get(_ANNOTATIONS + "category", "")


def entry_of(policy: Policy, result: Result, process: str) -> Entry:
    source, key, rule = author_of(policy.ref, result.rule)
    properties = {"process": process, "exceptions": ",".join(ref.name for ref in result.exceptions)}
    if source.endswith("AdmissionPolicy"):
        properties["binding" if source.startswith("Validating") else "mapBinding"] = result.rule
    elif source == "KyvernoGeneratingPolicy":
        rule = policy.ref.name
    elif result.exceptions and not rule:
        rule = "exception"
    status = Status.WARN if result.status is Status.FAIL and not policy.scored else result.status
    message = result.message
    return Entry(
        key,
        rule,
        source,
        status.value,
        message if len(message) <= _LONGEST_MESSAGE else message[: _LONGEST_MESSAGE - 1] + "…",
        category_of(policy),
        severity_of(policy),
        policy.scored,
        tuple(sorted(pair for pair in (result.properties | properties).items() if pair[1])),
    )


def read_entry(stored: JsonObject) -> Entry:
    policy, rule, source, result, message, category, severity = (str(stored.get(key) or "") for key in _TEXTS)
    properties = tuple(sorted((key, str(text)) for key, text in (stored.get("properties") or {}).items()))
    scored = bool(stored.get("scored"))
    return Entry(policy, rule, source, result, message, category, severity, scored, properties)


def summary_of(entries: Iterable[Entry]) -> dict[str, int]:
    results = [entry.result for entry in entries]
    return {result: results.count(result) for result in RESULTS}
