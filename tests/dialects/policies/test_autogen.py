import pytest

from ostiary.documents.files import read_documents
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import Environment
from ostiary.lang.scope import Context, root_scope
from ostiary.model.request import request_for
from tests.support.cel_policies import (
    checks,
    compiled,
    configuration,
    controller_of,
    json_patch,
    matching,
    named,
    pod,
    policy,
    run,
    verdicts,
)
from tests.support.needs import shared

KINDS = ["Deployment", "CronJob"]


def vpol(**spec):
    return policy("ValidatingPolicy", **{"validations": checks("false")} | spec)


def controllers(*names):
    return {"podControllers": {"controllers": [*names]}}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "expression",
    [
        "object.metadata.namespace == 'shop'",
        "object.metadata.name == 'good'",
        "has(object.metadata.labels)",
        "object.?metadata.?labels.?a.orValue('') == 'b'",
        "'hostname' in object['spec']",
        "has(variables.pod.spec.hostname)",
        "request.object.metadata.?labels.hasValue()",
    ],
)
def test_a_controller_gets_the_verdict_of_its_pod(kind, expression):
    rule = vpol(variables=named(pod="object"), validations=checks(expression))
    for subject, expected in (
        (pod("good", labels={"a": "b"}, hostname="h"), "pass"),
        (pod("bad", "lab"), "fail"),
    ):
        assert verdicts([rule], subject) == verdicts([rule], controller_of(kind, subject)) == [expected]


@pytest.mark.parametrize("kind", KINDS)
def test_a_template_has_metadata_as_every_pod_does(kind):
    assert verdicts(
        [vpol(validations=checks("object.?metadata.hasValue()"))], controller_of(kind, pod())
    ) == ["pass"]


@pytest.mark.parametrize(
    "expression",
    [
        pytest.param("object.spec.hostname != 'template.metadata'", id="a path in a string"),
        pytest.param("object.spec.hostname != 'exceptions'", id="a name in a string"),
        pytest.param("object.?metadata.?labels.hasValue()", id="optional all the way"),
    ],
)
def test_a_rule_binds_nothing_that_it_has_no_use_for(expression):
    (loaded,) = compiled(vpol(validations=checks(expression))).policies
    assert [rule.bindings for rule in loaded.rules] == [(), (), ()]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("labels", [None, {"a": "b"}])
@pytest.mark.parametrize(
    "mutation",
    [
        configuration("Object{metadata: Object.metadata{labels: {'in': object.metadata.namespace}}}"),
        configuration("has(object.spec.hostname) ? Object{} : Object{spec: Object.spec{hostname: 'h'}}"),
        configuration("variables.made"),
        json_patch("[JSONPatch{op: 'add', path: '/metadata/annotations', value: {'path': '/spec'}}]"),
        json_patch("[JSONPatch{op: 'copy', from: variables.at + '/name', path: variables.at + '/image'}]"),
    ],
)
def test_a_template_is_mutated_as_its_pod_is(kind, labels, mutation):
    variables = named(at="'/spec/containers/0'", made="Object{spec: Object.spec{subdomain: 's'}}")
    rule, subject = policy("MutatingPolicy", variables=variables, mutations=[mutation]), pod(labels=labels)
    after = run("mutate", [rule], subject).object
    assert after != subject
    assert run("mutate", [rule], controller_of(kind, subject)).object == controller_of(kind, after)


@pytest.mark.parametrize(
    ("spec", "covered"),
    [
        pytest.param({}, KINDS, id="all by default"),
        pytest.param({"autogen": controllers("cronjobs")}, ["CronJob"], id="listed"),
        pytest.param({"autogen": controllers()}, [], id="none"),
        pytest.param({"matchConstraints": matching(resourceNames=["it"])}, [], id="named Pods"),
        pytest.param(
            {"matchConstraints": matching() | {"objectSelector": {"matchLabels": {}}}},
            KINDS,
            id="empty selector",
        ),
        pytest.param(
            {"matchConstraints": matching() | {"namespaceSelector": {"matchLabels": {"a": "b"}}}},
            [],
            id="namespaces",
        ),
        pytest.param({"matchConstraints": matching(operations=["DELETE"])}, [], id="operations"),
    ],
)
def test_which_controllers_are_covered(spec, covered):
    assert [kind for kind in KINDS if verdicts([vpol(**spec)], controller_of(kind, pod()))] == covered


def test_a_name_that_is_no_controller_draws_a_warning():
    assert 'did you mean "deployments"' in compiled(vpol(autogen=controllers("Deployment"))).warnings[0]


@pytest.mark.parametrize("hostname", ["h", "other"])
def test_the_webhooks_condition_suits_every_kind(hostname):
    (loaded,) = compiled(vpol(matchConditions=named(a="object.spec.hostname == 'h' // why"))).policies
    ((_, source),) = loaded.webhook.match_conditions
    program = compile_cel(source, Environment(frozenset({"object", "request"})))
    subject = pod(hostname=hostname)
    for each in (subject, *(controller_of(kind, subject) for kind in KINDS)):
        assert program.run(root_scope(Context(request_for(each), None))) is (hostname == "h")


def has_part(whole, part):
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(has_part(whole.get(key), value) for key, value in part.items())
    return whole == part


def test_the_status_is_what_kyvernos_scenarios_assert():
    expected = list(
        shared("corpus/kyverno/test/conformance/chainsaw/validating-policies").rglob("check-autogen.yaml")
    )
    assert expected
    for path in expected:
        (written,), (asserted,) = read_documents([path.with_name("policy.yaml")]), read_documents([path])
        status = compiled(written.body).policies[0].status
        assert has_part(status, asserted.body["status"]), path
        assert bool(status["autogen"]) == bool(asserted.body["status"]["autogen"]), path
