"""The whole gateway on the PSS set, metrics on, beside servers that judge nothing; then its memory."""

from benchmarks.driving import validation_cases
from benchmarks.harness import PSS_SET, Report
from benchmarks.peers import ALLOW_ALL, Peer, nginx_server, opa_server
from benchmarks.side_by_side import each_once, evaluated_all, memory_under_load, offer, saturate
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.local_gateway import local_gateway
from ostiary_loadtest.traffic.mix import pod_samples

_OURS, _OPA, _NGINX = "Ostiary, judging", "OPA's server, only allowing", "nginx, answering a constant"


def run(report: Report) -> None:
    report.section("Throughput on the PSS set: wrk, 64 connections, 1,000 distinct Pods, a tenth violating")
    cases = validation_cases([PSS_SET], pod_samples(1000))
    compliant = [case for case in cases if case.allowed]
    with local_gateway([PSS_SET], ["--workers=2"]) as gateway:
        ours = Peer(gateway.pid, gateway.endpoint)
        with opa_server({"allow.rego": ALLOW_ALL}) as opa, nginx_server() as nginx:
            with LoadGenerator() as generator:
                right = not offer(generator, ours, cases, each_once(cases, 500)).errors
                report.check(
                    "every verdict is right, and a tenth are denials", right and len(compliant) == 900
                )
                allows = not offer(generator, opa, compliant, each_once(compliant, 500)).errors
                report.check("OPA's answers are ones that the API server would accept", allows)
            rates, costs = saturate({_OURS: ours, _OPA: opa, _NGINX: nginx}, cases)
        memory = memory_under_load(ours, cases)
        report.check("every review was evaluated, none shed", evaluated_all(gateway))
    for name in rates:
        report.figure(name, rates[name], "/s")
        report.figure("  its CPU time for a review", costs[name], "µs")
    report.figure("Ostiary's throughput over OPA's", rates[_OURS] / rates[_OPA], at_least=2.4)
    report.figure("Ostiary's throughput over nginx's", rates[_OURS] / rates[_NGINX])
    report.figure("front and two workers after load, proportional set size", memory, "MiB", at_most=109)
