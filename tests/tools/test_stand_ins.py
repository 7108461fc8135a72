"""What the offline commands put in the place of a cluster."""

import pytest

from tests.support.cel_policies import binding, checks, configuration, matching, policy
from tests.support.command import ostiary, write
from tests.support.samples import classic, pod, rule, side_file, thing

NATIVE = "ValidatingAdmissionPolicy"


@pytest.fixture
def holds(tmp_path):
    """Run a strict suite of one row, which expects this result of the first policy."""

    def run(result, policies, resources=(), **fields):
        write(tmp_path / "p.yaml", *policies)
        if resources:
            fields["resources"] = [write(tmp_path / "r.yaml", *resources).name]
        row = {"policy": policies[0]["metadata"]["name"], "result": result}
        write(tmp_path / "kyverno-test.yaml", side_file("Test", policies=["p.yaml"], results=[row], **fields))
        done = ostiary("test", tmp_path, "--strict")
        assert "Test error" not in done.out
        return "1 tests passed and 0 tests failed" in done.out

    return run


def test_a_native_policy_knows_the_name_of_a_namespace_that_no_file_holds(holds):
    body = policy(NATIVE, validations=checks("namespaceObject.metadata.name == 'shop'"))
    assert holds("pass", [body], [pod("a", "shop")])
    assert holds("fail", [body], [pod("a", "lab")])


@pytest.mark.parametrize(
    ("stored", "result"),
    [
        pytest.param([("limits", None, "1")], "pass", id="with no namespace"),
        pytest.param([("limits", "lab", "1"), ("limits", "shop", "2")], "fail", id="the right one first"),
        pytest.param([("other", None, "1")], "error", id="of another name"),
    ],
)
def test_a_parameter_is_found_by_its_name(holds, tmp_path, stored, result):
    kind = {"apiVersion": "v1", "kind": "ConfigMap"}
    body = policy(NATIVE, paramKind=kind, validations=checks("params.data.most == '1'"))
    maps = (
        thing("v1", "ConfigMap", name, namespace, data={"most": most}) for name, namespace, most in stored
    )
    write(tmp_path / "params.yaml", *maps)
    bound = binding(paramRef={"name": "limits"})
    assert holds(result, [body, bound], [pod("a", "shop")], paramResources=["params.yaml"])


def test_a_native_mutation_that_changes_nothing_passes(holds):
    assert holds(
        "pass", [policy("MutatingAdmissionPolicy", mutations=[configuration("Object{}")])], [pod("a")]
    )


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(
            {"apiCall": {"urlPath": "/api/v1/{{ request.userInfo.username }}"}}, id="cannot be asked"
        ),
        pytest.param({"apiCall": {"urlPath": "/api/v1/namespaces/lab"}}, id="would not be found"),
        pytest.param({"apiCall": {"urlPath": "/api/v1/namespaces/shop"}}, id="would be found"),
    ],
)
def test_a_supplied_value_takes_the_place_of_a_lookup(holds, source):
    denial = {"conditions": [{"key": "{{ found }}", "operator": "Equals", "value": "supplied"}]}
    body = classic("p", rule("r", context=[{"name": "found"} | source], validate={"deny": denial}))
    values = {"globalValues": {"found": "supplied"}, "namespaceSelector": [{"name": "shop"}]}
    assert holds("fail", [body], [pod("a")], values=values)


@pytest.mark.parametrize("constraints", [matching(), None])
@pytest.mark.parametrize(("age", "result"), [(40, "pass"), (2, "fail")])
def test_a_deleting_policy_judges_a_payload_by_its_conditions(holds, tmp_path, constraints, age, result):
    conditions = [{"name": "old", "expression": "object.age > 30"}]
    body = policy("DeletingPolicy", matchConstraints=constraints, schedule="0 1 * * *", conditions=conditions)
    write(tmp_path / "payload.yaml", {"age": age})
    assert holds(result, [body], jsonPayloads=["payload.yaml"])


@pytest.mark.parametrize("operation", ["CONNECT", "CREATE"])
def test_a_connect_meets_the_rules_for_either_operation(holds, operation):
    body = policy(
        "ValidatingPolicy",
        matchConstraints=matching("pods/exec", operations=[operation]),
        validations=checks("false"),
    )
    pair = {
        "subresource": {"name": "pods/exec", "kind": "PodExecOptions", "version": "v1"},
        "parentResource": {"name": "pods", "kind": "Pod", "version": "v1"},
    }
    values = {"globalValues": {"request.operation": "CONNECT"}, "subresources": [pair]}
    assert holds("fail", [body], [thing("v1", "PodExecOptions", "a")], values=values)


@pytest.mark.parametrize(
    ("kind", "plural", "result"),
    [("Redis", "redis", "fail"), ("Index", "indexs", "fail"), ("Cache", "cachepolicies", "skip")],
)
def test_a_custom_kinds_plural_is_learnt_from_the_policies(holds, kind, plural, result):
    body = policy("ValidatingPolicy", matchConstraints=matching(plural, "x.io"), validations=checks("false"))
    assert holds(result, [body], [thing("x.io/v1", kind, "a")])


@pytest.mark.parametrize(
    ("kind", "namespace", "result"),
    [("Secret", "shop", "pass"), ("Secret", "lab", "error"), ("Namespace", "", "error")],
)
def test_a_namespaced_policy_generates_only_in_its_namespace(holds, kind, namespace, result):
    made = {"apiVersion": "v1", "kind": kind, "name": "n", "namespace": f"{{{{ '{namespace}' }}}}"}
    body = thing("kyverno.io/v1", "Policy", "p", "shop", spec={"rules": [rule("r", generate=made)]})
    assert holds(result, [body], [pod("a", "shop")])


@pytest.mark.parametrize(("namespace", "result"), [("shop", "pass"), ("lab", "error")])
def test_a_namespaced_policy_edits_only_in_its_namespace(holds, namespace, result):
    body = policy(
        "NamespacedMutatingPolicy",
        namespace="shop",
        evaluation={"mutateExisting": {"enabled": True}},
        targetMatchConstraints={"expression": str(thing("v1", "Secret", "s", namespace))},
        mutations=[configuration("Object{type: 'Opaque'}")],
    )
    assert holds(result, [body], [pod("a", "shop")])


@pytest.mark.parametrize(("roles", "result"), [(["admin"], "fail"), (["view"], "skip"), ([], "fail")])
def test_a_user_known_only_by_roles_is_matched_by_them(holds, tmp_path, roles, result):
    match = {"resources": {"kinds": ["Pod"]}, "clusterRoles": ["admin"]}
    body = classic("p", rule("r", validate={"deny": {}}) | {"match": match}, background=False)
    write(tmp_path / "user.yaml", side_file("UserInfo", clusterRoles=roles))
    assert holds(result, [body], [pod("a")], userinfo="user.yaml")
