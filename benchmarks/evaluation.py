"""What evaluating one review of the PSS set costs, against Google's C++ CEL and against cel-python.

Ostiary goes through its engine as a worker does, with matching, counting and messages. The peers only
evaluate the expressions, compiled beforehand, and convert each Pod once for all of them.
"""

import re
import time
from collections.abc import Callable, Sequence

import orjson

from benchmarks.harness import PSS_SET, Report, interleave, microseconds_each
from benchmarks.reviewing import reviewer
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.files import read_documents
from ostiary.model.values import JsonObject
from ostiary_loadtest.traffic.mix import pod_samples

Judge = Callable[[JsonObject], list[str]]  # from an AdmissionRequest to the policies that it fails

_REVIEWS = 300
_REVIEWS_FOR_CEL_PYTHON = 20  # it takes tens of milliseconds for each
_BATCH = 10
_SECONDS_A_ROUND = 0.2


def ostiary() -> Judge:
    review = reviewer(compile_documents(read_documents([PSS_SET])).policies)
    return lambda request: [result.policy.name for result in review(request)]


def cel_expr_python() -> Judge:
    from cel_expr_python import cel  # type: ignore[import-untyped]

    environment = cel.NewEnv(variables={"object": cel.Type.DYN})
    policies = [(name, environment.compile(source)) for name, source in _whole_policies()]

    def judge(request: JsonObject) -> list[str]:
        activation = environment.Activation({"object": request["object"]})
        return [name for name, program in policies if program.eval(activation).value() is not True]

    return judge


def cel_python() -> Judge:
    import celpy
    from celpy.adapter import json_to_cel

    environment = celpy.Environment()
    policies = [
        (name, environment.program(environment.compile(source))) for name, source in _whole_policies()
    ]

    def judge(request: JsonObject) -> list[str]:
        activation = {"object": json_to_cel(request["object"])}
        return [name for name, program in policies if not program.evaluate(activation)]

    return judge


def _whole_policies() -> list[tuple[str, str]]:
    """Each policy as one expression, its variables written in: one call a policy suits the peers best."""
    policies = []
    for document in read_documents([PSS_SET]):
        spec = document.body["spec"]
        source = " && ".join(f"({each['expression']})" for each in spec["validations"])
        for variable in reversed(spec.get("variables", [])):
            source = f"({variable['expression']})".join(re.split(rf"variables\.{variable['name']}\b", source))
        policies.append((document.body["metadata"]["name"], source))
    return sorted(policies)


def _just_decoded(judge: Judge, bodies: Sequence[bytes]) -> Callable[[], float]:
    """Time each batch straight after decoding it, as a worker would meet it. The decoding is not timed."""

    def measure() -> float:
        spent, reviews = 0.0, 0
        while spent < _SECONDS_A_ROUND:
            for start in range(0, len(bodies), _BATCH):
                batch = [orjson.loads(body) for body in bodies[start : start + _BATCH]]
                started = time.process_time()
                for request in batch:
                    judge(request)
                spent += time.process_time() - started
            reviews += len(bodies)
        return spent / reviews * 1e6

    return measure


def _long_decoded(judge: Judge, requests: Sequence[JsonObject]) -> Callable[[], float]:
    """Time Pods that were all decoded beforehand, and so have left the processor's cache."""
    return microseconds_each(lambda: [judge(request) for request in requests], len(requests))


def run(report: Report) -> None:
    report.section(f"Evaluating a review of the PSS set ({_REVIEWS} distinct Pods, a tenth violating)")
    samples = pod_samples(_REVIEWS)
    bodies = [orjson.dumps(sample.review["request"]) for sample in samples]
    requests = [orjson.loads(body) for body in bodies]
    few = _REVIEWS_FOR_CEL_PYTHON
    ours, native, interpreted = ostiary(), cel_expr_python(), cel_python()
    verdicts = [ours(request) for request in requests]
    agree = (
        [bool(failed) for failed in verdicts] == [bool(sample.violation) for sample in samples]
        and verdicts == [native(request) for request in requests]
        and verdicts[:few] == [interpreted(request) for request in requests[:few]]
    )
    report.check("all three fail the same policies", agree)
    if not agree:
        return
    for peer, setting, mine, theirs, target in (
        ("cel-expr-python", "", _just_decoded(ours, bodies), _just_decoded(native, bodies), 8),
        (
            "cel-expr-python",
            ", out of cache",
            _long_decoded(ours, requests),
            _long_decoded(native, requests),
            8,
        ),
        (
            "cel-python",
            f", {few} Pods",
            _just_decoded(ours, bodies[:few]),
            _just_decoded(interpreted, bodies[:few]),
            300,
        ),
    ):
        costs = interleave({"Ostiary": mine, peer: theirs}, rounds=15)
        for name, cost in costs.items():
            report.figure(name + setting, cost, "µs")
        report.figure(
            f"times faster than {peer}{setting}", costs[peer] / costs["Ostiary"], "x", at_least=target
        )
