"""A process that is told to stop first passes on, or finishes, what it was handed."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api_client import wait_for

pytestmark = pytest.mark.cluster

BURST = 40


def audit_and_generate(shop):
    """Both rules read the user, so no scan and no watch can make up for a lost review."""
    policy = shop.generating({"by": "{{ request.userInfo.username }}"})
    # What it generates matches too, and only knowing the controller's own writes ends the chain.
    policy["spec"]["rules"][0]["generate"]["data"]["metadata"] = {"labels": {"trigger": shop.name}}
    condition = {"key": "{{ request.userInfo.username }}", "operator": "Equals", "value": "kubernetes-admin"}
    validate = {"failureAction": "Audit", "deny": {"conditions": {"all": [condition]}}}
    (rule,) = policy["spec"]["rules"]
    policy["spec"]["rules"].append({"name": "audit", "match": rule["match"], "validate": validate})
    shop.apply(policy)
    shop.trigger("first")
    wait_for(lambda: not unfinished(shop, ["first"]), "the first request to be seen through")


def burst(shop):
    names = [f"burst-{number}" for number in range(BURST)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(shop.trigger, names))
    return names


def unfinished(shop, names):
    failed = {
        report["scope"]["name"]
        for report in shop.list("wgpolicyk8s.io/v1alpha2", "PolicyReport")
        if report["summary"]["fail"]
    }
    made = {body["metadata"]["name"] for body in shop.list("v1", "ConfigMap")}
    assert "first-made-made" not in made
    return [name for name in names if name not in failed or f"{name}-made" not in made]


def test_a_leader_that_stops_in_a_burst_loses_nothing(shop, ostiary):
    audit_and_generate(shop)
    names = burst(shop)
    assert ostiary.retire(ostiary.controller) == [0]
    ostiary.controller = ostiary.start_controller()
    wait_for(lambda: not unfinished(shop, names), "every result", timeout=30, interval=0.3)


def test_a_gateway_that_stops_in_a_burst_loses_nothing_and_needs_no_controller_user(shop, ostiary):
    def restart(*flags):
        assert not any(ostiary.retire(ostiary.gateway))
        ostiary.gateway = ostiary.start_gateway(*flags)

    restart("--controller-user=")
    try:
        audit_and_generate(shop)
        names = burst(shop)
    finally:
        restart()
    wait_for(lambda: not unfinished(shop, names), "every result", timeout=30, interval=0.3)
