from msgspec.structs import replace

from ostiary.controllers.serving.coverage import Coverage
from ostiary.controllers.serving.installation import Installation
from ostiary.controllers.serving.webhooks import Plan, resource_webhooks
from ostiary.controllers.settings import Settings
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit
from ostiary.ir.summary import summarize
from ostiary.model.document import Document
from tests.support.cluster_cases import forbid_labels

PLAN = Plan(Installation(), Settings(), Coverage([]), lambda webhook, _closed, own: f"/{webhook}/{own}")
CONDITIONS = [{"name": "named", "expression": "object.metadata.name == 'a'"}]


def webhooks(*policies, plan=PLAN):
    return resource_webhooks(
        plan, "validate", [summarize(compile_unit(Unit(Document(each)))) for each in policies]
    )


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
