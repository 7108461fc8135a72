import pytest

from ostiary.analysis.lookups import lookups
from tests.analysis.rules import cel, denies, rego

CALL = [{"name": "a", "apiCall": {"urlPath": "/api/v1/pods"}}]


@pytest.mark.parametrize(
    ("rule", "names"),
    [
        pytest.param(cel("resource.Get('v1', 'pods', 'a', 'b') != null"), {"resource.Get"}, id="function"),
        pytest.param(cel("http.Client('a').Get('https://a.test') != null"), {".Get"}, id="method"),
        pytest.param(cel("namespaceObject.metadata.name != ''"), {"namespaceObject"}, id="value"),
        pytest.param(cel("random() != string(time.now())"), set(), id="clock and chance"),
        pytest.param(cel("object.resource.size() > 0"), set(), id="pure"),
        pytest.param(denies("{{ a }}", context=CALL), {"ApiLookup"}, id="context entry"),
        pytest.param(denies("{{ request.roles[0] }}"), {"request.roles"}, id="roles"),
        pytest.param(denies("{{ request.object.roles }}"), set(), id="field"),
    ],
)
def test_what_looks_up_is_named(rule, names):
    assert {name for name, _ in lookups(rule)} == names


def test_rego_looks_up_only_if_it_reads_the_inventory():
    names = [
        {name for name, _ in lookups(rego(test))} for test in ("data.inventory.cluster.v1.Node[_]", "input.a")
    ]
    assert names[0] - names[1] == {"SyncedObjects"}


def test_a_lookup_comes_with_its_field():
    [(_, origin)] = lookups(denies("{{ a }}", context=CALL))
    assert origin.path == "spec.rules[0].context[0].apiCall"
