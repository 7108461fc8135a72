"""What the API server is told to send."""

import pytest

from tests.support.api_client import wait_for
from tests.support.cluster_cases import enforced, forbid_labels, pod, refusal

pytestmark = pytest.mark.cluster

CONFIGURATION = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "ostiary-resources")


def test_only_what_policies_match_is_registered_by_failure_policy(ostiary, api):
    with enforced(ostiary, forbid_labels("bad"), forbid_labels("old", name="lax", failurePolicy="Ignore")):
        webhooks = ostiary.webhooks()
        assert ostiary.webhooks("Mutating") == []
        assert not refusal(api, pod(namespace="kube-system", bad="1"))
        assert not refusal(api, pod(namespace="ostiary", bad="1"))
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods"],
        "scope": "*",
    }
    assert [(each["failurePolicy"], each["rules"]) for each in webhooks] == [
        ("Fail", [rule]),
        ("Ignore", [rule]),
    ]
    assert webhooks[0]["namespaceSelector"]["matchExpressions"][0]["values"] == ["kube-system", "ostiary"]


def test_an_edited_or_deleted_configuration_is_restored(ostiary, api):
    with enforced(ostiary, forbid_labels("bad")):
        registered = ostiary.webhooks()
        api.patch(
            *CONFIGURATION, None, [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]
        )
        wait_for(lambda: ostiary.webhooks() == registered)
        api.delete(*CONFIGURATION)
        wait_for(lambda: ostiary.webhooks() == registered)


def test_a_conditional_policy_is_enforced_alone_and_in_the_shared_call(ostiary, api):
    named = [{"name": "named", "expression": "object.metadata.name == 'strict'"}]
    conditional = forbid_labels("odd", name="conditional", matchConditions=named)
    for policies in ([conditional], [conditional, forbid_labels("bad")]):
        with enforced(ostiary, *policies):
            assert len(ostiary.webhooks()) == 1
            assert "Policy conditional failed" in refusal(api, pod("strict", odd="1"))
            assert not refusal(api, pod("lax", odd="1"))
