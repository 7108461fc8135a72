import pytest

from ostiary.analysis.cost import cluster_wide_lists, loop_depths, requests_per_item
from tests.analysis.rules import cel, classic, denies

NAME = {"name": "name", "variable": {"jmesPath": "element.name"}}


def call(path):
    return {"name": "found", "apiCall": {"urlPath": path}}


def loops(outer, inner):
    each = {"list": "element.ports", "context": inner, "deny": {}}
    return classic(
        validate={"foreach": [{"list": "request.object.items", "context": outer, "foreach": [each]}]}
    )


@pytest.mark.parametrize(
    ("expression", "depth"),
    [
        pytest.param("object.a == 1", 0, id="no loop"),
        pytest.param("object.a.all(a, object.b.all(b, a == b))", 2, id="two lists"),
        pytest.param("object.a.all(a, a.b.all(b, b))", 1, id="one tree"),
        pytest.param("object.a.all(a, variables.few.all(b, a == b))", 1, id="constant list"),
        pytest.param("object.a.filter(a, a).all(b, b)", 1, id="in turn"),
    ],
)
def test_only_loops_that_multiply_count(expression, depth):
    assert max(found for found, _ in loop_depths(cel(expression, few="[1, 2]"))) == depth


@pytest.mark.parametrize(
    ("rule", "count"),
    [
        pytest.param(cel("object.a.all(a, http.Get(a) != null)"), 1, id="of the item"),
        pytest.param(cel("object.a.all(a, http.Get('b') != a)"), 0, id="the same each time"),
        pytest.param(cel("['b'].all(a, http.Get(a) != null)"), 0, id="constant list"),
        pytest.param(loops([NAME], [call("/{{ name }}")]), 1, id="through an outer loop's variable"),
        pytest.param(loops([], [call("/{{ request.name }}")]), 0, id="of the request"),
    ],
)
def test_a_request_counts_if_it_differs_for_each_item(rule, count):
    assert len(list(requests_per_item(rule))) == count


@pytest.mark.parametrize(
    ("rule", "count"),
    [
        pytest.param(cel("resource.List('v1', 'pods', '') != null"), 1, id="no namespace"),
        pytest.param(cel("resource.List('v1', 'pods', 'a') != null"), 0, id="namespace"),
        pytest.param(denies("a", context=[call("/api/v1/{{ request.name }}")]), 1, id="any resource"),
        pytest.param(denies("a", context=[call("/api/v1/pods?labelSelector=a")]), 0, id="selector"),
        pytest.param(denies("a", context=[call("/api/v1/nodes/{{ request.name }}")]), 0, id="one object"),
    ],
)
def test_a_list_counts_if_nothing_narrows_it(rule, count):
    assert len(list(cluster_wide_lists(rule))) == count
