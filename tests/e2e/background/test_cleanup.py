import pytest

from tests.support.api_client import wait_for

pytestmark = pytest.mark.cluster

TTL = "cleanup.kyverno.io/ttl"


def test_a_schedule_deletes_what_meets_its_conditions_in_its_own_namespace(shop, api):
    for body in (
        shop.config_map("stale", {"stale": "yes"}),
        shop.config_map("fresh", {"stale": "no"}),
        shop.config_map("error", {"other": "a condition that fails to evaluate deletes nothing"}),
        shop.config_map(shop.name, {"stale": "yes"}, namespace="default"),
    ):
        api.create(body)
    spec = {
        "schedule": "@every 1s",
        "matchConstraints": {
            "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}]
        },
        "conditions": [{"name": "stale", "expression": "object.data.stale == 'yes'"}],
    }
    head = {"apiVersion": "policies.kyverno.io/v1", "kind": "NamespacedDeletingPolicy"}
    policy = shop.apply(
        head | {"metadata": {"name": "stale", "namespace": shop.name}, "spec": spec}, ready=False
    )
    wait_for(lambda: shop.reread(policy).get("status", {}).get("lastExecutionTime"), "a run")
    assert [bool(shop.get(name)) for name in ("stale", "fresh", "error")] == [False, True, True]
    assert api.get("v1", "ConfigMap", shop.name, "default")


def test_the_ttl_label_deletes_only_while_it_is_there_and_valid(shop, api):
    api.create(shop.config_map("invalid", labels={TTL: "soon"}))
    api.create(shop.config_map("later", labels={TTL: "2d"}))
    api.create(shop.config_map("past", labels={TTL: "2001-01-01"}))
    api.create(shop.config_map("brief", labels={TTL: "2s"}))
    shop.wait_until_gone("past")
    shop.wait_until_gone("brief")
    assert shop.get("invalid")
    assert shop.get("later")
    api.patch("v1", "ConfigMap", "later", shop.name, {"metadata": {"labels": {TTL: "1s"}}})
    shop.wait_until_gone("later")


def test_the_ttl_label_deletes_an_object_whose_name_looks_like_a_selector(shop, api):
    role = "rbac.authorization.k8s.io/v1", "Role"
    metadata = {"name": "a,b=c", "namespace": shop.name, "labels": {TTL: "2001-01-01"}}
    api.create({"apiVersion": role[0], "kind": role[1], "metadata": metadata})
    wait_for(lambda: not api.get(*role, "a,b=c", shop.name), "the Role to go")
