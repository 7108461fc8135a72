import copy

import pytest

from ostiary.lang.pattern.merge import merge, parse_patch
from ostiary.lang.pattern.tree import Slot
from ostiary.model.errors import EvalError
from tests.support.classic_policies import yaml

TWO = "{containers: [{name: a, image: 'x:1'}, {name: b, image: 'y:latest'}]}"


def merged(patch, spec, api_version="v1", kind="Pod"):
    subject = {"apiVersion": api_version, "kind": kind, "spec": yaml(spec)}
    before = copy.deepcopy(subject)
    after = merge(parse_patch({"spec": yaml(patch)}), subject)
    assert subject == before
    assert merge(parse_patch({"spec": yaml(patch)}), after) == after
    return after["spec"]


@pytest.mark.parametrize(
    ("patch", "before", "after"),
    [
        pytest.param("{a: {b: 1}, c: null}", "{a: {d: 2}, c: 3}", "{a: {b: 1, d: 2}}", id="merge and remove"),
        pytest.param("{+(a): 1, +(b): 1}", "{a: 2}", "{a: 2, b: 1}", id="add if absent"),
        pytest.param("{(a): 'x*', b: 1}", "{a: xy}", "{a: xy, b: 1}", id="a true condition"),
        pytest.param("{c: 1, d: {(a): x}}", "{d: {a: z}}", "{d: {a: z}}", id="a false one stops all"),
        pytest.param(
            "{(a): true, b: 1}", "{a: 'true'}", "{a: 'true', b: 1}", id="conditions compare as text"
        ),
        pytest.param("{a: {$patch: replace, b: 1}}", "{a: {c: 1}}", "{a: {b: 1}}", id="replace an object"),
        pytest.param(
            "{tolerations: [{key: a}]}", "{tolerations: [{key: b}]}", "{tolerations: [{key: a}]}", id="no key"
        ),
        pytest.param(
            "{containers: [{name: b, tty: true}, {name: c}, {name: d}]}",
            "{containers: [{name: a}, {name: b}]}",
            "{containers: [{name: c}, {name: d}, {name: a}, {name: b, tty: true}]}",
            id="new items first and the rest in place",
        ),
        pytest.param(
            "{containers: [{name: a, $patch: delete}, {name: z, $patch: delete}]}",
            "{containers: [{name: a}, {name: b}]}",
            "{containers: [{name: b}]}",
            id="delete an item",
        ),
        pytest.param(
            "{containers: [{$patch: replace}, {name: z}]}",
            TWO,
            "{containers: [{name: z}]}",
            id="replace a list",
        ),
        pytest.param(
            "{containers: [{(image): '*:latest', tty: true}]}",
            TWO,
            "{containers: [{name: a, image: 'x:1'}, {name: b, image: 'y:latest', tty: true}]}",
            id="a condition selects items",
        ),
        pytest.param(
            "{containers: [{(name): '*', +(tty): true}]}",
            "{containers: [{name: a, tty: false}, {name: b}]}",
            "{containers: [{name: a, tty: false}, {name: b, tty: true}]}",
            id="each item has its own defaults",
        ),
        pytest.param(
            "{containers: [{name: b, +(tty): true}]}",
            "{containers: [{name: a}, {name: b}]}",
            "{containers: [{name: a}, {name: b, tty: true}]}",
            id="a name narrows defaults",
        ),
        pytest.param("{initContainers: [{(name): '*', tty: true}]}", TWO, TWO, id="nothing to select"),
        pytest.param("{containers: [{<(image): 'z*'}], a: 1}", TWO, TWO, id="a false global condition"),
        pytest.param("{containers: [{<(image): 'y*'}], a: 1}", TWO, TWO[:-1] + ", a: 1}", id="a true one"),
        pytest.param("{volumes: [{<(emptyDir): {}}], a: 1}", "{}", "{}", id="a global one with no list"),
        pytest.param(
            "{volumes: [{(emptyDir): {+(sizeLimit): 1Gi}}]}",
            "{volumes: [{name: a, emptyDir: {}}, {name: b}]}",
            "{volumes: [{name: a, emptyDir: {sizeLimit: 1Gi}}, {name: b}]}",
            id="a default within a condition",
        ),
        pytest.param(
            "{containers: [{name: a, ports: [{containerPort: 53, protocol: UDP, name: u}]}]}",
            "{containers: [{name: a, ports: [{containerPort: 53, protocol: TCP}]}]}",
            "{containers: [{name: a, ports: [{containerPort: 53, protocol: UDP, name: u}, "
            "{containerPort: 53, protocol: TCP}]}]}",
            id="ports differ by protocol",
        ),
    ],
)
def test_a_patch_is_merged_once_and_for_all(patch, before, after):
    assert merged(patch, before) == yaml(after)


def test_a_custom_kinds_list_is_replaced_unless_anchors_select_from_it():
    before = "{l: [{name: a}, {name: b}]}"
    assert merged("{l: [{name: a, v: 1}]}", before, "x.io/v1", "X") == yaml("{l: [{name: a, v: 1}]}")
    assert merged("{l: [{(name): a, v: 1}]}", before, "x.io/v1", "X") == yaml(
        "{l: [{name: a, v: 1}, {name: b}]}"
    )


def test_finalizers_merge_as_a_set():
    subject = {"apiVersion": "v1", "kind": "Pod", "metadata": {"finalizers": ["a", "b"]}}
    after = merge(parse_patch({"metadata": {"finalizers": ["b", "c"]}}), subject)
    assert after["metadata"]["finalizers"] == ["c", "a", "b"]


def test_a_patch_of_another_shape_is_an_error():
    with pytest.raises(EvalError, match="has an object where the resource has a list"):
        merged("{containers: {a: 1}}", TWO)


NAMES = [
    "a",
    "a-1",
    "b",
    "*",
    "a*",
    "a|b",
    "!a",
    "1",
    "1.0",
    "1000m",
    "60s",
    "1m",
    "true",
    " a",
    1,
    True,
    None,
]


@pytest.mark.parametrize("name", NAMES, ids=repr)
@pytest.mark.parametrize(
    "item",
    [
        pytest.param({"(name)": Slot(0), "tty": True}, id="a condition"),
        pytest.param({"(name)": Slot(0), "$patch": "delete"}, id="a deletion"),
        pytest.param({"name": Slot(0), "+(tty)": True}, id="a name beside an anchor"),
        pytest.param({"name": Slot(0), "tty": True}, id="a merge key"),
    ],
)
def test_ruling_items_out_by_name_changes_no_result(item, name, monkeypatch):
    items = [*({"name": each} for each in (*NAMES, ["a"])), {}, "a"]
    subject = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": items}}
    patch = parse_patch({"spec": {"containers": [item]}})
    quickly = merge(patch, subject, [name])
    monkeypatch.setattr("ostiary.lang.pattern.merge._places_near", lambda items, *_: range(len(items)))
    assert repr(quickly) == repr(merge(patch, subject, [name]))
