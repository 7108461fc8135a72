import json

import pytest

from tests.chainsaw.operations import Failure
from tests.chainsaw.scenario import run_scenario

pytestmark = pytest.mark.cluster

SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "runner", "namespace": "default"}}
CREATE = {"create": {"resource": {**SETTINGS, "data": {"a": "1"}}}}
REFUSED = [{"check": {"($error != null)": True}}]


def run(folder, plane, *operations):
    (folder / "chainsaw-test.yaml").write_text(json.dumps({"spec": {"steps": [{"try": operations}]}}))
    run_scenario(folder, plane.api, patience=0)


def test_a_scenario_that_holds_leaves_nothing_behind(tmp_path, control_plane):
    run(
        tmp_path,
        control_plane,
        CREATE,
        {"apply": {"resource": {**SETTINGS, "data": {"b": "2"}}}},
        {"apply": {"resource": {**SETTINGS, "data": {"no spaces": ""}}, "expect": REFUSED}},
        {"assert": {"resource": {**SETTINGS, "data": {"a": "1", "b": "2"}}}},
        {"error": {"resource": {**SETTINGS, "data": {"a": "2"}}}},
    )
    assert control_plane.api.get("v1", "ConfigMap", "runner", "default") is None


@pytest.mark.parametrize(
    ("operation", "problem"),
    [
        ({"assert": {"resource": {**SETTINGS, "data": {"a": "2"}}}}, 'expected "2", found "1"'),
        ({"error": {"resource": SETTINGS}}, "matches, and should not"),
        ({"apply": {"resource": SETTINGS, "expect": REFUSED}}, "it was accepted"),
        ({"script": {"content": "true"}}, "unsupported operation: script"),
        ({"assert": {"resource": SETTINGS, "cluster": "other"}}, "unsupported field: cluster"),
    ],
)
def test_a_scenario_fails_at_what_does_not_hold_or_is_not_understood(
    tmp_path, control_plane, operation, problem
):
    with pytest.raises(Failure, match=problem):
        run(tmp_path, control_plane, CREATE, operation)
    assert control_plane.api.get("v1", "ConfigMap", "runner", "default") is None
