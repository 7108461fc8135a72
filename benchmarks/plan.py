"""`ostiary plan` on a real control plane, at a size and at a tenth of it, held to what is then denied.

The change switches the PSS set from Audit to Deny. Four fifths of the objects are Deployments, each with a
ReplicaSet and three Pods, and the rest are bare Pods. `OSTIARY_PLAN_OBJECTS` sets the size.
"""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import PSS_SET, Report
from benchmarks.scan import VALUES
from ostiary.documents.files import read_documents
from ostiary.model.values import JsonObject
from ostiary_loadtest.traffic.mix import pod_samples
from tests.support.api_client import ApiClient
from tests.support.cluster_cases import refusal, wait_until_ready
from tests.support.command import write
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation
from tests.support.samples import thing
from tests.support.workloads import HASH, account_of, owned

OBJECTS = int(os.environ.get("OSTIARY_PLAN_OBJECTS", "10000"))
NAMESPACES = 20
# A child's peak in `wait4` starts from its parent's, so the command tells its own.
MEASURED = (
    "import sys; from ostiary.cli.main import main; main(sys.argv[1:]); "
    "print(open('/proc/self/status').read(), file=sys.stderr)"
)


class PlanRun(NamedTuple):
    plan: JsonObject
    seconds: float
    peak_mib: float


def run(report: Report) -> None:
    pods = [each.manifest for each in pod_samples(OBJECTS * 9 // 25)]  # Nine workloads make 25 objects.
    few = len(pods) // 10
    with ControlPlane(controllers=False) as plane, Installation(plane, namespace="ostiary", values=VALUES):
        api = plane.api
        for number in range(NAMESPACES):
            api.create(thing("v1", "Namespace", f"team-{number}"))
            api.create(thing("v1", "ServiceAccount", "default", f"team-{number}"))
        new = write(plane.directory / "new.yaml", *_policies("Deny"))
        _apply(api, _policies("Audit"))
        with ThreadPoolExecutor(8) as pool:
            workloads = list(pool.map(partial(_create, api), range(few), pods[:few]))
            small = _plan(new, plane.kubeconfig)
            workloads += pool.map(partial(_create, api), range(few, len(pods)), pods[few:])
            large = _plan(new, plane.kubeconfig)
            _apply(api, _policies("Deny"))
            denied = set(filter(None, pool.map(partial(_name_if_denied, api), workloads)))
    report.section("`plan` for the PSS set, from Audit to Deny")
    report.figure("workloads that are then denied", len(denied), at_least=1)
    named = sorted(each["name"] for each in large.plan["denied"])
    report.check("the plan names each of them once, and no other", named == sorted(denied))
    for each in (small, large):
        report.figure(f"a plan of {each.plan['objects']:,} objects", each.seconds, "s")
        report.figure("its peak memory", each.peak_mib, "MiB")
    report.figure("peak memory of the larger / of the smaller", large.peak_mib / small.peak_mib, at_most=1.1)


def _policies(action: str) -> list[JsonObject]:
    bodies = (each.body for each in read_documents([PSS_SET]))
    return [body | {"spec": body["spec"] | {"validationActions": [action]}} for body in bodies]


def _apply(api: ApiClient, policies: list[JsonObject]) -> None:
    for policy in policies:
        api.apply(policy)
    for policy in policies:
        wait_until_ready(api, policy)


def _create(api: ApiClient, number: int, sample: JsonObject) -> list[JsonObject]:
    """Returns the workload, and one Pod that it creates. No controller runs, so this does their work."""
    name, namespace, spec = f"app-{number}", f"team-{number % NAMESPACES}", sample["spec"]
    if number % 9 < 5:
        api.create(bare := thing("v1", "Pod", name, namespace, spec=spec))
        return [bare]
    labels = {"app": name, "pod-template-hash": HASH}
    body = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}
    deployment = thing("apps/v1", "Deployment", name, namespace, spec=body)
    replica_set = thing("apps/v1", "ReplicaSet", f"{name}-{HASH}", namespace, spec=body)
    uid = api.create(deployment)["metadata"]["uid"]
    uid = api.create(owned(replica_set, "Deployment", name, uid))["metadata"]["uid"]
    for replica in range(3):
        pod = thing("v1", "Pod", f"{name}-{HASH}-{replica}", namespace, labels, spec=spec)
        api.create(pod := owned(pod, "ReplicaSet", f"{name}-{HASH}", uid))
    return [deployment, pod]


def _name_if_denied(api: ApiClient, bodies: list[JsonObject]) -> str:
    """Admission comes before the check that a name is free."""
    writers = (None, {"Impersonate-User": account_of("replicaset")})
    answers = [refusal(api, body, writer) for body, writer in zip(bodies, writers, strict=False)]
    assert all("denied the request" in each or "already exists" in each for each in answers), answers
    return bodies[0]["metadata"]["name"] if "denied the request" in "".join(answers) else ""


def _plan(policies: Path, kubeconfig: Path) -> PlanRun:
    words = ["plan", str(policies), "--cluster", f"--kubeconfig={kubeconfig}", "-o=json"]
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *words], capture_output=True, text=True, check=True
    )
    peak = int(re.findall(r"VmHWM:\s*(\d+)", done.stderr)[0]) / 1024
    return PlanRun(json.loads(done.stdout), time.monotonic() - began, peak)
