"""Results as OpenReports documents: one for the cluster-wide policies, and one per namespaced policy."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.model.values import JsonObject, dig
from ostiary.reporting.entries import SCAN, entry_of
from ostiary.reporting.store import ReportSubject
from ostiary.tools.applying.verdicts import CountedVerdict, count


def reports_of(verdicts: Sequence[CountedVerdict], now: float) -> list[JsonObject]:
    groups: dict[tuple[str, str], list[CountedVerdict]] = {("", "merged"): []}
    for verdict in verdicts:
        policy = verdict.result.policy
        groups.setdefault((policy.namespace, policy.name if policy.namespace else "merged"), []).append(
            verdict
        )
    return [
        {
            "apiVersion": "openreports.io/v1alpha1",
            "kind": "Report" if namespace else "ClusterReport",
            "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
            "results": [_result(verdict, now) for verdict in group],
            "summary": count(group),
        }
        for (namespace, name), group in groups.items()
    ]


def _result(verdict: CountedVerdict, now: float) -> JsonObject:
    answer = verdict.answer
    own, uid = answer.subject.identity, dig(answer.subject.body, "metadata", "uid")
    subject = ReportSubject(own.api_version, own.kind, own.namespace, own.name, uid or "")
    entry = entry_of(answer.policy, replace(verdict.result, status=verdict.status), SCAN)
    return entry.as_json(now) | {"resources": [subject.reference()]}
