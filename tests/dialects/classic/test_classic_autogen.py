import pytest

from ostiary.dialects.classic.autogen import ANNOTATION
from ostiary.documents.files import read_documents
from tests.support.cel_policies import compiled, controller_of, pod, run
from tests.support.classic_policies import classic, condition, mutated, of_kinds, status
from tests.support.needs import shared

DENY = {"validate": {"deny": {}}}
GOLD = "object.spec.priorityClassName == 'gold'"


def denying(key, **more):
    return {"validate": {"deny": {"conditions": [condition(key, "Equals", "gold")]}}, **more}


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
@pytest.mark.parametrize(
    "rule",
    [
        {"validate": {"pattern": {"spec": {"priorityClassName": "!gold"}}}},
        {"validate": {"anyPattern": [{"metadata": {"labels": {"tier": "!gold"}}}]}},
        {
            "validate": {
                "foreach": [{"list": "request.object.spec", "pattern": {"priorityClassName": "!gold"}}]
            }
        },
        {
            "validate": {
                "foreach": [
                    {
                        "list": "`[1]`",
                        "elementScope": False,
                        "pattern": {"spec": {"priorityClassName": "!gold"}},
                    }
                ]
            }
        },
        denying("{{ request.object.metadata.labels.tier }}"),
        denying("{{ request.object.metadata.labels.{{ request.object.spec.key }} }}"),
        denying(
            "{{ v }}",
            context=[{"name": "v", "variable": {"jmesPath": "request.object.spec.priorityClassName"}}],
        ),
        denying("{{ request.object.metadata.namespace == 'shop' && request.object.spec.priorityClassName }}"),
        denying("{{ length('request.object.spec') == `19` && request.object.spec.priorityClassName }}"),
        DENY
        | {"preconditions": [condition("{{ request.object.spec.priorityClassName }}", "Equals", "gold")]},
        DENY | {"celPreconditions": [{"name": "gold", "expression": GOLD}]},
        {"validate": {"cel": {"expressions": [{"expression": f"!({GOLD})"}]}}},
    ],
)
def test_a_controller_gets_its_pods_verdict(kind, rule):
    pods = [pod(labels={"tier": tier}, priorityClassName=tier, key="tier") for tier in ("gold", "tin")]
    expected = [status(rule, each) for each in pods]
    assert expected[0] == "fail" != expected[1]
    assert [status(rule, controller_of(kind, each)) for each in pods] == expected


@pytest.mark.parametrize("kind", ["StatefulSet", "CronJob"])
def test_a_controller_gets_its_pods_mutation(kind):
    patch = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "{{ element.name }}", "tty": True}]},
    }
    rule = {"mutate": {"foreach": [{"list": "request.object.spec.containers", "patchStrategicMerge": patch}]}}
    assert (
        mutated(rule, controller_of(kind, pod()))
        == controller_of(kind, mutated(rule, pod()))
        != controller_of(kind, pod())
    )


def test_a_quoted_object_stays_the_controller():
    deployment = controller_of("Deployment", pod())
    deployment["metadata"]["labels"] = {"tier": "gold"}
    assert status(denying('{{ request."object".metadata.labels.tier }}'), deployment) == "fail"


@pytest.mark.parametrize(
    "other",
    [
        DENY | {"match": of_kinds("Pod", "Job")},
        DENY | {"match": of_kinds("Pod", names=["a"])},
        DENY | {"exclude": of_kinds("Pod", selector={"matchLabels": {"a": "b"}})},
        {"mutate": {"patchesJson6902": "- {op: remove, path: /a}"}},
    ],
)
def test_one_unsuitable_rule_turns_autogen_off(other):
    (policy,) = compiled(classic(DENY, other)).policies
    assert (len(policy.rules), policy.status["autogen"]) == (2, {})


def test_the_annotation_names_the_controllers_custom_ones_too():
    policy = classic(DENY, annotations={ANNOTATION: "CloneSet,Job"})
    found = {
        kind: run("validate", [policy], controller_of(kind, pod())).results
        for kind in ("CloneSet", "Job", "CronJob")
    }
    assert {kind: [result.rule for result in results] for kind, results in found.items()} == {
        "CloneSet": ["autogen-r"],
        "Job": ["autogen-r"],
        "CronJob": [],
    }
    assert compiled(policy).policies[0].status["rulecount"] == {
        "validate": 1,
        "mutate": 0,
        "generate": 0,
        "verifyimages": 0,
    }


def contains(actual, expected):
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            contains(actual.get(key), part) for key, part in expected.items()
        )
    if isinstance(expected, list):
        return len(actual or ()) == len(expected) and all(map(contains, actual, expected))
    return actual == expected


def test_the_status_is_what_kyvernos_scenarios_assert():
    files = sorted(shared("corpus/kyverno/test/conformance/chainsaw/autogen").glob("*/check-autogen.yaml"))
    assert len(files) >= 14
    for file in files:
        (policy,) = compiled(
            *(each.body for each in read_documents([file.with_name("policy.yaml")]))
        ).policies
        assert contains(policy.status["autogen"], read_documents([file])[0].body["status"]["autogen"]), file
