"""Policies that were stored before Ostiary came, and that it cannot compile."""

import contextlib
import copy

import pytest

from ostiary_gateway.http.self_signed import make_certificate
from tests.support.api_client import ApiError, wait_for
from tests.support.cluster_cases import (
    conditions,
    enforced,
    forbid_labels,
    pod,
    refusal,
    store_unchecked,
    stored,
)
from tests.support.gateway import Gateway
from tests.support.gateway_cases import write

pytestmark = pytest.mark.cluster

PODS = {"any": [{"resources": {"kinds": ["Pod"]}}]}
NO_BAD = {
    "name": "no-bad",
    "match": PODS,
    "validate": {
        "failureAction": "Enforce",
        "message": "a forbidden label",
        "pattern": {"metadata": {"=(labels)": {"X(bad)": "null"}}},
    },
}
SIGNED = {
    "name": "signed",
    "match": PODS,
    "validate": {"failureAction": "Enforce", "manifests": {"annotationDomain": "no-attestors.test"}},
}


def classic(*rules):
    metadata = {"name": "old"}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": metadata,
        "spec": {"rules": rules},
    }


@contextlib.contextmanager
def stored_unchecked(ostiary, policy):
    api = ostiary.plane.api
    store_unchecked(ostiary, policy)
    try:
        wait_for(lambda: conditions(api, policy))
        wait_for(lambda: "ClusterPolicy old" in refusal(api, classic(SIGNED)))
        yield
    finally:
        api.delete(policy["apiVersion"], policy["kind"], policy["metadata"]["name"])
        wait_for(lambda: not ostiary.webhooks(), "the webhooks to go")


def said(api, body):
    return " ".join(refusal(api, body).split())


def update(api, policy):
    api.patch(
        policy["apiVersion"], policy["kind"], policy["metadata"]["name"], None, {"spec": policy["spec"]}
    )


def test_valid_rules_run_beside_one_with_an_unknown_match_field(ostiary, api):
    odd = NO_BAD | {
        "name": "odd",
        "match": {"any": [{"resources": {"kinds": ["ConfigMap"], "colour": "red"}}]},
    }
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "plain"}}
    with stored_unchecked(ostiary, classic(NO_BAD, odd)):
        wait_for(lambda: "no-bad: 'validation error: a forbidden" in said(api, pod(bad="1")), timeout=20)
        assert not refusal(api, pod())
        assert "odd:" in said(api, config_map)
        assert 'unknown field "colour"' in conditions(api, classic())[0]["message"]


def test_an_exception_lets_a_request_past_a_broken_rule(ostiary, api):
    spec = {
        "exceptions": [{"policyName": "old", "ruleNames": ["signed"]}],
        "match": {"any": [{"resources": {"kinds": ["Pod"], "names": ["spared"]}}]},
    }
    metadata = {"name": "spared", "namespace": "ostiary"}
    with stored_unchecked(ostiary, classic(NO_BAD, SIGNED)):
        wait_for(lambda: "is required" in said(api, pod("spared")))
        api.create(
            {"apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": metadata, "spec": spec}
        )
        try:
            wait_for(lambda: not refusal(api, pod("spared")), timeout=20)
            assert "a forbidden label" in said(api, pod("spared", bad="1"))
            assert "is required" in said(api, pod())
        finally:
            api.delete("kyverno.io/v2", "PolicyException", "spared", "ostiary")


def test_an_update_may_relax_a_broken_policy_but_not_tighten_it(ostiary, api):
    audited = copy.deepcopy(SIGNED)
    audited["validate"]["failureAction"] = "Audit"
    with stored_unchecked(ostiary, classic(NO_BAD, SIGNED)):
        wait_for(lambda: "is required" in said(api, pod()))
        update(api, classic(NO_BAD, audited))
        wait_for(lambda: not refusal(api, pod()))
        assert "a forbidden label" in said(api, pod(bad="1"))
        with pytest.raises(ApiError, match="is required"):
            update(api, classic(NO_BAD, SIGNED))


def test_the_settings_leave_a_policy_to_another_engine(ostiary, api):
    def leave(policies):
        api.patch("v1", "ConfigMap", "ostiary", "ostiary", {"data": {"excludePolicies": policies}})

    left = classic(SIGNED)
    try:
        with enforced(ostiary, forbid_labels("worse", name="theirs")):
            leave("ClusterPolicy/old, ValidatingPolicy/theirs")
            wait_for(lambda: not ostiary.webhooks(), "its webhook to go", timeout=20)
            wait_for(lambda: api.create(left))
            with enforced(ostiary, forbid_labels("bad")):
                wait_for(lambda: "a forbidden label" in refusal(api, pod(bad="1")))
                wait_for(lambda: not refusal(api, pod(worse="1")))
                assert "status" not in stored(api, left)
            leave("ValidatingPolicy/theirs")
            wait_for(lambda: "is required" in said(api, pod()))
            api.delete("kyverno.io/v1", "ClusterPolicy", "old")
    finally:
        api.delete("kyverno.io/v1", "ClusterPolicy", "old")
        leave(None)


def test_a_broken_edit_to_a_file_beside_a_cluster_leaves_the_last_good_set(ostiary, plane, tmp_path):
    file, pair = write(tmp_path / "policy.json", forbid_labels("bad")), tmp_path / "tls.pem"
    pair.write_bytes(b"".join(make_certificate("")))
    # With no Service of that name, it registers no webhook.
    flags = f"--kubeconfig={plane.kubeconfig}", "--name=beside", "--shadow", "--workers=1"
    gateway = Gateway(file, *flags, f"--tls-cert={pair}", f"--tls-key={pair}")
    try:
        gateway.wait_for_event("policies loaded")
        write(file, forbid_labels("bad", validations=[{"expression": "1 +"}]))
        fault = gateway.wait_for_event("policies not reloaded; the last good set keeps serving")
        assert "validations[0].expression" in fault["error"]
    finally:
        gateway.stop()
