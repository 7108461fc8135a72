import subprocess
import sys
from collections import Counter

import pytest

from ostiary.documents.document import Document
from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError
from ostiary.starter import starter_documents
from ostiary_loadtest.oracle import Oracle
from ostiary_loadtest.traffic.files import requests_in
from ostiary_loadtest.traffic.mix import cluster_samples, pod_samples
from tests.support.needs import shared


def verdicts(documents, samples):
    cases = Oracle(documents).cases([sample.review["request"] for sample in samples], {"validate": "/"})
    return [case.allowed for case in cases]


def test_a_seed_gives_the_same_traffic_and_another_seed_other_traffic():
    assert cluster_samples(20, seed=1) == cluster_samples(20, seed=1) != cluster_samples(20, seed=2)


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.1, 10), (1, 100)])
def test_the_chosen_share_of_distinct_pods_violates(share, count):
    samples = pod_samples(100, violating=share)
    assert sum(bool(sample.violation) for sample in samples) == count
    assert len({sample.manifest["metadata"]["name"] for sample in samples}) == 100


def test_the_mix_is_mostly_pods_with_updates_and_deletes():
    requests = [sample.review["request"] for sample in cluster_samples(300)]
    kinds = Counter(request["kind"]["kind"] for request in requests)
    assert kinds["Pod"] > 200
    assert {"Deployment", "ConfigMap", "Job"} < set(kinds)
    shapes = {(r["operation"], r["object"] is not None, r["oldObject"] is not None) for r in requests}
    assert shapes == {("CREATE", True, False), ("UPDATE", True, True), ("DELETE", False, True)}


@pytest.mark.parametrize("policies", ["starter", "pss"])
def test_exactly_the_violating_pods_are_denied(policies):
    pss = "corpus/kyverno/docs/perf-testing/v1.18.1/policies/vpol-pss-baseline.yaml"
    documents = starter_documents() if policies == "starter" else read_documents([shared(pss)])
    samples = pod_samples(120, violating=0.5)
    assert verdicts(documents, samples) == [not sample.violation for sample in samples]


def test_the_clean_mix_passes_the_starter_policies():
    assert set(verdicts(starter_documents(), cluster_samples(200, violating=0))) == {True}


def test_traffic_imports_neither_locust_nor_gevent():
    script = "import sys, ostiary_loadtest.load_test; print({'locust', 'gevent'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_review_is_sent_as_it_is_and_a_manifest_is_created():
    review = pod_samples(1)[0].review
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    kept, made = requests_in([Document(review), Document(manifest)])
    assert kept == review["request"]
    assert (made["operation"], made["namespace"], made["resource"]["resource"]) == (
        "CREATE",
        "default",
        "configmaps",
    )


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        pytest.param({"a": 1}, "kind:\n  is required", id="no kind"),
        pytest.param("text", "must be an object", id="not an object"),
        pytest.param(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}, "request:", id="no request"
        ),
    ],
)
def test_unusable_traffic_is_refused_with_its_file(body, problem):
    with pytest.raises(InputError, match=f"(?s)^traffic.yaml.*{problem}"):
        requests_in([Document(body, "traffic.yaml")])
