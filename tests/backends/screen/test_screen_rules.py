"""What is screened and what is not, the limits on an object's size, and how rules are joined."""

import subprocess
import sys

import msgspec
import pytest

from ostiary.backends.cel.screen.joining import ScreenedRule, join_screen
from ostiary.backends.cel.screen.pieces import RuleScreen
from ostiary.backends.cel.screen.rules import screen_policy
from ostiary.ir.match import EVERYTHING
from ostiary.model.pod_controllers import POD_CONTROLLERS
from ostiary.model.request import Request
from tests.support.cel_policies import (
    binding,
    checks,
    compiled,
    controller_of,
    matching,
    named,
    pod,
    policy,
    resource,
)
from tests.support.classic_policies import classic, condition, of_kinds
from tests.support.random_rules import about_samples, sample
from tests.support.screens import Screened, as_sent

NO_LATEST = "object.spec.containers.all(c, !c.image.endsWith(':latest'))"
NO_HOST_PID = "!object.spec.?hostPID.orValue(false)"
LOOKUP = "resource.Get('v1', 'configmaps', 'shop', 'open').data.open == 'yes'"
POD_ROUTE = as_sent(pod()).route
DENY = {"validate": {"deny": {}}}


def validating(*expressions, **spec):
    return policy("ValidatingPolicy", validations=checks(*expressions), **spec)


def screened(*bodies):
    return Screened(compiled(*bodies).policies)


def with_containers(count, **fields):
    return pod(containers=[{"name": f"c{at}", "image": "app:1"} | fields for at in range(count)])


@pytest.mark.parametrize(
    ("body", "field", "expression", "reason"),
    [
        pytest.param(
            validating(LOOKUP), "spec.validations[0].expression", "resource.Get(", "lookup", id="lookup"
        ),
        pytest.param(
            validating("variables.hour < 17", variables=named(hour="time.now().getHours()")),
            "spec.variables[0].expression",
            "time.now()",
            "clock",
            id="clock in a variable",
        ),
        pytest.param(
            validating("namespaceObject.metadata.labels.open == 'yes'"),
            "spec.validations[0].expression",
            "namespaceObject.metadata.labels",
            "does not show",
            id="namespace labels",
        ),
        pytest.param(
            validating("object.metadata.name in exceptions.allowedValues"),
            "spec.validations[0].expression",
            "exceptions",
            "exception",
            id="grants",
        ),
        pytest.param(
            classic(
                {
                    "context": [{"name": "open", "configMap": {"name": "open", "namespace": "shop"}}],
                    "validate": {"deny": {"conditions": [condition("{{ open.data.a }}", "Equals", "no")]}},
                }
            ),
            "spec.rules[0].validate.deny.conditions[0].key",
            "open.data.a",
            "lookup",
            id="context entry",
        ),
    ],
)
def test_an_obstacle_names_its_field_its_expression_and_the_reason(body, field, expression, reason):
    found = screened(body)
    obstacle = found.obstacles[0]
    assert (obstacle.origin.path, obstacle.expression[: len(expression)]) == (field, expression)
    assert reason in obstacle.reason
    assert not found.passes(as_sent(pod()))
    assert found.passes(as_sent(resource("ConfigMap")))


def test_a_part_that_does_not_print_leaves_a_sufficient_condition():
    found = screened(validating(f"{LOOKUP} || {NO_HOST_PID}"))
    assert found.obstacles
    assert [found.passes(as_sent(each)) for each in (pod(), pod(hostPID=True))] == [True, False]


def test_a_false_condition_spares_a_rule_that_does_not_print():
    found = screened(validating(LOOKUP, matchConditions=named(web="object.metadata.name == 'web'")))
    assert [found.passes(as_sent(pod(name))) for name in ("db", "web")] == [True, False]


def test_a_condition_that_may_be_an_error_needs_the_gateway_though_the_check_holds():
    found = screened(
        validating(NO_HOST_PID, matchConditions=named(web="object.metadata.labels.app == 'web'"))
    )
    assert found.judge(as_sent(pod())) == (False, False)
    assert found.judge(as_sent(pod(labels={"app": "web"}))) == (True, True)


def test_a_deletion_has_only_an_old_object():
    constraints = matching(operations=("DELETE",))
    found = screened(
        validating("object == null && oldObject.metadata.name != 'kept'", matchConstraints=constraints)
    )
    assert [found.judge(as_sent(pod(name), "DELETE")) for name in ("it", "kept")] == [
        (True, True),
        (False, False),
    ]


def test_a_converted_request_needs_the_gateway():
    request = as_sent(pod())
    converted = Request(request.raw | {"requestKind": request.raw["kind"] | {"version": "v2"}})
    assert [screened(validating(NO_HOST_PID)).passes(each) for each in (request, converted)] == [True, False]


def test_only_rules_that_deny_or_warn_have_a_screen():
    (warning,), (audit,) = (
        compiled(validating(NO_HOST_PID, validationActions=[each])).policies for each in ("Warn", "Audit")
    )
    assert None not in screen_policy(warning)
    assert set(screen_policy(audit)) == {None}


def test_a_namespace_that_is_only_audited_passes():
    overrides = [{"action": "Enforce", "namespaces": ["shop"]}]
    found = screened(
        classic(DENY, validationFailureAction="Audit", validationFailureActionOverrides=overrides)
    )
    assert [found.judge(as_sent(pod(namespace=name))) for name in ("shop", "lab")] == [
        (False, False),
        (True, True),
    ]


def test_parameters_that_are_looked_up_need_the_gateway():
    kind = {"apiVersion": "v1", "kind": "ConfigMap"}
    native = policy("ValidatingAdmissionPolicy", validations=checks("true"), paramKind=kind)
    found = screened(native, binding(validationActions=["Deny"], paramRef={"name": "absent"}))
    assert found.judge(as_sent(pod())) == (False, False)


def test_an_exclusion_of_a_whole_control_counts_for_its_images():
    security = {
        "level": "baseline",
        "exclude": [{"controlName": "Privileged Containers", "images": ["cni*"]}],
    }
    found = screened(classic({"validate": {"podSecurity": security}}))
    pods = (
        with_containers(1, image=image, securityContext={"privileged": True}) for image in ("cni:1", "app:1")
    )
    assert [found.judge(as_sent(each)) for each in pods] == [(True, True), (False, False)]


@pytest.mark.parametrize(
    ("body", "passes"),
    [
        pytest.param(with_containers(32), True, id="at the limit"),
        pytest.param(with_containers(33), False, id="one container more"),
        pytest.param(with_containers(1, image="a" * 513), False, id="a long image"),
    ],
)
def test_a_large_object_goes_to_the_gateway(body, passes):
    assert screened(validating(NO_LATEST)).judge(as_sent(body)) == (passes, True)


def test_a_count_keeps_its_limit_inside_a_loop():
    variables = named(paths="size(object.spec.volumes.filter(v, has(v.hostPath)))")
    found = screened(validating("object.spec.containers.all(c, variables.paths < 2)", variables=variables))
    volumes = [{"name": f"v{at}", "hostPath": {"path": "/"}} for at in range(100)]
    assert found.judge(as_sent(pod(volumes=volumes))) == (False, False)


@pytest.mark.parametrize(
    ("first", "doubled", "test"),
    [
        pytest.param("object.spec.hostPID", "V && V", "V", id="tests"),
        pytest.param(
            "object.spec.hostPID",
            "(V || object.spec.hostIPC) && (V || object.spec.hostUsers)",
            "V",
            id="nested",
        ),
        pytest.param("object.metadata.name", "V + V", "V != ''", id="strings"),
        pytest.param("object.spec.containers", "V + V", "size(V) > 0", id="lists"),
        pytest.param("[1]", "[V, V]", "object.spec.x == V", id="constants"),
    ],
)
def test_variables_that_double_one_another_are_given_up_on(first, doubled, test):
    steps = {f"v{at + 1}": doubled.replace("V", f"variables.v{at}") for at in range(40)}
    found = screened(validating(test.replace("V", "variables.v40"), variables=named(v0=first, **steps)))
    assert "too long" in found.obstacles[0].reason


def test_rules_share_their_loops_and_guards_across_languages():
    everywhere = "(object.spec.containers + object.spec.?initContainers.orValue([]))"
    cel = validating(f"{everywhere}.all(c, !c.?securityContext.privileged.orValue(false))")
    each = [{"=(securityContext)": {"=(runAsUser)": ">0"}}]
    pattern = classic({"validate": {"pattern": {"spec": {"=(initContainers)": each, "containers": each}}}})
    (text,) = screened(cel, pattern).conditions(POD_ROUTE)
    assert (text.count(".all("), text.count("has(a.securityContext)"), text.count("type(")) == (1, 1, 0)


def test_rules_that_are_too_costly_together_take_smaller_objects_and_then_are_not_joined():
    test = "object.spec.containers.all(c, c.?args.orValue([]).all(a, !a.endsWith('{}')))"
    few, more, many = (
        screened(*(validating(test.format(at), name=f"p{at}") for at in range(n))) for n in (4, 20, 60)
    )
    pods = [as_sent(with_containers(count)) for count in (16, 17)]
    assert [[found.passes(each) for each in pods] for found in (few, more)] == [[True, True], [True, False]]
    assert join_screen(many.rules, [POD_ROUTE]) is None


def test_a_kind_with_no_group_is_screened_in_other_groups_too():
    found = screened(
        classic({"match": of_kinds("Service"), "validate": {"pattern": {"spec": {"type": "!NodePort"}}}})
    )
    services = (
        resource("Service", api_version="serving.knative.dev/v1", spec={"type": each})
        for each in ("A", "NodePort")
    )
    assert [found.judge(as_sent(each)) for each in services] == [(True, True), (False, False)]


def test_a_namesake_that_costs_more_does_not_unscreen_a_built_in_kind():
    test = condition("edit", "AnyIn", "{{ request.object.rules[?resources[?@ == 'endpoints']].verbs[] }}")
    found = screened(
        classic({"match": of_kinds("ClusterRole"), "validate": {"deny": {"conditions": [test]}}})
    )
    assert found.obstacles == []


def test_an_invalid_regular_expression_in_a_variable_is_not_written_into_the_screen():
    found = screened(validating("!object.metadata.name.matches(variables.form)", variables=named(form="'('")))
    assert found.judge(as_sent(pod())) == (False, False)


@pytest.mark.parametrize("sign", ["==", ">="])
def test_a_huge_double_is_not_compared_with_an_integer(sign):
    """The API server rounds the integer, while the engine is sent both as integers."""
    found = screened(about_samples(f"object.spec.x {sign} object.spec.y"))
    assert not found.allows(as_sent(sample(spec={"x": 2**53, "y": 2**53 + 1})))
    assert not found.passes(as_sent(sample(spec={"x": float(2**53), "y": 2**53 + 1})))
    assert found.passes(as_sent(sample(spec={"x": 2.0, "y": 2})))


def test_any_key_of_a_custom_resource_may_hold_any_type():
    found = screened(about_samples("object.spec['{}'].startsWith('a') && object.spec['[]'].startsWith('a')"))
    assert found.judge(as_sent(sample(spec={"{}": 1, "[]": 1}))) == (False, False)


@pytest.mark.parametrize("kind", [each.kind for each in POD_CONTROLLERS])
@pytest.mark.parametrize("field", ["template", "jobTemplate", "containers"])
def test_a_field_that_one_kind_must_have_is_not_assumed_of_another(kind, field):
    request = as_sent(controller_of(kind, pod()))
    constraints = matching(request.route.resource, request.route.group)
    found = screened(validating(f"has(object.spec.{field})", matchConstraints=constraints))
    has = field in request.object["spec"]
    assert found.judge(request) == (has, has)


def test_a_tenants_rule_has_no_say_in_another_namespace():
    found = screened(validating(NO_HOST_PID))
    found.rules.append(ScreenedRule(EVERYTHING, RuleScreen(), "lab"))
    assert [found.passes(as_sent(pod(namespace=name))) for name in ("shop", "lab")] == [True, False]


@pytest.mark.parametrize(("settled", "passes"), [(None, False), (True, False), (False, True)])
def test_namespace_labels_count_as_matching_unless_the_webhooks_selector_settles_them(settled, passes):
    match = of_kinds("Pod", namespaceSelector={"matchLabels": {"env": "prod"}})
    assert (
        bool(join_screen(screened(classic(DENY | {"match": match})).rules, [POD_ROUTE], lambda _: settled))
        is passes
    )


def test_a_rules_screen_is_plain_data():
    screen = screened(validating(NO_LATEST, f"{LOOKUP} || {NO_HOST_PID}")).rules[0].screen
    assert screen.pieces
    assert msgspec.json.decode(msgspec.json.encode(screen), type=RuleScreen) == screen


def test_joining_loads_no_compiler():
    code = "import sys, ostiary.backends.cel.screen.joining; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"ostiary.codegen", "ostiary.engine", "ostiary.lang.cel.parser"}.intersection(loaded)
