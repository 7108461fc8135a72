"""What stops if Ostiary is down now, and could the cluster recover?"""

from collections.abc import AsyncIterator
from itertools import product

from ostiary.cluster.screen.probe import PROBE_WEBHOOK
from ostiary.model.values import JsonObject, dig
from ostiary.tools.doctor.finding import DoctorFinding, Level, Patient
from ostiary.tools.doctor.stops import stops_by_policy

# Cluster-scoped, so no namespace selector spares them; and a cluster that cannot write them cannot recover.
_VITAL = ("*", "nodes", "certificatesigningrequests", "tokenreviews", "subjectaccessreviews")


async def outage(patient: Patient) -> AsyncIterator[DoctorFinding]:
    webhooks = [each for each in await patient.webhooks() if each["name"] != PROBE_WEBHOOK]
    closed = [each for each in webhooks if each.get("failurePolicy") == "Fail"]
    on_resources = [each for each in closed if not each["name"].startswith("validate-policy.")]
    blocked: dict[str, set[str]] = {}
    for webhook in on_resources:
        some = "some " if _is_selective(webhook) else ""
        for rule in webhook.get("rules") or ():
            for resource, group in product(rule["resources"], rule["apiGroups"]):
                blocked.setdefault(f"{some}{resource}.{group}".rstrip("."), set()).update(rule["operations"])
    for name, operations in list(blocked.items()):
        if name.startswith("some ") and operations <= blocked.get(name.removeprefix("some "), set()):
            del blocked[name]
    listing = [f"{name} ({', '.join(sorted(operations))})" for name, operations in sorted(blocked.items())]
    listing += ["changes to policies"] if len(closed) > len(on_resources) else []
    yield DoctorFinding(
        Level.OK, f"with no replica up, the API server would refuse: {'; '.join(listing) or 'nothing'}"
    )
    for line in await stops_by_policy(patient) if on_resources else ():
        yield DoctorFinding(Level.OK, line)
    for webhook in on_resources:
        if exposed := {patient.installation.namespace, "kube-system"} - _spared(webhook):
            text = f"{webhook['name']} covers {' and '.join(sorted(exposed))}, so Pods there could not start"
            yield DoctorFinding(
                Level.FAIL, text, "the leader undoes edits; start a replica, or delete the configuration"
            )
        vital = {
            resource
            for rule in webhook.get("rules") or ()
            for resource in rule["resources"]
            if rule.get("scope") != "Namespaced" and resource.partition("/")[0] in _VITAL
        }
        if vital:
            text = f"{webhook['name']} covers {', '.join(sorted(vital))}, which a cluster may need to recover"
            yield DoctorFinding(
                Level.WARN, text, "narrow the policy that matches them, or set its failurePolicy to Ignore"
            )


def _is_selective(webhook: JsonObject) -> bool:
    """Whether it asks more of a request than to be outside the namespaces that every webhook spares."""
    namespaces = webhook.get("namespaceSelector") or {}
    narrowed = namespaces.get("matchLabels") or len(namespaces.get("matchExpressions") or ()) > 1
    return bool(narrowed or webhook.get("objectSelector") or webhook.get("matchConditions"))


def _spared(webhook: JsonObject) -> set[str]:
    return {
        name
        for each in dig(webhook, "namespaceSelector", "matchExpressions") or ()
        if (each["key"], each["operator"]) == ("kubernetes.io/metadata.name", "NotIn")
        for name in each["values"]
    }
