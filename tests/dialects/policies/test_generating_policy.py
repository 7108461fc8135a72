import pytest

from ostiary.ir.effects import Access
from ostiary.model.errors import InputError
from tests.support.cel_policies import checks, compiled, matching, named, pod, policy, resource, run

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: made}\n"
MADE = "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': object.metadata.name}}"


def template(value, interpolate="cel"):
    return [{"template": {"interpolate": interpolate, "value": value}}]


def gpol(generate, kind="GeneratingPolicy", **spec):
    return policy(kind, generate=generate, **spec)


def made(*bodies, operation="CREATE"):
    (result,) = run("plan", bodies, pod(labels={"text": "a\nb: c"}), operation).results
    assert result.status == "pass", result.message
    return [plan.object for plan in result.plans]


def test_entries_of_both_kinds_generate_in_order():
    generate = [
        *checks(f"['x', 'y'].all(ns, generator.Apply(ns, [{MADE}]))"),
        *template(f"{HEAD}---\n{HEAD}"),
    ]
    assert [
        (each["metadata"].get("namespace"), each["metadata"]["name"]) for each in made(gpol(generate))
    ] == [
        ("x", "it"),
        ("y", "it"),
        (None, "made"),
        (None, "made"),
    ]


def test_a_deleted_trigger_is_still_the_object():
    rule = gpol(checks(f"generator.Apply('x', [{MADE}])"), matchConstraints=matching(operations=["DELETE"]))
    assert made(rule, operation="DELETE") == [resource("ConfigMap", "it", "x")]


def test_a_clone_knows_its_source():
    source = resource("Secret", "pull", "lab", data={"a": "Yg=="})
    rule = gpol(checks("generator.Apply('x', [resource.Get('v1', 'secrets', 'lab', 'pull')])"))
    (plan,) = run("plan", [rule, source], pod()).results[0].plans
    assert (plan.source, plan.object["metadata"]["namespace"], plan.object["data"]) == (
        source,
        "x",
        source["data"],
    )
    assert compiled(rule).policies[0].rules[0].effect.sources == (Access("v1", "secrets", "lab", "pull"),)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        pytest.param("(( [1, true] ))", [1, True], id="whole value"),
        pytest.param("n-(( 1 + 1 ))-(( true ))-((2.0))", "n-2-true-2", id="embedded"),
        pytest.param("(( size(('))')) ))", 2, id="parentheses and strings inside"),
        pytest.param(r"$\((1 + 1))", "$((1 + 1))", id="escaped"),
        pytest.param("<(( object.metadata.labels.text ))", "<a\nb: c", id="a value stays text"),
    ],
)
def test_placeholders_are_filled_in_the_parsed_template(written, value):
    assert made(gpol(template(f"{HEAD}data:\n  - {written}")))[0]["data"] == [value]


def test_a_template_is_plain_yaml_unless_asked():
    assert made(gpol(template(f"{HEAD}data: (( 1 ))", "none")))[0]["data"] == "(( 1 ))"


def test_a_namespaced_policys_template_defaults_to_its_namespace():
    assert made(gpol(template(HEAD), "NamespacedGeneratingPolicy", namespace="shop")) == [
        resource("ConfigMap", "made")
    ]


@pytest.mark.parametrize("value", [f"{HEAD}data: a(( [1] ))", "(( object.spec ))"])
def test_a_value_that_does_not_fit_is_an_error_and_generates_nothing(value):
    (result,) = run("plan", [gpol(template(f"{HEAD}---\n{value}"))], pod()).results
    assert (result.status, result.plans) == ("error", ())


@pytest.mark.parametrize(
    ("variable", "needed"),
    [
        ("request.namespace", False),
        ("request.userInfo.username", True),
        ("oldObject", True),
        ("request", True),
    ],
)
def test_it_knows_when_the_stored_object_is_not_enough(variable, needed):
    (loaded,) = compiled(gpol(template(HEAD), variables=named(v=variable))).policies
    assert loaded.rules[0].needs_admission is needed


def test_an_outage_does_not_block_its_triggers():
    assert not compiled(gpol(template(HEAD))).policies[0].fail_closed


def test_settings_reach_the_effect():
    on = {"enabled": True}
    evaluation = {"synchronize": on, "generateExisting": on, "orphanDownstreamOnPolicyDelete": on}
    effect = (
        compiled(gpol(template(HEAD), evaluation=evaluation, useServerSideApply=True))
        .policies[0]
        .rules[0]
        .effect
    )
    assert all(
        (effect.synchronize, effect.for_existing, effect.orphan_on_policy_delete, effect.server_side_apply)
    )
    assert effect.writes == (Access("v1", "ConfigMap"),)


@pytest.mark.parametrize(
    ("generate", "complaint"),
    [
        ([{}], "exactly one"),
        ([checks("true")[0] | template(HEAD)[0]], "exactly one"),
        (template("a: ["), "of the template"),
        (template("kind: ConfigMap"), "document 1 has no apiVersion"),
        (template(f"{HEAD}(( 'a' )): b"), "a key cannot hold a placeholder"),
        (template(f"{HEAD}data: (( 1 )"), r"no closing \)\)"),
        (template(f"{HEAD}data: (( ))"), "is empty"),
        (template(f"{HEAD}data: (( nobody ))"), "nobody"),
        (template(f"{HEAD}data: (( http.Get('https://a.example') ))"), "not allowed in namespaced policies"),
        (checks(f"generator.Apply('kube-system', [{MADE}])"), "outside this policy's namespace"),
    ],
)
def test_an_invalid_entry_is_refused(generate, complaint):
    with pytest.raises(InputError, match=complaint):
        compiled(gpol(generate, "NamespacedGeneratingPolicy", namespace="shop"))
