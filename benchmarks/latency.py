"""The latency targets, as `ostiary bench` itself measures them."""

import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.driving import report_errors, scratch, write_policies
from benchmarks.harness import CORPUS, PSS_SET, Report
from ostiary.documents.document import Document
from ostiary.documents.files import read_documents
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject, dig
from ostiary_loadtest import report as bench
from ostiary_loadtest.local_gateway import local_gateway
from ostiary_loadtest.oracle import Oracle
from ostiary_loadtest.traffic.mix import cluster_samples

_VALIDATING_KINDS = ("ClusterPolicy", "Policy", "ValidatingPolicy", "NamespacedValidatingPolicy")
_AUDITED_POD_POLICY = "pod-security-vpol-disallow-selinux"


def run(report: Report) -> None:
    for rate in (20_000, 60_000):
        report.section(f"The PSS set at {rate:,} Pods a minute for 60 s")
        _show(report, _bench(report, PSS_SET, "--mix=pods", f"--rate={rate}/min"))

    with scratch() as folder:
        policies = list(catalogue())
        report.section(
            f"The catalogue's {len(policies)} lookup-free validating policies, 20,000 a minute of the mix"
        )
        _with_audits(report, write_policies(folder / "catalogue.json", policies))

    report.section("The highest rate of Pods that holds p99 18 ms on the PSS set")
    search = _bench(report, PSS_SET, "--mix=pods", "--find-max", "--rate=60000/min", "--duration=8s").search
    assert search is not None
    limit = "the generator" if search.generator_limited else "the gateway"
    report.figure(f"--find-max, limited by {limit}", search.max_per_second * 60, "/min")


def catalogue() -> Iterator[JsonObject]:
    """The policies that only validate and ask nothing about the mix, each named after its folder too."""
    requests = [sample.review["request"] for sample in cluster_samples(150)]
    for path in sorted((CORPUS / "policies").rglob("*.yaml")):
        if path.stem != path.parent.name:
            continue
        for document in read_documents([path], locate=False, on_duplicate=lambda _: None):
            rules = dig(document.body, "spec", "rules") or ()
            if document.kind not in _VALIDATING_KINDS or not all("validate" in rule for rule in rules):
                continue
            name = f"{path.relative_to(CORPUS / 'policies').parts[0]}-{document.name}"
            body = document.body | {"metadata": document.body["metadata"] | {"name": name}}
            try:
                cases = Oracle([Document(body)]).cases(requests, {"validate": "/validate"})
            except OstiaryError as error:
                print(f"  left out, since it does not load: {' '.join(str(error).split())[:150]}")
                continue
            if all(case.allowed is not None for case in cases):
                yield body


def _with_audits(report: Report, policies: Path) -> None:
    """Most of these are only audited, and run after the answer; so check that they did run."""
    # Under the chart, reports need each audited fault in words. With no cluster, a recorder asks for the same.
    reporting = [f"--record={policies.with_name('recording')}", "--record-sample=0.001"]
    with local_gateway([policies], reporting) as gateway:
        authority = policies.with_name("ca.crt")
        authority.write_text(gateway.endpoint.ca)
        url = f"https://127.0.0.1:{gateway.endpoint.port}/validate"
        result = _bench(
            report, policies, "--rate=20000/min", f"--url={url}", f"--ca={authority}", f"--pid={gateway.pid}"
        )
        with urllib.request.urlopen(f"{gateway.metrics_url}/metrics") as page:
            families = text_string_to_metric_families(page.read().decode())
    samples = [sample for family in families for sample in family.samples]

    def total(name: str, **labels: str) -> float:
        return sum(
            each.value for each in samples if each.name == name and labels.items() <= each.labels.items()
        )

    _show(report, result)
    report.check("every verdict was checked", result.verdicts_checked == result.reviews)
    writes = sum(total("ostiary_reviews_total", kind="Pod", operation=each) for each in ("CREATE", "UPDATE"))
    audited = total("ostiary_policy_results_total", policy=_AUDITED_POD_POLICY, rule="")
    report.check("an audited policy judged every Pod that was written", audited == writes > 0)
    late = total("ostiary_late_audits_total") / total("ostiary_reviews_total")
    report.figure("reviews whose audits ran after the answer", 100 * late, "%")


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
