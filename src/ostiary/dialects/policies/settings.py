"""The settings that every kind of Kyverno CEL policy spells in the same way."""

from ostiary.dialects.admission.metadata import is_scored, read_annotations
from ostiary.dialects.admission.validations import fails_closed
from ostiary.dialects.policies.names import with_grants
from ostiary.dialects.policies.syntax import calls_to
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.policy import Policy, Rule, Triggers, Webhook
from ostiary.model.errors import InputError
from ostiary.model.result import Wording

COMMON_FIELDS = (
    "matchConstraints",
    "matchConditions",
    "variables",
    "auditAnnotations",
    "evaluation",
    "webhookConfiguration",
)


def enabled(switch: Field, default: bool) -> bool:
    """Read `{enabled: true}`."""
    return switch.only("enabled")["enabled"].flag(default)


def is_payload_mode(mode: Field) -> bool:
    if mode.value in ("Envoy", "HTTP"):
        raise mode.error(f"the {mode.value} mode is not supported; the modes are Kubernetes and JSON")
    return mode.choice(("Kubernetes", "JSON")) == "JSON"


def read_triggers(evaluation: Field) -> Triggers:
    return Triggers(
        enabled(evaluation["admission"], True),
        enabled(evaluation["background"], True),
        payload=is_payload_mode(evaluation["mode"]),
    )


def assemble(
    unit: Unit, spec: Field, rules: tuple[Rule, ...], triggers: Triggers, wording: Wording
) -> Policy:
    """Make the policy for rules that have compiled."""
    for _, origin in calls_to(rules, "http") if unit.ref.namespace else ():
        raise InputError("http.* is not allowed in namespaced policies; use a cluster-wide policy", origin)
    annotations = read_annotations(unit.document)
    return Policy(
        unit.ref,
        tuple(map(with_grants, rules)),
        wording,
        fails_closed(spec),
        triggers,
        Webhook(_timeout(spec["webhookConfiguration"].only("timeoutSeconds")["timeoutSeconds"])),
        scored=is_scored(annotations),
        annotations=annotations,
        origin=unit.document.origin(),
    )


def _timeout(field: Field) -> int | None:
    if field and not 1 <= field.integer() <= 30:
        raise field.error("must be between 1 and 30 seconds")
    return field.integer() or None
