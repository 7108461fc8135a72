"""A review's CPU beside policies and exceptions that are for other requests, over that with none.

The one policy that applies is as small as can be, and decoding is left out, so that nothing hides their cost.
"""

from collections.abc import Callable, Iterable

from benchmarks.harness import Report, interleave, microseconds_each
from benchmarks.reviewing import reviewer
from ostiary.model.request import request_for
from ostiary.model.values import JsonObject
from tests.support.cel_policies import compiled
from tests.support.many_policies import cel_exception, cel_policy, classic_exception, classic_policy, pod

REQUESTS = [
    request_for(pod(f"shop-{at % 7}", f"web-{at}", **{"bad" if at % 10 == 0 else "app": "web"})).raw
    for at in range(100)
]
CLASSIC_EXCEPTIONS: dict[str, Callable[[int], dict[str, list[str]]]] = {
    "a namespace": lambda at: {"namespaces": [f"team-{at}"]},
    "three namespaces": lambda at: {
        "namespaces": [f"team-{at}-{stage}" for stage in ("dev", "test", "live")]
    },
    "a name* in this namespace": lambda at: {"namespaces": ["shop-0"], "names": [f"tool-{at}-*"]},
}
CEL_EXCEPTIONS = {
    "a namespace": "object.metadata.namespace == 'team-{0}'",
    "a name in two namespaces": "request.namespace in ['shop-0', 'team-{0}'] && object.metadata.name == 'tool-{0}'",
}


def run(report: Report, policies: int, exceptions: int) -> None:
    classic, cel = classic_policy("p", "bad"), cel_policy("p", "bad")
    report.section(f"A review with {exceptions:,} exceptions on its policy / with none")
    for label, resources in CLASSIC_EXCEPTIONS.items():
        others = (classic_exception(f"e{at}", "p", **resources(at)) for at in range(exceptions))
        _compare(report, f"classic, each for {label}", classic, others)
    for label, condition in CEL_EXCEPTIONS.items():
        others = (cel_exception(f"e{at}", "p", condition.format(at)) for at in range(exceptions))
        _compare(report, f"CEL, each for {label}", cel, others)
    report.section(f"A review among {policies:,} policies of other namespaces / with none")
    tenants = ((classic_policy, cel_policy)[at % 2]("p", "app", f"team-{at}") for at in range(policies))
    _compare(report, "of both APIs", cel, tenants)


def _compare(report: Report, label: str, policy: JsonObject, others: Iterable[JsonObject]) -> None:
    alone, among = (
        reviewer(each.policies, each.exceptions) for each in (compiled(policy), compiled(policy, *others))
    )
    verdicts = [
        [[result.status for result in review(each)] for each in REQUESTS] for review in (alone, among)
    ]
    if verdicts[0] != verdicts[1] or not any(verdicts[0]):
        raise AssertionError(f"{label}: the verdicts differ")
    times = interleave(
        {
            "alone": microseconds_each(lambda: list(map(alone, REQUESTS)), len(REQUESTS), 0.05),
            "among": microseconds_each(lambda: list(map(among, REQUESTS)), len(REQUESTS), 0.05),
        }
    )
    label = f"{label} ({times['among'].median:.1f} µs)"
    report.figure(label, times["among"] / times["alone"], at_most=2)
