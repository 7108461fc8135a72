import asyncio
import logging
import socket
import time
from email.utils import formatdate

import pytest
from msgspec.structs import replace

from ostiary.documents.yaml_reader import parse_documents
from ostiary.model.errors import InputError
from ostiary.reporting.sinks.config import read_sinks
from tests.support.async_waits import running, until
from tests.support.sinks import (
    QUICK,
    Receiver,
    Sending,
    bulk_reply,
    read_bulk,
    read_loki,
    read_slack,
    violation,
)


def pods(count):
    return [violation(f"pod-{number}") for number in range(count)]


def names(items):
    return [item["resource"]["name"] for item in items]


async def test_a_webhook_gets_batches_with_its_headers():
    with Receiver() as receiver:
        sink = await Sending(type="webhook", url=receiver.url, headers={"X-Key": "k"}).send(pods(150))
    assert [len(request["items"]) for request in receiver.requests] == [100, 50]
    assert receiver.requests[0]["headers"]["X-Key"] == "k"
    assert sink.count("sent") == len({item["id"] for item in receiver.accepted}) == 150
    assert (
        receiver.accepted[0].items()
        >= {"policy": "require-team", "result": "fail", "message": "no team"}.items()
    )


@pytest.mark.parametrize("path", ["", "/", "/loki/api/v1/push"])
async def test_loki_gets_a_stream_for_each_set_of_labels(path):
    found = [violation("a", severity="high"), violation("b", namespace="", message='"quoted"\nline')]
    with Receiver(read_loki) as receiver:
        await Sending(type="loki", url=receiver.url + path, labels={"cluster": "eu"}).send(found)
    shared = {"job": "ostiary", "cluster": "eu", "policy": "require-team", "result": "fail"}
    assert [line["labels"] for line in receiver.accepted] == [
        shared | {"namespace": "shop", "severity": "high"},
        shared,
    ]
    assert receiver.accepted[1]["message"] == '"quoted"\nline'


async def test_what_a_blocked_loki_discards_does_not_count_as_sent():
    with Receiver(read_loki) as receiver:
        receiver.script = [(260, {}, b"")]
        sink = await Sending(type="loki", url=receiver.url).send(pods(2))
    assert (sink.count("sent"), sink.count("rejected")) == (0, 2)


async def test_slack_gets_plain_text_within_its_limits():
    found = [violation(message="<!channel> " + "x" * 4000), *pods(20)]
    with Receiver(read_slack) as receiver:
        await Sending(type="slack", url=receiver.url).send(found)
    assert len(receiver.accepted) == 21
    assert receiver.accepted[0]["text"].startswith("Pod shop/web\n<!channel> xxx")
    assert {text["type"] for text in receiver.accepted} == {"plain_text"}


async def test_long_messages_share_the_room_in_a_slack_message():
    with Receiver(read_slack) as receiver:
        await Sending(type="slack", url=receiver.url).send([violation(message="x" * 4000)] * 20)
    assert len(receiver.accepted) == 20
    assert 9_000 < sum(len(text["text"]) for text in receiver.accepted) <= 10_000


async def test_only_the_part_of_a_bulk_request_that_may_yet_succeed_is_sent_again():
    with Receiver(read_bulk) as receiver:
        receiver.script = [(200, {}, bulk_reply(201, 429, 400, 409, 503))]
        sink = await Sending(type="elasticsearch", url=receiver.url).send(pods(5))
    assert names(receiver.requests[1]["items"]) == ["pod-1", "pod-4"]
    assert (sink.count("sent"), sink.count("rejected")) == (4, 1)


async def test_a_success_that_is_no_bulk_reply_is_not_believed():
    with Receiver(read_bulk) as receiver:
        receiver.script = [(200, {}, b"<html>Sign in</html>"), (200, {}, b"{}")]
        await Sending(type="elasticsearch", url=receiver.url).send(pods(1))
    assert names(receiver.accepted) == ["pod-0"]


@pytest.mark.parametrize("as_date", [False, True], ids=["seconds", "date"])
async def test_nothing_is_sent_before_retry_after(as_date):
    began = time.monotonic()
    with Receiver() as receiver:
        retry_after = formatdate(time.time() + 2, usegmt=True) if as_date else "1"
        receiver.script = [(429, {"Retry-After": retry_after}, b"")]
        await Sending(type="webhook", url=receiver.url).send(pods(1))
    assert receiver.requests[1]["at"] - began >= 0.99
    assert names(receiver.accepted) == ["pod-0"]


@pytest.mark.parametrize(
    ("status", "requests", "outcome"), [(500, 2, "sent"), (400, 1, "rejected"), (307, 1, "rejected")]
)
async def test_only_a_passing_failure_is_retried_and_no_redirect_is_followed(status, requests, outcome):
    with Receiver() as receiver:
        receiver.script = [(status, {"Location": f"{receiver.url}/elsewhere", "Retry-After": "soon"}, b"")]
        sink = await Sending(type="webhook", url=receiver.url).send(pods(2))
    assert (len(receiver.requests), sink.count(outcome)) == (requests, 2)


async def test_a_dead_sink_keeps_a_bounded_queue_and_its_url_out_of_the_log(caplog):
    with socket.socket() as unheard, caplog.at_level(logging.WARNING):
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/secret-path"
        sink = await Sending(replace(QUICK, limit=10, attempts=2), type="webhook", url=url).send(pods(25))
    assert sink.count("dropped") == 25
    assert 'sink "it"' in caplog.text
    assert "secret-path" not in caplog.text


async def test_what_waits_is_sent_on_the_way_out():
    with Receiver() as receiver:
        sink = Sending(replace(QUICK, gather=3600, farewell=60), type="webhook", url=receiver.url)
        async with running(sink.outlet.run()):
            sink.outlet.offer(violation())
            await asyncio.sleep(0)
        await until(lambda: receiver.accepted)


@pytest.mark.parametrize(
    ("chosen", "wanted"),
    [
        ({}, ["a", "b", "c", "d"]),
        ({"minimumSeverity": "high"}, ["a", "b"]),
        ({"results": ["error"]}, ["d"]),
        ({"namespaces": {"include": ["team-*"], "exclude": ["team-test"]}}, ["a"]),
        ({"policies": {"exclude": ["require-*"]}}, ["c"]),
    ],
)
async def test_filters(chosen, wanted):
    found = [
        violation("a", "team-a", severity="critical"),
        violation("b", "team-test", severity="high"),
        violation("c", severity="medium", policy="no-root"),
        violation("d", "", result="error"),
    ]
    with Receiver() as receiver:
        await Sending(type="webhook", url=receiver.url, filter=chosen).send(found)
    assert names(receiver.accepted) == wanted


def read(sink, environment=()):
    return read_sinks(parse_documents(f"format: 1\nsinks:\n- {sink}\n", "sinks.yaml")[0], dict(environment))


def test_secrets_come_from_the_environment():
    text = '{type: slack, url: "${URL}", headers: {Authorization: "Bearer ${KEY}"}}'
    (sink,) = read(text, {"URL": "http://127.0.0.1/hook\n", "KEY": "k"})
    assert (sink.url, sink.headers) == ("http://127.0.0.1/hook", {"Authorization": "Bearer k"})


@pytest.mark.parametrize(
    ("sink", "problem"),
    [
        ("{type: slack, url: s3cret}", r"sinks.yaml:3.*sinks\[0\].url.*is not a URL"),
        ("{type: slack, url: '${HOOK}'}", "HOOK is not set"),
        ("{type: splunk, url: 'http://127.0.0.1'}", "loki"),
        ("{type: slack, url: 'http://127.0.0.1', index: a}", "index"),
        ("{type: loki, url: 'http://127.0.0.1', labels: {a-b: c}}", "not a label name"),
        ('{type: loki, url: "http://127.0.0.1", headers: {A: "s3cret\\nB: c"}}', "not an HTTP header"),
        ("{type: loki, url: 'http://127.0.0.1', filter: {minimumSeverity: grave}}", "critical"),
        ("{type: loki, url: 'http://127.0.0.1'}\n- {type: loki, url: 'http://127.0.0.1'}", "another sink"),
    ],
)
def test_a_fault_in_the_file_is_named_without_quoting_a_secret(sink, problem):
    with pytest.raises(InputError) as raised:
        read(sink)
    assert raised.match(f"(?s){problem}")
    assert "s3cret" not in str(raised.value)
