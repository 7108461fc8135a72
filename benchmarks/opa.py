"""The gateway beside OPA's server, both running the Pod Security templates of Gatekeeper's library.

OPA gets each template's Rego once, compiled at its start, and one query that asks every constraint in turn.
It logs no decisions and does none of Gatekeeper's matching. This says nothing of Gatekeeper's own server.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from benchmarks.driving import scratch, validation_cases, write_policies
from benchmarks.harness import CORPUS, Figure, Report, interleave
from benchmarks.peers import Peer, opa_server
from benchmarks.side_by_side import each_once, evaluated_all, memory_under_load, offer, saturate
from ostiary.documents.files import read_documents
from ostiary.lang.rego.parser import parse
from ostiary.model.values import JsonObject
from ostiary_loadtest import usage
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.job import Case
from ostiary_loadtest.local_gateway import local_gateway
from ostiary_loadtest.schedule import Load
from ostiary_loadtest.traffic.mix import pod_samples

_LIBRARY = CORPUS / "gatekeeper-library/library/pod-security-policy"
_REGO, _CEL, _OPA = "Ostiary, on the Rego", "Ostiary, on the templates as published", "OPA's server"
_STEADY = Load(per_second=20_000 / 60, seconds=6, warmup_seconds=1)
_PODS = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
_ANSWER = """package validate

import rego.v1

apiVersion := "admission.k8s.io/v1"
kind := "AdmissionReview"
response := {"uid": input.request.uid, "allowed": false, "status": {"message": concat("\\n", denials)}} if {
  denials := data.constraints.denials
  count(denials) > 0
} else := {"uid": input.request.uid, "allowed": true}
"""
_DENIAL = """
denials contains found.msg if {
  some found in data.%s.violation with input as {"review": input.request, "parameters": %s}
}
"""


@dataclass(frozen=True)
class LibraryPolicy:
    """A template, and the first constraint of its own tests, on all Pods."""

    template: JsonObject
    constraint: JsonObject

    @property
    def rego(self) -> JsonObject:
        target = self.template["spec"]["targets"][0]
        sources = (each["source"] for each in target.get("code", ()) if each["engine"] == "Rego")
        source = next(sources, target)
        return {"rego": source["rego"], "libs": source.get("libs", [])}

    @property
    def rego_template(self) -> JsonObject:
        """Most also have CEL, which Ostiary would run instead, as Gatekeeper does."""
        target = {"target": "admission.k8s.gatekeeper.sh"} | self.rego
        return self.template | {"spec": self.template["spec"] | {"targets": [target]}}


def run(report: Report) -> None:
    policies = list(_library())
    report.section(f"{len(policies)} Pod Security templates of Gatekeeper's library, on 1,000 distinct Pods")
    constraints = [each.constraint for each in policies]
    with ExitStack() as stack:
        folder = stack.enter_context(scratch())
        rego = write_policies(folder / "rego.json", [each.rego_template for each in policies] + constraints)
        published = write_policies(folder / "all.json", [each.template for each in policies] + constraints)
        cases = validation_cases([rego], pod_samples(1000))
        second = stack.enter_context(ExitStack())
        gateways = {
            _REGO: stack.enter_context(local_gateway([rego], ["--workers=2"])),
            _CEL: second.enter_context(local_gateway([published], ["--workers=2"])),
        }
        peers = {name: Peer(each.pid, each.endpoint) for name, each in gateways.items()}
        peers[_OPA] = stack.enter_context(opa_server(_modules(policies), "--v0-compatible"))
        with LoadGenerator() as generator:
            if not _agree(report, generator, peers, cases):
                return
            _show_steady(report, generator, peers, cases)
        rates, costs = saturate(peers, cases)
        _compare(report, "throughput under wrk, with 64 connections", rates, "/s")
        _compare(report, "CPU time for a review, under wrk", costs, "µs")
        report.check("Ostiary evaluated every review", all(map(evaluated_all, gateways.values())))
        second.close()  # It shares libraries with the first, which would then seem smaller.
        memory = {name: Figure([memory_under_load(peers[name], cases)]) for name in (_REGO, _OPA)}
        _compare(report, "proportional set size after load", memory, "MiB")


def _library() -> Iterator[LibraryPolicy]:
    for suite in sorted(_LIBRARY.glob("*/suite.yaml")):
        test = read_documents([suite])[0].body["tests"][0]
        template, constraint = (
            read_documents([suite.parent / test[part]])[0].body for part in ("template", "constraint")
        )
        yield LibraryPolicy(template, constraint | {"spec": constraint.get("spec", {}) | {"match": _PODS}})


def _modules(policies: Sequence[LibraryPolicy]) -> dict[str, str]:
    modules = {"validate.rego": _ANSWER, "constraints.rego": "package constraints\n\nimport rego.v1\n"}
    for policy in policies:
        package = ".".join(parse(policy.rego["rego"]).package)
        parameters = json.dumps(policy.constraint["spec"].get("parameters", {}))
        modules["constraints.rego"] += _DENIAL % (package, parameters)
        # Templates have libraries of the same name, whose rules would be joined and so run many times.
        own = f"lib.{package}."
        for number, text in enumerate((policy.rego["rego"], *policy.rego["libs"])):
            renamed = text.replace("package lib.", f"package {own}").replace("data.lib.", f"data.{own}")
            modules[f"{package}-{number}.rego"] = renamed
    return modules


def _agree(report: Report, generator: LoadGenerator, peers: Mapping[str, Peer], cases: list[Case]) -> bool:
    denied = sum(case.allowed is False for case in cases)
    faults = [
        fault
        for peer in peers.values()
        for fault in offer(generator, peer, cases, each_once(cases, 100)).faults
    ]
    agree = not faults and denied > 0 and all(case.allowed is not None for case in cases)
    report.check(f"all give the same verdict on each Pod; {denied} are denials", agree)
    for fault in faults:
        print(f"    {fault.count:,} {fault.outcome}, such as {fault.example}")
    return agree


def _show_steady(
    report: Report, generator: LoadGenerator, peers: Mapping[str, Peer], cases: list[Case]
) -> None:
    costs: dict[str, list[float]] = {name: [] for name in peers}
    errors = dict.fromkeys(peers, 0)

    def p99(name: str) -> float:
        before = usage.measure(peers[name].pid).cpu_seconds
        result = offer(generator, peers[name], cases, _STEADY)
        spent = usage.measure(peers[name].pid).cpu_seconds - before
        costs[name].append(spent / (_STEADY.warmup_seconds + _STEADY.seconds))
        errors[name] += result.errors
        return result.latency_ms.p99

    _compare(report, "p99 at 20,000 a minute", interleave({name: partial(p99, name) for name in peers}), "ms")
    _compare(report, "CPU at 20,000 a minute", {name: Figure(each) for name, each in costs.items()}, "cores")
    report.figure("OPA's errors and timeouts at that rate", errors.pop(_OPA))
    report.figure("Ostiary's", sum(errors.values()), at_most=0)


def _compare(report: Report, measure: str, figures: Mapping[str, Figure], unit: str) -> None:
    print(f"  {measure}")
    for name, figure in figures.items():
        report.figure(f"  {name}", figure, unit)
    report.figure("  Ostiary's over OPA's, on the same Rego", figures[_REGO] / figures[_OPA])
