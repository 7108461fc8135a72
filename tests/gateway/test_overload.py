"""Deadlines, runaway policies and more reviews than the workers can take."""

import asyncio
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest

from tests.support.gateway import serving, wait_for
from tests.support.gateway_cases import COSTLY, Load, forbid, message, pod, policy, runaway, write


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    file = write(
        tmp_path_factory.mktemp("policies") / "policies.json",
        forbid("bad", resources=["pods", "configmaps", "secrets"]),
        policy("costly", COSTLY),
        *runaway("spin", "spin", resources=["secrets"]),
        *runaway("lax-spin", "spin", resources=["services"], failurePolicy="Ignore"),
    )
    with serving(file, "--max-queue=120") as running:
        yield running


def test_a_rule_over_its_budget_is_an_error_of_that_policy_alone(gateway):
    response = gateway.validate(pod("bad", work=list(range(3000))))
    costly, bad = message(response).split("; ")
    assert costly.startswith("Policy costly error:")
    assert "cost limit exceeded" in costly
    assert bad == "Policy no-bad failed: refused"


def test_a_runaway_policy_is_named_and_follows_its_failure_policy_while_others_go_on(gateway):
    with Load(gateway, clients=2) as load, ThreadPoolExecutor() as threads:
        closed = threads.submit(gateway.admit, "/validate?timeout=1s", pod("spin", kind="Secret")).result()
        opened = threads.submit(gateway.admit, "/validate?timeout=1s", pod("spin", kind="Service")).result()
        load.go_on()
    assert load.faults == []
    assert closed["allowed"] is False
    assert "timed out" in message(closed)
    assert "ValidatingAdmissionPolicy spin" in message(closed)
    assert opened["allowed"] is True


def test_a_policy_is_stopped_long_before_a_far_deadline_and_the_others_give_their_verdicts(gateway):
    closed = gateway.admit("/validate?timeout=30s", pod("spin", "bad", kind="Secret"))
    assert message(closed).splitlines() == [
        "ValidatingAdmissionPolicy 'spin' with binding 'spin-0' denied request: "
        "timed out: ValidatingAdmissionPolicy spin ran too long",
        "Policy no-bad failed: refused",
    ]
    review = pod("spin", kind="Service")
    assert gateway.admit("/validate?timeout=30s", review)["allowed"] is True
    slowest = json.loads(gateway.get("/slo")[1])["slowest_policies"]
    assert {each["policy"] for each in slowest[:3]} >= {"spin", "lax-spin"}


async def test_an_overload_is_shed_and_nothing_is_wrongly_allowed(gateway):
    async def send(session, review):
        async with session.post(f"{gateway.url}/validate?timeout=5s", data=json.dumps(review)) as reply:
            response = (await reply.json())["response"]
            assert response["uid"] == review["request"]["uid"]
            return reply.headers.get("Ostiary-Unevaluated"), response

    async def flood(session):
        return [await send(session, pod("bad", work=list(range(200)))) for _ in range(3)]

    async def bystander(session):
        return [await send(session, pod(kind="ConfigMap")) for _ in range(20)]

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=gateway.tls, limit=0)) as session:
        others, *floods = await asyncio.gather(bystander(session), *(flood(session) for _ in range(150)))
    answers = [answer for each in floods for answer in each]
    assert not any(response["allowed"] for _, response in answers)
    fates = Counter(fate for fate, _ in answers)
    assert fates["shed"] > 0
    assert fates[None] > 0
    shed = [response["status"] for fate, response in answers if fate == "shed"]
    assert {(each["code"], each["details"]["retryAfterSeconds"]) for each in shed} == {(429, 1)}
    assert all(fate is None and response["allowed"] for fate, response in others)
    assert gateway.metric("ostiary_reviews_total", outcome="shed") == fates["shed"]
    assert gateway.metric("ostiary_reviews_in_flight") == 0
    assert gateway.validate(pod(work=[1]))["allowed"] is True


def test_a_kind_that_runs_away_again_and_again_leaves_a_worker_to_the_others(tmp_path):
    file = write(tmp_path / "policies.json", forbid("bad"), *runaway("spin", "spin", resources=["secrets"]))
    over, spins = threading.Event(), []

    def spin():
        while not over.is_set() and len(spins) < 100:
            spins.append(gateway.admit("/validate?timeout=30s", pod("spin", kind="Secret"))["allowed"])

    def passes():
        return gateway.admit("/validate?timeout=30s", pod())["allowed"]

    with serving(file) as gateway, ThreadPoolExecutor() as threads:
        spinners = [threads.submit(spin) for _ in range(2)]
        try:
            wait_for(lambda: passes() and len(spins) >= 2)
            before = len(spins)
            assert all(passes() for _ in range(30))
            # First come, first served, each of these would have waited for a runaway of its own.
            assert len(spins) - before < 15
        finally:
            over.set()
        for spinner in spinners:
            spinner.result()
    assert not any(spins)
