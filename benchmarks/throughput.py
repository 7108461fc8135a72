"""The whole gateway on the PSS set, metrics on, against the no-op webhook under wrk; then its memory."""

import json
import urllib.request

from benchmarks.driving import scratch, validation_cases, wrk
from benchmarks.harness import PSS_SET, Report, interleave
from benchmarks.noop_webhook import noop_webhook
from ostiary_gateway.http.self_signed import make_certificate
from ostiary_loadtest import usage
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.job import Job
from ostiary_loadtest.local_gateway import local_gateway
from ostiary_loadtest.measurement import measure
from ostiary_loadtest.schedule import Load
from ostiary_loadtest.traffic.mix import pod_samples

_ROUND_SECONDS = 4


def run(report: Report) -> None:
    report.section("Throughput on the PSS set: wrk, 64 connections, 1,000 distinct Pods, a tenth violating")
    cases = validation_cases([PSS_SET], pod_samples(1000))
    with scratch() as folder, local_gateway([PSS_SET], ["--workers=2"]) as gateway:
        with LoadGenerator() as generator:
            each_once = Load(per_second=len(cases) / 2, seconds=2, warmup_seconds=0)
            checked = measure(generator, Job(gateway.endpoint, each_once, cases)).run
        denied = sum(case.allowed is False for case in cases)
        report.check("every verdict is right, and a tenth are denials", not checked.errors and denied == 100)

        for name, pem in zip(("tls.crt", "tls.key"), make_certificate(""), strict=True):
            (folder / name).write_bytes(pem)
        before = usage.measure(gateway.pid)
        with noop_webhook(folder / "tls.crt", folder / "tls.key") as noop_port:
            rates = interleave(
                {
                    "gateway": lambda: wrk(gateway.endpoint.port, cases, _ROUND_SECONDS),
                    "no-op": lambda: wrk(noop_port, cases, _ROUND_SECONDS),
                }
            )
        after = usage.measure(gateway.pid)
        with urllib.request.urlopen(f"{gateway.metrics_url}/slo") as page:
            answered = json.load(page)["objectives"]["availability"]
    report.check("every review was evaluated, none shed", answered["good"] == answered["total"])
    report.figure("the no-op webhook", rates["no-op"], "/s")
    report.figure("the gateway", rates["gateway"], "/s")
    cpu_us = 1e6 * (after.cpu_seconds - before.cpu_seconds) / (answered["total"] - checked.requests)
    report.figure("the gateway's CPU time for a review, front and workers", cpu_us, "µs")
    report.figure(
        "the gateway's share of the no-op's throughput", rates["gateway"] / rates["no-op"], at_least=0.85
    )
    report.figure(
        "front and two workers after load, proportional set size", after.memory_mib, "MiB", at_most=152
    )
