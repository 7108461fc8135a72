"""Results as OpenReports documents: one for the cluster-wide policies, and one per namespaced policy."""

from collections.abc import Sequence

from ostiary.model.values import JsonObject, dig
from ostiary.tools.applying.verdicts import Verdict, count

_ANNOTATIONS = "policies.kyverno.io/"


def reports_of(verdicts: Sequence[Verdict], now: float) -> list[JsonObject]:
    groups: dict[tuple[str, str], list[Verdict]] = {("", "merged"): []}
    for verdict in verdicts:
        policy = verdict.result.policy
        groups.setdefault((policy.namespace, policy.name if policy.namespace else "merged"), []).append(
            verdict
        )
    return [
        {
            "apiVersion": "openreports.io/v1alpha1",
            "kind": "Report" if namespace else "ClusterReport",
            "metadata": _present({"name": name, "namespace": namespace}),
            "results": [_result(verdict, now) for verdict in group],
            "summary": count(group),
        }
        for (namespace, name), group in groups.items()
    ]


def _result(verdict: Verdict, now: float) -> JsonObject:
    result, policy, subject = verdict.result, verdict.answer.policy, verdict.answer.subject
    own, dialect = subject.identity, verdict.answer.stage.dialect
    resource = {"apiVersion": own.api_version, "kind": own.kind, "name": own.name, "namespace": own.namespace}
    kind = policy.ref.kind.removeprefix("Namespaced")
    properties = {"process": "background scan", "exceptions": ",".join(ref.name for ref in result.exceptions)}
    if dialect == "native":
        properties["binding" if kind.startswith("Validating") else "mapBinding"] = result.rule
    return _present(
        {
            "policy": policy.ref.key,
            "rule": result.rule if dialect == "classic" else "",
            "result": str(verdict.status),
            "message": result.message,
            "category": policy.annotations.get(_ANNOTATIONS + "category"),
            "severity": policy.annotations.get(_ANNOTATIONS + "severity"),
            "scored": policy.scored,
            "source": {"classic": "kyverno", "policies": f"Kyverno{kind}", "native": kind}.get(
                dialect, dialect
            ),
            "resources": [_present(resource | {"uid": dig(subject.body, "metadata", "uid")})],
            "properties": _present(properties | result.properties),
            "timestamp": {"seconds": int(now), "nanos": 0},
        }
    )


def _present(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value not in (None, "")}
