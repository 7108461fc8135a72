"""The PSS set through Ostiary against the same checks as native policies, by the API server's own metrics.

Each contender judges the same dry-run Pods, one at a time, in a namespace of its own. Its time is the growth
of its admission plugin's `_sum`. Native policies exist only during their own turn, since the plugin pays
for each one that it has to match.
"""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.harness import PSS_SET, Report, interleave
from benchmarks.noop_webhook import noop_webhook
from ostiary.documents.files import read_documents
from ostiary.model.values import JsonObject
from ostiary_loadtest.traffic.mix import Sample, pod_samples
from tests.support.api_client import ApiClient, wait_for
from tests.support.certificates import Authority
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation

PODS, WARM_UP, ROUNDS = 100, 20, 5
ADMISSION = "admissionregistration.k8s.io/v1"
NATIVE, WEBHOOK = "ValidatingAdmissionPolicy", "ValidatingAdmissionWebhook"
LABELS = {
    "native": "16 native policies",
    "merged": "one merged native policy",
    "no-op": "the no-op webhook",
    "gateway": "Ostiary",
}
_SUM = re.compile(
    r"^apiserver_admission_controller_admission_duration_seconds_sum\{(.*)\} (\S+)$", re.MULTILINE
)


def run(report: Report) -> None:
    policies = [document.body for document in read_documents([PSS_SET])]
    specs = [
        {key: value for key, value in policy["spec"].items() if key != "validationActions"}
        for policy in policies
    ]
    merged = specs[0] | {
        key: [item for spec in specs for item in spec.get(key, ())] for key in ("variables", "validations")
    }
    samples = pod_samples(PODS)
    values = {
        "controller.enabled": False,
        "config.webhooks": json.dumps({"namespaceSelector": _only("gateway")}),
    }
    with (
        ControlPlane(controllers=False, frugal=False) as plane,
        Installation(plane, namespace="ostiary", values=values),
        _noop_registered(plane),
    ):
        api = plane.api
        for name in LABELS:
            api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            account = {"name": "default", "namespace": name}
            api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
        for policy in policies:
            api.create(policy)
        plane.kubectl(
            "wait", "validatingpolicies", "--all", "--for=jsonpath={.status.conditionStatus.ready}=true"
        )

        def native_turn(namespace: str, native_specs: list[JsonObject]) -> float:
            with _native_policies(api, namespace, native_specs, samples[0]):
                return _milliseconds_per_pod(api, namespace, NATIVE, samples)

        times = interleave(
            {
                "native": partial(native_turn, "native", specs),
                "merged": partial(native_turn, "merged", [merged]),
                "no-op": partial(_milliseconds_per_pod, api, "no-op", WEBHOOK, samples),
                "gateway": partial(_milliseconds_per_pod, api, "gateway", WEBHOOK, samples),
            },
            ROUNDS,
        )
    report.section("Admission time per Pod in kube-apiserver, on the PSS set")
    for name, label in LABELS.items():
        report.figure(label, times[name], "ms")
    report.figure("Ostiary / 16 native policies", times["gateway"] / times["native"], at_most=1 / 3)
    report.figure("Ostiary / one merged native policy", times["gateway"] / times["merged"])
    report.figure("Ostiary / the no-op webhook", times["gateway"] / times["no-op"])


def _milliseconds_per_pod(api: ApiClient, namespace: str, plugin: str, samples: list[Sample]) -> float:
    def send(batch: list[Sample]) -> None:
        for sample in batch:
            refusal = _refusal(api, namespace, sample.manifest)
            due = bool(sample.violation) and namespace != "no-op"
            if ("denied" in refusal) != due or (refusal and not due):
                raise AssertionError(f"{LABELS[namespace]}: {sample.violation or 'a clean Pod'}: {refusal!r}")

    send(samples[:WARM_UP])
    before = _seconds_in(api, plugin)
    send(samples)
    return (_seconds_in(api, plugin) - before) / len(samples) * 1000


def _refusal(api: ApiClient, namespace: str, pod: JsonObject) -> str:
    body = pod | {"metadata": pod["metadata"] | {"namespace": namespace}}
    status, _, content = api.raw("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", body)
    return "" if status == 201 else str(json.loads(content)["message"])


def _seconds_in(api: ApiClient, plugin: str) -> float:
    found = _SUM.findall(api.raw("GET", "/metrics")[2].decode())
    return sum(
        float(value) for labels, value in found if f'name="{plugin}"' in labels and '"CREATE"' in labels
    )


def _only(namespace: str) -> JsonObject:
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


@contextmanager
def _native_policies(
    api: ApiClient, namespace: str, specs: list[JsonObject], probe: Sample
) -> Iterator[None]:
    def add(name: str, spec: JsonObject) -> None:
        identity = {"apiVersion": ADMISSION, "metadata": {"name": name}}
        api.create(identity | {"kind": NATIVE, "spec": spec})
        binding = {"policyName": name, "validationActions": ["Deny"]}
        api.create(identity | {"kind": f"{NATIVE}Binding", "spec": binding})

    def remove(name: str) -> None:
        api.delete(ADMISSION, f"{NATIVE}Binding", name)
        api.delete(ADMISSION, NATIVE, name)

    def settle() -> None:
        """Once a last policy that denies everything has come and gone, all earlier changes are in force."""
        add(
            "last",
            {"matchConstraints": specs[0]["matchConstraints"], "validations": [{"expression": "false"}]},
        )
        wait_for(lambda: "'last'" in _refusal(api, namespace, probe.manifest), "the native policies")
        remove("last")
        wait_for(lambda: not _refusal(api, namespace, probe.manifest), "the last policy to go")

    names = [f"{namespace}-{number}" for number in range(len(specs))]
    for name, spec in zip(names, specs, strict=True):
        add(name, spec)
    settle()
    yield
    for name in names:
        remove(name)
    settle()


@contextmanager
def _noop_registered(plane: ControlPlane) -> Iterator[None]:
    authority = Authority()
    folder = authority.write(plane.directory / "no-op")
    with noop_webhook(folder / "tls.crt", folder / "tls.key") as port:
        bundle = base64.b64encode(authority.pem.encode()).decode()
        webhook = {
            "name": "no-op.ostiary.svc",
            "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": bundle},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
            "namespaceSelector": _only("no-op"),
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        identity = {"apiVersion": ADMISSION, "kind": "ValidatingWebhookConfiguration"}
        plane.api.create(identity | {"metadata": {"name": "no-op"}, "webhooks": [webhook]})
        yield
