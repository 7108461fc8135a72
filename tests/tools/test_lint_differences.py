"""`lint` names each form with which Ostiary may allow what Kyverno denies, and not its nearest safe form."""

import json
import re

import pytest

from ostiary.tools.linting.differences.rows import ROWS
from tests.differential.comparison import documented_rows
from tests.support.command import ostiary, write
from tests.support.samples import cel_policy, classic, classic_exception, rule, validating

NO_AUTOGEN = {"autogen": {"podControllers": {"controllers": []}}}
PATCH = {
    "patchType": "JSONPatch",
    "jsonPatch": {"expression": "[JSONPatch{op: 'add', path: '/spec/hostname', value: 'a'}]"},
}


def when(key, operator="Equals", value="a"):
    return {"all": [{"key": key, "operator": operator, "value": value}]}


def denies(conditions, kind="ConfigMap"):
    return classic("p", rule("r", [kind], validate={"deny": {"conditions": conditions}}))


def each_volume(**loop):
    return classic("p", rule("r", validate={"foreach": [{"list": "request.object.spec.volumes", **loop}]}))


def ignoring_errors(policy):
    return policy | {"spec": policy["spec"] | {"failurePolicy": "Ignore"}}


def applies(expression, **spec):
    mutation = {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}
    return cel_policy("MutatingPolicy", "m", mutations=[mutation], **spec)


def with_variable(expression):
    variables = [{"name": "a", "expression": expression}]
    return applies("Object{spec: Object.spec{hostname: variables.a}}", variables=variables)


def lifts(conditions):
    exception = classic_exception("e", "p", ["r"], names=["a"])
    return exception | {"spec": exception["spec"] | {"conditions": conditions}}


def labelled(labels):
    return classic("p", rule("r", validate={"pattern": {"metadata": {"labels": labels}}}))


def for_users(**who):
    match = {"any": [{"resources": {"kinds": ["ConfigMap"]}, **who}]}
    return classic("p", {"name": "r", "match": match, "validate": {"deny": {}}}, background=False)


def asserts(tree, kind="ConfigMap", operations=("CREATE",)):
    match = {"any": [{"resources": {"kinds": [kind], "operations": [*operations]}}]}
    return classic("p", {"name": "r", "match": match, "validate": {"assert": tree}})


DATA = "request.object.data"
NAMESPACE = when("{{ request.object.metadata.namespace }}")
IS_OLD = when(f"{{{{ semver_compare({DATA}.version, '<1.0.0') }}}}")
TOTAL = when("{{ sum(request.object.sizes || `[0]`) }}")
HOST = {"spec": {"hostname": "a"}}
# For each row: a policy that it affects, and one like it that it does not.
CASES = {
    "assert-on-delete": (asserts({"object": {}}, operations=()), asserts({"object": {}})),
    "assert-typed-parts": (asserts({"operation": "CREATE"}), asserts({"object": {"kind": "operation"}})),
    "autogen-assert": (asserts({"(object.spec.hostname)": "a"}, "Pod"), asserts({"object": HOST}, "Pod")),
    "autogen-json-patch": (
        cel_policy("MutatingPolicy", "m", mutations=[PATCH]),
        cel_policy("MutatingPolicy", "m", mutations=[PATCH], **NO_AUTOGEN),
    ),
    "autogen-variables": (with_variable("object.spec.containers[0].name"), with_variable("'object.spec'")),
    "autogen-metadata": (
        applies("Object{metadata: Object.metadata{labels: {'a': 'b'}}}"),
        applies("Object{spec: Object.spec{hostname: 'metadata'}}"),
    ),
    "autogen-object-namespace": (
        validating("v", "object.metadata.namespace != 'a'"),
        validating("v", "request.namespace != 'a'"),
    ),
    "autogen-spelling": (
        validating("v", "object.?spec.?hostname.hasValue()"),
        validating("v", "object.spec.?hostname.hasValue()"),
    ),
    "autogen-namespace": (denies(NAMESPACE, "Pod"), denies(NAMESPACE)),
    "autogen-element-scope": (each_volume(elementScope=False, pattern=HOST), each_volume(pattern=HOST)),
    "autogen-empty-any": (denies({"any": []}, "Pod"), denies({"any": []})),
    "foreach-precondition-missing-key": (
        each_volume(preconditions=when("{{ element.hostPath.path }}"), deny={}),
        each_volume(preconditions=when("{{ element.hostPath.path || '' }}"), deny={}),
    ),
    "notin-own-value": (
        denies(when(f"{{{{ keys({DATA}) }}}}", "NotIn", "a")),
        denies(when(f"{{{{ keys({DATA}) }}}}", "NotIn", ["a"])),
    ),
    "negative-range": (
        denies(when("{{ request.object.size }}", "AnyNotIn", "-5-5")),
        denies(when("{{ request.object.size }}", "AnyNotIn", "1-5")),
    ),
    "number-as-float": (
        denies(when("{{ request.object.size }}", "AnyNotIn", [2_000_000])),
        denies(when("{{ request.object.size }}", "AnyNotIn", [2_000])),
    ),
    "operands-not-compared": (
        lifts(when("{{ request.object.size }}", "NotEquals")),
        lifts(when("{{ request.object.size }}")),
    ),
    "duration-overflow": (
        denies(when(f"{{{{ {DATA}.ttl }}}}", "LessThan", "5m")),
        denies(when(f"{{{{ {DATA}.ttl }}}}", "LessThan", "5Gi")),
    ),
    "wildcard-label-key": (labelled({"team-*": "a"}), labelled({"=(team-*)": "a"})),
    "quoted-value-is-text": (
        denies(when(f"{{{{ contains({DATA}.a, '{{{{ {DATA}.b }}}}') }}}}")),
        denies(when(f"{{{{ contains({DATA}.a, {DATA}.b) }}}}")),
    ),
    "reference-not-a-path": (labelled({"a": "$(NAME)"}), labelled({"a": "\\$(NAME)"})),
    "sort-in-place": (
        denies(when("{{ sort_by(request.object.ports, &name) }}")),
        denies(when("{{ sort(request.object.ports) }}")),
    ),
    "role-scope": (for_users(clusterRoles=["edit"]), for_users(roles=["shop:edit"])),
    "semver-negated-wildcard": (
        denies(when(f"{{{{ semver_compare({DATA}.version, '!1.x') }}}}")),
        denies(when(f"{{{{ semver_compare({DATA}.version, '1.x') }}}}")),
    ),
    "sum-of-nothing": (
        denies(when("{{ sum(request.object.sizes) }}")),
        denies(when("{{ sum(request.object.sizes || `[0]`) }}")),
    ),
    "external-url-by-name": (
        denies(when(f"{{{{ is_external_url({DATA}.url) }}}}")),
        denies(when(f"{{{{ {DATA}.is_external_url }}}}")),
    ),
    "time-layout-of-digits": (
        denies(when(f"{{{{ time_parse('20060102', {DATA}.day) }}}}")),
        denies(when(f"{{{{ time_parse('2006-01-02', {DATA}.day) }}}}")),
    ),
    "year-zero": (
        denies(when(f"{{{{ time_parse('15:04', {DATA}.at) }}}}")),
        denies(when(f"{{{{ time_parse('02 Jan 06 15:04', {DATA}.at) }}}}")),
    ),
    "number-as-text": (
        denies(when("{{ regex_match('^1', request.object.spec.securityContext.runAsUser) }}")),
        denies(when("{{ regex_match('^1', request.object.spec.hostname) }}")),
    ),
    "requesters-template": (
        denies(when(f"a-{{{{ {DATA}.a }}}}")),
        denies(when("a-{{ request.object.metadata.name }}")),
    ),
    "semver-not-a-version": (ignoring_errors(denies(IS_OLD)), denies(IS_OLD)),
    "sum-of-one-item": (ignoring_errors(denies(TOTAL)), denies(TOTAL)),
}
SEARCH = {"urlPath": "/api/v1/namespaces/a/pods", "jmesPath": "items[?spec.hostname == '{{ request.name }}']"}
IN_CEL = {"cel": {"expressions": [{"expression": "object.?spec.?hostname.hasValue()"}]}}
OTHER_FORMS = {
    "variable in a search": (
        ["quoted-value-is-text"],
        classic("p", rule("r", context=[{"name": "a", "apiCall": SEARCH}], validate={"deny": {}})),
    ),
    "CEL in a classic rule": (["autogen-spelling"], classic("p", rule("r", validate=IN_CEL))),
    "duration as the key": (
        ["duration-overflow"],
        denies(when("5m", "GreaterThan", f"{{{{ {DATA}.ttl }}}}")),
    ),
    "duration in an exception": (
        ["duration-overflow", "operands-not-compared"],
        lifts(when(f"{{{{ {DATA}.ttl }}}}", "GreaterThan", "5m")),
    ),
    "message": ([], classic("p", rule("r", validate={"message": f"a {{{{ {DATA}.a }}}}", "deny": {}}))),
}


def rows_named(folder, document):
    problems = json.loads(ostiary("lint", write(folder / "p.yaml", document), "-o", "json").out)
    assert not [each for each in problems if each["check"] == "invalid"]
    messages = [each["message"] for each in problems if each["check"] == "differs-from-kyverno"]
    return [re.search('see "(.+)" in docs/differences.md', message)[1] for message in messages]


@pytest.mark.parametrize("row", ROWS)
def test_a_policy_that_a_row_affects_is_named(tmp_path, row):
    assert [rows_named(tmp_path, document) for document in CASES[row]] == [[row], []]


@pytest.mark.parametrize("form", OTHER_FORMS)
def test_a_row_is_named_wherever_it_decides_a_verdict(tmp_path, form):
    rows, document = OTHER_FORMS[form]
    assert rows_named(tmp_path, document) == rows


def test_every_row_is_in_the_table():
    assert ROWS.keys() <= documented_rows()
