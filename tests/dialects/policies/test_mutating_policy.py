import pytest

from ostiary.ir.effects import Access
from ostiary.model.errors import InputError
from ostiary.model.request import request_for
from tests.support.cel_policies import (
    compiled,
    configuration,
    controller_of,
    json_patch,
    matching,
    named,
    pod,
    policy,
    resource,
    run,
)

EXISTING = {"mutateExisting": {"enabled": True}}
STORED = [
    resource("Namespace", "shop", "", labels={"tier": "gold"}),
    resource("Namespace", "lab", ""),
    resource("ConfigMap", "a", labels={"x": "y"}),
    resource("ConfigMap", "b"),
    resource("ConfigMap", "c", "lab"),
]


def labelling(labels):
    return [configuration(f"Object{{metadata: Object.metadata{{labels: {labels}}}}}")]


def mpol(kind="MutatingPolicy", **spec):
    return policy(kind, **{"mutations": labelling("{'seen': 'yes'}")} | spec)


def changed(rule, trigger, operation="CREATE"):
    results = run("plan", [rule, *STORED], trigger, operation).results
    assert not [result.message for result in results if result.status == "error"]
    return {plan.after["metadata"]["name"]: plan.after for result in results for plan in result.plans}


def test_policies_with_one_match_all_leave_their_change():
    rules = [mpol(name=name, mutations=labelling({name: "1"})) for name in "abc"]
    assert run("mutate", rules, pod()).object == pod(labels={"a": "1", "b": "1", "c": "1"})


def test_a_variable_keeps_the_value_that_it_had_when_first_read():
    count = "string(size(object.metadata.?labels.orValue({})))"
    rule = mpol(
        variables=named(tested=count, early=count, late=count),
        matchConditions=named(a="variables.tested == '0'"),
        mutations=[
            *labelling("{'a': variables.early}"),
            *labelling(f"{{'b': variables.tested + variables.early + variables.late + {count}}}"),
            *labelling(f"{{'c': variables.tested + variables.early + variables.late + {count}}}"),
        ],
    )
    after = pod(labels={"a": "0", "b": "0011", "c": "0012"})
    assert run("mutate", [rule], pod()).object == after
    assert run("mutate", [rule], controller_of("Job", pod())).object == controller_of("Job", after)


def test_json_mode_edits_any_payload():
    rule = mpol(
        evaluation={"mode": "JSON"}, matchConstraints=None, mutations=[configuration("Object{kind: 'b'}")]
    )
    assert run("mutate", [rule], request_for({}).with_object({"kind": "a", "n": 1})).object == {
        "kind": "b",
        "n": 1,
    }


def test_it_passes_even_with_nothing_to_change():
    (result,) = run("mutate", [mpol()], pod(labels={"seen": "yes"})).results
    assert (result.status, result.message, result.plans) == ("pass", "success", ())


@pytest.mark.parametrize(("reinvocation", "copy"), [("Never", "none"), ("IfNeeded", "yes")])
def test_reinvocation_shows_it_what_a_later_policy_did(reinvocation, copy):
    copying = labelling("{'copy': object.metadata.?labels.?seen.orValue('none')}")
    rules = [mpol(name="a", reinvocationPolicy=reinvocation, mutations=copying), mpol(name="b")]
    assert run("mutate", rules, pod()).object["metadata"]["labels"]["copy"] == copy


@pytest.mark.parametrize(
    ("targets", "names"),
    [
        pytest.param(matching("configmaps"), "abc", id="all"),
        pytest.param(matching("configmaps", resourceNames=["b"]), "b", id="named"),
        pytest.param(
            matching("configmaps") | {"objectSelector": {"matchLabels": {"x": "y"}}}, "a", id="labelled"
        ),
        pytest.param(
            matching("configmaps") | {"namespaceSelector": {"matchLabels": {"tier": "gold"}}},
            "ab",
            id="by namespace",
        ),
        pytest.param(
            matching("configmaps")
            | {"excludeResourceRules": matching("*", resourceNames=["a"])["resourceRules"]},
            "bc",
            id="excluded",
        ),
        pytest.param(
            {"expression": "resource.Get('v1', 'configmaps', object.metadata.namespace, 'b')"}, "b", id="got"
        ),
        pytest.param({"expression": "resource.List('v1', 'configmaps', 'shop')"}, "ab", id="listed"),
        pytest.param(
            matching("configmaps", resourceNames=["a"])
            | {"expression": "resource.List('v1', 'configmaps', '').items"},
            "a",
            id="proposed, then filtered",
        ),
    ],
)
def test_targets_are_edited_and_the_trigger_is_not(targets, names):
    rule = mpol(evaluation=EXISTING, targetMatchConstraints=targets)
    assert sorted(changed(rule, pod())) == list(names)
    assert run("mutate", [rule], pod()).object == pod()


def test_object_is_the_target_and_request_is_the_trigger():
    rule = mpol(
        evaluation=EXISTING,
        matchConstraints=matching(operations=["DELETE"]),
        matchConditions=named(trigger="object.kind == 'Pod'"),
        targetMatchConstraints=matching("configmaps"),
        targetMatchConditions=named(target="object.metadata.name == 'b'"),
        mutations=labelling("{'own': object.metadata.name, 'by': request.name}"),
    )
    assert changed(rule, pod(), "DELETE") == {
        "b": resource("ConfigMap", "b", labels={"own": "b", "by": "it"})
    }


def test_without_targets_every_match_is_one():
    rule = mpol(
        evaluation=EXISTING,
        matchConstraints=matching("configmaps"),
        matchConditions=named(shop="object.metadata.namespace == 'shop'"),
    )
    assert sorted(changed(rule, resource("ConfigMap", "new"))) == ["a", "b", "new"]


def test_a_namespaced_policy_lists_only_its_namespace():
    rule = mpol(
        "NamespacedMutatingPolicy",
        namespace="shop",
        evaluation=EXISTING,
        targetMatchConstraints=matching("configmaps"),
    )
    assert sorted(changed(rule, pod())) == ["a", "b"]


def test_it_says_through_which_subresource_it_writes():
    (loaded,) = compiled(mpol(evaluation=EXISTING, targetMatchConstraints=matching("pods/resize"))).policies
    assert loaded.rules[0].effect.writes == (Access("v1", "pods/resize"),)


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"evaluation": {"admission": {"enabled": False}}}, "never runs"),
        ({"targetMatchConstraints": matching()}, "mutateExisting.enabled"),
        ({"evaluation": EXISTING, "targetMatchConstraints": matching("pod*")}, "wildcard must stand alone"),
        ({"mutations": []}, r"spec\.mutations:\s+is required"),
    ],
)
def test_a_policy_that_could_do_nothing_is_refused(spec, complaint):
    with pytest.raises(InputError, match=complaint):
        compiled(mpol(**spec))


def test_a_target_expression_that_does_not_parse_is_refused_with_its_place():
    body = policy(
        "MutatingPolicy",
        evaluation=EXISTING,
        targetMatchConstraints={"expression": "resource.get("},
        mutations=[configuration("Object{}")],
    )
    with pytest.raises(InputError, match=r"spec\.targetMatchConstraints\.expression"):
        compiled(body)


@pytest.mark.parametrize(
    ("targets", "namespace", "names"),
    [
        pytest.param(matching("*"), "", ["map", "node", "secret"], id="resource"),
        pytest.param(matching("deployments", "*", apiVersions=["*"]), "", ["app"], id="group and version"),
        pytest.param(matching("*", "*", scope="Namespaced"), "", ["app", "map", "secret"], id="scope"),
        pytest.param(matching("*"), "shop", ["map", "secret"], id="tenant"),
        pytest.param(
            matching("*") | {"excludeResourceRules": matching("secrets")["resourceRules"]},
            "",
            ["map", "node"],
            id="exclusion",
        ),
    ],
)
def test_a_wildcard_stands_for_every_kind_of_target_that_fits(targets, namespace, names):
    rule = policy(
        "NamespacedMutatingPolicy" if namespace else "MutatingPolicy",
        namespace=namespace,
        evaluation=EXISTING,
        targetMatchConstraints=targets,
        mutations=[json_patch("[JSONPatch{op: 'add', path: '/seen', value: true}]")],
    )
    stored = [
        resource("ConfigMap", "map"),
        resource("Secret", "secret"),
        resource("Node", "node", ""),
        resource("Deployment", "app", api_version="apps/v1"),
    ]
    results = run("plan", [rule, *stored], pod()).results
    assert sorted(plan.after["metadata"]["name"] for each in results for plan in each.plans) == names
