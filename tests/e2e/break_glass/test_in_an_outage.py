"""Lifts while every gateway is down."""

import asyncio
import json

import pytest

from ostiary.cluster.installation import Installation
from ostiary.cluster.planner import Wanted
from ostiary.cluster.registration import Registration
from ostiary.cluster.settings import Settings
from ostiary.cluster.webhooks.proof_paths import hiding_proofs
from ostiary.cluster.webhooks.proofs import PathProofs
from ostiary.kube.client import Client
from tests.support.api_client import wait_for
from tests.support.break_glass import CONFIGURATION, NO_A, NO_B, POLICIES, STAMP, secret
from tests.support.cluster_cases import forbid_labels, pod, refusal

pytestmark = pytest.mark.cluster


@pytest.fixture(autouse=True)
def outage(emergency):
    if emergency.ostiary.gateway in emergency.ostiary.pods:
        emergency.stop_gateway()


def test_a_lifted_namespace_outlasts_its_deadline_until_it_is_ended(emergency):
    before = emergency.webhooks()
    assert "failed calling webhook" in refusal(emergency.api, secret("shop"))

    said = emergency.lift("namespace/shop", "1s")

    assert "No replica is running. Until one does, a lift outlasts its deadline." in said
    wait_for(lambda: "OVERDUE: namespace/shop until" in emergency.run(), "the deadline")
    assert not emergency.is_stamped("shop")
    violator = emergency.api.create(pod("in-the-dark", "shop", a="1"))
    assert not emergency.admits("bank", "a")
    assert "failed calling webhook" in refusal(emergency.api, secret("bank"))
    assert "namespace/shop" in str(emergency.events("EnforcementLifted"))
    assert emergency.deadline(emergency.ostiary.controller, "namespace", "shop")
    assert [level for level, _ in emergency.doctor()] == ["fail"]
    assert ("ok", "nothing in shop, while it is lifted") in emergency.doctor("outage")
    wait_for(lambda: emergency.results(violator).get("no-a") == "fail", "its report")

    emergency.run("namespace/shop", "--end")

    assert emergency.webhooks() == before
    assert not emergency.admits("shop", "a")


def test_other_policies_go_on_blocking_while_one_is_lifted(emergency):
    before = emergency.webhooks()

    emergency.lift(NO_A)

    assert emergency.admits("shop", "a")
    assert not emergency.admits("shop", "b")
    assert not emergency.admits("shop", "a", "b")
    assert refusal(emergency.api, secret("shop"))
    stops = str(emergency.doctor("outage"))
    assert ("no-a" in stops, "no-b" in stops) == (False, True)

    emergency.run(NO_A, "--end")

    assert emergency.webhooks() == before


def test_a_policy_that_blocks_the_commands_own_questions_can_be_lifted(emergency):
    """The API server admits a SelfSubjectReview like any other write."""
    reviews = {
        "apiGroups": ["authentication.k8s.io", "authorization.k8s.io"],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["selfsubjectreviews", "selfsubjectaccessreviews", "subjectaccessreviews"],
    }
    timed = forbid_labels(
        name="timed",
        matchConstraints={"resourceRules": [reviews]},
        validations=[{"expression": "time.now().getFullYear() > 2000"}],
        evaluation={"background": {"enabled": False}},
    )
    who_am_i = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview", "metadata": {}}
    emergency.ensure_gateway()
    emergency.enforce(timed)
    emergency.stop_gateway()
    assert "failed calling webhook" in refusal(emergency.api, who_am_i)
    assert "forbidden" in emergency.fail("ns/shop", "--for=1m", "--reason=r", kubeconfig=emergency.tenant)

    assert "audit log can name" in emergency.lift("ValidatingPolicy/timed")

    assert not refusal(emergency.api, who_am_i)
    emergency.api.delete(timed["apiVersion"], timed["kind"], "timed")
    emergency.run("ValidatingPolicy/timed", "--end")


def test_a_leader_that_planned_before_a_lift_does_not_undo_it(emergency):
    earlier = Wanted([], Settings(), [], frozenset(), PathProofs("", ""))
    emergency.lift("namespace/shop")
    written = emergency.webhooks()

    async def register_once():
        async with Client(str(emergency.plane.kubeconfig)) as client:
            tried = asyncio.Event()
            registration = Registration(client, Installation(), lambda: earlier, tried.set, None)
            running = asyncio.create_task(registration.run())
            await tried.wait()
            running.cancel()
            await asyncio.wait([running])
            return registration.problem

    assert "the leader has yet to load that" in asyncio.run(register_once())
    assert emergency.webhooks() == written
    emergency.run("namespace/shop", "--end")


def test_an_annotation_of_a_later_format_is_named_and_can_be_discarded(emergency):
    emergency.store('{"format":2}')
    assert "has format 2" in emergency.fail("namespace/shop", "--for=1m", "--reason=r")
    assert [level for level, _ in emergency.doctor()] == ["fail"]
    assert "No lift is in force" in emergency.run("--refresh")


def test_a_policy_is_not_lifted_beside_policy_files_that_the_command_cannot_see(emergency):
    key = "ostiary.io/registered-with"
    stored = emergency.api.get(*CONFIGURATION)["metadata"]["annotations"][key]

    def annotate(text):
        emergency.api.patch(*CONFIGURATION, None, {"metadata": {"annotations": {key: text}}})

    annotate(json.dumps(json.loads(stored) | {"files": True}))
    assert "also serve policy files" in emergency.fail(NO_A, "--for=1m", "--reason=r")
    assert emergency.stored() == []
    annotate(stored)


def test_a_deleted_policy_blocks_until_the_webhooks_are_refreshed(emergency):
    emergency.api.delete("kyverno.io/v1", "ClusterPolicy", "stamp")
    assert refusal(emergency.api, secret("shop"))
    assert "--refresh" in emergency.fail(STAMP, "--for=1m", "--reason=r")

    emergency.run("--refresh")

    assert not refusal(emergency.api, secret("shop"))
    emergency.ensure_gateway()
    emergency.enforce(*POLICIES)


def test_a_replica_that_comes_back_keeps_what_the_command_wrote_and_ends_what_is_overdue(emergency):
    emergency.lift(STAMP)
    emergency.lift(NO_B, "1s")
    emergency.lift(NO_B)  # It takes the place of the last.
    written = emergency.webhooks()
    emergency.lift("namespace/bank", "1s")
    assert [each["name"] for each in emergency.stored()] == [STAMP, NO_B, "bank"]
    assert emergency.admits("bank", "a")
    assert not emergency.is_stamped("shop")

    emergency.ensure_gateway()

    wait_for(
        lambda: [each["name"] for each in emergency.stored()] == [STAMP, NO_B], "the overdue lift to end"
    )
    wait_for(
        lambda: hiding_proofs(str(emergency.webhooks())) == hiding_proofs(str(written)), "the same webhooks"
    )
    wait_for(
        lambda: (
            "The deadline ended the lift of namespace/bank" in str(emergency.events("EnforcementRestored"))
        )
    )
    assert "a forbidden label" in refusal(emergency.api, pod(namespace="bank", a="1"))
    assert emergency.admits("bank", "b")
    assert not emergency.is_stamped("bank")
    emergency.store('{"format":1,"lifts":[]}')
    wait_for(lambda: not emergency.admits("bank", "b") and emergency.is_stamped("bank"), "enforcement")
