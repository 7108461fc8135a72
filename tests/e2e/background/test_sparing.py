"""What the controller leaves alone."""

import time

import pytest

from ostiary.controllers.watching import crds
from ostiary.kube.client import Client
from tests.support.api_client import wait_for
from tests.support.background import is_ready

pytestmark = pytest.mark.cluster

CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
SPARED = ("kube-system", "kube-public", "ostiary")


def selecting(shop, label):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}
    return {"resourceRules": [rule], "objectSelector": {"matchLabels": {label: shop.name}}}


def everywhere(shop, api, label):
    """A ConfigMap with this label in each spared namespace, and last in the shop."""
    return [
        api.create(shop.config_map(f"{shop.name}-{label}", namespace=namespace, labels={label: shop.name}))
        for namespace in (*SPARED, shop.name)
    ]


def policy_of(shop, api_version, kind, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": shop.name}, "spec": spec}


def test_schedules_spare_filtered_objects(shop, api):
    bodies = everywhere(shop, api, "classic") + everywhere(shop, api, "cel")
    resources = {"kinds": ["ConfigMap"], "selector": {"matchLabels": {"classic": shop.name}}}
    classic = {"schedule": "@every 1s", "match": {"any": [{"resources": resources}]}}
    cel = {"schedule": "@every 1s", "matchConstraints": selecting(shop, "cel")}
    policies = [
        shop.apply(policy_of(shop, "kyverno.io/v2", "ClusterCleanupPolicy", classic), ready=False),
        shop.apply(policy_of(shop, "policies.kyverno.io/v1", "DeletingPolicy", cel), ready=False),
    ]
    wait_for(
        lambda: all(shop.reread(each).get("status", {}).get("lastExecutionTime") for each in policies), "runs"
    )
    places = [(body["metadata"]["name"], body["metadata"]["namespace"]) for body in bodies]
    assert [place[1] for place in places if api.get("v1", "ConfigMap", *place)] == [*SPARED, *SPARED]


def test_a_mutating_policy_spares_filtered_targets(shop, api):
    *spared, target = everywhere(shop, api, "target")
    spec = {
        "evaluation": {"mutateExisting": {"enabled": True}},
        "matchConstraints": selecting(shop, "trigger"),
        "targetMatchConstraints": selecting(shop, "target"),
        "mutations": [
            {
                "patchType": "ApplyConfiguration",
                "applyConfiguration": {"expression": "Object{data: {'a': '1'}}"},
            }
        ],
    }
    shop.apply(policy_of(shop, "policies.kyverno.io/v1", "MutatingPolicy", spec))
    shop.trigger("one")
    shop.wait_for(target["metadata"]["name"], a="1")
    shop.wait_until_idle()
    assert [shop.reread(body).get("data") for body in spared] == [None] * len(SPARED)


def test_a_filtered_object_that_already_exists_is_no_trigger(shop, api):
    everywhere(shop, api, "trigger")
    shop.apply(shop.generating({}, name="for-{{ request.object.metadata.namespace }}", generateExisting=True))
    shop.wait_for(f"for-{shop.name}")
    shop.wait_until_idle()
    assert [namespace for namespace in SPARED if shop.get(f"for-{namespace}")] == []


def test_the_ttl_label_deletes_no_kind_that_only_the_controller_may_delete(shop, api):
    labels = {"cleanup.kyverno.io/ttl": "2001-01-01"}
    quota = api.create(
        shop.config_map("quota", labels=labels) | {"kind": "ResourceQuota", "data": None, "spec": {}}
    )
    api.create(shop.config_map("granted", labels=labels))
    shop.wait_until_gone("granted")
    assert shop.reread(quota)


def test_deleting_a_policy_crd_orphans_what_its_policies_generated(shop, api):
    name = "policies.kyverno.io"
    definition = api.get(*CRD, name)
    policy = shop.apply(shop.generating({}, kind="Policy", synchronize=True))
    witness = shop.apply(shop.generating({}, name="witness", synchronize=True))
    shop.trigger("one")
    shop.wait_for("one-made")
    shop.wait_for("witness")
    shop.wait_until_idle()
    api.delete(*CRD, name)
    wait_for(lambda: not api.get(*CRD, name), "the CRD to go")
    kept = {key: definition["metadata"].get(key) for key in ("name", "labels", "annotations")}
    api.create(definition | {"metadata": kept})
    api.request("DELETE", api.path_of(witness))
    shop.wait_until_gone("witness")
    shop.wait_until_idle()
    made = shop.get("one-made")
    wait_for(
        lambda: api.create(policy | {"metadata": {"name": shop.name, "namespace": shop.name}}), "the CRD"
    )
    wait_for(lambda: is_ready(shop.reread(policy)), "the policy to be back")
    assert made
    shop.delete("one")
    shop.wait_until_gone("one-made")


@pytest.mark.parametrize("change", ["deleted", "moved to another version"])
def test_triggers_that_go_with_their_crd_take_nothing_along(shop, api, change):
    group = f"{shop.name}.example.com"

    def version(name, served=True):
        schema = {"openAPIV3Schema": {"type": "object"}}
        return {"name": name, "served": served, "storage": name == "v1", "schema": schema}

    names = {"kind": "Till", "plural": "tills"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version("v1")]}
    api.create({"apiVersion": CRD[0], "kind": CRD[1], "metadata": {"name": f"tills.{group}"}, "spec": spec})
    shop.grant("tills", "get", "list", "watch", group=group)
    policy = shop.generating({"a": "1"}, synchronize=True)
    policy["spec"]["rules"][0]["match"] = {"any": [{"resources": {"kinds": [f"{group}/v1/Till"]}}]}
    wait_for(lambda: shop.apply(policy), "the role to count")
    till = {"apiVersion": f"{group}/v1", "kind": "Till", "metadata": {"name": "one", "namespace": shop.name}}
    wait_for(lambda: api.create(till), "the CRD")
    made = shop.wait_for("one-made")
    shop.wait_until_idle()
    done = shop.work_done()
    if change == "deleted":
        api.delete(*CRD, f"tills.{group}")
    else:
        api.patch(*CRD, f"tills.{group}", None, {"spec": {"versions": [version("v1", False), version("v2")]}})
        wait_for(lambda: api.raw("GET", f"/apis/{group}/v1/tills")[0] == 404, "v1 to go")
        api.patch("v1", "ConfigMap", "one-made", shop.name, {"data": {"a": "2"}})
    wait_for(lambda: shop.work_done() > done, "the controller to notice")
    # Once a later policy is in force, the controller has also read the cluster's kinds again.
    shop.apply(shop.generating({}, name="witness") | {"metadata": {"name": f"{shop.name}-witness"}})
    shop.trigger("later")
    shop.wait_for("witness")
    shop.wait_until_idle()
    done = shop.work_done()
    api.patch("v1", "ConfigMap", "one-made", shop.name, {"data": {"a": "3"}})
    wait_for(lambda: shop.work_done() > done, "the edit to be noticed")
    shop.wait_until_idle()
    assert shop.reread(made)
    api.delete(*CRD, f"tills.{group}")


async def test_a_kind_that_is_still_served_just_after_its_crd_went_has_not_lasted(ostiary, monkeypatch):
    async def already_deleted(client, resource):
        return None

    async with Client(str(ostiary.plane.kubeconfig)) as client:
        assert await crds.kind_has_lasted(client, "kyverno.io/v1", "ClusterPolicy", time.time())
        monkeypatch.setattr(crds, "_definition_of", already_deleted)
        assert not await crds.kind_has_lasted(client, "kyverno.io/v1", "ClusterPolicy", time.time())
        assert await crds.kind_has_lasted(client, "networking.k8s.io/v1", "Ingress", time.time())
