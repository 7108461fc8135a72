"""Which requests a rule is about, and what it can know of them."""

import pytest

from ostiary.dialects.classic.matching import parse_kind
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.engine import evaluation
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.match import Kind
from ostiary.lang.scope import Context
from ostiary.model.kinds import resource_of
from ostiary.model.lookups import ApiCall, FactTable, GlobalEntry, HttpCall, ImageData, LookupFailed
from ostiary.model.request import Request, request_for
from tests.support.cel_policies import compiled, named, pod, resource, verdicts
from tests.support.classic_policies import classic, condition, judged, of_kinds, status, yaml

DENY = {"validate": {"deny": {}}}
ROBOT = {"username": "system:serviceaccount:ci:robot", "groups": ["builders"]}
BINDING = resource(
    "ClusterRoleBinding",
    "b",
    "",
    "rbac.authorization.k8s.io/v1",
    roleRef={"kind": "ClusterRole", "name": "admin"},
    subjects=[{"kind": "Group", "name": "builders"}],
)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Pod", "* * Pod"),
        ("v1/Pod", "* v1 Pod"),
        ("*/Pod", "* * Pod"),
        ("apps/*/Deployment", "apps * Deployment"),
        ("apps/*/*", "apps * *"),
        ("Pod/exec", "* * Pod exec"),
        ("v1/Pod.eviction", "* v1 Pod eviction"),
        ("*/Node/status", "* * Node status"),
        ("*/status", "* * * status"),
        ("*/*", "* * * *"),
        ("networking.k8s.io/v1/Ingress/status", "networking.k8s.io v1 Ingress status"),
    ],
)
def test_kinds_are_read(text, parts):
    assert parse_kind(Field(Document({}), "", text)) == Kind(*parts.split())


@pytest.mark.parametrize(
    ("blocks", "matches"),
    [
        ("match: {resources: {kinds: [Pod], names: ['i?']}}", True),
        (
            "match: {any: [{resources: {kinds: [Job]}}, {resources: {kinds: [Pod], namespaces: ['sh*']}}]}",
            True,
        ),
        ("match: {all: [{resources: {kinds: [Pod]}}, {resources: {namespaces: [other]}}]}", False),
        ("match: {resources: {kinds: [Pod], operations: [UPDATE]}}", False),
        ("match: {resources: {kinds: [Pod], selector: {matchLabels: {'te*': '?'}}}}", True),
        ("match: {resources: {kinds: [Pod], annotations: {a: '*'}}}", False),
        ("match: {resources: {kinds: [Pod], namespaceSelector: {matchLabels: {a: b}}}}", False),
        (
            "match: {resources: {kinds: [Pod]}, subjects: [{kind: ServiceAccount, namespace: ci, name: 'r*'}]}",
            True,
        ),
        ("match: {resources: {kinds: [Pod]}, subjects: [{kind: User, name: other}]}", False),
        (
            "match: {resources: {kinds: [Pod]}, subjects: [{kind: Group, name: builders}], roles: ['a:b']}",
            False,
        ),
        ("exclude: {any: [{clusterRoles: [admin]}]}", False),
        ("exclude: {all: [{clusterRoles: [admin]}, {resources: {names: [other]}}]}", True),
        ("exclude: {resources: {}}", True),
    ],
)
def test_match_and_exclude(blocks, matches):
    assert (status(yaml(blocks) | DENY, pod(labels={"team": "a"}), BINDING, user=ROBOT) == "fail") is matches


@pytest.mark.parametrize(
    ("kind", "subresource", "matches"),
    [("Pod", "ephemeralcontainers", True), ("Pod", "status", False), ("Pods/status", "status", True)],
)
def test_subresources(kind, subresource, matches):
    request = request_for(pod(), "UPDATE", resource=resource_of("v1", "Pod"), subresource=subresource)
    rule = {"match": of_kinds(kind), "validate": {"deny": {}, "allowExistingViolations": False}}
    assert (status(rule, request) == "fail") is matches


def said(message, *context, **more):
    return {"context": [*context], "validate": {"deny": {}, "message": message}, **more}


def test_built_in_variables():
    rule = said(
        "{{ serviceAccountNamespace }}/{{ serviceAccountName }} {{ request.clusterRoles }} {{ request.roles }} "
        "{{ images.containers.app | [registry, path, name, tag, reference, jsonPointer] | join(' ', @) }}"
    )
    assert judged(rule, pod(), BINDING, user=ROBOT).message == (
        'ci/robot ["admin"] [] docker.io app app 1 docker.io/app:1 /spec/containers/0/image'
    )


def test_image_extractors_find_a_custom_kinds_images():
    extractor = {
        "path": "/spec/steps/*",
        "value": "ref",
        "key": "id",
        "name": "steps",
        "jmesPath": "trim_prefix(@, 'oci://')",
    }
    rule = said(
        "{{ images.steps.one.reference }}", match=of_kinds("Task"), imageExtractors={"Task": [extractor]}
    )
    task = resource("Task", api_version="x.io/v1", spec={"steps": [{"id": "one", "ref": "oci://a.io/b"}]})
    assert judged(rule, task).message == "a.io/b:latest"


def test_entries_build_on_those_before_them():
    context = yaml("""
        - {name: cm, configMap: {name: '{{ request.name }}', namespace: shop}}
        - {name: v, variable: {jmesPath: cm.data.absent, default: '{{ cm.data.a }}'}}
        - {name: v, variable: {value: {twice: '{{ v }}{{ v }}'}, jmesPath: twice}}
        - {name: deep.a, variable: {value: 1}}
        - {name: deep.b, variable: {value: 2}}
    """)
    found = judged(said("{{ v }} {{ deep }}", *context), pod(), resource("ConfigMap", data={"a": "x"}))
    assert found.message == 'xx {"a":1,"b":2}'


def asking(source, answer, key="{{ entry }}"):
    """Run a rule that reads one entry. Return the queries that it made, and its result."""
    rule = said("{{ entry }}", {"name": "entry"} | source, preconditions=[condition(key, "NotEquals", "z")])
    facts, asked = FactTable(), []
    running = evaluation.validate(
        Snapshot(compiled(classic(rule)).policies, []), Context(request_for(pod()), facts)
    )
    while questions := running.advance():
        asked += [question.query for question in questions]
        facts.update(dict.fromkeys(questions, answer))
    return asked, running.results[0]


@pytest.mark.parametrize(
    ("source", "query", "answer"),
    [
        ("apiCall: {urlPath: '/api/{{ request.name }}', jmesPath: a}", ApiCall("/api/it"), {"a": 1}),
        (
            "apiCall: {urlPath: /x, method: POST, data: [{key: who, value: '{{ request.name }}'}]}",
            ApiCall("/x", "POST", '{"who":"it"}'),
            1,
        ),
        ("apiCall: {urlPath: /x, default: 1, jmesPath: a}", ApiCall("/x"), LookupFailed("gone")),
        (
            "apiCall: {service: {url: 'https://svc/x', caBundle: pem, headers: [{key: A, value: b}]}}",
            HttpCall("https://svc/x", headers=(("A", "b"),), ca_bundle="pem"),
            {"status": 200, "body": 1},
        ),
        ("globalReference: {name: all.some, jmesPath: 'length(@)'}", GlobalEntry("all", "some"), [0]),
        (
            "imageRegistry: {reference: 'a:1', jmesPath: size, imageRegistryCredentials: {secrets: [s]}}",
            ImageData("a:1", ("s",)),
            {"size": 1},
        ),
    ],
)
def test_each_source_asks_its_question_once(source, query, answer):
    asked, result = asking(yaml(source), answer)
    assert (asked, result.message) == ([query], "1")


def test_an_entry_that_nothing_reads_is_not_loaded():
    asked, result = asking({"apiCall": {"urlPath": "/x"}}, 1, key="z")
    assert (asked, result.status) == ([], "skip")


@pytest.mark.parametrize("key", ["{{ entry }}", "{{ entry || 'z' }}", "{{ entry[].a }}"])
def test_no_expression_absorbs_a_failed_lookup(key):
    _, result = asking({"apiCall": {"urlPath": "/x"}}, LookupFailed("forbidden"), key)
    assert (result.status, "forbidden" in result.message) == ("error", True)


def test_a_namespace_selector_picks_what_is_in_a_namespace_and_not_the_namespace():
    frozen = resource("Namespace", "shop", "", labels={"frozen": "true"})
    rule = DENY | {"match": of_kinds("*", namespaceSelector={"matchLabels": {"frozen": "true"}})}
    assert [status(rule, each, frozen) for each in (pod(), frozen)] == ["fail", None]


@pytest.mark.parametrize(
    ("expression", "uid", "failure_policy", "expected"),
    [
        pytest.param("!('builders' in request.userInfo.groups)", "1", "Fail", "skip", id="false"),
        pytest.param("object.kind == 'Pod'", "1", "Fail", "fail", id="true"),
        pytest.param("object.absent", "1", "Fail", "error", id="error"),
        pytest.param("object.absent", "1", "Ignore", "skip", id="ignored error"),
        pytest.param("false", "", "Fail", "fail", id="not at admission"),
    ],
)
def test_a_webhooks_match_conditions_hold_whoever_registered_it(expression, uid, failure_policy, expected):
    settings = {"matchConditions": named(c=expression), "failurePolicy": failure_policy}
    request = Request(request_for(pod(), user=ROBOT).raw | {"uid": uid})
    assert verdicts([classic(DENY, webhookConfiguration=settings)], request) == [expected]


def test_a_match_condition_left_to_the_api_server_is_warned_of():
    settings = {"matchConditions": named(c="authorizer.path('/').check('get').allowed()")}
    (warning,) = compiled(classic(DENY, webhookConfiguration=settings)).warnings
    assert "matchConditions[0]: has effect only through the webhook" in warning


@pytest.mark.parametrize(
    ("expression", "is_left"),
    [
        pytest.param("request.name != 'authorizer'", False, id="authorizer in a string"),
        pytest.param("request.name != 'object-store'", False, id="object in a string"),
        pytest.param("object.kind == 'Pod'", True, id="the object, which the first rule edits"),
        pytest.param("request.object.kind == 'Pod'", True, id="the object, through the request"),
    ],
)
def test_what_a_match_condition_reads_decides_whether_it_is_tested_again(expression, is_left):
    edit = {"mutate": {"patchStrategicMerge": {"metadata": {"labels": {"a": "b"}}}}}
    settings = {"matchConditions": named(c=expression)}
    (policy,) = compiled(classic(edit, edit, webhookConfiguration=settings)).policies
    assert (bool(policy.warnings), bool(policy.rules[0].conditions)) == (is_left, not is_left)


@pytest.mark.parametrize(("key", "expected"), [("{{ x }}", "error"), ("{{ x || 'b' }}", "fail")])
def test_a_variable_that_comes_to_null_is_a_missing_key(key, expected):
    rule = {
        "context": [{"name": "x", "variable": {"jmesPath": "request.object.spec.containers[5]"}}],
        "validate": {"deny": {"conditions": [condition(key, "NotEquals", "a")]}},
    }
    assert status(rule, pod()) == expected


@pytest.mark.parametrize(
    ("read", "needed"),
    [
        ("request.oldObject.data.a", True),
        ("request.options", True),
        ("to_string(request)", True),
        ("request.object.data.a || request.namespace", False),
        ("request.operation", False),
    ],
)
def test_a_generate_rule_that_reads_more_than_the_stored_object_needs_the_request(read, needed):
    generate = {"apiVersion": "v1", "kind": "ConfigMap", "name": "c", "data": {"a": f"{{{{ {read} }}}}"}}
    assert compiled(classic({"generate": generate})).policies[0].rules[0].needs_admission is needed


def test_annotations_that_are_no_map_match_nothing():
    subject = pod() | {"metadata": {"name": "it", "annotations": "a=b"}}
    assert status(DENY | {"match": of_kinds("Pod", annotations={"a": "b"})}, subject) is None
