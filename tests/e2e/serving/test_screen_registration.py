"""The screen in a real API server: what it is told, what it then passes, and what operators see of that."""

import asyncio
import re
import time

import msgspec
import pytest

from ostiary.cluster import registration
from ostiary.cluster.enforced import Loaded
from ostiary.cluster.installation import Installation
from ostiary.cluster.planner import Wanted, WebhookPlanner
from ostiary.cluster.screen import print_queue
from ostiary.cluster.screen.printing import print_unit
from ostiary.cluster.settings import Settings
from ostiary.cluster.webhooks.proofs import PathProofs
from ostiary.cluster.webhooks.trials import refusal_of
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.ir.summary import summarize
from ostiary.kube.client import Client
from ostiary.kube.resources import VALIDATING_WEBHOOKS
from tests.e2e.serving.test_admission import MUTATION, classic
from tests.support.api_client import wait_for
from tests.support.cluster_cases import (
    bulky,
    conditions,
    enforced,
    forbid_labels,
    in_namespace,
    pod,
    refusal,
    stored,
    wait_until_ready,
)

pytestmark = pytest.mark.cluster

TIMED = [{"expression": "time.now().getFullYear() > 2000"}]
UNSCANNED = {"background": {"enabled": False}}
NO_HOST_PID = {"validate": {"failureAction": "Enforce", "pattern": {"spec": {"=(hostPID)": False}}}}


def total(ostiary, name, *labels):
    lines = (line for each in ostiary.pods for line in each.get("/metrics")[1].splitlines())
    found = (line for line in lines if line.startswith(name + "{") and all(each in line for each in labels))
    return sum(float(line.rpartition(" ")[2]) for line in found)


def pod_reviews(ostiary):
    return total(ostiary, "ostiary_reviews_total", 'kind="Pod"')


def screen_of(api, policy):
    return stored(api, policy)["status"]["screen"]


def test_only_a_violating_write_reaches_the_gateway(ostiary, api):
    policies = (
        forbid_labels("bad"),
        classic("pid", NO_HOST_PID),
        forbid_labels("odd", name="a", validationActions=["Audit"]),
    )
    with enforced(ostiary, *policies):
        before = pod_reviews(ostiary)
        assert not refusal(api, pod())
        assert not refusal(api, pod(odd="1"))
        assert pod_reviews(ostiary) == before
        assert "a forbidden label" in refusal(api, pod(bad="1"))
        assert pod_reviews(ostiary) == before + 1
        assert all(screen_of(api, each)["screened"] for each in policies)
        assert [each["type"] for each in conditions(api, policies[1])] == ["Ready"]


def test_an_audit_that_needs_the_review_gets_it_once_and_blocks_nothing_in_an_outage(ostiary, api):
    audit = forbid_labels("odd", name="seen", validationActions=["Audit"], evaluation=UNSCANNED)
    with enforced(ostiary, forbid_labels("bad"), audit):
        assert not refusal(api, pod(odd="1"))
        assert "a forbidden label" in refusal(api, pod(odd="1", bad="1"))
        assert total(ostiary, "ostiary_policy_results_total", 'policy="seen"', 'result="fail"') == 2
        with ostiary.reaching_only():
            assert not refusal(api, pod(odd="1"))
            assert "failed calling webhook" in refusal(api, pod(bad="1"))


def test_a_split_screen_gives_one_complete_denial_and_counts_each_result_once(ostiary, api):
    with enforced(ostiary, *map(bulky, range(6))):
        assert len(ostiary.webhooks()) > 1
        denial = refusal(api, pod(**{f"bad-{number}": "1" for number in range(6)}))
        assert re.findall(r"Policy bulky-(\d) failed", denial) == list("012345")

        def failures():
            return total(ostiary, "ostiary_policy_results_total", 'policy="bulky-', 'result="fail"')

        wait_for(lambda: failures() >= 6)
        assert failures() == 6
        with ostiary.reaching_only():
            assert not refusal(api, pod())
            for number in range(6):
                assert "failed calling webhook" in refusal(api, pod(**{f"bad-{number}": "1"}))


def test_a_policy_for_some_namespaces_is_screened_behind_those_for_all(ostiary, api):
    api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "live", "labels": {"env": "x"}}})
    wait_for(lambda: api.get("v1", "ServiceAccount", "default", "live"))
    selective = forbid_labels("odd", name="selective")
    selective["spec"]["matchConstraints"]["namespaceSelector"] = {"matchLabels": {"env": "x"}}
    with enforced(ostiary, forbid_labels("bad"), selective):
        before = pod_reviews(ostiary)
        assert not refusal(api, pod(odd="1"))
        assert not refusal(api, pod(namespace="live"))
        denials = [
            refusal(api, pod(namespace="live", **dict.fromkeys(labels, "1")))
            for labels in (["bad"], ["odd"], ["bad", "odd"])
        ]
        assert [each.count("a forbidden label") for each in denials] == [1, 1, 2]
        assert pod_reviews(ostiary) == before + 3


def test_a_tenant_cannot_unscreen_another_namespace(ostiary, api):
    api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "timed"}})
    wait_for(lambda: api.get("v1", "ServiceAccount", "default", "timed"))
    tenant = in_namespace("timed", forbid_labels(name="timed", validations=TIMED))
    with enforced(ostiary, forbid_labels("bad"), tenant):
        assert not refusal(api, pod(namespace="timed"))
        with ostiary.reaching_only():
            assert not refusal(api, pod())
            assert "failed calling webhook" in refusal(api, pod(namespace="timed"))
        screen = screen_of(api, tenant)
    assert not screen["screened"]
    assert "spec.validations[0].expression" in screen["message"]


def test_the_write_that_follows_an_edit_is_not_passed_by_the_old_screen(ostiary, api):
    with enforced(ostiary, policy := forbid_labels("bad", validationActions=["Audit"])):
        for label in ("bad", "worse", "worst"):
            api.apply(forbid_labels(label))
            screen = str(ostiary.webhooks()[0].get("matchConditions", label))
            assert label in screen
            assert "a forbidden label" in wait_for(lambda label=label: refusal(api, pod(**{label: "1"})))
            wait_until_ready(api, policy)
        with ostiary.reaching_only():
            assert not refusal(api, pod(bad="1"))


def test_an_annotation_that_adds_rules_takes_the_old_screen_down_too(ostiary, api):
    policy = classic("pid", NO_HOST_PID)
    policy["metadata"]["annotations"] = {"pod-policies.kyverno.io/autogen-controllers": "none"}
    with enforced(ostiary, policy):
        before = ostiary.webhooks()[0]["matchConditions"]
        api.patch(policy["apiVersion"], policy["kind"], "pid", None, {"metadata": {"annotations": None}})
        assert ostiary.webhooks()[0].get("matchConditions") != before
        wait_for(lambda: "deployments" in str(ostiary.webhooks()[0]["rules"]), "the new rules")
        with ostiary.reaching_only():
            wait_for(lambda: not refusal(api, pod()), "the screen to be back", timeout=5)


async def test_a_rule_that_the_api_server_refuses_falls_back_alone(plane):
    """An unknown function stands for one that only a later API server has."""
    refused = forbid_labels("bad", name="refused")
    refused["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = ["services"]
    units = [Unit(Document(each)) for each in (forbid_labels("bad"), refused)]

    async def printer(unit):
        printed = print_unit(compile_unit(unit))
        text = msgspec.json.encode(printed)
        if unit.ref.name == "refused":
            text = text.replace(b"object.metadata", b"later(object).metadata")
        return msgspec.json.decode(text, type=type(printed))

    loaded = [Loaded(unit, unit.ref.name, summarize(compile_unit(unit))) for unit in units]
    async with Client(str(plane.kubeconfig)) as client:
        planner = WebhookPlanner(client, Installation(), printer)
        planned = await planner.plan(Wanted(loaded, Settings(), [], frozenset(), PathProofs("a" * 32, "")))
        assert not await refusal_of(client, Installation(), planned.validating)
    kept, fallen = planned.screens.values()
    assert (kept.screened, fallen.screened) == (True, False)
    assert "the API server refuses" in fallen.message
    assert "undeclared reference to 'later'" in fallen.message
    (condition,) = planned.validating[0]["matchConditions"]
    assert "pods" in condition["expression"]


@pytest.mark.parametrize(("file", "observed"), [("", False), ("audits.yaml", True)])
async def test_only_the_clusters_own_audits_are_left_to_the_scan(plane, file, observed):
    unit = Unit(Document(forbid_labels("bad", validationActions=["Audit"]), file))
    product = compile_unit(unit)

    async def printer(_):
        return print_unit(product)

    wanted = Wanted(
        [Loaded(unit, "a", summarize(product))], Settings(), [], frozenset(), PathProofs("a" * 32, "")
    )
    async with Client(str(plane.kubeconfig)) as client:
        scanner = Installation(controller_user="system:serviceaccount:kube-system:generic-garbage-collector")
        planned = await WebhookPlanner(client, scanner, printer).plan(wanted)
    assert bool(planned.validating) == observed


@pytest.mark.parametrize("is_edited", [False, True], ids=["the same policies", "edited with no leader"])
async def test_while_a_new_leader_prints_it_keeps_the_old_screen_only_for_the_same_policies(
    plane, monkeypatch, is_edited
):
    monkeypatch.setattr(print_queue, "_FEW", 0)
    monkeypatch.setattr(registration, "_INHERITED_SECONDS", 600)
    where = Installation(namespace="default", name="heir", url=plane.url)
    may_print, stepped = asyncio.Event(), asyncio.Event()

    async def printer(unit):
        await may_print.wait()
        return print_unit(compile_unit(unit))

    async def screen_under(label):
        """Of a new leader, once it has printed all that it may."""
        document = forbid_labels(label)
        document["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = ["limitranges"]
        unit = Unit(Document(document))
        loaded = [Loaded(unit, label, summarize(compile_unit(unit)))]
        wanted = Wanted(loaded, Settings(), [], frozenset(), PathProofs("a" * 32, ""))
        leader = registration.Registration(client, where, lambda: wanted, stepped.set, printer)
        leading = asyncio.create_task(leader.run())
        while True:
            stepped.clear()
            await stepped.wait()
            assert not leader.problem
            if not (may_print.is_set() and leader.unprinted):
                break
        leading.cancel()
        await asyncio.wait([leading])
        (webhook,) = (await client.get(VALIDATING_WEBHOOKS, where.resource_webhooks))["webhooks"]
        return str(webhook.get("matchConditions"))

    async with Client(str(plane.kubeconfig)) as client, asyncio.timeout(60):
        try:
            may_print.set()
            assert "'bad'" in await screen_under("bad")
            may_print.clear()
            assert ("'bad'" in await screen_under("worse" if is_edited else "bad")) != is_edited
        finally:
            for resource, name in where.configurations:
                await client.delete(resource, name)


def test_where_a_crd_has_no_field_for_the_screen_the_ready_message_tells(ostiary, api):
    """As with Kyverno's own CRDs."""
    address = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "policies.kyverno.io", None)
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/status"
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    strict = {"type": "object", "properties": {"conditions": {"type": "array", "items": anything}}}
    policy = classic("pid", NO_HOST_PID, "default")
    api.patch(*address, [{"op": "replace", "path": path, "value": strict}])
    try:
        with enforced(ostiary, policy):
            wait_for(lambda: conditions(api, policy)[0]["message"].startswith("Ready. Screened"))
    finally:
        api.patch(*address, [{"op": "replace", "path": path, "value": anything}])


def test_a_mutation_is_not_screened(ostiary, api):
    with enforced(ostiary, MUTATION), ostiary.reaching_only():
        assert "failed calling webhook" in refusal(api, pod())
        assert screen_of(api, MUTATION)["message"] == "Not screened: a mutation always needs the gateway"


def test_a_policy_is_ready_only_once_the_probe_has_seen_its_screen(ostiary, api):
    """A policy of the API server's own refuses the probe first, so that the leader learns nothing from it."""
    rule = {
        "apiGroups": ["coordination.k8s.io"],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["leases"],
    }
    identity = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "no-probes"}}
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "request.name != 'ostiary-probe'"}],
    }
    binding = {"policyName": "no-probes", "validationActions": ["Deny"]}
    api.apply(identity | {"kind": "ValidatingAdmissionPolicy", "spec": spec})
    api.apply(identity | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    lease = {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "ostiary-probe", "namespace": "ostiary"},
    }
    policy = forbid_labels("bad")
    try:
        wait_for(lambda: refusal(api, lease))
        api.apply(policy)
        waiting = wait_for(lambda: conditions(api, policy))[0]
    finally:
        api.delete(identity["apiVersion"], "ValidatingAdmissionPolicyBinding", "no-probes")
    with enforced(ostiary, policy):
        assert waiting["status"] == "False"
        assert "the screen could not be probed" in waiting["message"]


def test_the_flags_settle_longer_and_switch_the_screen_off(ostiary, api):
    def replace_replicas(*flags):
        old = list(ostiary.pods)
        for _ in range(1 if flags else 2):
            ostiary.start_gateway(*flags)
        for each in old:
            ostiary.retire(each)

    policy = forbid_labels("bad")
    try:
        replace_replicas("--settling-time=1500ms")
        with enforced(ostiary, forbid_labels("old")):
            began = time.monotonic()
            api.apply(policy)
            wait_until_ready(api, policy)
            assert time.monotonic() - began > 1.5
            replace_replicas("--screen=false")
            wait_for(lambda: screen_of(api, policy)["message"] == "Not screened: the screen is switched off")
            assert "matchConditions" not in ostiary.webhooks()[0]
    finally:
        replace_replicas()
