import copy

import pytest

from ostiary.lang.apply_configuration import apply_configuration
from ostiary.model.errors import EvalError
from tests.support.cel_policies import pod, resource


def merged_spec(subject, spec, replace_atomic=False):
    untouched = copy.deepcopy(subject)
    merged = apply_configuration(subject, {"spec": spec}, replace_atomic)
    assert subject == untouched
    return merged["spec"]


def containers(names):
    return [{"name": name} for name in names]


@pytest.mark.parametrize(
    ("live", "wanted", "order"),
    [
        pytest.param("ab", "c", "abc", id="new goes last"),
        pytest.param("abc", "b", "abc", id="an edit moves nothing"),
        pytest.param("ab", "ca", "cab", id="new before a named one"),
        pytest.param("ab", "ac", "abc", id="new after a named one"),
        pytest.param("abc", "ca", "bca", id="named ones take the given order"),
        pytest.param("ab", "", "ab", id="an empty list removes nothing"),
    ],
)
def test_keyed_lists_keep_their_order(live, wanted, order):
    spec = merged_spec(pod(initContainers=containers(live)), {"initContainers": containers(wanted)})
    assert spec["initContainers"] == containers(order)


def test_items_merge_by_all_of_their_keys_with_defaults():
    subject = pod(containers=[{"name": "dns", "ports": [{"containerPort": 53, "protocol": "TCP"}]}])
    ports = [{"containerPort": 53, "name": "tcp"}, {"containerPort": 53, "protocol": "UDP"}]
    assert merged_spec(subject, {"containers": [{"name": "dns", "ports": ports}]})["containers"][0][
        "ports"
    ] == [
        {"containerPort": 53, "protocol": "TCP", "name": "tcp"},
        {"containerPort": 53, "protocol": "UDP"},
    ]


def test_a_variable_set_twice_survives_an_unrelated_merge():
    env = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
    spec = merged_spec(
        pod(containers=[{"name": "app", "env": env}]),
        {"containers": [{"name": "app", "env": [{"name": "B"}]}]},
    )
    assert spec["containers"][0]["env"] == [*env, {"name": "B"}]


def test_sets_are_joined():
    subject = pod() | {"metadata": {"finalizers": ["a", "b"]}}
    merged = apply_configuration(subject, {"metadata": {"finalizers": ["b", "c"]}}, False)
    assert merged["metadata"]["finalizers"] == ["a", "b", "c"]


def test_null_removes_and_an_empty_list_adds_nothing():
    assert merged_spec(pod(hostname="h"), {"hostname": None, "volumes": []}) == pod()["spec"]


def test_an_atomic_list_loses_items_only_with_server_side_apply():
    subject, wanted = pod(tolerations=[{"key": "old"}]), {"tolerations": [{"key": "new"}]}
    with pytest.raises(
        EvalError, match=r"may not mutate atomic arrays, maps or structs: \.spec\.tolerations"
    ):
        merged_spec(subject, wanted)
    assert merged_spec(subject, wanted, replace_atomic=True)["tolerations"] == [{"key": "new"}]


def test_server_side_apply_replaces_an_atomic_map():
    spec = merged_spec(pod(nodeSelector={"a": "1"}), {"nodeSelector": {"b": "2"}}, replace_atomic=True)
    assert spec["nodeSelector"] == {"b": "2"}


def test_a_custom_resources_named_items_merge_by_name():
    widget = resource(
        "Widget", api_version="example.com/v1", spec={"parts": [{"name": "a", "size": 1}, {"name": "b"}]}
    )
    assert merged_spec(widget, {"parts": [{"name": "a", "size": 2}]})["parts"] == [
        {"name": "a", "size": 2},
        {"name": "b"},
    ]


@pytest.mark.parametrize(
    ("wanted", "complaint"),
    [
        ({"containers": [{"image": "x"}]}, r"\.spec\.containers\[0\] needs name"),
        ({"containers": {"name": "x"}}, r"\.spec\.containers is a list, and cannot take an object"),
    ],
)
def test_a_configuration_that_does_not_fit_is_an_error(wanted, complaint):
    with pytest.raises(EvalError, match=complaint):
        merged_spec(pod(), wanted)
