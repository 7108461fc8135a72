"""Policies that need more of the controller than it has been granted."""

import pytest

from tests.support.api_client import wait_for
from tests.support.cluster_cases import conditions, enforced, refusal

pytestmark = pytest.mark.cluster

GENERATE = {
    "apiVersion": "v1",
    "kind": "Secret",
    "name": "key",
    "namespace": "default",
    "data": {"type": "Opaque"},
}
POLICY = {
    "apiVersion": "kyverno.io/v1",
    "kind": "ClusterPolicy",
    "metadata": {"name": "keys"},
    "spec": {
        "rules": [
            {"name": "key", "match": {"any": [{"resources": {"kinds": ["Service"]}}]}, "generate": GENERATE}
        ]
    },
}
ROLE = {
    "apiVersion": "rbac.authorization.k8s.io/v1",
    "kind": "ClusterRole",
    "metadata": {"name": "keys", "labels": {"rbac.kyverno.io/aggregate-to-background-controller": "true"}},
    "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "create"]}],
}


def test_missing_rights_refuse_a_policy_and_lost_ones_show_in_its_status(ostiary, api):
    assert "to be allowed to get, create secrets" in refusal(api, POLICY)
    api.create(ROLE)
    wait_for(lambda: not refusal(api, POLICY))
    with enforced(ostiary, POLICY):
        api.apply(ROLE | {"rules": [ROLE["rules"][0] | {"verbs": ["get"]}]})
        wait_for(
            lambda: "to be allowed to create secrets" in conditions(api, POLICY)[0]["message"], timeout=90
        )
        assert conditions(api, POLICY)[0]["status"] == "False"
