"""Assertion trees, custom controllers, merge directives and wildcard targets, through a real API server."""

import pytest

from tests.support.api_client import ApiError, wait_for
from tests.support.cel_policies import checks, configuration, json_patch, matching, pod, policy, resource
from tests.support.classic_policies import classic, of_kinds
from tests.support.cluster_cases import refusal

pytestmark = pytest.mark.cluster

GROUP = "training.example.com"
NO_LATEST = "object.spec.containers.all(c, !c.image.endsWith(':latest'))"


def in_shop(shop, constraints):
    return constraints | {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": shop.name}}}


def classic_in(shop, kind, **rule):
    written = classic({"match": of_kinds(kind, namespaces=[shop.name]), **rule})
    return written | {"metadata": {"name": shop.name}}


def with_image(shop, image):
    return pod(namespace=shop.name, containers=[{"name": "app", "image": image}])


@pytest.fixture
def workloads(shop, api):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "Run", "plural": "runs"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definition = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"runs.{GROUP}")
    api.create(resource(definition[1], definition[2], "", definition[0], spec=spec))
    wait_for(lambda: api.request("GET", f"/apis/{GROUP}/v1/runs"), "the kind to be served")
    yield
    api.delete(*definition)


def run_of(shop, *images):
    roles = [{"template": {"spec": with_image(shop, image)["spec"]}} for image in images]
    return resource("Run", "train", shop.name, f"{GROUP}/v1", spec={"roles": roles})


def test_an_assertion_tree_denies_only_what_departs_from_it(shop, api):
    tree = {"object": {"spec": {"~.containers": {"(ends_with(image, ':latest'))": False}}}}
    shop.apply(classic_in(shop, "Pod", validate={"assert": tree}))
    said = wait_for(lambda: refusal(api, with_image(shop, "app:latest")), "a denial")
    assert "object.spec.~.containers[0].(ends_with(image" in said
    stored = api.create(with_image(shop, "app:1"))
    assert api.delete("v1", "Pod", stored["metadata"]["name"], shop.name)


def test_a_custom_controllers_templates_are_judged_and_mutated(shop, api, workloads):
    shared = {
        "matchConstraints": in_shop(shop, matching()),
        "matchConditions": [{"name": "has-containers", "expression": "size(object.spec.containers) > 0"}],
        "autogen": {"podControllers": {"controllers": [f"runs.v1.{GROUP}"]}},
    }
    label = configuration("Object{metadata: Object.metadata{labels: {'seen': 'yes'}}}")
    shop.apply(policy("ValidatingPolicy", shop.name, validations=checks(NO_LATEST), **shared))
    shop.apply(policy("MutatingPolicy", shop.name, mutations=[label], **shared))
    said = wait_for(lambda: refusal(api, run_of(shop, "app:1", "app:latest")), "a denial")
    assert "(pod template at spec.roles[1].template)" in said

    def metadata():
        created = api.create(run_of(shop, "app:1", "app:2"), dryRun="All")
        return [role["template"].get("metadata") for role in created["spec"]["roles"]]

    wait_for(lambda: metadata() == [{"labels": {"seen": "yes"}}] * 2, "both templates to be labelled")


def test_merge_directives_change_the_stored_object(shop, api):
    patch = {
        "metadata": {"$deleteFromPrimitiveList/finalizers": ["example.com/a"]},
        "spec": {
            "$setElementOrder/containers": [{"name": "proxy"}, {"name": "app"}],
            "volumes": [{"name": "data", "$retainKeys": ["name", "emptyDir"], "emptyDir": {}}],
        },
    }
    shop.apply(classic_in(shop, "Pod", mutate={"patchStrategicMerge": patch}))
    sent = pod(
        namespace=shop.name,
        containers=[{"name": name, "image": "app:1"} for name in ("app", "proxy")],
        volumes=[{"name": "data", "hostPath": {"path": "/var"}}],
    )
    sent["metadata"]["finalizers"] = ["example.com/a", "example.com/b"]
    wait_for(
        lambda: api.create(sent, dryRun="All")["metadata"]["finalizers"] == ["example.com/b"], "the edit"
    )
    spec = api.create(sent, dryRun="All")["spec"]
    assert [each["name"] for each in spec["containers"]] == ["proxy", "app"]
    assert {"name": "data", "emptyDir": {}} in spec["volumes"]


def test_wildcard_targets_are_the_kinds_that_the_controller_may_edit(shop, api):
    labels = {"target": shop.name}
    edited = [
        api.create(resource("ConfigMap", "a", shop.name, labels=labels)),
        api.create(resource("ResourceQuota", "b", shop.name, labels=labels)),
    ]
    spared = [
        api.create(resource("ConfigMap", "unselected", shop.name)),
        api.create(resource("PodTemplate", "c", shop.name, labels=labels, template={"spec": pod()["spec"]})),
    ]
    shop.apply(
        policy(
            "MutatingPolicy",
            shop.name,
            matchConstraints=in_shop(shop, matching("configmaps", resourceNames=["go"])),
            evaluation={"mutateExisting": {"enabled": True}},
            targetMatchConstraints=matching("*", "*", apiVersions=["*"])
            | {"objectSelector": {"matchLabels": labels}},
            mutations=[json_patch("[JSONPatch{op: 'add', path: '/metadata/labels/seen', value: 'yes'}]")],
        )
    )
    shop.trigger("go")

    def is_seen(body):
        return "seen" in shop.reread(body)["metadata"].get("labels", {})

    wait_for(lambda: all(map(is_seen, edited)), "the targets to be labelled")
    assert not any(map(is_seen, spared))


def test_a_policy_that_asks_for_a_native_twin_is_screened(ostiary, shop, api):
    written = policy(
        "ValidatingPolicy",
        shop.name,
        matchConstraints=in_shop(shop, matching()),
        autogen={"validatingAdmissionPolicy": {"enabled": True}},
        validations=checks("!has(object.spec.hostname) || object.spec.hostname != 'forbidden-name'"),
    )
    _, headers, _ = api.raw("POST", api.path_of(written, named=False, dryRun="All"), written)
    assert "native" not in str(headers)
    shop.apply(written)
    wait_for(lambda: "forbidden-name" in str(ostiary.webhooks()), "the API server to be given the check")
    assert refusal(api, pod(namespace=shop.name)) == ""
    with pytest.raises(ApiError, match=f"Policy {shop.name} failed"):
        api.create(pod(namespace=shop.name, hostname="forbidden-name"))
