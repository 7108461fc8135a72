import pytest

from ostiary.documents.document import Document
from ostiary.model.request import request_for
from ostiary_loadtest.oracle import Oracle
from ostiary_loadtest.reach import screen_shares, unmatched_policies
from ostiary_loadtest.report import ScreenShares
from ostiary_loadtest.traffic.mix import pod_samples
from tests.support import pss_set
from tests.support.cel_policies import checks, json_patch, pod, policy

SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "namespace": "shop"}}
REQUESTS = [request_for(each).raw for each in (pod(), pod(), pod(hostPID=True), SERVICE)]


def validating(expression="!has(object.spec.hostPID)", action="Deny", name="a"):
    return policy("ValidatingPolicy", name, validationActions=[action], validations=checks(expression))


def selecting(body):
    body["spec"]["matchConstraints"] = body["spec"]["matchConstraints"] | {
        "namespaceSelector": {"matchLabels": {"env": "prod"}}
    }
    return body


def shop(env):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"env": env}}}


def shares_of(bodies, requests):
    oracle = Oracle(map(Document, bodies))
    return screen_shares(oracle.snapshot, oracle.facts, requests)


@pytest.mark.parametrize(
    ("bodies", "shares"),
    [
        pytest.param([validating()], {"screened": 0.5, "judged": 0.25}, id="a violation"),
        pytest.param([validating("time.now() > timestamp(0)")], {"judged": 0.75}, id="the clock"),
        pytest.param([validating(action="Audit")], {"screened": 0.75}, id="left to the scan"),
        pytest.param([validating("request.userInfo.username != ''", "Audit")], {"observed": 0.75}, id="user"),
        pytest.param(
            [policy("MutatingPolicy", mutations=[json_patch("[]")])], {"mutated": 0.75}, id="mutation"
        ),
        pytest.param(
            [selecting(validating()), shop("prod")], {"screened": 0.5, "judged": 0.25}, id="selected"
        ),
        pytest.param([selecting(validating()), shop("lab")], {"screened": 0.75}, id="not selected"),
    ],
)
def test_each_write_has_the_fate_that_a_cluster_would_give_it(bodies, shares):
    assert shares_of(bodies, REQUESTS) == ScreenShares(unmatched=0.25, **shares)


def test_the_pss_sets_screen_keeps_back_the_compliant_pods():
    requests = [sample.review["request"] for sample in pod_samples(50)]
    assert shares_of(pss_set.cel_form(), requests) == ScreenShares(screened=0.9, judged=0.1)


def test_a_policy_that_no_review_matches_is_named():
    oracle = Oracle(map(Document, [validating(), selecting(validating(name="b")), shop("lab")]))
    assert unmatched_policies(oracle.snapshot, oracle.facts, REQUESTS, ["validate"]) == ["b"]
    assert unmatched_policies(oracle.snapshot, oracle.facts, REQUESTS, ["mutate"]) == ["a", "b"]
