"""Kyverno's libraries, with the behaviour that its documentation describes."""

import datetime
import gzip
import json
import re

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ostiary.facts.files import FileFacts, MockedCall, Mocks
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import GENERATOR, KYVERNO, Environment
from ostiary.lang.cel.libraries.kyverno.generator import collect_creations
from ostiary.model.errors import EvalError
from ostiary.model.lookups import AccessReview, ApiCall, FactNeeded, HttpCall
from ostiary.model.request import request_for
from ostiary.model.result import PolicyRef
from tests.support.cel import POD, evaluate, scope_of, typed
from tests.support.cel_policies import resource

DIGEST = "sha256:" + "ab" * 32
SECRET = resource("Secret", "pull", "base", labels={"copy": "yes"}, data={"a": "Yg=="})
SECRET["metadata"] |= {"uid": "1", "ownerReferences": [{"name": "owner"}]}
FACTS = FileFacts(
    [SECRET, resource("Secret", "own", "shop"), resource("Namespace", "base", "")],
    Mocks(
        calls=(MockedCall("https://a.test/map", {"n": 1}), MockedCall("https://a.test/list", ["x"], 404)),
        entries={"sizes": {"pods": 3}},
        images=({"image": "nginx:1", "resolvedImage": f"nginx@{DIGEST}", "configData": {"os": "linux"}},),
    ),
    complete=True,
)


def program(source):
    return compile_cel(source, Environment(libraries=KYVERNO + GENERATOR))


def scope_in(namespace, facts=FACTS, **context):
    scope = scope_of({}, facts, **context)
    scope.context.policy = PolicyRef("Policy", "it", namespace)
    return scope


def question(source, request=None):
    with pytest.raises(FactNeeded) as need:
        program(source).run(scope_of({}, request=request))
    return need.value.question.query


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("resource.Get('v1', 'secrets', 'base', 'pull').data.a", "Yg=="),
        ("resource.get(resource.toGVR('v1', 'Namespace'), '', 'base').kind", "Namespace"),
        ("resource.List('v1', 'secrets', '').items.map(s, s.metadata.name)", ["pull", "own"]),
        ("resource.list(resource.ToGVR('v1', 'Secret'), '', {'copy': 'yes'}).items.size()", 1),
        ("globalContext.Get('sizes', '').pods + globalContext.get('sizes', 'pods')", 6),
        ("globalContext.get('absent')", None),
        ("http.Get('https://a.test/map')", {"n": 1.0, "body": {"n": 1.0}, "statusCode": 200}),
        ("http.post('https://a.test/list', {})", {"body": ["x"], "statusCode": 404}),
        ("image.GetMetadata('nginx:1').config.os + image.getMetadata('nginx:1').digest", f"linux{DIGEST}"),
        (
            "[image('nginx')].map(i, [i.registry(), i.repository(), i.tag()])[0]",
            ["index.docker.io", "library/nginx", "latest"],
        ),
        ("parseImageReference('reg.test:5000/a/b:1').identifier()", "1"),
        (
            f"[image('a.test/b@{DIGEST}')].map(i, [i.tag(), i.digest(), i.containsDigest()])[0]",
            ["", DIGEST, True],
        ),
        (f"image('a.test/b:1@{DIGEST}').identifierWithSeparator()", f"@{DIGEST}"),
        ("[isImage('a/b:1'), isImage('A B')]", [True, False]),
        ("['a:1'].all(image, image.contains(':') && image(image).tag() == '1')", True),
        ("parseServiceAccount('system:serviceaccount:shop:ci')", {"Name": "ci", "Namespace": "shop"}),
        ("parseServiceAccount('oidc:someone').Name", ""),
        ("md5('abc')", "900150983cd24fb0d6963f7d28e17f72"),
        ("hash.sha1('abc')", "a9993e364706816aba3e25717850c26c9cd0d89d"),
        ("sha256('abc').substring(0, 16)", "ba7816bf8f01cfea"),
        ("[math.round(10.125, 2), math.round(12345.6789, -2), math.round(2.5)]", [10.13, 12300.0, 3.0]),
        ("listObjToMap([{'k': 'a'}, {'k': 'b'}], [{'v': 1}, {}], 'k', 'v')", {"a": 1, "b": None}),
        ("json.unmarshal('{\"n\": [5]}')", {"n": [5.0]}),
        ("json.marshal({'b': 1.0, 'a': '<'})", '{"a":"\\u003c","b":1}'),
        ("yaml.parse('items:\\n- a\\n- true').items", ["a", True]),
        ("gzip.decompress(gzip.compress('é'))", "é"),
        ("time.toCron(timestamp('2025-01-02T15:30:00Z'))", "30 15 2 1 4"),
        ("string(time.truncate(timestamp('2025-01-02T03:45:27Z'), duration('1h')))", "2025-01-02T03:00:00Z"),
        (
            "string(time.truncate(timestamp('2025-01-02T03:45:27Z'), duration('168h')))",
            "2024-12-30T00:00:00Z",
        ),
    ],
)
def test_values(source, value):
    assert typed(evaluate(source, libraries=KYVERNO, facts=FACTS)) == typed(value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("resource.Get('v1', 'secrets', 'base', 'absent')", 'secrets "absent" not found'),
        ("resource.Get('v1', 'secrets', 'own')", "only a namespaced policy may leave out the namespace"),
        ("resource.List('v1', 'secrets', '', {'a': 1})", "expected a string, got int"),
        ("image('A B')", "could not parse reference"),
        ("json.unmarshal('{')", "failed to unmarshal JSON"),
        ("yaml.parse('a: [')", "failed to parse YAML"),
        ("gzip.decompress(b'plain')", "failed to decompress"),
        ("listObjToMap([{}], [], 'k', 'v')", "lists of equal length"),
        ("generator.Apply('a', [])", "only from spec.generate"),
    ],
)
def test_errors(source, message):
    with pytest.raises(EvalError, match=re.escape(message)):
        evaluate(source, libraries=KYVERNO + GENERATOR, facts=FACTS)


def test_a_namespaced_policy_reads_its_own_namespace_and_no_other():
    source = "resource.List('v1', 'secrets').items + [resource.Get('v1', 'secrets', 'own')]"
    assert [each["metadata"]["name"] for each in program(source).run(scope_in("shop"))] == ["own", "own"]
    with pytest.raises(EvalError, match="shop"):
        program("resource.Get('v1', 'secrets', 'base', 'pull')").run(scope_in("shop"))


def test_posts_become_questions():
    assert question("resource.Post('a.test/v1', 'reviews', 'x/../y', {'n': 1})") == ApiCall(
        "/apis/a.test/v1/namespaces/x%2F..%2Fy/reviews", "POST", '{"n":1}'
    )
    assert question("http.Client('PEM').Put('https://a.test', [1], {'A': 'b'})") == HttpCall(
        "https://a.test", "PUT", "[1]", (("A", "b"),), "PEM"
    )


def test_the_authorizer_asks_about_the_requests_user_and_resource():
    request = request_for(POD, user={"username": "dev", "groups": ["team"]})
    asked = question("authorizer.requestResource.subresource('exec').check('create').allowed()", request)
    attributes = {"resource": "pods", "subresource": "exec", "namespace": "shop", "name": "web"}
    assert isinstance(asked, AccessReview)
    assert json.loads(asked.spec) == {
        "user": "dev",
        "groups": ["team"],
        "resourceAttributes": attributes | {"verb": "create", "version": "*"},
    }


def test_time_and_randomness_come_from_the_context():
    run = program("[string(time.now()), random(), random(), random('[A-C]{2}-x')]").run
    now, first, second, shaped = run(scope_in("", now=86400.5, seed=b"one"))
    assert now == "1970-01-02T00:00:00.5Z"
    assert re.fullmatch("[0-9a-z]{8}", first)
    assert re.fullmatch("[A-C]{2}-x", shaped)
    assert run(scope_in("", seed=b"one"))[1] == first != second
    assert run(scope_in("", seed=b"two"))[1] != first


def test_gzip_reads_what_others_write_but_not_a_bomb():
    assert evaluate("gzip.decompress(data)", {"data": gzip.compress(b"text")}, KYVERNO) == "text"
    with pytest.raises(EvalError, match="over 16 MiB"):
        evaluate("gzip.decompress(data)", {"data": gzip.compress(bytes(17 << 20), 1)}, KYVERNO)


def test_a_certificate_is_decoded():
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=a.test")
    start, end = datetime.datetime(2020, 1, 1), datetime.datetime(2031, 1, 1)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(key, hashes.SHA256())
    source = "[x509.decode(pem).Issuer.CommonName, timestamp(x509.decode(pem).NotAfter).getFullYear()]"
    pem = signed.public_bytes(serialization.Encoding.PEM).decode()
    assert evaluate(source, {"pem": pem}, KYVERNO) == ["a.test", 2031]


def plans(source, namespace=""):
    return collect_creations(program(source), scope_in(namespace))


def test_a_clone_keeps_its_source_and_loses_what_belongs_to_the_original():
    (plan,) = plans("generator.Apply('new', [resource.List('v1', 'secrets', 'base')])")
    assert plan.source == SECRET
    assert plan.object == resource("Secret", "pull", "new", labels={"copy": "yes"}, data={"a": "Yg=="})


@pytest.mark.parametrize(
    ("kind", "arguments", "namespace", "placed"),
    [
        pytest.param("ConfigMap", "'new', ", "", "new", id="namespaced"),
        pytest.param("Namespace", "'new', ", "", "", id="cluster-scoped"),
        pytest.param("ConfigMap", "", "shop", "shop", id="the policy's own namespace"),
    ],
)
def test_a_built_object_is_placed(kind, arguments, namespace, placed):
    body = json.dumps(resource(kind, namespace=""))
    (plan,) = plans(f"generator.apply({arguments}[{body}])", namespace)
    assert (plan.object, plan.source) == (resource(kind, namespace=placed), None)


def test_an_absorbed_error_plans_nothing_twice():
    body = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "a-"}})
    assert len(plans(f"generator.Apply('a', [{body}]) && ({{}}.missing || true)")) == 1
