import pytest

from ostiary.dialects.compiler import broken_policy, compile_unit
from ostiary.dialects.units import sort_documents
from ostiary.documents.document import Document
from ostiary.ir.routing import may_match
from ostiary.model.errors import InputError
from ostiary.model.request import request_for
from ostiary.model.result import Action
from tests.support.cel_policies import (
    binding,
    checks,
    compiled,
    configuration,
    matching,
    named,
    pod,
    policy,
    resource,
    run,
    verdicts,
)

VAP, MAP = "ValidatingAdmissionPolicy", "MutatingAdmissionPolicy"
CONFIG_MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}


def results(*bodies):
    return run("validate", bodies, pod()).results


def test_each_binding_is_a_rule_with_its_own_match_and_actions():
    found = results(
        policy(VAP, validations=checks("false")),
        binding(name="denies", validationActions=["Deny"]),
        binding(name="warns", validationActions=["Warn", "Audit"]),
        binding(name="elsewhere", validationActions=["Deny"], matchResources=matching("services")),
    )
    assert {each.rule: each.actions for each in found} == {
        "denies": Action.DENY,
        "warns": Action.WARN | Action.AUDIT,
    }


def test_an_unbound_policy_is_evaluated_but_not_enforced():
    rule = policy(VAP, validations=checks("false"))
    (loaded,) = compiled(rule).policies
    assert not loaded.triggers.admission
    assert "has no binding" in loaded.warnings[0]
    assert verdicts([rule], pod()) == ["fail"]


def test_every_validation_is_reported_with_its_reason():
    validations = [{"expression": "false", "message": "first", "reason": "Forbidden"}, *checks(" 1 > 2\n")]
    assert [(each.message, each.reason) for each in results(policy(VAP, validations=validations))] == [
        ("first", "Forbidden"),
        ("failed expression: 1 > 2", "Invalid"),
    ]


@pytest.mark.parametrize(
    ("wording", "message"),
    [
        pytest.param("' no ' + object.metadata.name", "no it", id="text"),
        pytest.param("object.missing", "plain", id="error"),
        pytest.param("object.spec", "plain", id="not text"),
        pytest.param("' '", "plain", id="blank"),
        pytest.param(r"'a\nb'", "plain", id="two lines"),
    ],
)
def test_a_message_expression_falls_back_to_the_message(wording, message):
    validation = {"expression": "false", "message": "plain", "messageExpression": wording}
    assert [each.message for each in results(policy(VAP, validations=[validation]))] == [message]


@pytest.mark.parametrize(("failure_policy", "denies"), [("Fail", True), ("Ignore", False)])
def test_an_error_is_worded_as_the_api_server_does_and_follows_the_failure_policy(failure_policy, denies):
    (result,) = results(
        policy(VAP, failurePolicy=failure_policy, validations=checks("object.a == 1")), binding()
    )
    assert result.message == "expression 'object.a == 1' resulted in error: no such key: a, in `object.a`"
    assert (result.status, Action.DENY in result.actions) == ("error", denies)


def test_a_value_that_is_not_a_bool_is_an_error():
    assert verdicts([policy(VAP, validations=checks("object.spec"))], pod()) == ["error"]


def test_a_variable_runs_only_when_read():
    variables = named(
        broken="object.missing", name="object.metadata.name", twice="variables.name + variables.name"
    )
    assert verdicts(
        [policy(VAP, variables=variables, validations=checks("variables.twice == 'itit'"))], pod()
    ) == ["pass"]


def test_audit_annotations_leave_out_null_and_empty_values():
    values = {"who": "object.metadata.name", "none": "null", "empty": "''"}
    annotations = [{"key": key, "valueExpression": value} for key, value in values.items()]
    assert results(policy(VAP, auditAnnotations=annotations))[0].audit_annotations == {"who": "it"}


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        pytest.param({"name": "yes"}, ["pass"], id="in the request's namespace"),
        pytest.param({"name": "yes", "namespace": "lab"}, ["fail"], id="in a named namespace"),
        pytest.param({"selector": {}}, ["fail"], id="every selected one must pass"),
        pytest.param({"selector": {"matchLabels": {"a": "b"}}}, ["pass"], id="selected"),
        pytest.param({"name": "gone", "parameterNotFoundAction": "Allow"}, ["skip"], id="missing, allowed"),
        pytest.param({"name": "gone", "parameterNotFoundAction": "Deny"}, ["error"], id="missing, denied"),
        pytest.param(None, ["fail"], id="null without a reference"),
    ],
)
def test_params_come_from_the_binding(reference, expected):
    bodies = [
        policy(VAP, paramKind=CONFIG_MAPS, validations=checks("params != null && params.data.allow == 'y'")),
        binding(paramRef=reference),
        resource("ConfigMap", "yes", labels={"a": "b"}, data={"allow": "y"}),
        resource("ConfigMap", "no", data={"allow": "n"}),
        resource("ConfigMap", "yes", "lab", data={"allow": "n"}),
    ]
    assert verdicts(bodies, pod()) == expected


def test_a_namespaced_param_needs_a_namespace_for_a_cluster_scoped_object():
    rule = policy(VAP, matchConstraints=matching("nodes"), paramKind=CONFIG_MAPS, validations=checks("true"))
    (result,) = run(
        "validate", [rule, binding(paramRef={"name": "a"})], resource("Node", namespace="")
    ).results
    assert "cannot use namespaced paramRef" in result.message


def test_a_mutation_runs_once_for_each_param():
    mutation = configuration("Object{metadata: Object.metadata{labels: params.data}}")
    bodies = [
        policy(MAP, paramKind=CONFIG_MAPS, mutations=[mutation]),
        binding(MAP, paramRef={"selector": {}}),
        resource("ConfigMap", "one", data={"a": "1"}),
        resource("ConfigMap", "two", data={"b": "2"}),
    ]
    assert run("mutate", bodies, pod()).object == pod(labels={"a": "1", "b": "2"})


def test_no_policy_can_block_its_own_repair():
    rule = policy(VAP, matchConstraints=matching("*", "*", ["*"]), validations=checks("false"))
    assert verdicts([rule], pod()) == ["fail"]
    assert verdicts([rule], rule, "UPDATE") == []


@pytest.mark.parametrize(
    ("spec", "bound", "complaint"),
    [
        ({"validations": []}, {}, "at least one item"),
        ({"validations": checks("params.a")}, {}, "params"),
        ({"validations": checks("resource.List('v1', 'pods', '') != null")}, {}, "resource"),
        ({"variables": named(a="variables.b", b="1")}, {}, r"spec\.variables\[0\]\.expression"),
        ({"validationActions": ["Deny"]}, {}, 'unknown field "validationActions"'),
        ({}, {"validationActions": ["Deny", "Warn"]}, "both Deny and Warn"),
        ({"paramKind": CONFIG_MAPS}, {"paramRef": {"name": "a", "selector": {}}}, "exactly one"),
    ],
)
def test_what_kubernetes_refuses_is_refused(spec, bound, complaint):
    with pytest.raises(InputError, match=complaint):
        compiled(policy(VAP, **{"validations": checks("true")} | spec), binding(**bound))


@pytest.mark.parametrize(("bindings", "guards"), [([binding()], True), ([], False)])
def test_a_broken_policy_guards_only_what_it_is_bound_to(bindings, guards):
    (unit,) = sort_documents(map(Document, [policy(VAP, validations=checks("1 +")), *bindings])).units
    with pytest.raises(InputError) as refusal:
        compile_unit(unit)
    rules = broken_policy(unit, refusal.value).rules
    assert any(may_match(rule.match, request_for(pod()).route) for rule in rules) is guards
