"""Assertion trees in the offline commands: kyverno-json's policies, and the `checks` of a test."""

import json

import pytest

from tests.support.cel_policies import pod, resource
from tests.support.classic_policies import classic
from tests.support.command import ostiary
from tests.support.gateway_cases import write

TAGGED = {
    "name": "tagged",
    "identifier": "address",
    "context": [{"name": "team", "variable": "(values.tags.team)"}],
    "match": {"any": [{"type": "bucket"}]},
    "exclude": {"all": [{"(starts_with(address, 'scratch'))": True}]},
    "feedback": [{"name": "kind", "value": "type"}],
    "assert": {"all": [{"message": "{{ $rule.name }} needs a team", "check": {"($team != `null`)": True}}]},
}
PLAN = {
    "resources": [
        {"address": "logs", "type": "bucket", "values": {"tags": {"team": "a"}}},
        {"address": "data", "type": "bucket", "values": {}},
        {"address": "scratch", "type": "bucket", "values": {}},
        {"address": "web", "type": "server"},
    ]
}


def payload_policy(*rules, **spec):
    return resource("ValidatingPolicy", "p", "", "json.kyverno.io/v1alpha1", spec={"rules": [*rules], **spec})


@pytest.fixture
def apply(tmp_path):
    def run(policy, payload, *flags):
        write(tmp_path / "policy.yaml", policy)
        (tmp_path / "payload.json").write_text(json.dumps(payload))
        code, out, err = ostiary(
            "apply", tmp_path / "policy.yaml", "--json", tmp_path / "payload.json", *flags
        )
        return code, out + err

    return run


def test_each_picked_payload_is_matched_excluded_or_judged(apply):
    code, told = apply(payload_policy(TAGGED), PLAN, "--pre-process", "resources")
    assert code == 1
    assert "tagged data: tagged needs a team: all[0].check.($team != `null`): Invalid value: false" in told
    assert "pass: 1, fail: 1, warn: 0, error: 0, skip: 2" in told


def test_the_identifier_and_the_feedback_reach_the_report(apply):
    told = apply(payload_policy(TAGGED), PLAN["resources"][0], "-p", "--output-format", "json")[1]
    assert '"identifier":"logs"' in told
    assert '"kind":"bucket"' in told


@pytest.mark.parametrize(("size", "code"), [(2, 0), (4, 1)])
def test_expressions_may_be_in_cel(apply, size, code):
    check = {"~.disks": {"(object.size <= bindings.resolve('most'))": True, "(jp; size > `0`)": True}}
    rule = {
        "name": "small",
        "context": [{"name": "most", "variable": "(object.limit)"}],
        "assert": {"all": [{"check": check}]},
    }
    found = apply(payload_policy(rule, compiler="cel"), {"limit": 3, "disks": [{"size": size}]})
    assert (found[0], "error: 0" in found[1]) == (code, True)


def test_a_payload_may_be_a_list(apply):
    rule = {"name": "all", "assert": {"all": [{"check": {"~.(@)": {"a": 1}}}]}}
    assert [apply(payload_policy(rule), [{"a": 1}, {"a": last}])[0] for last in (1, 2)] == [0, 1]


@pytest.mark.parametrize(
    ("rule", "flags", "problem"),
    [
        pytest.param(TAGGED | {"assert": {"any": []}}, [], "needs any or all", id="empty assert"),
        pytest.param(TAGGED | {"mach": {}}, [], 'did you mean "match"', id="unknown field"),
        pytest.param(TAGGED, ["--pre-process", "resouces"], "finds nothing", id="nothing picked"),
        pytest.param(TAGGED, ["--pre-process", "a["], "invalid JMESPath", id="broken query"),
    ],
)
def test_a_mistake_is_named(apply, rule, flags, problem):
    code, told = apply(payload_policy(rule), PLAN, *flags)
    assert code != 0
    assert problem in told


def test_lint_takes_such_a_policy(tmp_path):
    write(tmp_path / "policy.yaml", payload_policy(TAGGED))
    code, out, _ = ostiary("lint", tmp_path / "policy.yaml")
    assert (code, "policy.yaml:" in out) == (0, False)


@pytest.mark.parametrize(
    ("check", "flags", "code", "told"),
    [
        pytest.param(
            {"assert": {"status": "fail", "ruleType": "Validation"}}, [], 0, "1 tests passed", id="holds"
        ),
        pytest.param({"assert": {"status": "pass"}}, [], 1, 'Expected value: "pass"', id="does not hold"),
        pytest.param({"error": {"status": "pass"}}, [], 0, "1 tests passed", id="error that holds"),
        pytest.param(
            {"error": {"(contains(message, 'no'))": True}}, [], 1, "expected to fail", id="error that fits"
        ),
        pytest.param(
            {"match": {"rule": {"name": "x"}}, "assert": {"a": 1}}, ["--strict"], 1, "no result", id="idle"
        ),
        pytest.param({"assert": {"status": 1}}, [], 1, "checks[0].assert", id="type"),
    ],
)
def test_checks_judge_the_results_that_they_pick(tmp_path, check, flags, code, told):
    write(
        tmp_path / "policy.yaml",
        classic({"validate": {"message": "no", "pattern": {"metadata": {"name": "good"}}}}),
    )
    write(tmp_path / "pods.yaml", pod("good"), pod("bad"))
    picking = {
        "resource": {"metadata": {"name": "bad"}},
        "policy": {"kind": "ClusterPolicy"},
        "rule": {"name": "r"},
    }
    test = resource(
        "Test", "t", "", "cli.kyverno.io/v1alpha1", policies=["policy.yaml"], resources=["pods.yaml"]
    )
    write(tmp_path / "kyverno-test.yaml", test | {"checks": [{"match": picking} | check]})
    found, out, err = ostiary("test", tmp_path, *flags)
    assert (found, told in out + err) == (code, True), out + err
