"""Changes in a real control plane, with the chart's settings and its controller. Most policies are tenants'."""

import http.client
import json
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.harness import Report
from benchmarks.size.changes import (
    HOMES,
    MOST_REVIEW_SECONDS,
    Change,
    large_set,
    meanwhile,
    time_changes,
    valid_pod,
)
from ostiary.model.values import JsonObject
from ostiary_loadtest.usage import measure
from tests.support.api_client import ApiClient, wait_for
from tests.support.cluster_cases import conditions, refusal
from tests.support.control_plane import ControlPlane
from tests.support.gateway import review_of
from tests.support.installation import Installation, Pod

CLUSTER_WIDE = 60
MOST_PROBE_SECONDS = 0.5  # The kubelet allows one.
# With no kube-controller-manager, nothing fills the `view` role.
VALUES = {
    "controller.extraRules": [
        {"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    ]
}


def run(report: Report, policies: int, exceptions: int) -> None:
    report.section(f"Changes in a cluster with {policies:,} policies and {exceptions:,} exceptions")
    documents = large_set(policies, exceptions, CLUSTER_WIDE)
    with ControlPlane(controllers=False, frugal=False) as plane:
        api, ostiary = plane.api, Installation(plane, namespace="ostiary", values=VALUES)
        ostiary.install()
        _store(api, documents)
        try:
            began = time.monotonic()
            gateway = ostiary.start_gateway()
            report.figure("until the first gateway is ready", time.monotonic() - began, "s")
            controller = ostiary.start_controller()
            _wait_for_statuses(api, documents)
            report.figure(
                "until all is printed, and the last status is written", time.monotonic() - began, "s"
            )
            _measure(report, api, documents, gateway, controller)
        finally:
            for pod in list(ostiary.pods):
                ostiary.retire(pod)


def _measure(
    report: Report, api: ApiClient, documents: list[JsonObject], gateway: Pod, controller: Pod
) -> None:
    def make(change: Change) -> None:
        document, metadata = change.document, change.document["metadata"]
        if change.removed:
            api.delete(document["apiVersion"], document["kind"], metadata["name"], metadata["namespace"])
        else:
            api.apply(document)

    def allows(pod: JsonObject) -> bool:
        return not refusal(api, pod)

    with (
        meanwhile(lambda number: allows(valid_pod(number))) as writes,
        meanwhile(lambda number: _is_allowed_by(gateway, valid_pod(number))) as reviews,
        meanwhile(lambda _: controller.get("/healthz")[0] == 200) as probes,
    ):
        time_changes(report, documents, make, allows)
    # A write also waits while the API server compiles a new screen.
    writes.report(report, "writes of valid Pods", None)
    reviews.report(report, "reviews sent straight to the gateway", MOST_REVIEW_SECONDS)
    probes.report(report, "health checks of the controller", MOST_PROBE_SECONDS)
    containers = {"the front": 512, "two workers": 1024, "the controller": 512}  # with the chart's limits
    for (name, limit), process in zip(
        containers.items(), (*gateway.processes, *controller.processes), strict=True
    ):
        report.figure(f"memory of {name}", measure(process.pid).memory_mib, "MiB", at_most=limit)


def _store(api: ApiClient, documents: list[JsonObject]) -> None:
    homes = {each["metadata"].get("namespace", "ostiary") for each in documents}.union(HOMES) - {"ostiary"}
    namespaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in homes]
    accounts = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}}
        for name in HOMES
    ]
    with ThreadPoolExecutor(8) as pool:
        for batch in (namespaces, accounts, documents):
            list(pool.map(lambda body: wait_for(lambda: api.create(body), "the CRDs to be served"), batch))


def _wait_for_statuses(api: ApiClient, documents: list[JsonObject]) -> None:
    """Each kind's are written in the API server's order, and listing them all would slow that."""

    def place(document: JsonObject) -> tuple[str, str]:
        return document["metadata"].get("namespace", ""), document["metadata"]["name"]

    for last in {(each["apiVersion"], each["kind"]): each for each in sorted(documents, key=place)}.values():
        wait_for(
            lambda last=last: {each["status"] for each in conditions(api, last)} == {"True"},
            "a status",
            600,
            0.5,
        )


def _is_allowed_by(gateway: Pod, pod: JsonObject) -> bool:
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Its certificate is for the Service's name.
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    with closing(
        http.client.HTTPSConnection("127.0.0.1", gateway.port, context=unverified, timeout=30)
    ) as link:
        link.request("POST", "/validate", json.dumps(review_of(pod)), {"Content-Type": "application/json"})
        return bool(json.load(link.getresponse())["response"]["allowed"])
