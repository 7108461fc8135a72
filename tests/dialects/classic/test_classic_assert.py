"""`validate.assert`. The differential area `assertion_trees` compares the trees themselves with Kyverno's."""

import msgspec
import pytest

from ostiary.analysis.chance import may_vary
from ostiary.analysis.lookups import lookups
from ostiary.analysis.schemas import Schemas
from ostiary.analysis.types.checker import check_types
from ostiary.backends.cel.screen.rules import screen_policy
from ostiary.dialects.compiler import with_rights
from ostiary.dialects.validity import check_validity
from ostiary.model.errors import InputError
from tests.support.cel_policies import compiled, controller_of, pod, resource
from tests.support.classic_policies import classic, judged, of_kinds, status
from tests.support.command import ostiary
from tests.support.gateway_cases import write

NO_LATEST = {"object": {"spec": {"~.containers": {"(ends_with(image, ':latest'))": False}}}}
LATEST = pod(containers=[{"name": "app", "image": "app:1"}, {"name": "db", "image": "db:latest"}])


def asserting(tree, **more):
    return {"validate": {"assert": tree}, **more}


def loaded(tree):
    return compiled(classic(asserting(tree))).policies[0]


def test_a_failure_has_the_message_the_path_and_the_field():
    result = judged({"validate": {"message": "Pin it.", "assert": NO_LATEST}}, LATEST)
    path = "object.spec.~.containers[1].(ends_with(image, ':latest'))"
    assert result.message == f"Pin it: {path}: Invalid value: true: Expected value: false"
    assert result.fields_text() == 'container "db": spec.containers[1]'
    assert status(asserting(NO_LATEST), pod()) == "pass"


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
@pytest.mark.parametrize(
    "tree",
    [
        pytest.param(NO_LATEST, id="fields"),
        pytest.param({"(length(object.spec.containers[?image == 'db:latest']))": 0}, id="expression"),
    ],
)
def test_a_derived_rule_judges_the_template(tree, kind):
    assert [status(asserting(tree), controller_of(kind, each)) for each in (pod(), LATEST)] == [
        "pass",
        "fail",
    ]


def test_context_entries_are_variables_and_braces_are_text():
    context = [{"name": "wanted", "variable": {"value": "it"}}]
    tree = {"object": {"metadata": {"name": "($wanted)", "labels": {"context": "{{ $(./x)"}}}}
    rule = asserting(tree, context=context)
    assert [status(rule, pod(name, labels={"context": "{{ $(./x)"})) for name in ("it", "b")] == [
        "pass",
        "fail",
    ]
    assert check_validity(*compiled(classic(rule)).units.values()) == []


def test_the_request_has_the_user_and_the_namespaces_labels():
    tree = {"admissionInfo": {"admissionUserInfo": {"username": "ann"}}, "namespaceLabels": {"tier": "gold"}}
    shop = resource("Namespace", "shop", "", labels={"tier": "gold"})
    found = [status(asserting(tree), pod(), shop, user={"username": name}) for name in ("ann", "bob")]
    assert found == ["pass", "fail"]


def test_a_deletion_is_judged_only_by_a_tree_that_thinks_of_one():
    assert status(asserting(NO_LATEST), LATEST, operation="DELETE") is None
    assert status(asserting({"(operation == 'DELETE')": False}), pod(), operation="DELETE") == "fail"


def test_a_value_of_another_type_is_an_error_that_names_its_path():
    result = judged(asserting({"object": {"spec": {"~.containers": {"name": 1}}}}), pod())
    assert result.status == "error"
    assert "object.spec.~.containers[0].name: a string cannot be compared with a number" in result.message


def test_a_failure_quotes_no_secret():
    env = [{"name": "PASSWORD", "value": "hunter2"}]
    for expected in ({"~.env": {"value": "x"}}, {"env": []}, {"(env[0].value)": "x"}):
        tree = {"object": {"spec": {"~.containers": expected}}}
        result = judged(asserting(tree), pod(containers=[{"name": "app", "env": env}]))
        assert result.status == "fail"
        assert "hunter2" not in result.message


def test_a_failure_tells_of_only_so_many_items():
    crowded = pod(containers=[{"name": f"c{at}", "image": "a:latest"} for at in range(500)])
    assert judged(asserting(NO_LATEST), crowded).message.endswith("; and 490 more")


def test_a_tenant_must_be_allowed_to_read_what_a_failure_quotes():
    found = compiled(
        classic(asserting({"object": {"kind": "x"}}, match=of_kinds("ConfigMap")), namespace="shop")
    )
    rights = with_rights(*found.units.values(), found.policies[0]).rights
    assert [(each.verbs, each.resource) for each in rights] == [(("get",), "ConfigMap")]


def test_a_rule_depends_only_on_the_parts_that_its_tree_reads():
    plain, wider = (
        loaded(tree).rules[0]
        for tree in ({"(object.spec.containers | length(@))": 1}, {"(admissionInfo.roles)": "(time_now())"})
    )
    assert (plain.needs_admission, any(lookups(plain)), may_vary(plain)) == (False, False, False)
    assert (wider.needs_admission, any(lookups(wider)), may_vary(wider)) == (True, True, True)


@pytest.mark.parametrize(
    ("tree", "problem"),
    [
        pytest.param({"object": {"spec": {"~.containers": {"imag": "a"}}}}, 'no field "imag"', id="field"),
        pytest.param({"object": {"(spec.hostNetwrk)": None}}, 'no field "hostNetwrk"', id="expression"),
        pytest.param({"object": {"spec": {"hostNetwork": "false"}}}, "expects the string", id="type"),
    ],
)
def test_the_type_checker_follows_a_tree(tree, problem):
    assert problem in check_types(loaded(tree), Schemas())[0].problem


def test_a_right_tree_has_no_findings_and_survives_decoding():
    spec = {
        "~i.containers->all": {
            "(let $n = length($all) in $n - $i > `0`)": True,
            "ports": [{"containerPort": 80}],
        }
    }
    policy = loaded({"object": {"spec": spec}})
    assert check_types(policy, Schemas()) == []
    assert msgspec.json.decode(msgspec.json.encode(policy), type=type(policy)) == policy


def test_the_screen_leaves_a_tree_to_the_gateway():
    screen = screen_policy(loaded(NO_LATEST))[0]
    assert (screen.pieces, "assertion tree" in str(screen.obstacle)) == ((), True)


def test_explain_names_the_key_and_migrate_says_that_it_cannot(tmp_path):
    write(tmp_path / "policy.yaml", classic(asserting(NO_LATEST)))
    write(tmp_path / "pod.yaml", LATEST)
    assert (
        "Expected value: false"
        in ostiary("explain", tmp_path / "policy.yaml", "-r", tmp_path / "pod.yaml")[1]
    )
    assert "an assertion tree is not converted" in "".join(ostiary("migrate", tmp_path / "policy.yaml")[1:])


@pytest.mark.parametrize(
    ("tree", "problem"),
    [
        pytest.param({"(a ==)": 1}, r"assert\.\(a ==\):\s+invalid JMESPath", id="syntax"),
        pytest.param({"a->x": 1, "b": "($x)"}, r"variable not defined: \$x", id="a sibling's binding"),
        pytest.param({"a": "~.(b)"}, "belong in a key", id="loop in a value"),
        pytest.param({"(pad_left('a'))": 1}, "takes 2 to 3 arguments", id="arguments"),
        pytest.param(["a"], "must be an object", id="list"),
    ],
)
def test_a_faulty_tree_is_refused(tree, problem):
    with pytest.raises(InputError, match=problem):
        loaded(tree)
