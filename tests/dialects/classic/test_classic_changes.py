"""Mutation, generation and cleanup."""

import pytest

from ostiary.ir.effects import Access
from tests.support.cel_policies import compiled, pod, resource, run
from tests.support.classic_policies import classic, condition, mutated, of_kinds

STAGED = pod(initContainers=[{"name": name} for name in ("a", "job-b", "c", "job-d")])


@pytest.mark.parametrize("order", [None, "Ascending", "Descending"])
@pytest.mark.parametrize("key", ["name", "(name)"])
def test_editing_items_keeps_their_order(order, key):
    entry = {
        "list": "request.object.spec.initContainers[?starts_with(name, 'job-')]",
        "order": order,
        "patchStrategicMerge": {"spec": {"initContainers": [{key: "{{ element.name }}", "tty": True}]}},
    }
    after = mutated({"mutate": {"foreach": [entry]}}, STAGED)["spec"]["initContainers"]
    assert [(each["name"], "tty" in each) for each in after] == [
        ("a", False),
        ("job-b", True),
        ("c", False),
        ("job-d", True),
    ]


@pytest.mark.parametrize(
    ("listed", "status"),
    [
        pytest.param("request.object.spec.volumes", "error", id="missing key"),
        pytest.param("request.object.spec.volumes[]", "skip", id="projection of it"),
    ],
)
def test_a_loop_of_edits_needs_its_list(listed, status):
    loop = {"list": listed, "patchStrategicMerge": {"spec": {"hostname": "a"}}}
    [result] = run("mutate", [classic({"mutate": {"foreach": [loop]}})], STAGED).results
    assert result.status == status


def test_a_later_loop_sees_the_edits_and_the_context_does_not():
    rule = """
        context: [{name: jobs, variable: {jmesPath: "request.object.spec.initContainers[1::2].name"}}]
        mutate:
          foreach:
          - list: request.object.spec.initContainers
            order: Descending
            preconditions: {all: [{key: "{{ element.name }}", operator: AnyIn, value: "{{ jobs }}"}]}
            patchesJson6902: "- {op: remove, path: '/spec/initContainers/{{ elementIndex }}'}"
          - list: request.object.spec.initContainers
            patchStrategicMerge: {spec: {volumes: [{name: "{{ element.name }}-{{ length(jobs) }}"}]}}
    """
    spec = mutated(rule, STAGED)["spec"]
    assert (spec["initContainers"], spec["volumes"]) == (
        [{"name": "a"}, {"name": "c"}],
        [{"name": "a-2"}, {"name": "c-2"}],
    )


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("{{ v.count }}", 2),
        ('"{{ v.count }}"', "2"),
        ("{{ v.digits }}", 7),
        ("'{{ v.digits }}'", "7"),
        ("{{ v.map }}", {"a": [1]}),
        ("{{ v.count }}Gi", "2Gi"),
        ('{"n": {{ v.count }} }', {"n": 2}),
        ('"{{ v.tricky }}"', '"\n- op: remove\n  path: /spec'),
        (r"'\{{ kept }} \$(./kept) $(HOME)'", "{{ kept }} $(./kept) $(HOME)"),
    ],
)
def test_a_json_patch_takes_values_as_its_yaml_would_and_as_data(written, value):
    values = {"count": 2, "digits": "7", "map": {"a": [1]}, "tricky": '"\n- op: remove\n  path: /spec'}
    patch = f"- op: add\n  path: /spec/new/it\n  value: {written}"
    rule = {"context": [{"name": "v", "variable": {"value": values}}], "mutate": {"patchesJson6902": patch}}
    assert mutated(rule, pod())["spec"]["new"] == {"it": value}


def test_a_patch_can_read_the_value_that_it_replaces_and_its_own_rule():
    patch = {"metadata": {"labels": {"a/b": "{{ to_upper('{{ @ }}') }}", "by": "$(./../../../../../name)"}}}
    after = mutated({"mutate": {"patchStrategicMerge": patch}}, pod(labels={"a/b": "x"}))
    assert after["metadata"]["labels"] == {"a/b": "X", "by": "r"}


def plans(rule, *others, **policy):
    results = run("plan", [classic(rule, **policy), *others], pod()).results
    assert [result.message for result in results if result.status == "error"] == []
    return [plan for result in results for plan in result.plans]


STORED = [
    resource("ConfigMap", name, namespace, labels=labels, data={"k": name})
    for name, namespace, labels in [("a1", "shop", {"of": "it"}), ("a2", "shop", None), ("a1", "other", None)]
]


@pytest.mark.parametrize(
    ("target", "found"),
    [
        ({"namespace": "{{ request.namespace }}", "name": "a2"}, ["shop/a2"]),
        ({"namespace": "shop", "name": "absent"}, []),
        ({"name": "?1"}, ["other/a1", "shop/a1"]),
        ({"namespace": "s*"}, ["shop/a1", "shop/a2"]),
        ({"selector": {"matchLabels": {"of": "{{ request.name }}"}}}, ["shop/a1"]),
        (
            {
                "context": [{"name": "k", "variable": {"jmesPath": "target.data.k"}}],
                "preconditions": [condition("{{ k }}", "Equals", "a2")],
            },
            ["shop/a2"],
        ),
    ],
)
def test_targets_are_selected_and_patched(target, found):
    patch = {"data": {"k": "{{ @ }} by {{ request.name }}"}}
    rule = {
        "mutate": {
            "targets": [{"apiVersion": "v1", "kind": "ConfigMap"} | target],
            "patchStrategicMerge": patch,
        }
    }
    changes = plans(rule, *STORED)
    assert ["{namespace}/{name}".format(**change.after["metadata"]) for change in changes] == found
    assert all(change.after["data"]["k"] == change.before["data"]["k"] + " by it" for change in changes)


def test_a_namespaced_policys_targets_are_in_its_namespace():
    rule = {
        "mutate": {"targets": [{"apiVersion": "v1", "kind": "ConfigMap"}], "patchStrategicMerge": {"a": 1}}
    }
    assert {change.after["metadata"]["namespace"] for change in plans(rule, *STORED, namespace="shop")} == {
        "shop"
    }


def test_data_is_generated_for_each_element():
    rule = """
        generate:
          foreach:
          - list: "['x', 'y']"
            preconditions: {all: [{key: "{{ elementIndex }}", operator: Equals, value: 1}]}
            apiVersion: v1
            kind: ConfigMap
            name: "{{ element }}"
            namespace: "{{ request.namespace }}"
            data: {metadata: {labels: {a: b}}, data: {of: "{{ request.name }}"}}
    """
    assert [plan.object for plan in plans(rule)] == [
        resource("ConfigMap", "y", labels={"a": "b"}, data={"of": "it"})
    ]


def test_a_clone_drops_what_the_server_set_and_names_its_source():
    source = resource("Secret", "s", "home", labels={"a": "b"}, data={"k": "dg=="})
    source["metadata"] |= {"uid": "1", "resourceVersion": "2", "ownerReferences": [{"name": "o"}]}
    generate = {"apiVersion": "v1", "kind": "Secret", "name": "t", "namespace": "shop", "synchronize": True}
    rule = {"generate": generate | {"clone": {"namespace": "home", "name": "s"}}}
    (plan,) = plans(rule, source)
    assert (plan.object, plan.source) == (
        resource("Secret", "t", labels={"a": "b"}, data={"k": "dg=="}),
        source,
    )
    effect = compiled(classic(rule)).policies[0].rules[0].effect
    assert (effect.writes, effect.sources) == (
        (Access("v1", "Secret", "shop", "t"),),
        (Access("v1", "Secret", "home", "s"),),
    )
    assert [result.status for result in run("plan", [classic(rule)], pod()).results] == ["error"]


def test_a_clone_list_copies_what_it_selects():
    listing = {"namespace": "shop", "kinds": ["v1/ConfigMap"], "selector": {"matchLabels": {"of": "it"}}}
    (plan,) = plans({"generate": {"namespace": "new", "cloneList": listing}}, *STORED)
    assert plan.object == resource("ConfigMap", "a1", "new", labels={"of": "it"}, data={"k": "a1"})


def test_a_cleanup_policy_judges_its_target():
    spec = {
        "schedule": "* * * * *",
        "match": of_kinds("Pod"),
        "exclude": of_kinds("Pod", names=["kept"]),
        "conditions": {"all": [condition("{{ target.metadata.name }}", "NotEquals", "it")]},
    }
    policy = resource("ClusterCleanupPolicy", "c", "", "kyverno.io/v2", spec=spec)
    found = [
        [result.status for result in run("sweep", [policy], pod(name)).results]
        for name in ("old", "it", "kept")
    ]
    assert found == [["pass"], ["fail"], []]


@pytest.mark.parametrize(
    ("item", "images"),
    [
        pytest.param({"(name)": "*", "image": "m/{{ @ }}"}, ["m/a:1", "m/b:2"], id="every item"),
        pytest.param({"(name)": "b", "image": "{{ to_upper('{{@}}') }}"}, ["a:1", "B:2"], id="nested"),
        pytest.param(
            {"(name)": "b", "image": "{{ request.name }}/{{@}}"}, ["a:1", "it/b:2"], id="among others"
        ),
    ],
)
def test_the_current_value_in_an_anchored_item_is_each_selected_items_own(item, images):
    subject = pod(containers=[{"name": "a", "image": "a:1"}, {"name": "b", "image": "b:2"}])
    after = mutated({"mutate": {"patchStrategicMerge": {"spec": {"containers": [item]}}}}, subject)
    assert [each["image"] for each in after["spec"]["containers"]] == images


def test_a_current_value_that_an_item_lacks_is_an_error():
    patch = {"spec": {"containers": [{"(name)": "*", "workingDir": "/x{{ @ }}"}]}}
    (result,) = run("mutate", [classic({"mutate": {"patchStrategicMerge": patch}})], pod()).results
    assert (result.status, result.message) == ("error", "failed to resolve @: the item has no such field")


def test_the_blank_blocks_of_a_stored_rule_are_no_effects():
    rule = {
        "mutate": {"patchStrategicMerge": {"spec": {"hostname": "h"}}},
        "generate": {"clone": {}, "cloneList": {}},
        "validate": {"allowExistingViolations": True},
    }
    assert mutated(rule, pod())["spec"]["hostname"] == "h"
    assert len(compiled(classic(rule)).policies[0].rules) == 3
