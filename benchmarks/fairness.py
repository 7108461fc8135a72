"""Small reviews while a few senders push large Pods through the catalogue's mutations."""

import http.client
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import orjson

from benchmarks.catalogue import mutating_policies
from benchmarks.driving import scratch, write_policies
from benchmarks.harness import Figure, Report, interleave
from ostiary.documents.files import read_documents
from ostiary.model.values import JsonObject
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.job import Endpoint, Job
from ostiary_loadtest.local_gateway import local_gateway
from ostiary_loadtest.measurement import measure
from ostiary_loadtest.oracle import Oracle
from ostiary_loadtest.schedule import Load
from ostiary_loadtest.tls import client_context
from ostiary_loadtest.traffic.mix import pod_samples, review_of

_SENDERS, _CONTAINERS, _ROUNDS = 4, 100, 3
_SMALL_LOAD = Load(per_second=20, seconds=2.5, warmup_seconds=0.5)
_UNLOADED = "with no other load"


def run(report: Report) -> None:
    policies = mutating_policies()
    requests = [sample.review["request"] for sample in pod_samples(30)]
    whole = requests[0]["object"]["spec"]["containers"][0]
    # The second kind is little larger than a usual Pod, so its size does not give its cost away.
    large = {
        "beside large Pods": _with_containers(requests[0], whole),
        "beside large Pods of bare containers": _with_containers(requests[0], {"image": whole["image"]}),
    }
    report.section(
        f"The catalogue's {len(policies)} mutations: small Pods beside {_SENDERS} senders of {_CONTAINERS} containers"
    )
    errors: list[int] = []
    waits: dict[str, list[float | None]] = {name: [] for name in large}
    with scratch() as folder, LoadGenerator() as generator:
        file = write_policies(folder / "mutations.json", policies)
        cases = Oracle(read_documents([file])).cases(requests, {"mutate": "/mutate"})
        with local_gateway([file]) as gateway:

            def p50() -> float:
                measured = measure(generator, Job(gateway.endpoint, _SMALL_LOAD, cases)).run
                errors.append(measured.errors)
                return measured.latency_ms.p50

            def p50_beside(name: str) -> float:
                with _pushing(gateway.endpoint, large[name], waits[name]):
                    return p50()

            times = interleave(
                {_UNLOADED: p50} | {name: partial(p50_beside, name) for name in large}, _ROUNDS
            )

    report.figure(f"a small review's p50 {_UNLOADED}", times[_UNLOADED], "ms")
    for name, seconds in waits.items():
        report.figure(f"the same {name}", times[name], "ms")
        report.figure("  over unloaded", times[name] / times[_UNLOADED], at_most=5)
        report.figure("  a large review", Figure([each for each in seconds if each]) * 1000, "ms")
        report.figure("  large reviews that were shed or timed out", seconds.count(None), at_most=0)
    report.figure("small reviews that were shed, or wrongly answered", sum(errors), at_most=0)


def _with_containers(request: JsonObject, container: JsonObject) -> bytes:
    containers = [container | {"name": f"part-{number}"} for number in range(_CONTAINERS)]
    pod = request["object"] | {"spec": request["object"]["spec"] | {"containers": containers}}
    return orjson.dumps(review_of(request | {"object": pod}))


@contextmanager
def _pushing(endpoint: Endpoint, body: bytes, waits: list[float | None]) -> Iterator[None]:
    """Each sender posts again once it has its answer. `waits` gets the seconds, or None for no verdict."""
    over = threading.Event()

    def send() -> None:
        link = http.client.HTTPSConnection(endpoint.host, endpoint.port, context=client_context(endpoint))
        with closing(link):
            while not over.is_set():
                began = time.monotonic()
                link.request("POST", "/mutate?timeout=10s", body, {"Content-Type": "application/json"})
                reply = link.getresponse()
                reply.read()
                has_verdict = reply.status == 200 and not reply.getheader("Ostiary-Unevaluated")
                waits.append(time.monotonic() - began if has_verdict else None)

    with ThreadPoolExecutor(_SENDERS) as threads:
        senders = [threads.submit(send) for _ in range(_SENDERS)]
        try:
            yield
        finally:
            over.set()
        for sender in senders:
            sender.result()
