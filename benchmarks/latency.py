"""The latency targets, as `ostiary bench` itself measures them.

`python -m benchmarks.latency RUNS [SECONDS]` runs only the catalogue, that many times.
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil
from msgspec.structs import replace
from prometheus_client.samples import Sample

from benchmarks.catalogue import validating_policies
from benchmarks.driving import report_errors, scratch, write_policies
from benchmarks.harness import PSS_SET, Report
from benchmarks.installed import InstalledGateway, installed
from ostiary.model.result import Status
from ostiary.model.values import JsonObject
from ostiary_loadtest import report as bench
from ostiary_loadtest.traffic.mix import cluster_samples

# One audited policy reads this from the API server, for every Pod.
_PRIORITIES: JsonObject = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "allowed-pod-priorities", "namespace": "default"},
    "data": {"production": "high"},
}
_REVIEWS = 1000
_START_SECONDS = 40  # for `bench` to work out the verdicts
_HANDOVER_SECONDS = 3  # for the last audits to run, and their results to arrive
_AUDITED_POD_POLICY = "pod-security-vpol-disallow-selinux"


def run(report: Report) -> None:
    for rate in (20_000, 60_000):
        report.section(f"The PSS set at {rate:,} Pods a minute for 60 s")
        _show(report, _bench(report, PSS_SET, "--mix=pods", f"--rate={rate}/min"))

    _catalogue(report)

    report.section("The highest rate of Pods that holds p99 18 ms on the PSS set")
    search = _bench(report, PSS_SET, "--mix=pods", "--find-max", "--rate=60000/min", "--duration=8s").search
    assert search is not None
    limit = "the generator" if search.generator_limited else "the gateway"
    report.figure(f"--find-max, limited by {limit}", search.max_per_second * 60, "/min")


def _catalogue(report: Report, runs: int = 1, seconds: int = 60) -> None:
    policies, objects = validating_policies(), [*_namespaces(), _PRIORITIES]
    with scratch() as folder, installed(objects, policies) as gateway:
        file = write_policies(folder / "catalogue.json", [*objects, *policies])
        for _ in range(runs):
            report.section(
                f"The catalogue's {len(policies)} validating policies under the chart, 20,000 a minute of the mix"
            )
            _with_audits(report, gateway, file, seconds)


def _namespaces() -> list[JsonObject]:
    names = sorted({sample.review["request"]["namespace"] for sample in cluster_samples(_REVIEWS)})
    return [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in names]


def _with_audits(report: Report, gateway: InstalledGateway, policies: Path, seconds: int) -> None:
    """Most of these are only audited, and run after the answer; so check that they ran, and were handed over."""
    endpoint, authority = gateway.endpoint, policies.with_name("ca.crt")
    authority.write_text(endpoint.ca)
    path = gateway.path.lasting(seconds + _START_SECONDS)
    before, cpu_before = gateway.metrics(), gateway.usage()[0]
    received_before = gateway.received.copy()
    result = _bench(
        report,
        policies,
        *("--rate=20000/min", f"--duration={seconds}s", f"--reviews={_REVIEWS}"),
        f"--url=https://{endpoint.host}:{endpoint.port}{path}",
        *(f"--ca={authority}", f"--server-name={endpoint.server_name}"),
    )
    time.sleep(_HANDOVER_SECONDS)
    cpu_seconds, memory = gateway.usage()
    after, received = gateway.metrics(), gateway.received - received_before

    def grown(name: str, **labels: str) -> float:
        return _total(after, name, labels) - _total(before, name, labels)

    _show(report, _without_policy_errors(result))
    reviews = grown("ostiary_reviews_total")
    cores = (cpu_seconds - cpu_before) / reviews * result.run.load.per_second
    report.figure("the gateway's CPU", cores, "cores")
    report.figure("the gateway's memory", memory, "MiB")
    report.check("every verdict was checked", result.verdicts_checked == result.reviews)
    writes = sum(grown("ostiary_reviews_total", kind="Pod", operation=each) for each in ("CREATE", "UPDATE"))
    audited = grown("ostiary_policy_results_total", policy=_AUDITED_POD_POLICY, rule="")
    report.check("an audited policy judged every Pod that was written", audited == writes > 0)
    faults = {
        each: grown("ostiary_policy_results_total", result=each) for each in (Status.FAIL, Status.ERROR)
    }
    report.figure("failures and errors handed over, for each review", received.total() / reviews)
    report.check("every one that was counted arrived", all(received[each] == faults[each] for each in faults))
    report.figure(
        "reviews whose audits ran after the answer", 100 * grown("ostiary_late_audits_total") / reviews, "%"
    )


def _without_policy_errors(result: bench.Report) -> bench.Report:
    """One of the catalogue's policies errs on every CronJob. Those answers are the expected ones."""
    faults = [each for each in result.run.faults if each.outcome != "policy error"]
    return replace(result, run=replace(result.run, faults=faults))


def _total(samples: Sequence[Sample], name: str, labels: dict[str, str]) -> float:
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def _bench(report: Report, policies: Path, *flags: str) -> bench.Report:
    with scratch() as folder:
        command = [
            sys.executable,
            "-m",
            "ostiary",
            "bench",
            str(policies),
            f"--json={folder}/report.json",
            *flags,
        ]
        psutil.cpu_times_percent()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        # On a virtual machine the slowest hundredth follows this more than anything that the gateway does.
        report.figure("CPU time stolen by the host", psutil.cpu_times_percent().steal, "%")
        if not (folder / "report.json").exists():
            raise RuntimeError(done.stderr)
        return bench.read_report(folder / "report.json")


def _show(report: Report, result: bench.Report) -> None:
    run = result.run
    report.figure("p50", run.latency_ms.p50, "ms")
    report.figure("p99", run.latency_ms.p99, "ms", at_most=18)
    report.figure("p99.9", run.latency_ms.p999, "ms")
    report_errors(report, run)
    if run.resources:
        report.figure("the gateway's CPU", run.resources.cores, "cores")
        report.figure("the gateway's memory", run.resources.memory_mib, "MiB")
    report.check(
        "the generator kept up", next(each.passed for each in result.checks if each.name == "generator")
    )


if __name__ == "__main__":
    catalogue_report = Report()
    _catalogue(catalogue_report, *map(int, sys.argv[1:]))
    sys.exit(bool(catalogue_report.missed))
