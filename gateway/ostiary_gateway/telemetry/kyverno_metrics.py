"""Kyverno's admission and policy series under their own names, for existing dashboards and alerts."""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client.core import Metric

from ostiary.dialects.traits import METRIC_FAMILIES, metric_family_of
from ostiary.ir.summary import PolicySummary, RuleSummary
from ostiary.model.result import Action
from ostiary_gateway.telemetry.counts import UNEVALUATED, select
from ostiary_gateway.telemetry.families import counter, events, gauge, histogram
from ostiary_gateway.telemetry.monitor import MetricsReading
from ostiary_proto import series

_RESOURCE = ("resource_kind", "resource_request_operation")
_POLICY = ("policy_name", "policy_namespace", "policy_validation_mode", "policy_background_mode")
_CLASSIC = (*_POLICY, "policy_type")
_WEBHOOKS = {"validate": "ValidatingWebhookConfiguration", "mutate": "MutatingWebhookConfiguration"}
_RULE_TYPES = {
    "Mutate": "mutate",
    "MutateExisting": "mutate",
    "Generate": "generate",
    "VerifyImages": "imageVerify",
}
_CAUSE = "admission_request"


def kyverno_families(reading: MetricsReading) -> Iterator[Metric]:
    yield from _admissions(reading)
    yield from _results(reading)
    rules = [
        ((*_classic(policy), rule.name, _rule_type(rule), _flag(not policy.load_error)), 1.0)
        for policy in reading.policies
        for rule in policy.rules
    ]
    labels = (*_CLASSIC, "rule_name", "rule_type", "status_ready")
    yield gauge("kyverno_policy_rule_info_total", "The loaded rules.", labels, rules)
    changes = [((*_classic(policy), change), count) for policy, change, count in reading.changes]
    yield counter(
        "kyverno_policy_changes", "Changes to policies.", (*_CLASSIC, "policy_change_type"), changes
    )


def _admissions(reading: MetricsReading) -> Iterator[Metric]:
    rows = [
        (
            (kind, operation.lower(), _flag(outcome not in ("denied", *UNEVALUATED)), _WEBHOOKS[webhook], at),
            count,
        )
        for (webhook, kind, operation, outcome, at), count in select(reading.counts, "reviews").items()
    ]
    labels = (*_RESOURCE, "request_allowed", "request_webhook")
    yield counter("kyverno_admission_requests", "Admission requests.", labels, events(rows))
    yield histogram(
        "kyverno_admission_review_duration_seconds", "Latency of admission requests.", labels, rows
    )


def _results(reading: MetricsReading) -> Iterator[Metric]:
    policies = {(policy.ref.kind, policy.ref.key): policy for policy in reading.policies}
    rows: defaultdict[str, list[tuple[tuple[str, ...], float]]] = defaultdict(list)
    for labels, count in select(reading.counts, series.RULE_BY_KIND).items():
        policy_kind, key, name, result, kind, operation, at = labels
        policy = policies.get((policy_kind, key))
        rule = next((rule for rule in policy.rules if rule.name == name), None) if policy else None
        if policy is None or rule is None:
            continue
        about = (kind, operation.lower())
        if family := metric_family_of(policy.ref):
            values = tuple(_policy_labels(policy, family).values())
            rows[family].append(((*values, *about, _CAUSE, result, at), count))
        else:
            rows[""].append(((*_classic(policy), *about, name, _rule_type(rule), result, _CAUSE, at), count))
    names = (*_CLASSIC, *_RESOURCE, "rule_name", "rule_type", "rule_result", "rule_execution_cause")
    yield counter("kyverno_policy_results", "Results of rules.", names, events(rows[""]))
    yield histogram("kyverno_policy_execution_duration_seconds", "Latency of rules.", names, rows[""])
    for family in METRIC_FAMILIES.values():
        own, found = (*_policy_names(family), *_RESOURCE, "execution_cause", "result"), rows[family]
        yield counter(f"kyverno_{family}_policy_results", "Results of policies.", own, events(found))
        yield histogram(
            f"kyverno_{family}_policy_execution_duration_seconds", "Latency of policies.", own, found
        )


def _policy_names(family: str) -> tuple[str, ...]:
    return tuple(name for name in _POLICY if (family, name) != ("mutating", "policy_validation_mode"))


def _policy_labels(policy: PolicySummary, family: str) -> dict[str, str]:
    labels = dict(zip(_CLASSIC, _classic(policy), strict=True))
    return {name: labels[name] for name in _policy_names(family)}


def _classic(policy: PolicySummary) -> tuple[str, ...]:
    ref = policy.ref
    enforces = any(Action.DENY in rule.actions and rule.effect != "Mutate" for rule in policy.rules)
    mode, scope = "enforce" if enforces else "audit", "namespaced" if ref.namespace else "cluster"
    return ref.name, ref.namespace or "-", mode, _flag(policy.triggers.background), scope


def _rule_type(rule: RuleSummary) -> str:
    return _RULE_TYPES.get(rule.effect, "validate")


def _flag(value: bool) -> str:
    return "true" if value else "false"
