"""Forms that the public catalogue does not use, with the verdicts that Kyverno gives or should give."""

import pytest
from msgspec.structs import replace

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.ir.match import NOTHING
from ostiary.ir.routing import narrow
from ostiary.model.request import request_for
from tests.support.cel_policies import resource
from tests.support.classic_policies import classic, classic_exception, condition, mutated, of_kinds, status

X = "{{ request.object.spec.x }}"
ALWAYS = {"validate": {"deny": {}}}


def pod(**spec):
    return resource("Pod", "web", "shop", "v1", spec=spec)


def denying(*conditions, **more):
    return {"validate": {"deny": {"conditions": {"all": [*conditions]}}}} | more


@pytest.mark.parametrize(
    ("written", "honest", "pattern"),
    [
        pytest.param(condition(X, "AnyNotIn", "a.io"), "a.io", "*.io", id="key, against a string"),
        pytest.param(condition(X, "AnyNotIn", ["a.io"]), "a.io", "*.io", id="key, against a list"),
        pytest.param(condition(X, "AllNotIn", ["a.io"]), ["a.io"], ["?.io"], id="list of keys"),
        pytest.param(condition(X, "NotIn", ["a.io"]), "a.io", "*", id="deprecated operator"),
        pytest.param(condition("ALL", "AnyNotIn", X), ["ALL"], ["*"], id="value"),
        pytest.param(condition(5, "AnyNotIn", X), "5", "0-9", id="range"),
        pytest.param(condition("a", "NotEquals", X), "a", "*", id="equality"),
        pytest.param(condition("a-1", "NotEquals", X + "-*"), "a", "*", id="beside the policy's wildcard"),
        pytest.param(condition("a", "AnyNotIn", [X, "b*"]), "a", "?", id="beside the policy's item"),
        pytest.param(condition("{{ copy }}", "AnyNotIn", ["a"]), "a", "*", id="through a variable"),
    ],
)
def test_a_requesters_pattern_does_not_pass_a_check(written, honest, pattern):
    rule = denying(written, context=[{"name": "copy", "variable": {"jmesPath": "request.object.spec.x"}}])
    assert status(rule, pod(x=honest)) == "pass"
    assert status(rule, pod(x=pattern)) == "fail"


def test_an_element_is_the_requesters_only_if_its_list_is():
    def rule(listed):
        loop = {"list": listed} | denying(condition("ab", "NotEquals", "{{ element }}"))["validate"]
        return {"context": [{"name": "own", "variable": {"value": ["a*"]}}], "validate": {"foreach": [loop]}}

    assert status(rule("request.object.spec.x"), pod(x=["a*"])) == "fail"
    assert status(rule("own"), pod()) == "pass"


def test_a_requesters_pattern_still_counts_against_the_request():
    assert status(denying(condition(X, "AnyIn", ["delete"])), pod(x=["*"])) == "fail"


def test_the_policys_own_patterns_count_on_both_sides():
    assert status(denying(condition("A=*", "AnyNotIn", X)), pod(x=["A=1"])) == "pass"
    assert status(denying(condition(X, "AnyNotIn", ["*.io"])), pod(x="*.a.io")) == "pass"
    assert status(denying(condition("a", "NotEquals", "{{ request.object.spec.x || '*' }}")), pod()) == "pass"


def test_a_requesters_pattern_earns_no_exception():
    exception = classic_exception(conditions={"all": [condition(X, "AnyIn", ["trusted"])]})
    assert status(ALWAYS, pod(x="trusted"), exception) == "skip"
    assert status(ALWAYS, pod(x="*"), exception) == "fail"


@pytest.mark.parametrize(
    ("conditions", "holds"),
    [
        ({"any": []}, False),
        ({"any": [], "all": [condition(1, "Equals", 1)]}, False),
        ({"any": None}, True),
        ({"all": []}, True),
        ({}, True),
        ([], True),
    ],
)
def test_only_an_empty_any_is_false(conditions, holds):
    assert status({"validate": {"deny": {"conditions": conditions}}}, pod()) == ("fail" if holds else "pass")
    assert status(ALWAYS | {"preconditions": conditions}, pod()) == ("fail" if holds else "skip")


def test_an_exception_ignores_an_empty_any():
    assert status(ALWAYS, pod(), classic_exception(conditions={"any": []})) == "skip"


@pytest.mark.parametrize("name", ["*", "p*", "?", "*/p"])
def test_a_policy_name_with_a_wildcard_lifts_nothing_and_says_so(name):
    exception = classic_exception(exceptions=[{"policyName": name, "ruleNames": ["*"]}])
    assert status(ALWAYS, pod(), exception) == "fail"
    (warning,) = compile_documents([Document(classic(ALWAYS)), Document(exception)]).warnings
    assert "spec.exceptions[0].policyName" in warning


@pytest.mark.parametrize(("first", "expected"), [(1, "fail"), (2, "skip")])
def test_an_error_in_one_exception_voids_the_others(first, expected):
    conditions = {"all": [condition(first, "Equals", 1)], "any": [condition(X, "Equals", 1)]}
    assert (
        status(ALWAYS, pod(), classic_exception(), classic_exception("b", conditions=conditions)) == expected
    )


def test_an_exception_for_pods_leaves_out_ephemeral_containers():
    route = replace(request_for(pod(), "UPDATE").route, subresource="ephemeralcontainers")
    named = classic_exception("b", match=of_kinds("Pod/ephemeralcontainers"))
    exceptions = compile_documents([Document(named), Document(classic_exception())]).exceptions
    assert {each.ref.name for each in exceptions if narrow(each.match, route) != NOTHING} == {"b"}


@pytest.mark.parametrize(
    ("key", "items", "expected"),
    [
        pytest.param("{{ element.k }}", [{}, {"k": 1, "ok": True}], "pass", id="the first lacks it"),
        pytest.param("{{ element.k }}", [{"k": 1, "ok": True}, {}], "pass", id="the last lacks it"),
        pytest.param("{{ element.k }}", [{}, {"k": 1}], "fail", id="another fails"),
        pytest.param("{{ own }}", [{}, {"k": 1, "ok": True}], "pass", id="through a variable"),
        pytest.param("{{ length(element.k) }}", [{"k": 1}], "error", id="a function's error"),
        pytest.param("{{ request.object.spec.typo }}", [{"k": 1}], "error", id="not the element's key"),
    ],
)
def test_a_precondition_passes_over_an_element_that_lacks_a_key(key, items, expected):
    loop = {
        "list": "request.object.spec.x",
        "context": [{"name": "own", "variable": {"jmesPath": "element.k"}}],
        "preconditions": {"all": [condition(key, "Equals", 1)]},
        "pattern": {"ok": True},
    }
    assert status({"validate": {"foreach": [loop]}}, pod(x=items)) == expected


@pytest.mark.parametrize("note", ["{{ $labels.job }} is down", "{{ a }}"])
def test_an_unquoted_variable_keeps_a_requesters_braces(note):
    rule = {"mutate": {"patchesJson6902": f"- op: add\n  path: /spec/copy\n  value: {X}"}}
    assert mutated(rule, pod(x=note))["spec"]["copy"] == note


@pytest.mark.parametrize(
    ("spec", "expected"),
    [({"x": 1, "y": 1}, "pass"), ({"x": 2, "y": 1}, "skip"), ({"y": 1}, "fail"), ({"y": 2}, "skip")],
)
def test_an_error_in_a_cel_precondition_is_a_failure(spec, expected):
    preconditions = [{"name": key, "expression": f"object.spec.{key} == 1"} for key in "xy"]
    rule = {"celPreconditions": preconditions, "validate": {"cel": {"expressions": [{"expression": "true"}]}}}
    assert status(rule, pod(**spec)) == expected


OPERATION = "{{ request.operation }}"


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        (condition(OPERATION, "Equals", "DELETE"), True),
        (condition("{{ request.operation || 'BACKGROUND' }}", "AnyIn", ["CREATE", "DELETE"]), True),
        (condition("DELETE", "Equals", "{{ op }}"), True),
        (condition("{{ request.operation == 'DELETE' }}", "Equals", True), True),
        (condition("{{ request.operation != 'DELETE' }}", "Equals", False), True),
        (condition(OPERATION, "NotEquals", "DELETE"), False),
        (condition("{{ request.operation != 'DELETE' }}", "Equals", True), False),
        (condition(X, "NotEquals", "DO_NOT_DELETE"), False),
        (condition(X, "Equals", "DELETE"), False),
        (condition(OPERATION, "Equals", "CREATE", message="Not on DELETE."), False),
    ],
)
def test_a_generate_rule_is_about_deletes_only_if_it_asks_for_them(written, asked):
    rule = {
        "context": [{"name": "op", "variable": {"jmesPath": "request.operation"}}],
        "preconditions": {"any": [written]},
        "generate": {"apiVersion": "v1", "kind": "ConfigMap", "name": "c"},
    }
    match = compile_documents([Document(classic(rule))]).policies[0].rules[0].match
    assert (narrow(match, request_for(pod(), "DELETE").route) != NOTHING) is asked
