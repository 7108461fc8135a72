"""A killed gateway keeps its Lease for a while, so this file's name must sort last."""

import json

import pytest

from tests.support.api_client import wait_for
from tests.support.break_glass import NO_A
from tests.support.classic_policies import classic, classic_exception
from tests.support.cluster_cases import conditions, forbid_labels
from tests.support.needs import ROOT

pytestmark = pytest.mark.cluster

SETTINGS = {
    "webhooks": {"namespaceSelector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}},
    "matchConditions": [{"name": "people", "expression": "request.userInfo.username != 'robot'"}],
    "excludePolicies": ["ValidatingPolicy/left-*"],
}
DENIES_E = {"validate": {"pattern": {"metadata": {"=(labels)": {"X(e)": "null"}}}}}


def test_the_command_works_out_the_leaders_webhooks_and_names_a_replica_that_is_silent(emergency):
    api, ostiary = emergency.api, emergency.ostiary
    emergency.ensure_gateway()

    def configure(**settings):
        values = (f"--set-json=config.{key}={json.dumps(value)}" for key, value in settings.items())
        ostiary.helm("upgrade", "ostiary", ROOT / "manifests/chart", "--reuse-values", *values)

    # A policy that does not compile can be stored only while it is left to another engine.
    configure(excludePolicies=["ValidatingPolicy/left-*", "ValidatingPolicy/broken"])
    broken = forbid_labels(name="broken", validations=[{"expression": "1 +"}])
    broken["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = ["services"]
    wait_for(lambda: api.apply(broken))
    api.apply(forbid_labels("z", name="left-alone"))
    configure(**SETTINGS)
    wait_for(lambda: conditions(api, broken), "the broken policy to be loaded")
    exception = classic_exception(exceptions=[{"policyName": "shop/p", "ruleNames": ["r"]}])
    api.apply(exception | {"metadata": {"name": "excuse", "namespace": "ostiary"}})
    emergency.enforce(
        classic(DENIES_E, namespace="shop", background=False),
        forbid_labels("f", name="audits-f", validationActions=["Audit"]),
        forbid_labels(
            "g", name="no-g", matchConditions=[{"name": "web", "expression": "request.name == 'web'"}]
        ),
    )
    ostiary.gateway.kill()
    registered = emergency.webhooks()

    emergency.run("--refresh")
    assert emergency.webhooks() == registered

    said = emergency.lift(NO_A)
    assert f"Warning: not confirmed by {ostiary.gateway.name}" in said
    assert "outlasts" in said
    assert emergency.admits("shop", "a", "f", "z")
    assert [label for label in "beg" if emergency.admits("shop", label)] == []
