"""A seeded sample of `make screen`, and proof that it finds the faults that it looks for."""

import random
import uuid
from collections import Counter

import pytest

from tests.screening import cases
from tests.screening.cluster import ADMISSION, screening_cluster
from tests.screening.coverage import coverage_of
from tests.screening.generated import generated_cases
from tests.screening.trial import Trial, run_trials
from tests.screening.writes import Write
from tests.support.api_client import wait_for
from tests.support.cluster_cases import pod

pytestmark = pytest.mark.cluster

SAMPLE = (
    "pod-security/baseline/disallow-host-path",
    "best-practices-vpol/require-probes",
    "best-practices/restrict-node-port",
    "other/block-pod-exec-by-pod-name",
)
REFUSALS = {"refused, though the engine allows it", "the screen ended in an error"}
PLANTED = {
    "a lax screen": ("object.kind != 'Pod'", {"admitted, though the engine denies it"}),
    "a field that is not guarded": ("object.spec.volumes.size() >= 0", REFUSALS),
    "a type that is not guarded": (
        "!has(object.spec) || object.spec.size() >= 0 && "
        "(!has(object.spec.volumes) || object.spec.volumes.all(volume, volume.size() >= 0))",
        REFUSALS,
    ),
}


@pytest.fixture(scope="module")
def cluster():
    with screening_cluster() as cluster:
        yield cluster


def test_the_screen_passes_only_what_the_engine_allows(cluster):
    rng = random.Random(0)
    singles = cases.catalogue_cases(lambda name: any(each in name for each in SAMPLE))
    others = [
        *cases.group_cases(rng, singles, 1),
        cases.pss_cases()[0],
        *generated_cases(rng, 1, rules=3)[:5],
    ]
    trials = run_trials(cluster, singles + others, seed=0, writes=30)
    assert [trial.problem for trial in trials if trial.problem] == []
    faults = [str(fault) for trial in trials for fault in trial.faults]
    assert not faults, "\n".join(faults[:5])
    counts = sum((trial.counts for trial in trials), Counter())
    assert counts["writes"] > 300
    assert counts["passed by the screen"] > counts["writes"] / 6
    assert counts["writes"] - counts["compliant"] > counts["writes"] / 6
    assert all(counts[each] for each in ("UPDATE", "DELETE", "CONNECT", "with 4,000 containers"))
    with_objects = [trial for trial in trials[: len(singles)] if trial.case.seeds]
    assert len(coverage_of(with_objects).screened) == len(with_objects) >= 3


@pytest.fixture(scope="module")
def abandoned(cluster):
    """A trial whose gateway is dead, so that nothing mends a screen that is tampered with."""
    (case,) = cases.catalogue_cases(lambda name: name == "pod-security/baseline/disallow-host-path")
    cluster.serve_kinds_of([])
    cluster.enforce(case.policies)
    cluster.ostiary.gateway.kill()
    configuration = cluster.api.get(ADMISSION, "ValidatingWebhookConfiguration", "ostiary-resources")
    return case, configuration["webhooks"]


def register(cluster, template, webhooks):
    """The API server takes a configuration whole, so a marker's error shows that it is in force."""
    marker = uuid.uuid4().hex
    marking = with_condition(template, f"request.?name == optional.of('{marker}') && {{'': true}}['marker']")
    listed = {"webhooks": [marking | {"name": "marker.example.com"}, *webhooks]}
    cluster.api.patch(ADMISSION, "ValidatingWebhookConfiguration", "ostiary-resources", None, listed)
    wait_for(lambda: "no such key: marker" in cluster.send(Write("CREATE", pod(marker))).message, "a marker")


def with_condition(webhook, expression):
    return webhook | {"matchConditions": [{"name": "planted", "expression": expression}]}


@pytest.mark.parametrize("planted", PLANTED)
def test_a_planted_fault_is_found(cluster, abandoned, planted):
    (case, webhooks), (expression, problems) = abandoned, PLANTED[planted]
    trial = Trial(cluster, case, seed=0)
    register(cluster, webhooks[0], [with_condition(each, expression) for each in webhooks])
    trial.write([], 120)
    register(cluster, webhooks[0], [])
    trial.conclude()
    assert problems & {fault.problem for fault in trial.faults}
