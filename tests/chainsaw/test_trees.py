import pytest

from tests.chainsaw.trees import mismatches, render

POD = {"spec": {"replicas": 1, "paused": True, "containers": [{"name": "a"}, {"name": "b"}]}}


@pytest.mark.parametrize(
    ("spec", "holds"),
    [
        pytest.param({"replicas": 1.0}, True, id="a map may hold more"),
        pytest.param({"replicas": True}, False, id="true is not one"),
        pytest.param({"absent": None}, False, id="a missing field"),
        pytest.param({"containers": [{"name": "a"}]}, False, id="a list may not hold more"),
        pytest.param({"containers": [{"name": "b"}, {"name": "a"}]}, False, id="order counts"),
        pytest.param(
            {"(containers[?name == $wanted])": [{"name": "b"}]}, True, id="expression with a binding"
        ),
        pytest.param({"('$wanted')": "$wanted"}, True, id="no binding inside quotes"),
        pytest.param({"(length(containers))": 3}, False, id="false expression"),
        pytest.param({"~.containers": {"(length(name))": 1}}, True, id="every item"),
        pytest.param({"~.containers": {"name": "a"}}, False, id="not every item"),
        pytest.param({"replicas->count": "($count)"}, True, id="binding a field"),
    ],
)
def test_assertion_trees(spec, holds):
    assert (not list(mismatches({"spec": spec}, POD, {"wanted": "b"}))) == holds


def test_templates_evaluate_values_and_keep_escaped_ones():
    template = {"name": "($test.name)", "items": ["\\(kept)\\", 1]}
    assert render(template, {"test": {"name": "x"}}) == {"name": "x", "items": ["(kept)", 1]}
