import pytest
from msgspec.structs import replace

from ostiary.cluster.installation import Installation
from ostiary.cluster.settings import Settings
from ostiary.cluster.webhooks.configuration import WebhookPlan, resource_webhooks
from ostiary.cluster.webhooks.coverage import KindResolver
from ostiary.cluster.webhooks.needs import Needs
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.ir.summary import summarize
from tests.cluster.test_coverage import SERVED
from tests.support.cluster_cases import forbid_labels

PLAN = WebhookPlan(Installation(), Settings(), Needs(KindResolver(SERVED)), "a" * 32)
CONDITIONS = [{"name": "named", "expression": "object.metadata.name == 'a'"}]


def webhooks(*policies, plan=PLAN):
    return resource_webhooks(
        plan, "validate", [summarize(compile_unit(Unit(Document(each)))) for each in policies]
    ).entries


def test_a_tenants_conditions_run_only_in_its_namespace():
    policy = forbid_labels("bad", matchConditions=CONDITIONS) | {"kind": "NamespacedValidatingPolicy"}
    policy["metadata"]["namespace"] = "shop"
    (webhook,) = webhooks(policy)
    assert [each["expression"] for each in webhook["matchConditions"]] == [CONDITIONS[0]["expression"]]
    own_namespace = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["shop"]}
    assert own_namespace in webhook["namespaceSelector"]["matchExpressions"]


def test_long_names_that_start_alike_get_valid_webhooks_of_their_own():
    policies = [forbid_labels("bad", name="a." * 100 + end, matchConditions=CONDITIONS) for end in "xy"]
    names = {webhook["name"] for webhook in webhooks(*policies)}
    assert len(names) == 2
    assert all(len(label) <= 63 for name in names for label in name.split("."))


def test_a_policy_without_admission_needs_no_webhook():
    assert webhooks(forbid_labels("bad", evaluation={"admission": {"enabled": False}})) == []


def test_a_shadow_never_blocks():
    (webhook,) = webhooks(forbid_labels("bad"), plan=replace(PLAN, installation=Installation(shadow=True)))
    assert webhook["failurePolicy"] == "Ignore"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        pytest.param({}, {"fail/all": ["CREATE"]}, id="sent anyway"),
        pytest.param(
            {"operations": ["CREATE", "UPDATE"]}, {"fail/all": ["CREATE"], "own": ["UPDATE"]}, id="in part"
        ),
        pytest.param({"resources": ["namespaces"]}, {"fail": ["CREATE"], "own": ["CREATE"]}, id="apart"),
        pytest.param(
            {"resources": ["*"]}, {"fail": ["CREATE"], "own": ["CREATE"]}, id="a wildcard around it"
        ),
        pytest.param({"apiVersions": ["v2"]}, {"fail": ["CREATE"], "own": ["CREATE"]}, id="another version"),
    ],
)
def test_a_conditional_policy_joins_the_shared_call_where_that_is_made_anyway(change, expected):
    conditional = forbid_labels("worse", name="own", matchConditions=CONDITIONS)
    conditional["spec"]["matchConstraints"]["resourceRules"][0] |= change
    found = {
        each["clientConfig"]["service"]["path"].partition("/validate/")[2]: each["rules"][0]["operations"]
        for each in webhooks(forbid_labels("bad"), conditional)
    }
    assert {path.removeprefix("policy/validatingpolicy/"): value for path, value in found.items()} == expected
