"""What one running gateway answers, path by path."""

import contextlib
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import jsonpatch
import pytest

from tests.support.gateway import PATIENCE, patch_of, review_of, serving, wait_for
from tests.support.gateway_cases import forbid, message, pod, policy, write

MIB = 1024 * 1024


def labeller(name, value):
    written = policy(name) | {"kind": "MutatingPolicy"}
    del written["spec"]["validations"], written["spec"]["validationActions"]
    edit = f"Object{{metadata: Object.metadata{{labels: {{'{name}': {value}}}}}}}"
    written["spec"]["mutations"] = [
        {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": edit}}
    ]
    return written


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    conditions = {"matchConditions": [{"name": "always", "expression": "true"}]}
    rule = {
        "name": "labels",
        "match": {"any": [{"resources": {"kinds": ["Pod"], "selector": {"matchLabels": {"own": "yes"}}}}]},
    }
    rule["validate"] = {"failureAction": "Enforce", "message": "refused", "deny": {}}
    own = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "no-own"}}
    own["spec"] = {"rules": [rule], "webhookConfiguration": conditions}
    quoting = policy("no-secrets", resources=["secrets"])
    quoting["spec"]["validations"] = [{"expression": "false", "messageExpression": "object.data.token"}]
    file = write(
        tmp_path_factory.mktemp("policies") / "policies.json",
        forbid("bad"),
        forbid("lax", failurePolicy="Ignore"),
        own,
        forbid("dubious", validationActions=["Warn"]),
        forbid("local", namespace="billing"),
        labeller("second", "object.metadata.labels.first + '!'"),
        labeller("first", "'set'"),
        quoting,
    )
    with serving(file, "--read-timeout=60s", "--slo-latency=1us", "--log-level=debug") as running:
        yield running


@pytest.mark.parametrize(
    ("path", "denying"),
    [
        ("/validate", ["bad", "lax", "own"]),
        ("/validate/?timeout=5s", ["bad", "lax", "own"]),
        ("/validate/fail", ["bad"]),
        ("/validate/fail/all", ["bad"]),
        ("/validate/ignore", ["lax"]),
        ("/validate/ignore/all", ["lax"]),
        ("/validate/policy/clusterpolicy/no-own", ["own"]),
        ("/validate/policy/validatingpolicy/deleted", []),
    ],
)
def test_each_path_runs_its_own_policies(gateway, path, denying):
    response = gateway.admit(path, pod("bad", "lax", "own"))
    assert response["allowed"] is (not denying)
    assert re.findall(r"no-(\w+)", message(response)) == denying


def test_a_review_needs_only_its_required_fields_and_may_come_in_chunks(gateway):
    request = pod("bad")["request"]
    review = pod() | {
        "request": {name: request[name] for name in ("uid", "kind", "resource", "operation", "object")}
    }
    body = json.dumps(review).encode()
    status, text = gateway.post("/validate/fail", iter([body[:50], body[50:]]))
    assert (status, message(json.loads(text)["response"])) == (200, "Policy no-bad failed: refused")


def test_a_warning_does_not_deny(gateway):
    response = gateway.validate(pod("dubious"))
    assert (response["allowed"], response["warnings"]) == (True, ["Policy no-dubious failed: refused"])


def test_a_namespaced_policy_stays_in_its_namespace(gateway):
    assert gateway.validate(pod("local", namespace="shop"))["allowed"] is True
    assert gateway.validate(pod("local", namespace="billing"))["allowed"] is False


def test_mutations_chain_by_name_into_one_minimal_patch(gateway):
    review = pod("app")
    patch = patch_of(gateway.mutate(review))
    assert patch == [
        {"op": "add", "path": "/metadata/labels/first", "value": "set"},
        {"op": "add", "path": "/metadata/labels/second", "value": "set!"},
    ]
    again = review_of(jsonpatch.apply_patch(review["request"]["object"], patch))
    assert gateway.mutate(again) == {"uid": again["request"]["uid"], "allowed": True}


def test_the_uid_and_the_api_version_come_back_as_sent(gateway):
    review = pod() | {"apiVersion": "admission.k8s.io/v1beta1"}
    review["request"]["uid"] = '","allowed":false,"x":"\\\n\N{SNOWMAN}'
    response = {"uid": review["request"]["uid"], "allowed": True}
    expected = {"apiVersion": "admission.k8s.io/v1beta1", "kind": "AdmissionReview", "response": response}
    assert json.loads(gateway.post("/validate", json.dumps(review))[1]) == expected


def _without(field):
    review = pod()
    del review["request"][field]
    return json.dumps(review)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        pytest.param("", "not valid JSON", id="empty"),
        pytest.param("kind: Pod", "not valid JSON", id="YAML"),
        pytest.param("[]", "Expected `object`, got `array`", id="array"),
        pytest.param('{"apiVersion": "v1", "kind": "Pod"}', "$.apiVersion", id="a bare object"),
        pytest.param(_without("uid"), "`uid`", id="no uid"),
        pytest.param(_without("resource"), "`resource`", id="no resource"),
        pytest.param(json.dumps(pod()).replace("CREATE", "create"), "$.request.operation", id="operation"),
        pytest.param(json.dumps(pod())[:-9], "not valid JSON", id="cut short"),
        pytest.param(json.dumps(pod()).encode().replace(b"nginx", b"\xff"), "not valid JSON", id="not UTF-8"),
        pytest.param(json.dumps(pod(x="@")).replace('"@"', "[" * 10**6 + "]" * 10**6), "nested", id="deep"),
    ],
)
def test_what_is_no_review_gets_a_400_that_says_why(gateway, body, reason):
    status, text = gateway.post("/validate", body)
    assert status == 400
    assert reason in text


def test_wrong_paths_methods_and_timeouts_are_named(gateway):
    body = json.dumps(pod())
    assert gateway.post("/validates", body)[0] == 404
    assert gateway.post("/validate/sometimes", body)[0] == 404
    assert gateway.post("/validate?timeout=soon", body)[0] == 400
    assert gateway.get("/validate")[0] == 404
    with contextlib.closing(gateway.connect()) as connection:
        connection.request("GET", "/validate")
        assert connection.getresponse().status == 405


def test_eight_mebibytes_are_judged_and_a_byte_more_is_refused(gateway):
    body = json.dumps(pod("bad", padding="@")).encode()
    body = body.replace(b"@", b"x" * (8 * MIB - len(body) + 1))
    assert json.loads(gateway.post("/validate", body)[1])["response"]["allowed"] is False
    assert gateway.post("/validate", body + b" ") == (413, "the body is larger than 8 MiB\n")
    assert gateway.post("/validate", iter([body, b" "]))[0] == 413


def test_slow_and_idle_clients_are_cut_off():
    start = b"POST /validate HTTP/1.1\r\nHost: a\r\n"
    sent = {
        "no handshake": None,
        "no request": b"",
        "half of the headers": start + b"X: ",
        "half of the body": start + b"Content-Length: 9\r\n\r\n{",
    }

    def last_words(data):
        client = socket.create_connection(("127.0.0.1", gateway.port), PATIENCE)
        if data is not None:
            client = gateway.tls.wrap_socket(client, server_hostname="127.0.0.1")
            client.sendall(data)
        with client, client.makefile("rb") as stream:
            return stream.read()[:12]

    flags = ("--workers=1", "--read-timeout=3s", "--idle-timeout=3s")
    with serving(*flags) as gateway, ThreadPoolExecutor(len(sent)) as threads:
        heard = dict(zip(sent, threads.map(last_words, sent.values()), strict=True))
    assert heard == dict.fromkeys(sent, b"") | {"half of the body": b"HTTP/1.1 408"}


def test_large_bodies_that_stall_do_not_shut_small_ones_out(gateway):
    head = b"POST /validate HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % (8 * MIB)

    def in_pieces(review):
        body = json.dumps(review).encode()
        with contextlib.closing(gateway.connect()) as connection:
            connection.putrequest("POST", "/validate")
            connection.putheader("Content-Length", len(body))
            connection.putheader("Expect", "100-continue")
            connection.endheaders()
            assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
            connection.send(body)
            return connection.getresponse().status

    with contextlib.ExitStack() as stalled:

        def one_more_fills_it():
            connection = stalled.enter_context(contextlib.closing(gateway.connect()))
            connection.send(head + b" " * (8 * MIB - 1))
            return in_pieces(pod(padding="x" * 70_000)) == 503

        assert any(one_more_fills_it() for _ in range(64))
        assert in_pieces(pod()) == 200
    wait_for(lambda: in_pieces(pod(padding="x" * 70_000)) == 200)


def test_malformed_http_does_not_flood_the_log():
    with serving("--workers=1") as gateway:
        for _ in range(100):
            with socket.create_connection(("127.0.0.1", gateway.metrics_port), PATIENCE) as client:
                client.sendall(b"GET / HTTP/1.1\r\nno header\r\n\r\n")
                assert b" 400 " in client.recv(100)
    seconds = [line["time"][:19] for line in gateway.events("Error handling request from 127.0.0.1")]
    assert 1 <= len(seconds) <= 2 * len(set(seconds))


def test_logs_are_json_and_hold_no_data_of_a_secret(gateway):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "db"},
        "data": {"token": "aHVudGVyMg"},
    }

    def logged():
        assert message(gateway.validate(review_of(secret))) == "Policy no-secrets failed: [redacted]"
        return [
            event
            for event in gateway.events("slow review")
            if event["kind"] == "Secret" and event["policies"]
        ]

    assert list(wait_for(logged)[0]["policies"]) == ["ValidatingPolicy no-secrets"]
    assert all(json.loads(line)["level"] for line in gateway.log)
    assert "no-secrets failed" not in "".join(gateway.log)
    assert "aHVudGVyMg" not in "".join(gateway.log) + gateway.get("/metrics")[1] + gateway.get("/slo")[1]


def test_kinds_that_clients_invent_do_not_grow_the_metrics(gateway):
    with contextlib.closing(gateway.connect()) as connection:
        for number in range(300):
            connection.request("POST", "/validate", json.dumps(pod(kind=f"Kind{number}")).encode())
            assert json.loads(connection.getresponse().read())["response"]["allowed"] is True
    kinds = {each.labels["kind"] for each in gateway.samples() if each.name == "ostiary_reviews_total"}
    assert "other" in kinds
    assert len(kinds) <= 201
