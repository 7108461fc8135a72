import pytest

from tests.support.api_client import ApiError, wait_for
from tests.support.background import is_ready, metric

pytestmark = pytest.mark.cluster


def test_edits_are_undone_and_extra_keys_removed(shop, api):
    shop.apply(shop.generating({"a": "1"}, synchronize=True))
    shop.trigger("one")
    shop.wait_for("one-made", a="1")
    api.patch("v1", "ConfigMap", "one-made", shop.name, {"data": {"a": "2", "extra": "x"}})
    assert shop.wait_for("one-made", a="1")["data"] == {"a": "1"}


def test_only_what_it_generated_is_deleted(shop, api):
    api.create(shop.config_map("taken-made", {"a": "mine"}))
    shop.apply(shop.generating({"a": "1"}, synchronize=True))
    shop.trigger("taken")
    shop.trigger("one")
    shop.wait_for("taken-made", a="1")
    made = shop.wait_for("one-made")["metadata"]
    api.create(shop.config_map("copy", labels=made["labels"], annotations=made["annotations"]))
    api.create(shop.config_map("lookalike", labels=made["labels"]))
    shop.delete("taken")
    shop.delete("one")
    shop.wait_until_gone("one-made")
    shop.wait_until_idle()
    assert all(shop.get(name) for name in ("taken-made", "copy", "lookalike"))


def test_what_kyverno_generated_is_adopted(shop, api):
    uid = shop.trigger("old")["metadata"]["uid"]
    origin = {"policy-name": shop.name, "policy-namespace": "", "rule-name": "r", "trigger-uid": uid}
    labels = {f"generate.kyverno.io/{key}": text for key, text in origin.items()}
    made = api.create(shop.config_map("old-made", {"a": "stale"}, labels=labels))
    shop.apply(shop.generating({"a": "1"}, synchronize=True))
    assert shop.wait_for("old-made", a="1")["metadata"]["uid"] == made["metadata"]["uid"]
    shop.delete("old")
    shop.wait_until_gone("old-made")


def test_a_clone_follows_its_source_through_absence(shop, api):
    clone = {"namespace": shop.name, "name": "source"}
    generate = {"apiVersion": "v1", "kind": "ConfigMap", "name": "clone", "namespace": shop.name}
    shop.apply(shop.policy({"generate": generate | {"clone": clone, "synchronize": True}}))
    shop.trigger("one")
    for value in ("late", "back"):
        api.create(shop.config_map("source", {"a": value}))
        shop.wait_for("clone", a=value)
        shop.delete("source")
        shop.wait_until_gone("clone")


def test_a_kind_that_may_not_be_watched_is_still_kept_in_step(shop, api):
    shop.grant("secrets", "get", "list", "create", "update", "delete")
    policy = shop.generating({"a": "MQ=="}, synchronize=True)
    policy["spec"]["rules"][0]["generate"]["kind"] = "Secret"
    wait_for(lambda: shop.apply(policy), "the role to count")
    shop.trigger("one")
    for _ in range(2):
        wait_for(lambda: api.delete("v1", "Secret", "one-made", shop.name), "the Secret")


def test_a_namespaced_policy_writes_nowhere_else(shop, ostiary, api):
    failures = 'ostiary_controller_outcomes_total{activity="mutate",result="error"}'
    before = metric(ostiary.controller, failures) or 0
    api.create(shop.config_map("victim", namespace="default"))
    target = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "victim",
        "namespace": "{{ request.object.data.to }}",
    }
    mutate = {"targets": [target], "patchStrategicMerge": {"data": {"a": "1"}}}
    shop.apply(shop.policy({"mutate": mutate}, kind="Policy"))
    shop.trigger("one", {"to": "default"})
    wait_for(lambda: (metric(ostiary.controller, failures) or 0) > before, "the refusal")
    assert "data" not in api.get("v1", "ConfigMap", "victim", "default")


def test_missing_rights_refuse_a_policy_and_lost_ones_show_in_its_status(shop, api):
    generate = {"apiVersion": "v1", "kind": "ServiceAccount", "name": "robot", "namespace": shop.name}
    policy = shop.policy({"generate": generate})
    with pytest.raises(ApiError, match="to be allowed to create serviceaccounts in namespace"):
        shop.apply(policy)
    role = shop.grant("serviceaccounts", "create")
    stored = wait_for(lambda: shop.apply(policy), "the role to count")
    api.delete(role["apiVersion"], "ClusterRole", shop.name)
    wait_for(lambda: not is_ready(shop.reread(stored)), "the status to change", timeout=120, interval=0.5)
    assert "create serviceaccounts" in shop.reread(stored)["status"]["conditions"][0]["message"]
