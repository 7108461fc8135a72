"""Leaving `managedFields` out of a decoded request changes no answer."""

import asyncio
import json
import random

import orjson
import pytest

from ostiary.documents.files import read_documents
from ostiary.model.values import dig
from ostiary_loadtest.traffic.mix import cluster_samples
from ostiary_workers.decoding import decode_whole, decode_without_managed_fields
from tests.dialects.gatekeeper.test_constraints import constraint, template
from tests.support.cel_policies import checks, exception, json_patch, named, pod, policy
from tests.support.classic_policies import classic, classic_exception, condition
from tests.support.gateway import review_of
from tests.support.gateway_cases import runaway
from tests.support.needs import shared
from tests.support.workers import Worker, shard

LIST = b'[{"manager":"kubectl","fieldsV1":{"f:spec":{}}}]'
MANAGED = "object.metadata.managedFields"


def body_with(subject, old=b"null"):
    return b'{"request":{"object":%b,"oldObject":%b}}' % (subject, old)


def managed(fields=LIST):
    return b'{"metadata":{"name":"a","managedFields":%b},"spec":{"items":[1]}}' % fields


def outcome(decode, body):
    try:
        return decode(body)
    except orjson.JSONDecodeError as error:
        return str(error)


def emptied(request):
    for name in ("object", "oldObject"):
        if isinstance(dig(request, name, "metadata", "managedFields"), list):
            request[name]["metadata"]["managedFields"] = []
    return request


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(body_with(managed()), id="create"),
        pytest.param(body_with(managed(), managed()), id="update"),
        pytest.param(body_with(b"null", managed()), id="delete"),
        pytest.param(body_with(managed('[{"manager":"é"}]'.encode())), id="not ASCII"),
    ],
)
def test_the_usual_spelling_is_left_out(body):
    assert decode_without_managed_fields(body) == emptied(decode_whole(body)) != decode_whole(body)


@pytest.mark.parametrize(
    "subject",
    [
        pytest.param(b'{"metadata":{}}', id="none"),
        pytest.param(managed(b"null"), id="null"),
        pytest.param(managed(b'[{"manager":"a]"}]'), id="a bracket in a string"),
        pytest.param(managed(b"[[1],2]"), id="a list in the list"),
        pytest.param(
            b'{"data":%b,"metadata":{"managedFields":%b}}' % (managed(), LIST), id="in an inner object"
        ),
        pytest.param(b'{"metadata":{"a\\"managedFields":%b}}' % LIST, id="the end of another key"),
        pytest.param(managed(LIST + b',"managedFields":7'), id="twice"),
        pytest.param(managed(b'[{"manager":"\xff"}]'), id="not UTF-8"),
        pytest.param(managed(b'[{"manager":}]'), id="not JSON"),
        pytest.param(managed(LIST + b"7"), id="not JSON after it"),
        pytest.param(managed(b"[" + b'{"":' * 1020 + b"1" + b"}" * 1020 + b"]"), id="too deep"),
    ],
)
def test_any_other_text_is_decoded_whole_or_refused_in_the_same_words(subject):
    body = body_with(subject)
    assert outcome(decode_without_managed_fields, body) == outcome(decode_whole, body)


def test_damaged_bodies_differ_in_nothing_else():
    chance, whole = random.Random(1), body_with(managed(), managed())
    pieces = [b"", b"]", b"[", b'"', b"\\", b"}", b",", b"\xc3", b'"managedFields":[],', LIST]
    for _ in range(5000):
        at = chance.randrange(len('{"request":{'), len(whole))
        body = whole[:at] + chance.choice(pieces) + whole[at + chance.randrange(3) :]
        assert emptied(outcome(decode_without_managed_fields, body)) == emptied(outcome(decode_whole, body))


def cel(expression, **spec):
    return policy("ValidatingPolicy", validations=checks(expression), validationActions=["Deny"], **spec)


def denying(key):
    return classic({"validate": {"deny": {"conditions": [condition(key, "Equals", True)]}}})


READERS = {
    "cel": [cel(f"size({MANAGED}) == 0")],
    "cel-variable": [cel("size(variables.m.managedFields) == 0", variables=named(m="object.metadata"))],
    "cel-computed-key": [cel("size(object.metadata['managed' + 'Fields']) == 0")],
    "cel-whole-request": [cel("!json.marshal(request).contains('kubectl')")],
    "cel-condition": [cel("false", matchConditions=named(managed=f"size({MANAGED}) > 0"))],
    "cel-exception": [cel("false"), exception(matchConditions=named(unmanaged=f"size({MANAGED}) == 0"))],
    "jmespath": [denying(f"{{{{ length(request.{MANAGED}) > `0` }}}}")],
    "jmespath-whole": [denying("{{ contains(to_string(request.object), 'kubectl') }}")],
    "pattern": [classic({"validate": {"pattern": {"metadata": {"managedFields": [{"manager": "helm"}]}}}})],
    "classic-exception": [
        classic({"validate": {"deny": {}}}),
        classic_exception(
            conditions={"all": [condition(f"{{{{ length(request.{MANAGED}) }}}}", "Equals", 0)]}
        ),
    ],
}


async def loaded(folder, policies):
    worker = Worker(folder)
    await worker.store.load(shard(1, policies))
    await worker.store.choosing_decoder
    return worker


def managed_pod():
    subject = pod()
    subject["metadata"]["managedFields"] = json.loads(LIST)
    return review_of(subject)


@pytest.mark.parametrize("reader", READERS)
async def test_a_policy_that_may_read_them_sees_them(tmp_path, reader):
    worker = await loaded(tmp_path, READERS[reader])
    (denial,) = worker.run([managed_pod()]).outcomes
    assert denial.denied
    assert b"error" not in denial.response.lower().replace(b"validation error", b"")


@pytest.mark.parametrize(
    "policies",
    [
        pytest.param(
            [template('violation[{"msg": "no"}] { input.review.object.a }'), constraint()], id="Rego"
        ),
        pytest.param([cel("has(resource.Get('v1', 'secrets', 'shop', 'db').data)")], id="a lookup"),
    ],
)
async def test_in_doubt_requests_are_decoded_whole(tmp_path, policies):
    worker = await loaded(tmp_path, policies)
    assert worker.store.generations[1].decode is decode_whole


@pytest.mark.parametrize(("count", "analysed"), [(3, 3), (257, 0)])
async def test_reviews_get_by_between_the_rules_of_one_policy(tmp_path, monkeypatch, count, analysed):
    events = []

    def may_read(_rule):
        events.append("rule")
        asyncio.get_running_loop().call_soon(events.append, "review")
        return False

    monkeypatch.setattr("ostiary_workers.compiling._may_read_managed_fields", may_read)
    native, *bindings = runaway("many", "spin")
    native["spec"]["validations"] = [{"expression": "true"}]
    worker = Worker(tmp_path)
    await worker.store.load(shard(1, [native, *bindings[:count]]))
    await worker.store.choosing_decoder
    assert events == ["rule", "review"] * analysed
    assert (worker.store.generations[1].decode is decode_whole) == (not analysed)


async def test_a_new_reader_sees_them_from_its_first_review(tmp_path):
    worker = await loaded(tmp_path, [cel("true")])
    await worker.store.load(shard(2, READERS["cel"]))
    assert worker.run([managed_pod()]).outcomes[0].denied


async def test_a_mutation_sees_them_and_does_not_keep_validations_from_leaving_them_out(tmp_path):
    copy = json_patch(f"[JSONPatch{{op: 'add', path: '/spec/a', value: {MANAGED}[0].manager}}]")
    worker = await loaded(tmp_path, [cel("true"), policy("MutatingPolicy", mutations=[copy])])
    (patched,) = worker.run([managed_pod()], path="/mutate").outcomes
    assert patched.patched
    assert worker.store.generations[1].decode is decode_without_managed_fields


async def test_the_pss_set_answers_as_it_does_on_whole_requests(tmp_path, monkeypatch):
    file = shared("corpus/kyverno/docs/perf-testing/v1.18.1/policies/vpol-pss-baseline.yaml")
    policies = [document.body for document in read_documents([file])]
    reviews = [sample.review for sample in cluster_samples(200, violating=0.5)]

    async def answers(decode):
        worker = await loaded(tmp_path, policies)
        assert worker.store.generations[1].decode is decode
        told = [worker.run([review], want_results=True).outcomes for review in reviews]
        return [[(each.response, each.results) for each in outcomes] for outcomes in told]

    quick = await answers(decode_without_managed_fields)
    monkeypatch.setattr("ostiary_workers.store._MAX_ANALYSED", 0)
    assert quick == await answers(decode_whole)
    assert sum(map(bool, quick)) > 20
