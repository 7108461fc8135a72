import pytest

from ostiary.model.errors import InputError
from ostiary.model.request import Request, request_for
from tests.support.cel_policies import checks, compiled, matching, pod, policy, resource, verdicts

GOLD = {"matchLabels": {"tier": "gold"}}
SHOP = resource("Namespace", "shop", "", labels={"tier": "gold"})


def selects(constraints, subject, operation="CREATE", **request):
    rule = policy("ValidatingAdmissionPolicy", matchConstraints=constraints, validations=checks("true"))
    return verdicts([rule, SHOP], subject, operation, **request) == ["pass"]


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        pytest.param(matching(), True, id="resource"),
        pytest.param(matching("services"), False, id="other resource"),
        pytest.param(matching(group="apps"), False, id="other group"),
        pytest.param(matching("*", "*", ["*"]), True, id="wildcards"),
        pytest.param(matching("pods/status"), False, id="subresource"),
        pytest.param(matching(operations=["DELETE"]), False, id="other operation"),
        pytest.param(matching(scope="Cluster"), False, id="other scope"),
        pytest.param(matching(resourceNames=["it"]), True, id="name"),
        pytest.param(matching(resourceNames=["i*"]), False, id="names have no wildcards"),
        pytest.param(
            matching() | {"excludeResourceRules": matching()["resourceRules"]}, False, id="excluded"
        ),
        pytest.param(matching() | {"objectSelector": GOLD}, False, id="object labels"),
        pytest.param(matching() | {"namespaceSelector": GOLD}, True, id="namespace labels"),
        pytest.param(
            matching() | {"namespaceSelector": {"matchLabels": {"a": "b"}}}, False, id="other namespace"
        ),
    ],
)
def test_constraints_select_requests(constraints, expected):
    assert selects(constraints, pod()) is expected


def test_a_rule_with_no_operations_covers_writes_but_not_deletes():
    operations = ("CREATE", "UPDATE", "DELETE")
    assert [selects(matching(operations=[]), pod(), each) for each in operations] == [True, True, False]


def test_removing_a_label_does_not_escape_an_object_selector():
    assert selects(
        matching() | {"objectSelector": GOLD}, pod(), "UPDATE", old_object=pod(labels={"tier": "gold"})
    )


def test_an_exact_match_policy_leaves_out_converted_requests():
    raw = request_for(pod()).raw
    converted = Request(raw | {"requestResource": raw["resource"] | {"version": "v1beta1"}})
    assert selects(matching(), converted)
    assert not selects(matching() | {"matchPolicy": "Exact"}, converted)


@pytest.mark.parametrize(
    ("constraints", "complaint"),
    [
        (None, "at least one resource rule"),
        (matching(operations=["PATCH"]), r'operations\[0\]:\s+"PATCH" is not one of'),
        (matching(apiVersions=[]), r"apiVersions:\s+is required"),
        (matching(resource_names=["a"]), 'did you mean "resourceNames"'),
    ],
)
def test_constraints_that_could_not_work_are_refused(constraints, complaint):
    with pytest.raises(InputError, match=complaint):
        compiled(policy("ValidatingPolicy", matchConstraints=constraints, validations=checks("true")))
