"""A custom resource with hundreds of levels, through the real API server."""

import json

import pytest

from ostiary.model.nesting import allow_deep_objects
from tests.support.api_client import ApiError, wait_for
from tests.support.cel_policies import checks, json_patch, matching, policy, resource

pytestmark = pytest.mark.cluster

GROUP = "deep.example.com"
SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
DEFINITION = {
    "group": GROUP,
    "scope": "Namespaced",
    "names": {"kind": "Well", "plural": "wells"},
    "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
}


def nested(depth, leaf):
    return json.loads('{"x":' * depth + str(leaf) + "}" * depth)


def test_a_deep_object_is_mutated_and_judged_and_a_deeper_one_refused(api, shop):
    allow_deep_objects()  # for this test's own JSON
    kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
    api.create(resource(kind[1], f"wells.{GROUP}", "", kind[0], spec=DEFINITION))
    wait_for(lambda: api.request("GET", f"/apis/{GROUP}/v1/wells"), "the kind to be served")
    common = {"matchConstraints": matching("wells", GROUP), "evaluation": {"background": {"enabled": False}}}
    copy = json_patch("[JSONPatch{op: 'add', path: '/spec/copy', value: object.spec.a}]")
    shop.apply(policy("MutatingPolicy", shop.name, mutations=[copy], **common))
    same = checks("object.spec.copy == object.spec.b")
    shop.apply(policy("ValidatingPolicy", shop.name, validations=same, validationActions=["Deny"], **common))

    def create(depth, leaf):
        spec = {"a": nested(depth, 1), "b": nested(depth, leaf)}
        body = resource("Well", "it", shop.name, f"{GROUP}/v1", spec=spec)
        return api.request("POST", f"/apis/{GROUP}/v1/namespaces/{shop.name}/wells?dryRun=All", body)

    assert create(900, 1)["spec"]["copy"] == nested(900, 1)
    with pytest.raises(ApiError, match=f"Policy {shop.name} failed"):
        create(900, 2)
    with pytest.raises(ApiError, match="nested over 1,022 levels deep"):
        create(1100, 1)
