"""A dispatcher with the test in its workers' place, for orders of events that real ones rarely give."""

import asyncio
import json
from time import monotonic

import msgspec
import pytest

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.ir.summary import summarize
from ostiary.model.lookups import HttpCall, Question
from ostiary_gateway.dispatch.dispatcher import Dispatcher
from ostiary_gateway.dispatch.routing import Table, Target
from ostiary_gateway.envelope import decode_envelope
from ostiary_gateway.settings import Settings
from ostiary_proto import worker_pb2 as wire
from tests.support.gateway import PATIENCE
from tests.support.gateway_cases import forbid, many_audits, pod

MIB = 1024 * 1024
TARGET = Target("/validate", "validate", "", 30.0)


@pytest.fixture
async def dispatcher(tmp_path):
    dispatcher = Dispatcher(Settings(folder=tmp_path, socket_folder=tmp_path), 0, print, print)
    switch(dispatcher, 1, forbid("bad"))
    return dispatcher


def switch(dispatcher, generation, *documents):
    policies = compile_documents(map(Document, documents)).policies
    held = dict.fromkeys((0, 1), frozenset(policy.ref for policy in policies))
    dispatcher.switch(Table(generation, tuple(map(summarize, policies)), held))


def submit(dispatcher, body):
    return dispatcher.submit(TARGET, decode_envelope(json.dumps(pod())), body, monotonic(), "")


async def test_large_reviews_that_fill_the_memory_leave_a_bounded_room_for_small_ones(dispatcher):
    def taken(body, tries):
        return sum(not submit(dispatcher, body).done() for _ in range(tries))

    assert taken(bytes(8 * MIB), 20) == 17
    assert taken(bytes(MIB // 16), 400) == (160 - 17 * 8) * 16 + 1


async def test_a_review_that_is_recalled_leaves_no_answers_behind(dispatcher):
    slow, other = dispatcher.links
    slow.connected = other.connected = True
    submit(dispatcher, b"")
    (review,) = dispatcher.next_work(slow).reviews
    question = msgspec.json.encode(Question(HttpCall(method="GET", url="https://127.0.0.1/")))
    dispatcher.received(slow, wire.Done(outcomes=[wire.Outcome(id=review.id, questions=[question])]))
    async with asyncio.timeout(PATIENCE):
        while not slow.answers:
            await asyncio.sleep(0)
    dispatcher._recall(slow)
    again = dispatcher.next_work(slow)
    assert ([each.id for each in again.reviews], list(again.answers)) == ([review.id], [])


async def test_audits_that_fall_behind_run_before_the_answer_again(dispatcher, monkeypatch):
    monkeypatch.setattr("ostiary_gateway.dispatch.backlog._AUDIT_PATIENCE_SECONDS", PATIENCE)
    switch(dispatcher, 2, *many_audits())
    dispatcher.router.lane(TARGET, decode_envelope(json.dumps(pod())).request).audits.cost = 0.3
    parts = []
    for _ in range(2):  # one burst is answered, and the next finds its audits still waiting
        for _ in range(6):
            submit(dispatcher, b"")
        reviews = dispatcher.next_work(dispatcher.links[0]).reviews
        dispatcher.received(
            dispatcher.links[0], wire.Done(allowed=[each.id for each in reviews], seconds=[0] * 6)
        )
        parts.append([each.part for each in reviews])
    assert parts == [[wire.VERDICT] * 4 + [wire.WHOLE] * 2, [wire.WHOLE] * 6]


async def test_a_trigger_waits_for_no_late_audit(dispatcher):
    rule = {
        "name": "note",
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "generate": {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "name": "by",
            "namespace": "shop",
            "data": {"data": {"user": "{{ request.userInfo.username }}"}},
        },
    }
    generating = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "notes"}}
    switch(dispatcher, 2, *many_audits(), generating | {"spec": {"background": False, "rules": [rule]}})
    submit(dispatcher, b"")
    assert [review.part for review in dispatcher.next_work(dispatcher.links[0]).reviews] == [wire.WHOLE]


async def late_audit(dispatcher):
    """Answer a review on the first worker, and return the second's work on its audits."""
    first, second = dispatcher.links
    submit(dispatcher, b"")
    dispatcher.received(first, wire.Done(allowed=[dispatcher.next_work(first).reviews[0].id], seconds=[1e-6]))
    async with asyncio.timeout(PATIENCE):
        while not (work := dispatcher.next_work(second)):
            await asyncio.sleep(0.01)
    return work


async def test_observers_are_told_when_audits_did_not_run(dispatcher):
    switch(dispatcher, 2, *many_audits())
    told = []
    dispatcher.closer.observers.append(told.append)
    work = await late_audit(dispatcher)
    assert not told
    dispatcher.received(
        dispatcher.links[1], wire.Done(outcomes=[wire.Outcome(id=work.reviews[0].id, late=True)])
    )
    assert [(each.allowed, each.bypassed) for each in told] == [(True, True)]
    assert dispatcher.read_counts()["late_audits", "timeout"] == 1


async def test_a_long_batch_of_audits_is_left_to_finish(dispatcher):
    switch(dispatcher, 2, *many_audits())
    first, second = dispatcher.links
    first.connected = second.connected = True
    work = await late_audit(dispatcher)
    dispatcher._recall(second)
    assert list(second.held) == [work.reviews[0].id]
