"""The public module, used as a policy author's tests use it."""

import copy
import datetime
import re
import subprocess
import sys
import zipfile

import pytest

import ostiary
from tests.support.cel_policies import checks, configuration, policy
from tests.support.command import write
from tests.support.gateway import review_of
from tests.support.needs import ROOT
from tests.support.samples import (
    ADDS_TEAM,
    MAKES_QUOTA,
    NEEDS_TEAM,
    classic,
    classic_exception,
    pod,
    rule,
    thing,
    validating,
)

pytestmark = pytest.mark.filterwarnings("error::ostiary.PolicyWarning")

ENFORCED = NEEDS_TEAM | {"spec": NEEDS_TEAM["spec"] | {"validationFailureAction": "Enforce"}}


def demanding(expression, operations=("CREATE", "UPDATE", "DELETE"), actions=("Deny",)):
    body = validating("v", expression, validationActions=list(actions))
    body["spec"]["matchConstraints"]["resourceRules"][0]["operations"] = list(operations)
    return body


def test_the_example_in_the_docs_passes(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/python-api.md").read_text(), re.DOTALL))
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/team.yaml").write_text(blocks["yaml"])
    (tmp_path / "test_policies.py").write_text(blocks["python"])
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error::ostiary.PolicyWarning"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout + done.stderr


def test_importing_it_loads_nothing():
    code = "import sys, ostiary; print([name for name in sys.modules if name.startswith('ostiary')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['ostiary']\n"


def test_every_public_name_resolves_and_no_other():
    assert [getattr(ostiary, name).__name__ for name in dir(ostiary)] == ostiary.__all__
    assert not hasattr(ostiary, "laod")


def test_the_wheel_says_that_it_is_typed(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    assert "ostiary/py.typed" in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()


def test_a_denial_is_false_and_says_why():
    decision = ostiary.load(ENFORCED).admit(pod("a", "shop"))
    assert not decision
    assert "resource Pod/shop/a was blocked" in decision.message
    (result,) = decision.results
    assert (result.kind, result.policy, result.rule, result.status, result.denies) == (
        "ClusterPolicy",
        "needs-team",
        "team",
        "fail",
        True,
    )


def test_an_audit_is_a_result_and_a_warning_is_listed():
    decision = ostiary.load(NEEDS_TEAM, demanding("false", actions=["Warn"])).admit(pod("a"))
    assert (bool(decision), decision.message, decision.warnings) == (True, "", ["Policy v failed: no"])
    assert [(each.status, each.denies) for each in decision.results] == [("fail", False)] * 2


def test_an_evaluation_error_denies():
    decision = ostiary.load(demanding("object.spec.nope")).admit(pod("a"))
    assert (decision.allowed, decision.results[0].status) == (False, "error")


def test_sources_may_be_strings_paths_dicts_and_lists(tmp_path):
    write(tmp_path / "folder/p.yaml", ENFORCED)
    file = write(tmp_path / "e.yaml", classic_exception("e", "needs-team", ["team"], names=["spared"]))
    policies = ostiary.load(str(tmp_path / "folder"), [file, demanding("object.metadata.name != 'odd'")])
    answers = [policies.admit(each).allowed for each in (pod("a"), pod("spared"), pod("odd", team="a"))]
    assert answers == [False, True, False]


def test_neither_the_input_nor_the_next_request_is_changed():
    adds = classic("p", rule("r", mutate={"patchStrategicMerge": {"spec": {"nodeSelector": {"a": "b"}}}}))
    policies, given = ostiary.load(adds), pod("a")
    before = copy.deepcopy(given)
    first = policies.admit(given).object
    first["spec"]["nodeSelector"].clear()
    first["spec"]["containers"].clear()
    assert given == before
    assert policies.admit(given).object == before | {"spec": before["spec"] | {"nodeSelector": {"a": "b"}}}


@pytest.mark.parametrize(
    ("arguments", "expression"),
    [
        pytest.param({}, "request.operation == 'CREATE' && request.namespace == 'default'", id="defaults"),
        pytest.param(
            {"old": pod("a", v="1")},
            "request.operation == 'UPDATE' && oldObject.metadata.labels.v == '1'",
            id="old alone",
        ),
        pytest.param({"operation": "UPDATE"}, "oldObject == object", id="update with no old"),
        pytest.param(
            {"operation": "DELETE"}, "object == null && oldObject.metadata.name == 'a'", id="delete"
        ),
        pytest.param(
            {"object": None, "operation": "DELETE", "old": pod("a")},
            "oldObject.kind == 'Pod'",
            id="delete of old",
        ),
        pytest.param({"user": "ci"}, "request.userInfo.username == 'ci'", id="user's name"),
        pytest.param({"user": {"groups": ["ops"]}}, "'ops' in request.userInfo.groups", id="user's groups"),
        pytest.param(
            {"object": review_of(pod("a"), user={"username": "ci"})},
            "request.userInfo.username == 'ci'",
            id="review",
        ),
        pytest.param(
            {"object": pod("a") | {"status": {1: datetime.date(2026, 1, 2)}}},
            "object.status['1'] == '2026-01-02'",
            id="as PyYAML loads",
        ),
    ],
)
def test_the_request_is_what_the_arguments_say(arguments, expression):
    decision = ostiary.load(demanding(expression)).admit(**{"object": pod("a")} | arguments)
    assert [(each.status, each.message) for each in decision.results if each.status != "pass"] == []
    assert decision.results


def test_a_requests_objects_hide_the_loaded_ones(tmp_path):
    gold, lead = (thing("v1", "Namespace", "shop", labels={"tier": tier}) for tier in ("gold", "lead"))
    body = demanding("namespaceObject.metadata.labels.tier == 'gold'")
    policies = ostiary.load(body, objects=write(tmp_path / "cluster.yaml", gold))
    assert [policies.admit(pod("a", "shop"), objects=each).allowed for each in ([lead], ())] == [False, True]


def test_a_users_roles_come_from_the_bindings():
    match = {"resources": {"kinds": ["Pod"]}, "clusterRoles": ["view"]}
    body = classic(
        "p", rule("r", validate={"deny": {}, "failureAction": "Enforce"}) | {"match": match}, background=False
    )
    bound = thing(
        "rbac.authorization.k8s.io/v1",
        "ClusterRoleBinding",
        "b",
        subjects=[{"kind": "User", "name": "ci"}],
        roleRef={"kind": "ClusterRole", "name": "view"},
    )
    policies = ostiary.load(body, objects=[bound])
    assert [policies.admit(pod("a"), user=name).allowed for name in ("ci", "other")] == [False, True]


def test_generated_objects_are_listed():
    (quota,) = ostiary.load(MAKES_QUOTA).admit(thing("v1", "Namespace", "shop")).generated
    assert (quota["kind"], quota["metadata"]["namespace"]) == ("ResourceQuota", "shop")


def test_what_a_cluster_would_not_run_is_left_out_with_a_warning():
    unbound = policy(
        "MutatingAdmissionPolicy",
        mutations=[configuration("Object{metadata: Object.metadata{labels: {'team': 'a'}}}")],
    )
    with pytest.warns(ostiary.PolicyWarning) as caught:
        policies = ostiary.load(ENFORCED, unbound)
    assert "does not run at admission" in str(caught[-1].message)
    assert caught[-1].filename == __file__
    assert not policies.admit(pod("a")).allowed


@pytest.mark.parametrize(
    ("source", "error", "cause"),
    [
        pytest.param("absent.yaml", ostiary.InputError, "absent.yaml: cannot be read", id="no such file"),
        pytest.param("", ostiary.InputError, "holds no YAML", id="empty path"),
        pytest.param([ADDS_TEAM, "empty"], ostiary.InputError, "empty: holds no YAML", id="empty folder"),
        pytest.param(
            "broken.yaml",
            ostiary.InputError,
            r"broken.yaml:\d+: ValidatingPolicy v: spec.validations\[0\]",
            id="broken policy",
        ),
        pytest.param([], ostiary.InputError, "there is no policy", id="glob that found nothing"),
        pytest.param(pod("a"), ostiary.InputError, "there is no policy", id="an object"),
        pytest.param(classic("p"), ostiary.InputError, "no policy.*has no rules", id="no rules"),
        pytest.param(
            policy("ValidatingPolicy", validations=checks("true")) | {"kind": "ValidatingPolcy"},
            ostiary.InputError,
            "did you mean",
            id="misspelt kind",
        ),
        pytest.param(None, TypeError, "not NoneType", id="None"),
    ],
)
def test_what_cannot_be_loaded_raises(tmp_path, monkeypatch, source, error, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    write(tmp_path / "broken.yaml", ADDS_TEAM, validating("v", "1 +"))
    with pytest.raises(error, match=cause):
        ostiary.load(source)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"object": "pod.yaml"}, TypeError, "must be a dict"),
        ({"object": None}, TypeError, "must be a dict"),
        ({"object": pod("a") | {"spec": object()}}, TypeError, "not JSON"),
        ({"object": {"metadata": {}}}, ValueError, "has no apiVersion"),
        ({"object": pod("a") | {"kind": "pod"}}, ValueError, 'did you mean "Pod"'),
        ({"object": thing("v1", "List", "", items=[pod("a")])}, ValueError, "one by one"),
        ({"object": review_of(pod("a")), "user": "ci"}, ValueError, "has its own"),
        ({"operation": "create"}, ValueError, "one of CREATE"),
        ({"operation": "CREATE", "old": pod("a")}, ValueError, "has no old object"),
        ({"old": thing("v1", "Secret", "a")}, ValueError, "old is default/Secret/a"),
        ({"old": pod("b")}, ValueError, "old is default/Pod/b"),
        ({"object": pod("a", "shop"), "old": pod("a", "bank")}, ValueError, "old is bank/Pod/a"),
        ({"object": pod("a") | {"kind": "Pods"}}, ValueError, 'did you mean "Pod"'),
        ({"user": {"name": "ci"}}, ValueError, "unknown field `name`"),
        ({"user": {"groups": "ops"}}, ValueError, "groups"),
    ],
)
def test_a_bad_argument_raises(arguments, error, cause):
    with pytest.raises(error, match=cause):
        ostiary.load(ENFORCED).admit(**{"object": pod("a")} | arguments)


@pytest.mark.parametrize(("new", "old"), [("shop", None), (None, "shop")], ids=["in object", "in old"])
def test_a_namespace_that_one_state_names_counts_for_both(new, old):
    expression = (
        "[request.namespace, object.metadata.namespace, oldObject.metadata.namespace].all(n, n == 'shop')"
    )
    decision = ostiary.load(demanding(expression)).admit(pod("a", new), old=pod("a", old))
    assert [each.status for each in decision.results] == ["pass"]
    assert decision.object == pod("a", new)
