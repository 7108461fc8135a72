import pytest

from ostiary.model.errors import InputError
from ostiary.model.request import request_for
from ostiary.model.result import Action
from tests.support.cel_policies import checks, compiled, named, pod, policy, run, verdicts


def vpol(**spec):
    return policy("ValidatingPolicy", **{"validations": checks("false")} | spec)


def test_it_denies_by_default_and_stops_at_its_first_failure():
    (result,) = run("validate", [vpol(validations=checks("true", "false", "object.missing"))], pod()).results
    assert (result.message, result.actions) == ("CEL expression validation failed at index 1", Action.DENY)


@pytest.mark.parametrize(
    ("conditions", "failure_policy", "expected"),
    [
        pytest.param(named(a="true"), "Fail", "fail", id="true"),
        pytest.param(named(a="false"), "Fail", "skip", id="false"),
        pytest.param(named(a="object.missing"), "Fail", "error", id="error"),
        pytest.param(named(a="object.missing"), "Ignore", "skip", id="ignored error"),
        pytest.param(named(a="object.missing", b="false"), "Fail", "skip", id="false outweighs an error"),
    ],
)
def test_match_conditions_decide_whether_it_runs(conditions, failure_policy, expected):
    assert verdicts([vpol(matchConditions=conditions, failurePolicy=failure_policy)], pod()) == [expected]


def test_audit_annotations_reach_reports():
    rule = vpol(auditAnnotations=[{"key": "who", "valueExpression": "object.metadata.name"}])
    assert run("validate", [rule], pod()).results[0].properties == {"who": "it"}


def test_a_namespaced_policy_sees_only_its_namespace():
    rule = policy("NamespacedValidatingPolicy", namespace="shop", validations=checks("false"))
    assert (verdicts([rule], pod()), verdicts([rule], pod(namespace="lab"))) == (["fail"], [])


def test_json_mode_judges_any_payload():
    rule = vpol(evaluation={"mode": "JSON"}, matchConstraints=None, validations=checks("object.size > 1"))
    assert compiled(rule).policies[0].triggers.payload
    assert verdicts([rule], request_for({}).with_object({"size": 1})) == ["fail"]


def test_settings_reach_the_policy():
    rule = vpol(
        evaluation={"admission": {"enabled": False}, "background": {"enabled": False}},
        webhookConfiguration={"timeoutSeconds": 15},
        autogen={"validatingAdmissionPolicy": {"enabled": True}},
    )
    (loaded,) = compiled(rule).policies
    assert (loaded.triggers.admission, loaded.triggers.background, loaded.webhook.timeout_seconds) == (
        False,
        False,
        15,
    )
    assert loaded.warnings == ()


@pytest.mark.parametrize(
    ("condition", "offered"),
    [
        ("request.namespace in ['a', 'b']", True),
        ("object.metadata.name.startsWith('a')", True),
        ("variables.v == 1", False),
        ("namespaceObject.metadata.name == 'a'", False),
        ("request.object.metadata.name == 'a'", False),
        ("image(object.metadata.name).registry() == 'a'", False),
        ("object.metadata.name in [1, 'a']", False),
        ("object.spec.hostNetwork", False),
    ],
)
def test_the_api_server_is_offered_only_conditions_that_it_can_compile(condition, offered):
    (loaded,) = compiled(vpol(variables=named(v="1"), matchConditions=named(a=condition))).policies
    assert [source for _, source in loaded.webhook.match_conditions] == [condition] * offered


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (vpol(evaluation={"mode": "Envoy"}), "the Envoy mode is not supported"),
        (vpol(webhookConfiguration={"timeoutSeconds": 31}), "between 1 and 30"),
        (vpol(validationAction=["Deny"]), 'did you mean "validationActions"'),
        (vpol(validations=checks("object.spec +")), r"spec\.validations\[0\]\.expression"),
        (vpol(validations=checks("'text'")), "bool"),
        (vpol() | {"apiVersion": "policies.kyverno.io/v2"}, "apiVersion"),
        (
            policy("NamespacedValidatingPolicy", validations=checks("http.Get('https://a.example').ok")),
            r"http\.\* is not allowed in namespaced policies",
        ),
    ],
)
def test_an_invalid_policy_is_refused_by_its_field(body, complaint):
    with pytest.raises(InputError, match=complaint):
        compiled(body)
