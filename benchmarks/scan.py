"""The controller's scan of Pods under the PSS set, in a real control plane, at a size and at a tenth of it.

Each size gets a new controller, with the write budget out of the way. Once its first scan's reports are stored,
it scans again at a short interval. A last controller starts with every report already there.
`OSTIARY_SCAN_OBJECTS` sets the size.
"""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import PSS_SET, Figure, Report
from ostiary.documents.files import read_documents
from ostiary_loadtest.traffic.mix import Sample, pod_samples
from tests.support.api_client import ApiClient, wait_for
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation, Pod

OBJECTS = int(os.environ.get("OSTIARY_SCAN_OBJECTS", "10000"))
NAMESPACES, ROUNDS = 20, 3
# With no kube-controller-manager, nothing fills the `view` role.
VALUES = {
    "controller.extraRules": [
        {"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    ]
}
FLAGS = ("--scan-interval=2s", "--report-rate=100000", "--dashboard-port=0")


@dataclass(frozen=True)
class Run:
    seconds_to_reports: float
    first_writes: float
    later_writes: float
    scan_seconds: Figure
    failing: int
    peak_mib: float


def run(report: Report) -> None:
    samples, few = pod_samples(OBJECTS), OBJECTS // 10
    with ControlPlane(controllers=False, frugal=False) as plane:
        ostiary = Installation(plane, namespace="ostiary", values=VALUES)
        ostiary.install()
        for number in range(NAMESPACES):
            plane.api.create(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"team-{number}"}}
            )
            account = {"name": "default", "namespace": f"team-{number}"}
            plane.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
        for document in read_documents([PSS_SET]):
            wait_for(lambda body=document.body: plane.api.create(body), "the CRDs to be served")
        _create(plane.api, samples[:few])
        small = _measure(ostiary, ROUNDS)
        _create(plane.api, samples[few:])
        large = _measure(ostiary, ROUNDS)
        restarted = _measure(ostiary, 0)
    report.section("The controller's scan of Pods under the PSS set")
    report.check(
        "every violating Pod, and no other, has a failing report",
        large.failing == sum(bool(each.violation) for each in samples),
    )
    for size, measured in ((few, small), (OBJECTS, large)):
        report.figure(f"a scan of {size:,}", measured.scan_seconds, "s")
        report.figure(
            f"from the start until {measured.first_writes:,.0f} reports are written",
            measured.seconds_to_reports,
            "s",
        )
    growth = large.scan_seconds / small.scan_seconds * (few / OBJECTS)
    report.figure(f"time per object at {OBJECTS:,} / at {few:,}", growth, at_most=1.25)
    report.figure("reports written by later scans", small.later_writes + large.later_writes, at_most=0)
    report.figure("reports written by a new leader", restarted.first_writes, at_most=0)
    report.figure(f"peak memory at {few:,}", small.peak_mib, "MiB")
    report.figure(f"peak memory at {OBJECTS:,}", max(large.peak_mib, restarted.peak_mib), "MiB", at_most=152)


def _create(api: ApiClient, samples: list[Sample]) -> None:
    def create(number: int, sample: Sample) -> None:
        metadata = sample.manifest["metadata"] | {"namespace": f"team-{number % NAMESPACES}"}
        api.create(sample.manifest | {"metadata": metadata})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(len(samples)), samples))


def _measure(ostiary: Installation, rounds: int) -> Run:
    began = time.monotonic()
    pod = ostiary.start_controller(*FLAGS)
    try:
        _wait_for_scans(pod, 1)
        wait_for(lambda: not _total(pod, "ostiary_report_backlog"), "the reports", timeout=900, interval=0.5)
        seconds, writes = time.monotonic() - began, _total(pod, "ostiary_report_writes_total")
        times = []
        # A scan that is under way shared the CPU with the writes.
        settled = _wait_for_scans(pod, _total(pod, "ostiary_scans_total") + 1) if rounds else 0
        for number in range(1, rounds + 1):
            _wait_for_scans(pod, settled + number)
            times.append(_total(pod, "ostiary_scan_duration_seconds"))
        later_writes = _total(pod, "ostiary_report_writes_total") - writes
        status = Path(f"/proc/{pod.processes[0].pid}/status").read_text()
    finally:
        ostiary.retire(pod)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
    return Run(
        seconds, writes, later_writes, Figure(times), _failing(ostiary.plane.api) if rounds else 0, peak
    )


def _failing(api: ApiClient) -> int:
    return sum(
        report["summary"]["fail"] > 0
        for number in range(NAMESPACES)
        for report in api.list("wgpolicyk8s.io/v1alpha2", "PolicyReport", f"team-{number}")
    )


def _wait_for_scans(pod: Pod, count: float) -> float:
    wait_for(lambda: _total(pod, "ostiary_scans_total") >= count, "a scan", timeout=900, interval=0.5)
    return count


def _total(pod: Pod, name: str) -> float:
    return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", pod.get("/metrics")[1], re.MULTILINE)))
