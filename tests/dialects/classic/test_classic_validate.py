import json

import pytest

from ostiary.backends.python.rules import compile_rule
from ostiary.engine.evaluation import validate
from ostiary.engine.snapshot import Snapshot
from ostiary.lang.scope import Context, root_scope
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.result import Action
from tests.support.cel_policies import compiled, pod, resource, run, verdicts
from tests.support.classic_policies import (
    classic,
    classic_exception,
    condition,
    judged,
    of_kinds,
    status,
    yaml,
)

LABELLED = {"metadata": {"labels": {"team": "?*"}}}
TWO = pod(containers=[{"name": "a", "image": "a:1"}, {"name": "b", "image": "b:latest", "args": ["x"]}])
EACH = "request.object.spec.containers"


def deny(*conditions, **more):
    return {"validate": {"deny": {"conditions": {"all": [*conditions]}}, **more}}


def each(**entry):
    return {"validate": {"foreach": [{"list": EACH} | entry]}}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (
            {"validate": {"message": "{{ request.name }} needs a team", "pattern": LABELLED}},
            "validation error: it needs a team. rule r failed at path /metadata/labels/",
        ),
        ({"validate": {"pattern": LABELLED}}, "validation error: rule r failed at path /metadata/labels/"),
        (
            {"validate": {"message": "No.", "anyPattern": [LABELLED, {"kind": "Job"}]}},
            "validation error: No. rule r[0] failed at path /metadata/labels/ rule r[1] failed at path /kind/",
        ),
        (deny(), "validation error: rule r failed"),
        (
            deny(condition(1, "Equals", 1, message="One."), message="No {{ absent }}."),
            "No {{ absent }}.; One.",
        ),
        (
            {
                "validate": each(pattern={"image": "!*:latest"})["validate"]
                | {"message": "{{ element.name }}"}
            },
            "validation failure: validation error: b. rule r failed at path /image/",
        ),
        ({"validate": {"message": "Ours.", "cel": {"expressions": [{"expression": "false"}]}}}, "Ours."),
        ({"validate": {"pattern": {"kind": "Pod"}}}, "validation rule 'r' passed."),
        (
            {"validate": {"pattern": {"(kind)": "Job", "a": 1}}},
            "conditional anchor mismatch: resource value 'Pod' does not match 'Job' at path /kind/",
        ),
    ],
)
def test_messages_are_kyvernos(rule, message):
    assert judged(rule, TWO).message == message


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        pytest.param(each(pattern={"name": "?*"}), "pass", id="every element passes"),
        pytest.param(each(list="request.object.spec.absent", deny={}), None, id="a missing list"),
        pytest.param(each(list="length(`1`)", deny={}), "error", id="a list that is an error"),
        pytest.param(
            each(preconditions={"all": [condition(1, "Equals", 2)]}, deny={}), None, id="none admitted"
        ),
        pytest.param(each(elementScope=False, pattern={"kind": "Pod"}), "pass", id="about the object"),
        pytest.param(
            each(list=f"{EACH}[].name", pattern={"kind": "Pod"}), "pass", id="a string is no subject"
        ),
        pytest.param(
            each(list=f"{EACH}[].name", elementScope=True, pattern={"a": 1}), "error", id="nor forced"
        ),
        pytest.param(each(pattern={"args": "{{ element.args }}"}), "error", id="an early error is no pass"),
        pytest.param(each(pattern={"name": "{{ element.args[0] }}"}), "fail", id="a failure outranks it"),
        pytest.param(each(anyPattern=[{"name": "a"}, {"args": ["x"]}]), "pass", id="anyPattern"),
        pytest.param(
            each(
                context=[{"name": "tag", "variable": {"jmesPath": "split(element.image, ':')[1]"}}],
                deny={"conditions": [condition("{{ tag }}", "Equals", "latest")]},
            ),
            "fail",
            id="context per element",
        ),
        pytest.param(
            each(
                foreach=[
                    {
                        "list": "element.args",
                        "deny": {
                            "conditions": [
                                condition(
                                    "{{ element0.name }}{{ elementIndex0 }}{{ element }}{{ elementIndex }}",
                                    "Equals",
                                    "b1x0",
                                )
                            ]
                        },
                    }
                ]
            ),
            "fail",
            id="nested",
        ),
    ],
)
def test_foreach(rule, expected):
    assert status(rule, TWO) == expected


@pytest.mark.parametrize(
    ("kinds", "expected"), [(("Job", "Job"), "skip"), (("Job", "Pod"), "fail"), (("Pod", "Job"), "fail")]
)
def test_any_pattern_skips_only_when_every_alternative_does(kinds, expected):
    alternatives = [LABELLED | {"spec": {"a": 1}, "<(kind)": kind} for kind in kinds]
    assert status({"validate": {"anyPattern": alternatives}}, TWO) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ({"metadata": {"name": "{{ request.name }}"}}, "pass"),
        ({"metadata": {"name": "!{{ @ }}"}}, "fail"),
        ({"metadata": {"{{ 'na' }}me": "other"}}, "fail"),
        ({"spec": "{{ request.object.spec }}"}, "pass"),
        ({"kind": "{{ absent }}"}, "error"),
        ({"kind": "Pod", "metadata": {"name": "$(!./../../kind)"}}, "pass"),
        ({"kind": "Pod", "metadata": {"name": "$(/kind)"}}, "fail"),
    ],
)
def test_a_pattern_may_hold_variables_and_references(pattern, expected):
    assert status({"validate": {"pattern": pattern}}, pod()) == expected


def test_on_delete_only_deny_has_anything_to_judge():
    assert status({"validate": {"pattern": LABELLED}}, TWO, operation="DELETE") is None
    named = {"match": of_kinds("Pod", operations=["DELETE"]), "validate": {"pattern": LABELLED}}
    assert status(named, TWO, operation="DELETE") is None
    assert (
        status(deny(condition("{{ request.object.kind }}", "Equals", "Pod")), TWO, operation="DELETE")
        == "fail"
    )


def test_an_existing_violation_is_let_be_unless_the_rule_says_otherwise():
    good = pod(labels={"team": "a"})
    update = {"operation": "UPDATE", "old_object": pod()}
    assert status({"validate": {"pattern": LABELLED}}, TWO, **update) == "skip"
    assert status({"validate": {"pattern": LABELLED}}, TWO, **update | {"old_object": good}) == "fail"
    assert (
        status({"validate": {"pattern": LABELLED, "allowExistingViolations": False}}, TWO, **update) == "fail"
    )


@pytest.mark.parametrize(
    ("settings", "spec", "actions"),
    [
        ({}, {"validationFailureAction": None}, Action.AUDIT),
        ({}, {"validationFailureAction": "enforce"}, Action.DENY),
        ({"failureAction": "Audit"}, {"emitWarning": True}, Action.AUDIT | Action.WARN),
        ({"failureActionOverrides": [{"action": "Audit", "namespaces": ["sh*"]}]}, {}, Action.AUDIT),
        ({"failureActionOverrides": [{"action": "Audit", "namespaces": ["other"]}]}, {}, Action.DENY),
        (
            {},
            {
                "validationFailureActionOverrides": [
                    {"action": "Audit", "namespaceSelector": {"matchLabels": {"a": "b"}}}
                ]
            },
            Action.AUDIT,
        ),
    ],
)
def test_failure_actions(settings, spec, actions):
    namespace = resource("Namespace", "shop", "", labels={"a": "b"})
    (result,) = run("validate", [classic(deny(**settings), **spec), namespace], TWO).results
    assert result.actions == actions


def test_apply_rules_one_stops_at_the_first_verdict():
    assert verdicts([classic(deny(), deny(), applyRules="One")], TWO) == ["fail"]


def test_a_cel_rule_has_variables_params_and_fails_on_an_error():
    rule = yaml("""
        celPreconditions: [{name: named, expression: "object.metadata.name == 'it'"}]
        validate:
          cel:
            paramKind: {apiVersion: v1, kind: ConfigMap}
            paramRef: {name: limits}
            variables: [{name: most, expression: "int(params.data.most)"}]
            expressions: [{expression: "size(object.spec.containers) <= variables.most"}]
    """)
    limits = resource("ConfigMap", "limits", data={"most": "1"})
    assert [status(rule, each, limits) for each in (pod(), TWO, pod("other"))] == ["pass", "fail", "skip"]
    broken = judged(rule, pod(), resource("ConfigMap", "limits", data={}))
    assert (broken.status, "no such key" in broken.message) == ("fail", True)


def test_an_exception_needs_its_rule_its_match_and_its_conditions():
    def excepted(**spec):
        return status(deny(), TWO, classic_exception(**spec))

    assert [excepted(), excepted(rules=["r*"]), excepted(rules=["other"])] == ["skip", "skip", "fail"]
    assert excepted(match=of_kinds("Pod", namespaces=["other"])) == "fail"
    tags = [condition("{{ images.containers.b.tag }}", "Equals", tag) for tag in ("latest", "1")]
    assert [excepted(conditions={"all": [tag]}) for tag in tags] == ["skip", "fail"]


def test_pod_security_exceptions_add_up_and_cover_no_more_than_they_name():
    def privileged(*images):
        context = {"securityContext": {"privileged": True}}
        return pod(containers=[{"name": image, "image": image, **context} for image in images])

    rule = {"validate": {"podSecurity": {"level": "baseline"}}}
    excuses = [
        classic_exception(image, podSecurity=[{"controlName": "Privileged Containers", "images": [image]}])
        for image in "ab"
    ]
    assert [status(rule, each, *excuses) for each in (pod(), privileged(*"ab"), privileged(*"abc"))] == [
        "pass",
        "skip",
        "fail",
    ]
    result = judged(rule, privileged("c"))
    assert result.message.startswith(
        "Validation rule 'r' failed. It violates PodSecurity \"baseline:latest\": "
    )
    assert (result.properties["controls"], json.loads(result.properties["controlsJSON"])[0]["ID"]) == (
        "privileged",
    ) * 2


@pytest.mark.parametrize(
    ("rule", "clues"),
    [
        (
            {"validate": {"pattern": {"spec": {"containers": [{"image": "!*:latest"}]}}}},
            [('pattern at /spec/containers/1/image/ must be "!*:latest"', '"b:latest"')],
        ),
        (
            each(list=f"{EACH}[].name", deny={"conditions": [condition("{{ element }}", "AnyIn", ["b"])]}),
            [("element", '"b"'), ('{{ element }} AnyIn ["b"]', '"b" AnyIn ["b"] is true')],
        ),
    ],
)
def test_a_trace_shows_what_decided(rule, clues):
    test = compile_rule(compiled(classic(rule)).policies[0].rules[0]).checks[0].test
    scope = root_scope(Context(request_for(TWO), FactTable()))
    assert [(clue.text, clue.seen) for clue in test.trace(scope)] == clues


@pytest.mark.parametrize(
    ("rule", "skips"),
    [
        ({"validate": {"pattern": {"(kind)": "Job", "a": 1}}}, 1),
        ({"validate": {"anyPattern": [{"(kind)": "Job", "a": 1}, {"(kind)": "Node", "a": 1}]}}, 1),
        (each(list="request.object.spec.absent", deny={}), 0),
    ],
)
def test_the_fast_path_builds_no_result_for_a_rule_that_does_not_apply(rule, skips):
    snapshot = Snapshot(compiled(classic(rule)).policies, [])
    running = validate(snapshot.fast(), Context(request_for(TWO), FactTable()))
    assert running.finish() == []
    assert [status for *_, status in running.statuses()] == ["skip"] * skips


def test_a_message_may_be_the_only_reader_of_an_elements_index():
    rule = each(list=EACH, deny={"conditions": [condition("{{ element.name }}", "Equals", "b")]})
    rule["validate"]["message"] = "Container {{ elementIndex }}."
    subject = pod() | {"spec": {"containers": [{"name": "a"}, {"name": "b"}]}}
    assert judged(rule, subject).message == "validation failure: Container 1."
