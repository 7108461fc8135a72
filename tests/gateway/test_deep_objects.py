"""Objects that are nested as deeply as a review may be, and more."""

import json
import sys

import pytest

from ostiary.model.patch import apply_patch
from tests.dialects.gatekeeper.test_constraints import constraint, template
from tests.dialects.gatekeeper.test_mutators import assign, mutator
from tests.support.cel_policies import (
    binding,
    checks,
    configuration,
    json_patch,
    matching,
    pod,
    policy,
)
from tests.support.classic_policies import classic, condition
from tests.support.command import write
from tests.support.gateway import patch_of, review_of, serving

DEEPEST = 1020  # with the spec, the object, the request and the review, 1,024
SAME = "object.spec.a == object.spec.b"
COPY = "[JSONPatch{op: 'add', path: '/spec/c', value: object.spec.a}]"
A, B = "{{ request.object.spec.a }}", "{{ request.object.spec.b }}"


def denying(key, operator, value):
    return classic({"validate": {"deny": {"conditions": {"all": [condition(key, operator, value)]}}}})


def cel(expression):
    return [policy("ValidatingPolicy", validations=checks(expression))]


def rego(body):
    return [
        template(f'violation[{{"msg": "differs"}}] {{ s := input.review.object.spec; {body} }}'),
        constraint(),
    ]


VALIDATIONS = {
    "cel": cel(SAME),
    "cel-lists": cel(
        "object.spec.a in [object.spec.b] && [object.spec.a, object.spec.b].distinct().size() == 1"
    ),
    "cel-json": cel("json.unmarshal(json.marshal(object.spec.a)) == object.spec.b"),
    "native": [
        policy("ValidatingAdmissionPolicy", validations=checks(SAME)),
        binding(validationActions=["Deny"]),
    ],
    "classic": [denying(A, "NotEquals", B)],
    "classic-text": [denying(f"is {A}", "NotEquals", f"is {B}")],
    "jmespath": [denying("{{ request.object.spec.a == request.object.spec.b }}", "Equals", False)],
    "jmespath-text": [denying("{{ request.object.spec | to_string(a) == to_string(b) }}", "Equals", False)],
    "rego": rego("s.a != s.b"),
    "rego-set": rego("count({s.a, s.b}) > 1"),
    "rego-json": rego("json.marshal(s.a) != json.marshal(s.b)"),
    "rego-text": rego('sprintf("%v", [s.a]) != sprintf("%v", [s.b])'),
    "rego-walk": rego("walk(s.b, [_, 2])"),
}
MUTATIONS = {
    "cel-patch": [policy("MutatingPolicy", mutations=[json_patch(COPY)])],
    "cel-apply": [
        policy("MutatingPolicy", mutations=[configuration("Object{spec: Object.spec{c: object.spec.a}}")])
    ],
    "native-patch": [
        policy("MutatingAdmissionPolicy", mutations=[json_patch(COPY)], reinvocationPolicy="IfNeeded"),
        binding("MutatingAdmissionPolicy"),
    ],
    "classic-merge": [classic({"mutate": {"patchStrategicMerge": {"spec": {"c": A}}}})],
    "classic-patch": [classic({"mutate": {"patchesJson6902": "- {op: copy, from: /spec/a, path: /spec/c}"}})],
}
MUTATORS = {
    "assign": [assign("spec.c", "set").body],
    "assign-over": [assign("spec.a", "set").body],
    "modify-set": [mutator("ModifySet", "spec.a.lists", values={"fromList": ["set"]}).body],
    "assign-metadata": [mutator("AssignMetadata", "metadata.labels.c", assign={"value": "set"}).body],
}


def for_case(name, bodies):
    """Name the documents for their case, and let them match only objects with its label."""
    for body in json.loads(json.dumps(bodies).replace('"Sample"', f'"K{name.replace("-", "")}"')):
        spec, selector = body["spec"], {"matchLabels": {"case": name}}
        body["metadata"]["name"] = f"k{name.replace('-', '')}" if "crd" in spec else name
        if "rules" in spec:
            spec["rules"][0]["match"]["any"][0]["resources"]["selector"] = selector
        elif "matchConstraints" in spec:
            spec["matchConstraints"] = matching() | {"objectSelector": selector}
        elif "policyName" in spec:
            spec["policyName"] = name
        elif "crd" not in spec:
            spec["match"] = {"labelSelector": selector}
        yield body


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    cases = VALIDATIONS | MUTATIONS | MUTATORS
    bodies = [body for name, each in cases.items() for body in for_case(name, each)]
    with serving(write(tmp_path_factory.mktemp("deep") / "policies.yaml", *bodies), "--workers=1") as gateway:
        yield gateway


def nested(depth, leaf):
    """Maps lead to the leaf, and lists lie beside them."""
    lists = "[" * (depth - 1) + "]" * (depth - 1)
    return f'{{"lists":{lists},"x":' + '{"x":' * (depth - 1) + str(leaf) + "}" * depth


def ask(gateway, path, case, depth=DEEPEST, other=1, **more):
    review = json.dumps(review_of(pod(labels={"case": case}, a="@a", b="@b", **more)))
    status, text = gateway.post(
        path, review.replace('"@a"', nested(depth, 1)).replace('"@b"', nested(depth, other))
    )
    assert status == 200, text
    return json.loads(text)["response"]


@pytest.mark.parametrize("case", VALIDATIONS)
def test_a_deep_object_gets_its_verdict(gateway, case):
    for other in (1, 2):
        deep, shallow = (ask(gateway, "/validate", case, depth, other) for depth in (DEEPEST, 3))
        assert (deep["allowed"], deep.get("status")) == (other == 1, shallow.get("status"))


@pytest.mark.parametrize("case", MUTATIONS)
@pytest.mark.parametrize("before", [{}, {"c": "@b"}], ids=["added", "changed"])
def test_a_deep_value_is_patched(gateway, case, before):
    response = ask(gateway, "/mutate", case, other=2, **before)
    assert response["allowed"], response
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, 10_000))
    try:
        spec = {"c": json.loads(nested(DEEPEST, 2))} if before else {}
        assert apply_patch({"spec": spec}, patch_of(response))["spec"]["c"] == json.loads(nested(DEEPEST, 1))
    finally:
        sys.setrecursionlimit(limit)


@pytest.mark.parametrize(
    ("case", "path"),
    [
        ("assign", "/spec/c"),
        ("assign-over", "/spec/a"),
        ("modify-set", "/spec/a/lists/1"),
        ("assign-metadata", "/metadata/labels/c"),
    ],
)
def test_a_gatekeeper_mutator_edits_a_deep_object(gateway, case, path):
    (edit,) = patch_of(ask(gateway, "/mutate", case))
    assert (edit["path"], edit["value"]) == (path, "set")


@pytest.mark.parametrize("path", ["/validate", "/mutate"])
@pytest.mark.parametrize(
    "depth", [DEEPEST + 1, 10_000], ids=["just past the limit", "the API server's limit"]
)
def test_a_deeper_object_is_refused(gateway, path, depth):
    response = ask(gateway, path, "cel", depth)
    assert not response["allowed"]
    assert "nested over 1,022 levels deep" in response["status"]["message"]
