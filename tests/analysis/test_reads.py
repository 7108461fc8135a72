import pytest

from ostiary.analysis.reads import WHOLE_SCOPE, may_read, paths_read
from tests.analysis.rules import cel, denies


def dotted(paths):
    return {".".join(map(str, path)) for path in paths}


@pytest.mark.parametrize(
    ("expression", "paths"),
    [
        pytest.param("object.?spec['a'].hasValue()", {"object.spec.a"}, id="other spellings"),
        pytest.param("object.spec[request.name] == 1", {"object.spec", "request.name"}, id="computed key"),
        pytest.param("object.items.all(c, c.name == 'a')", {"object.items"}, id="loop variable"),
        pytest.param("[1].all(object, object == 1)", set(), id="hidden name"),
        pytest.param("math.ceil(1.5) == 2.0 && 'object.a' != ''", set(), id="function and string"),
        pytest.param("object.metadata.__namespace__ == 'a'", {"object.metadata"}, id="escaped key"),
    ],
)
def test_cel_reads_its_longest_plain_paths(expression, paths):
    assert dotted(paths_read(cel(expression).effect)) == paths


@pytest.mark.parametrize(
    ("key", "paths"),
    [
        pytest.param("{{ request.userInfo.groups[0] }}", {"request.userInfo.groups.0"}, id="plain"),
        pytest.param("{{ images.containers.*.tag }}", {"images.containers"}, id="projection"),
        pytest.param('{{ images."{{ request.name }}" }}', {"images", "request.name"}, id="computed key"),
        pytest.param(
            "{{ request.object.spec }}", {"request.object.spec", "request.oldObject.spec"}, id="old on DELETE"
        ),
        pytest.param("request.name", set(), id="text"),
    ],
)
def test_jmespath_reads_its_longest_plain_paths(key, paths):
    assert dotted(paths_read(denies(key).effect)) == paths


def test_a_query_made_at_run_time_may_read_anything():
    assert WHOLE_SCOPE in paths_read(denies("{{ request.{{ request.name }} }}").effect)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        pytest.param(("request",), True, id="holder"),
        pytest.param(("request", "userInfo", "groups"), True, id="part"),
        pytest.param(("request", "operation"), False, id="sibling"),
    ],
)
def test_a_read_covers_what_is_above_and_below_it(path, expected):
    assert may_read(cel("request.userInfo != null").effect, *path) is expected
