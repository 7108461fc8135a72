"""Reports, Events, recordings and generated objects are the same with the screen on and off."""

import contextlib
import json
import secrets

import pytest

from tests.e2e.reports.test_reports import needs_team, report_of
from tests.support.api_client import ApiError, wait_for
from tests.support.background import Shop
from tests.support.cluster_cases import CEL_API

pytestmark = pytest.mark.cluster

WRITES = {
    "good": {"team": "a", "owner": "a", "cost": "a"},
    "audited": {"team": "a"},
    "denied": {"owner": "a"},
    "excepted": {"owner": "a", "cost": "a"},
    "needless": {"team": "a", "owner": "a", "cost": "a"},
}


def apply_policies(shop):
    def named(key, action, background):
        policy = needs_team(shop, action, background, expression=f"'{key}' in object.data")
        policy["metadata"]["name"] += f"-{key}"
        return policy

    exempting = {
        "policyRefs": [{"name": f"{shop.name}-team", "kind": "ValidatingPolicy"}],
        "matchConditions": [
            {"name": "named", "expression": "object.metadata.name in ['excepted', 'needless']"},
            {"name": "user", "expression": "request.userInfo.username == 'kubernetes-admin'"},
        ],
    }
    metadata = {"name": "some", "namespace": shop.name}
    shop.apply(
        {"apiVersion": CEL_API, "kind": "PolicyException", "metadata": metadata, "spec": exempting},
        ready=False,
    )
    shop.apply(named("team", "Deny", background=False))
    shop.apply(named("owner", "Audit", background=True))
    shop.apply(named("cost", "Audit", background=False))
    shop.apply(shop.generating({"by": "{{ request.userInfo.username }}"}))


def restart_gateway(ostiary, *flags):
    """On the same metrics port, which the controller's dashboard reads."""
    port = ostiary.gateway.metrics_port
    ostiary.retire(ostiary.gateway)
    ostiary.gateway = ostiary.start_gateway(f"--metrics-port={port}", *flags, wait=False)
    ostiary.gateway.metrics_port = port
    ostiary.admit(ostiary.gateway)


def aftermath(ostiary, folder, *flags):
    """All that the writes leave behind, without the namespace's name."""
    api, shop = ostiary.plane.api, Shop(ostiary, f"shop-{secrets.token_hex(3)}")
    restart_gateway(ostiary, f"--record={folder}", *flags)
    apply_policies(shop)
    stored = {}
    for name, data in WRITES.items():
        with contextlib.suppress(ApiError):
            stored[name] = shop.trigger(name, data)

    def results(body):
        return sorted(
            (each["policy"], each["result"]) for each in (report_of(api, body) or {}).get("results", ())
        )

    def events():
        about = [
            each for each in api.list("v1", "Event", "default") if shop.name in each["involvedObject"]["name"]
        ]
        return sorted(
            (each["involvedObject"]["name"], each["message"], each["count"])
            for each in about
            if each["reportingComponent"] == "kyverno-admission"
        )

    wait_for(lambda: all(len(results(each)) == 4 for each in stored.values()), "four results for each object")
    wait_for(lambda: len(events()) >= 6, "the Events")
    for name in stored:
        shop.wait_for(f"{name}-made")
    entries = [
        json.loads(line) for file in folder.glob("*.jsonl") for line in file.read_text().splitlines()[1:]
    ]
    found = {
        "reports": {name: results(body) for name, body in stored.items()},
        "events": events(),
        "generated": {name: (shop.get(f"{name}-made") or {}).get("data") for name in WRITES},
        "recorded": [
            (
                each["request"]["name"],
                each["path"],
                each["allowed"],
                [fault["policy"] for fault in each.get("faults", ())],
            )
            for each in entries
            if each["request"]["name"] in WRITES
        ],
    }
    shop.remove_policies()
    return json.loads(json.dumps(found).replace(shop.name, "shop"))


def test_what_a_write_leaves_behind_is_the_same_with_and_without_the_screen(ostiary, tmp_path):
    try:
        without = aftermath(ostiary, tmp_path / "off", "--screen=false")
        screened = aftermath(ostiary, tmp_path / "on")
    finally:
        restart_gateway(ostiary)
    assert screened == without
    assert [each[0] for each in screened["recorded"]] == list(WRITES)
    assert [name for name, data in screened["generated"].items() if not data] == ["denied"]
    assert ["shop-team", "skip"] in screened["reports"]["needless"]


def test_an_audit_that_is_left_to_the_scan_still_causes_one_event_of_admission(ostiary, api, shop):
    shop.apply(needs_team(shop))
    wait_for(lambda: ostiary.webhooks() == [], "no webhook")
    shop.trigger("bad")

    def counts():
        found = api.list("v1", "Event", "default", fieldSelector=f"involvedObject.name={shop.name}")
        return {each["reportingComponent"]: each["count"] for each in found}

    wait_for(lambda: counts() == {"kyverno-admission": 1, "kyverno-scan": 1}, "an Event of each component")
