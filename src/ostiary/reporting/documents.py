"""Reports as objects in the cluster, in either API group."""

from msgspec import Struct

from ostiary.kube.client import Client
from ostiary.model.kinds import ApiResource, guess_plural
from ostiary.model.values import JsonObject, dig
from ostiary.reporting.entries import read_entry, summary_of
from ostiary.reporting.store import Record, Store, referred_to

# Kyverno's label: tools select by it, and the reports that Kyverno left are taken over.
_LABELS = {"app.kubernetes.io/managed-by": "kyverno"}
SELECTOR = ",".join(f"{key}={value}" for key, value in _LABELS.items())
_FORMAT = "ostiary.io/format"


class ReportApi(Struct, frozen=True):
    group: str
    version: str
    kind: str

    def resource(self, namespaced: bool) -> ApiResource:
        kind = self.kind if namespaced else f"Cluster{self.kind}"
        return ApiResource(self.group, self.version, kind, guess_plural(kind), namespaced)


REPORT_APIS = {
    api.group: api
    for api in (
        ReportApi("wgpolicyk8s.io", "v1alpha2", "PolicyReport"),
        ReportApi("openreports.io", "v1alpha1", "Report"),
    )
}


def report_of(api: ReportApi, record: Record) -> JsonObject:
    subject = record.subject
    resource, scope = api.resource(bool(subject.namespace)), subject.reference()
    metadata: JsonObject = {
        "name": subject.uid,
        "labels": _LABELS,
        "annotations": {_FORMAT: "1"},
        "ownerReferences": [{key: text for key, text in scope.items() if key != "namespace"}],
    }
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": metadata | ({"namespace": subject.namespace} if subject.namespace else {}),
        "scope": scope,
        "results": [entry.as_json(record.changed_at) for entry in record.entries],
        "summary": summary_of(record.entries),
    }


async def read_reports(client: Client, api: ReportApi) -> Store:
    """What the cluster's reports say now."""
    store = Store()
    for namespaced in (False, True):
        async for reports, _ in client.pages(api.resource(namespaced), labels=SELECTOR):
            for report in reports:
                _restore(store, report)
    return store


def _restore(store: Store, report: JsonObject) -> None:
    """One in another shape or a later format is passed over, and overwritten if its object has results."""
    name = report["metadata"]["name"]
    if dig(report, "metadata", "annotations", _FORMAT) not in (None, "1"):
        return
    # Whoever may write a report in one namespace must not speak for objects outside it.
    home = report["metadata"].get("namespace") or ""
    try:
        subject, results = referred_to(report["scope"]), report["results"]
        if (subject.uid, subject.namespace) == (name, home) and isinstance(subject.name, str):
            changed_at = max(float(dig(each, "timestamp", "seconds") or 0) for each in results)
            store.restore(subject, list(map(read_entry, results)), changed_at)
    except (AttributeError, KeyError, TypeError, ValueError):
        return
