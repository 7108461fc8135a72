"""A word in a policy's text decides nothing; what its expressions read does."""

import json

import pytest

from tests.support.command import ostiary, write
from tests.support.samples import classic, rule, thing, validating

TOLERATES = {"patchesJson6902": '[{"op": "add", "path": "/spec/tolerations/-", "value": {"key": "gpu"}}]'}
STAMPS = {"patchStrategicMerge": {"metadata": {"labels": {"at": "{{ time_now_utc() }}"}}}}


def loop(*context, nested=False):
    each = {"list": "request.object.spec.volumes", "context": list(context), "deny": {}}
    outer = {"list": "request.object.spec.containers", "foreach": [each]}
    return classic("p", rule("r", validate={"foreach": [outer if nested else each]}))


def call(name, **more):
    return {"name": "found", "apiCall": {"urlPath": f"/api/v1/namespaces/a/secrets/{name}", **more}}


def guarded(key, value="x", **action):
    conditions = {"any": [{"key": key, "operator": "Equals", "value": value}]}
    return classic("p", rule("r", preconditions=conditions, **(action or {"validate": {"deny": {}}})))


def stamps_unless(label):
    selector = {"matchExpressions": [{"key": label, "operator": "DoesNotExist"}]}
    match = {"any": [{"resources": {"kinds": ["Pod"], "selector": selector}}]}
    return classic("p", {"name": "r", "match": match, "mutate": STAMPS})


def matching(expression):
    return validating("v", "true", matchConditions=[{"name": "a", "expression": expression}])


def exception(expression):
    spec = {
        "policyRefs": [{"kind": "ValidatingPolicy", "name": "v"}],
        "matchConditions": [{"name": "a", "expression": expression}],
    }
    return thing("policies.kyverno.io/v1", "PolicyException", "e", "default", spec=spec)


VOLUME = {"name": "volume", "variable": {"jmesPath": "element.name"}}
CASES = {
    "lookup of each element": ("unbounded-cost", True, loop(call("{{ element.name }}"))),
    "lookup of an outer element": ("unbounded-cost", True, loop(call("{{ element0.name }}"), nested=True)),
    "lookup through a variable": ("unbounded-cost", True, loop(VOLUME, call("{{ volume }}"))),
    "object named element": ("unbounded-cost", False, loop(call("element-web"))),
    "field named element": ("unbounded-cost", False, loop(call("{{ request.object.spec.element }}"))),
    "one reply searched for each": (
        "unbounded-cost",
        False,
        loop(call("a", jmesPath='data."{{ element.name }}"')),
    ),
    "false in parentheses": ("never-matches", True, matching("(1 == 2)")),
    "false under any": ("never-matches", True, guarded("y")),
    "the clock": ("never-matches", False, guarded("{{ time_now_utc() }}")),
    "true in other words": ("broad-exception", True, exception("(1 == 1)")),
    "a real condition": ("broad-exception", False, exception("object.metadata.name == 'true'")),
    "guard on a longer name": (
        "not-idempotent",
        True,
        guarded("{{ request.object.metadata.annotations.tolerations_wanted || '' }}", mutate=TOLERATES),
    ),
    "guard on the field": (
        "not-idempotent",
        False,
        guarded("{{ request.object.spec.tolerations[0].key || '' }}", mutate=TOLERATES),
    ),
    "selector on a longer label": ("not-idempotent", True, stamps_unless("created-at")),
    "selector on the label": ("not-idempotent", False, stamps_unless("at")),
}


@pytest.mark.parametrize("case", CASES)
def test_the_tree_decides(tmp_path, case):
    check, expected, document = CASES[case]
    problems = json.loads(ostiary("lint", write(tmp_path / "p.yaml", document), "-o", "json").out)
    assert "invalid" not in {each["check"] for each in problems}, problems
    assert (check in {each["check"] for each in problems}) is expected
