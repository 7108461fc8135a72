"""From Audit to Deny, with the controller's scan running."""

import json

import pytest
import yaml

from tests.support import command
from tests.support.api_client import wait_for
from tests.support.workloads import needs_team, workload

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize("dialect", ["classic", "cel"])
def test_the_switch_to_deny_counts_the_violators_that_no_exception_covers(ostiary, api, shop, dialect):
    def policy(action):
        body = needs_team(dialect, action, shop.name)
        kind = "Policy" if dialect == "classic" else "NamespacedValidatingPolicy"
        return body | {"kind": kind, "metadata": {"name": shop.name, "namespace": shop.name}}

    def results():
        reports = shop.list("wgpolicyk8s.io/v1alpha2", "PolicyReport")
        return sorted(result["result"] for report in reports for result in report["results"])

    def warnings(action):
        words = ("apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-")
        return ostiary.plane.kubectl(*words, stdin=json.dumps(policy(action))).stderr

    for name in ("web", "web-admin"):
        api.create(workload("Deployment", name, shop.name))
    shop.apply(policy("Audit"))
    wait_for(lambda: results() == ["fail"] * 6)  # two Deployments, each with a ReplicaSet and a Pod
    assert "6 existing objects violate it" in warnings("Deny")
    assert "violate" not in warnings("Audit")
    words = (
        "exception",
        shop.name,
        "Deployment/web",
        "-n",
        shop.name,
        "--kubeconfig",
        ostiary.plane.kubeconfig,
    )
    shop.apply(yaml.safe_load(command.ostiary(*words).out))
    wait_for(lambda: results() == ["fail"] * 3 + ["skip"] * 3)
    assert "3 existing objects violate it" in warnings("Deny")
    api.request("DELETE", api.path("apps/v1", "Deployment", None, shop.name))
