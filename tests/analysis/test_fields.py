import pytest

from ostiary.analysis.fields import fields_read
from tests.analysis.rules import cel, classic, denies, rego

WHOLE = {""}
PATTERN = {"metadata": {"labels": {"a-*": "b"}}, "spec": {"=(hostPID)": False, "containers": [{"name": "a"}]}}
LOOP = {"list": "request.object.spec.volumes", "deny": {}}


@pytest.mark.parametrize(
    ("rule", "fields"),
    [
        pytest.param(cel("object.spec.a == oldObject.spec.b"), {"spec.a", "spec.b"}, id="both objects"),
        pytest.param(cel("variables.a.b == object.spec.c", a="object.spec"), {"spec"}, id="variable"),
        pytest.param(cel("request.name != ''"), set(), id="only the request"),
        pytest.param(cel("request != null"), WHOLE, id="what holds the object"),
        pytest.param(
            classic(validate={"pattern": PATTERN}),
            {"metadata.labels", "spec.hostPID", "spec.containers"},
            id="pattern",
        ),
        pytest.param(classic(validate={"foreach": [LOOP]}), {"spec.volumes"}, id="loop"),
        pytest.param(denies("{{ images.containers }}"), WHOLE, id="derived value"),
        pytest.param(classic(mutate={"patchStrategicMerge": {"spec": {"a": "b"}}}), WHOLE, id="edit"),
        pytest.param(rego("input.review.object.a"), WHOLE, id="Rego"),
    ],
)
def test_a_rule_reads_what_it_names_and_in_doubt_everything(rule, fields):
    assert {".".join(path) for path in fields_read(rule)} == fields
