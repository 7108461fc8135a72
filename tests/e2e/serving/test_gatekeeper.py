"""Gatekeeper's kinds by kubectl."""

import json

import pytest

from ostiary.dialects.defined_kinds import defined_crd
from ostiary.documents.files import read_documents
from tests.support.api_client import ApiError, wait_for
from tests.support.cluster_cases import cel_policy, enforced, forbid_labels, pod, refusal, stored
from tests.support.gatekeeper import SIGNED_IMAGES, assign, deployment, expansion, named
from tests.support.needs import shared

pytestmark = pytest.mark.cluster

NEEDS_LABEL = """package needs
violation[{"msg": msg}] {
  not input.review.object.metadata.labels[input.parameters.label]
  msg := sprintf("add the label %v", [input.parameters.label])
}"""
NAME_IS_TAKEN = """package taken
violation[{"msg": "a ConfigMap has that name"}] {
  data.inventory.namespace[_].v1.ConfigMap[input.review.name]
}"""
PODS = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
LABEL = {"type": "object", "properties": {"label": {"type": "string", "default": "owner"}}}


def template(kind, rego=NEEDS_LABEL, schema=LABEL, version="v1"):
    crd = {"spec": {"names": {"kind": kind}, "validation": {"openAPIV3Schema": schema}}}
    targets = [{"target": "admission.k8s.gatekeeper.sh", "rego": rego}]
    return named(
        f"templates.gatekeeper.sh/{version}", "ConstraintTemplate", kind.lower(), crd=crd, targets=targets
    )


def constraint(kind, **parameters):
    return named("constraints.gatekeeper.sh/v1beta1", kind, "pods", match=PODS, parameters=parameters)


def wait_until_enforced(api, body):
    def is_enforced():
        found = stored(api, body)
        (entry,) = found.get("status", {}).get("byPod", [{}])
        return entry.get("observedGeneration") == found["metadata"]["generation"] and "errors" not in entry

    wait_for(is_enforced, f"{body['kind']} to be enforced")


@pytest.fixture
def apply(ostiary, plane, api):
    applied = []

    def apply(*bodies):
        for body in bodies:
            wait_for(lambda body=body: api.resource(body["apiVersion"], body["kind"]))
            plane.kubectl("apply", "-f", "-", stdin=json.dumps(body))
            applied.append(body)
            wait_until_enforced(api, body)

    yield apply
    for body in reversed(applied):
        api.raw("DELETE", api.path_of(body))
    wait_for(lambda: not ostiary.webhooks() and not ostiary.webhooks("Mutating"), "the webhooks to go")


def test_a_constraint_denies_a_pod_beside_a_kyverno_policy(ostiary, api, apply):
    with enforced(ostiary, forbid_labels("bad")):
        apply(template("NeedsLabel"), constraint("NeedsLabel"))
        message = wait_for(lambda: "[pods]" in (text := refusal(api, pod(bad="1"))) and text)
        assert "[pods] add the label owner" in message
        assert "Policy forbid failed: a forbidden label" in message
        assert not refusal(api, pod(owner="me"))
        assert stored(api, template("NeedsLabel"))["status"]["created"] is True
        # Its constraint must go with it, and must not deny everything meanwhile.
        api.raw("DELETE", api.path_of(template("NeedsLabel")))
        wait_for(lambda: not refusal(api, pod()))
    crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "needslabel.constraints.gatekeeper.sh")
    wait_for(lambda: not api.get(*crd), "the CRD to go", 120)


def test_a_change_of_a_constraint_keeps_what_the_scan_wrote(api, apply):
    apply(template("Scanned"), constraint("Scanned"))
    found = {"status": {"violations": [{"name": "web"}]}}
    api.patch(*("constraints.gatekeeper.sh/v1beta1", "Scanned", "pods", None), found, subresource="status")
    apply(constraint("Scanned", label="team"))
    assert stored(api, constraint("Scanned"))["status"]["violations"] == [{"name": "web"}]


def test_what_cannot_work_is_refused(api, apply):
    untyped = {"properties": {"label": {"type": "string"}, "more": {"type": "array", "items": "string"}}}
    assert "opa.runtime" in refusal(api, template("Calls", "package a\nviolation[x] { x := opa.runtime() }"))
    assert "CRD cannot be made" in refusal(api, template("Untyped", schema=untyped))
    apply(template("Untyped", schema=untyped, version="v1beta1"), constraint("Untyped", label="a"))
    misspelt = named("constraints.gatekeeper.sh/v1beta1", "Untyped", "other", match={"kind": []})
    assert 'spec.match.kind:\n  unknown field "kind"' in refusal(api, misspelt)
    assert 'unknown field "gvk"' in refusal(
        api, named("syncset.gatekeeper.sh/v1alpha1", "SyncSet", "a", gvks=[], gvk=[])
    )
    stricter = template("Untyped", schema=untyped | {"required": ["more"]}, version="v1beta1")
    with pytest.raises(ApiError, match="would break a constraint"):
        api.apply(stricter)


def test_the_inventory_follows_the_cluster(api, apply):
    gvks = [{"group": "", "version": "v1", "kind": "ConfigMap"}]
    api.apply(named("syncset.gatekeeper.sh/v1alpha1", "SyncSet", "maps", gvks=gvks))
    apply(template("NameIsTaken", NAME_IS_TAKEN), constraint("NameIsTaken"))
    assert not refusal(api, pod("taken"))
    api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "taken"}})
    wait_for(lambda: "a ConfigMap has that name" in refusal(api, pod("taken")))


def test_a_mutator_changes_a_pod(api, apply):
    spec = {"match": PODS, "location": "metadata.labels.zone", "parameters": {"assign": {"value": "a"}}}
    apply(named("mutations.gatekeeper.sh/v1", "AssignMetadata", "zone", **spec))
    wait_for(lambda: api.create(pod("zoned"), dryRun="All")["metadata"].get("labels") == {"zone": "a"})


def test_a_workload_is_judged_by_its_pod_though_its_own_rules_are_screened(ostiary, api, apply):
    rule = {
        "apiGroups": ["apps"],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["deployments"],
    }
    screened = cel_policy(
        "named",
        matchConstraints={"resourceRules": [rule]},
        validationActions=["Deny"],
        validations=[{"expression": "object.metadata.name != 'bad'"}],
    )
    test = {"expression": "!has(object.spec.hostPID)", "message": "no host processes"}
    in_cel = template("NoHostPid")
    code = [{"engine": "K8sNativeValidation", "source": {"validations": [test]}}]
    in_cel["spec"]["targets"] = [{"target": "admission.k8s.gatekeeper.sh", "code": code}]
    good, bad = deployment("default"), deployment("default", hostPID=True)
    api.apply(screened)
    try:
        apply(in_cel, constraint("NoHostPid"))
        wait_for(
            lambda: stored(api, screened).get("status", {}).get("screen", {}).get("screened"), "the screen"
        )
        assert not refusal(api, bad)
        apply(expansion())
        wait_for(lambda: "[pods] [Implied by deployments] no host processes" in refusal(api, bad))
        assert not refusal(api, good)
        assert "expansion cycle" in refusal(api, expansion("back", "/v1/Pod", "apps/v1/Deployment"))
        apply(assign("pid", "spec.hostPID", {"value": True}, match={"source": "Generated"}))
        wait_for(lambda: "no host processes" in refusal(api, good))
        assert not refusal(api, pod())
        api.raw("DELETE", api.path_of(expansion()))
        wait_for(lambda: not refusal(api, bad))
    finally:
        api.raw("DELETE", api.path_of(screened))


def with_image(image):
    return pod() | {"spec": {"containers": [{"name": "web", "image": image}]}}


def test_a_provider_validates_and_mutates(api, apply, provider_server):
    provider = provider_server.provider()
    assert "must start with https" in refusal(api, provider_server.provider(url="a.test"))
    api.apply(provider)
    apply(template("Signed", f"package signed\n{SIGNED_IMAGES}"), constraint("Signed"))
    wait_for(lambda: "[pods] unsigned is not signed" in refusal(api, with_image("unsigned")))
    assert not refusal(api, pod())
    api.apply(provider_server.provider(path="/failing"))
    wait_for(lambda: "system error: no registry" in refusal(api, pod()))
    api.apply(provider)
    api.raw("DELETE", api.path_of(constraint("Signed")))
    apply(assign("pin", "spec.containers[name: *].image", {"externalData": {"provider": "images"}}))
    wait_for(lambda: api.create(pod(), dryRun="All")["spec"]["containers"][0]["image"] == "web:1@pinned")
    assert "is not signed" in refusal(api, with_image("unsigned"))
    api.raw("DELETE", api.path_of(provider))


def test_rego_calls_a_service_and_a_built_in_that_loads_late(api, apply, provider_server):
    rego = f"""package calls
violation[{{"msg": "the service says no"}}] {{
  url := concat("/", ["{provider_server.url}", input.review.object.spec.containers[0].image])
  not http.send({{"method": "get", "url": url, "tls_ca_cert": `{provider_server.ca}`}}).body.allowed
}}
violation[{{"msg": problem.error}}] {{
  problem := json.match_schema(input.review.object.metadata, {{"properties": {{"name": {{"maxLength": 3}}}}}})[1][_]
}}"""
    apply(template("Calls", rego), constraint("Calls"))
    wait_for(lambda: "the service says no" in refusal(api, with_image("unsigned")))
    assert "name: String length must be less than or equal to 3" in refusal(api, pod("lengthy"))
    assert not refusal(api, pod())


def test_the_api_server_takes_the_crd_of_every_template_in_the_library(api):
    templates = read_documents(shared("corpus/gatekeeper-library").rglob("template.yaml"))
    assert len(templates) == 35
    assert {each.name: text for each in templates if (text := refusal(api, defined_crd(each, {})))} == {}
