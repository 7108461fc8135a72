import pytest

from ostiary.model.errors import InputError
from tests.support.cel_policies import (
    checks,
    compiled,
    controller_of,
    exception,
    named,
    pod,
    policy,
    run,
    verdicts,
)

DENIES = policy("ValidatingPolicy", validations=checks("false"))


@pytest.mark.parametrize(
    ("excuse", "expected"),
    [
        pytest.param(exception(), "skip", id="unconditional"),
        pytest.param(
            exception(matchConditions=named(a="object.metadata.name == 'it'")), "skip", id="matching"
        ),
        pytest.param(exception(matchConditions=named(a="false")), "fail", id="not matching"),
        pytest.param(exception(matchConditions=named(a="object.missing")), "fail", id="erring"),
        pytest.param(exception(matchConditions=checks("true")), "skip", id="a condition with no name"),
        pytest.param(exception(validations=checks("true", "true")), "skip", id="its controls hold"),
        pytest.param(exception(validations=checks("true", "false")), "fail", id="a control fails"),
        pytest.param(exception("MutatingPolicy"), "fail", id="for another kind"),
        pytest.param(exception(reportResult="pass"), "pass", id="reported as a pass"),
        pytest.param(exception(expiresAt="2001-01-01T00:00:00Z"), "fail", id="expired"),
        pytest.param(exception(expiresAt="2999-01-01T00:00:00.5+02:00"), "skip", id="not yet expired"),
        pytest.param(exception(images=["app:1"]), "fail", id="a grant is no exemption"),
    ],
)
def test_an_exception_lets_its_requests_past(excuse, expected):
    for subject in (pod(), controller_of("Deployment", pod())):
        assert verdicts([DENIES, excuse], subject) == [expected]


def test_grants_are_joined_and_empty_by_default():
    test = "object.spec.containers[0].image in exceptions.allowedImages && 'v' in exceptions.allowedValues"
    rule = policy("ValidatingPolicy", validations=checks(test))
    images, values = exception(name="a", images=["app:1"]), exception(name="b", allowedValues=["v"])
    assert [verdicts([rule, *given], pod()) for given in ([], [images], [images, values])] == [
        ["fail"],
        ["fail"],
        ["pass"],
    ]


def test_the_highest_priority_decides_the_report():
    low = exception(name="a", labels={"polex.kyverno.io/priority": "9.5"})
    high = exception(
        name="b", labels={"polex.kyverno.io/priority": "10"}, reportResult="pass", properties={"why": "x"}
    )
    (result,) = run("validate", [DENIES, low, high], pod()).results
    assert (result.status, result.properties) == ("pass", {"why": "x"})


def test_a_namespaced_policy_is_named_without_its_namespace():
    rule = policy("NamespacedValidatingPolicy", namespace="shop", validations=checks("false"))
    assert verdicts([rule, exception("NamespacedValidatingPolicy")], pod()) == ["skip"]


@pytest.mark.parametrize(
    ("excuse", "complaint"),
    [
        (exception(policyRefs=None, images=["a"]), r"policyRefs:\s+is required"),
        (exception("ValidatingPolcy"), 'did you mean "ValidatingPolicy"'),
        (exception(policyRefs=[{"kind": "ValidatingPolicy", "name": "*"}]), "wildcard"),
        (exception(expiresAt="2030-01-01"), "not a time with a zone"),
        (exception(labels={"polex.kyverno.io/priority": "high"}), "not a number"),
    ],
)
def test_an_invalid_exception_is_refused(excuse, complaint):
    with pytest.raises(InputError, match=complaint):
        compiled(excuse)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        pytest.param({"validations": [{"expression": "false", "message": "add a ticket"}]}, "add a ticket"),
        pytest.param(
            {"validations": checks("true", "false")},
            "compensating control at index 1 failed for policy exception shop/excuse",
        ),
        pytest.param(
            {"validations": checks("object.absent")},
            "policy exception shop/excuse: no such key: absent, in `object.absent`",
        ),
        pytest.param(
            {"validations": checks("false"), "matchConditions": named(a="false")},
            "CEL expression validation failed at index 0",
        ),
    ],
)
def test_a_failure_says_which_control_kept_an_exception_from_applying(fields, message):
    (result,) = run("validate", [DENIES, exception(**fields)], pod()).results
    assert (result.status, result.message) == ("fail", message)


def test_a_failed_control_denies_nothing_by_itself():
    refused = exception(validations=checks("false"))
    assert verdicts([policy("ValidatingPolicy", validations=checks("true")), refused], pod()) == ["pass"]
    assert verdicts([DENIES, refused, exception(name="other")], pod()) == ["skip"]
