import json

import pytest

from ostiary.model.kinds import resource_of
from ostiary.model.request import Request
from ostiary.starter import starter_documents
from tests.support.cel_policies import compiled, controller_of, pod, resource, run
from tests.support.needs import shared

STARTER = [document.body for document in starter_documents()]
LABELS = {"owner": "payments", "environment": "test"}
AMOUNTS = {"cpu": "1", "memory": "1Gi"}
CONTAINER = {"name": "app", "image": "app:1", "resources": {"requests": AMOUNTS, "limits": AMOUNTS}}
PRIVILEGED = {"securityContext": {"privileged": True}}


def good(**container):
    return pod(labels=LABELS, containers=[CONTAINER | container])


def deployment(subject, **spec):
    made = controller_of("Deployment", subject)
    return made | {"spec": made["spec"] | spec}


def objections(subject, operation="CREATE", **request):
    results = run("validate", STARTER, subject, operation, **request).results
    assert not [result.message for result in results if result.status == "error"]
    return {result.policy.name: result.message for result in results if result.status == "fail"}


def test_they_load_without_warnings():
    assert compiled(*STARTER).warnings == []


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        pytest.param(good(), [], id="good"),
        pytest.param(good(image="app:latest"), ["disallow-latest-tag"], id="latest"),
        pytest.param(good(image="registry.example:5000/app"), ["disallow-latest-tag"], id="a port is no tag"),
        pytest.param(good(image="app:latest@sha256:" + "0" * 64), [], id="digest"),
        pytest.param(good(resources={"requests": AMOUNTS}), ["require-requests-and-limits"], id="no limits"),
        pytest.param(
            pod(labels=LABELS, containers=[CONTAINER], initContainers=[CONTAINER | PRIVILEGED]),
            ["disallow-privileged-containers"],
            id="privileged init container",
        ),
        pytest.param(pod(containers=[CONTAINER]), ["require-labels"], id="no labels"),
        pytest.param(pod(namespace="kube-system"), [], id="system namespace"),
    ],
)
def test_pods_and_their_controllers_are_judged_alike(subject, expected):
    for each in (subject, deployment(subject, replicas=3), controller_of("CronJob", subject)):
        assert list(objections(each)) == expected


def test_what_was_admitted_earlier_can_be_managed_but_not_made_worse():
    old = deployment(pod(), replicas=1)
    assert objections(old, "UPDATE") == objections(old, "DELETE") == objections(pod(), "UPDATE") == {}
    assert objections(deployment(pod(), replicas=5), "UPDATE", old_object=old) == {}
    assert list(objections(good(image="app"), "UPDATE", old_object=good())) == ["disallow-latest-tag"]
    assert list(objections(pod(containers=[CONTAINER]), "UPDATE", old_object=good())) == ["require-labels"]


def test_a_deployment_needs_three_replicas():
    assert objections(deployment(good())) == {
        "require-three-replicas": "a Deployment needs at least 3 replicas, not 1"
    }


def test_ostiary_itself_can_be_stopped():
    zero, two = (
        resource("Scale", "ostiary", "ostiary", "autoscaling/v1", spec=spec) for spec in ({}, {"replicas": 2})
    )
    deployments = resource_of("apps/v1", "Deployment")
    assert objections(zero, "UPDATE", old_object=two, resource=deployments, subresource="scale") == {}


def test_subresources_are_no_way_round():
    debugged = pod(ephemeralContainers=[{"name": "debug"} | PRIVILEGED])
    found = objections(debugged, "UPDATE", old_object=pod(), subresource="ephemeralcontainers")
    assert list(found) == ["disallow-privileged-debugging"]
    zero, three = (
        resource("Scale", api_version="autoscaling/v1", spec=spec) for spec in ({}, {"replicas": 3})
    )
    found = objections(
        zero, "UPDATE", old_object=three, resource=resource_of("apps/v1", "Deployment"), subresource="scale"
    )
    assert found == {"require-three-replicas": "a Deployment needs at least 3 replicas, not 0"}


def test_of_the_captured_reviews_only_new_workloads_are_denied():
    denied = {
        path.stem: sorted(found)
        for path in shared("reviews").glob("*.json")
        if (found := objections(Request(json.loads(path.read_text())["request"])))
    }
    bare = ["require-labels", "require-requests-and-limits"]
    assert denied == {
        "deployments-create-admin": [*bare, "require-three-replicas"],
        "pods-create-admin": bare,
        "pods-create-dryrun-admin": bare,
        "pods-create-replicaset-controller": bare,
        "replicasets-create-deployment-controller": bare,
    }
