"""How a review's cost grows with other kinds' policies, with its own rules, and with its object."""

import gc
from collections.abc import Callable, Iterable

import orjson

from benchmarks.harness import PSS_SET, Report, interleave, microseconds_each
from benchmarks.reviewing import reviewer
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.documents.files import read_documents
from ostiary.model.values import JsonObject
from ostiary_loadtest.traffic.mix import pod_samples


def run(report: Report) -> None:
    report.section("Growth: a Pod's review in a worker, decoded and evaluated, against the PSS set alone")
    pss = [document.body for document in read_documents([PSS_SET])]
    requests = [sample.review["request"] for sample in pod_samples(200)]
    others = [_renamed(pss[number % len(pss)], number, f"widgets{number % 100}") for number in range(1000)]
    tenfold = [_renamed(policy, number, "pods") for number in range(10) for policy in pss]
    larger = [_larger(request) for request in requests]
    reviews = {
        "the PSS set": _reviewing(pss, requests),
        "with 1,000 policies for other kinds": _reviewing(pss + others, requests),
        "ten times the matching rules": _reviewing(tenfold, requests),
        "ten times the containers, volumes and labels": _reviewing(pss, larger),
    }
    gc.freeze()  # as a worker does
    gc.set_threshold(20_000, 20, 20)
    plain, more, many, large = (sum(work()) for work in reviews.values())
    report.check(
        "the same Pods fail, ten times over under ten times the rules", plain == more == large == many / 10
    )
    costs = interleave(
        {name: microseconds_each(work, len(requests)) for name, work in reviews.items()}, rounds=9
    )
    base = costs.pop("the PSS set")
    report.figure("the PSS set", base, "µs")
    for (name, cost), limit in zip(costs.items(), (1.1, 11, 11), strict=True):
        report.figure(name, cost / base, "x", at_most=limit)


def _reviewing(policies: Iterable[JsonObject], requests: Iterable[JsonObject]) -> Callable[[], list[int]]:
    review = reviewer(compile_documents(map(Document, policies)).policies)
    bodies = list(map(orjson.dumps, requests))
    return lambda: [len(review(orjson.loads(body))) for body in bodies]


def _renamed(policy: JsonObject, number: int, resource: str) -> JsonObject:
    rule = policy["spec"]["matchConstraints"]["resourceRules"][0] | {"resources": [resource]}
    spec = policy["spec"] | {"matchConstraints": {"resourceRules": [rule]}}
    return policy | {"metadata": {"name": f"{number}-{policy['metadata']['name']}"}, "spec": spec}


def _larger(request: JsonObject) -> JsonObject:
    pod = request["object"]
    spec = {key: value * 10 if isinstance(value, list) else value for key, value in pod["spec"].items()}
    labels = {f"{key}{n}": value for key, value in pod["metadata"]["labels"].items() for n in range(10)}
    managed = pod["metadata"].get("managedFields", []) * 10
    metadata = pod["metadata"] | {"labels": labels, "managedFields": managed}
    return request | {"object": pod | {"metadata": metadata, "spec": spec}}
