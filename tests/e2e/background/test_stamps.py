"""Labels and annotations that anyone can write neither get an object deleted nor switch a rule off."""

import json
import time

import pytest

from ostiary.documents.files import read_documents
from tests.support.api_client import wait_for
from tests.support.background import NEW_NAMESPACE

pytestmark = pytest.mark.cluster

STAMP = "ostiary.io/generated"


def origin_labels(policy, rule="r"):
    return {"generate.kyverno.io/policy-name": policy, "generate.kyverno.io/rule-name": rule}


def released_stamp(shop, name, trigger):
    own, its_trigger = (["", "ConfigMap", shop.name, each] for each in (name, trigger))
    return {STAMP: json.dumps({"format": 1, "object": own, "trigger": its_trigger})}


def stamp_on(body):
    return json.loads(body["metadata"]["annotations"][STAMP])


def mark(shop, api, name, labels, annotations):
    api.patch(
        "v1", "ConfigMap", name, shop.name, {"metadata": {"labels": labels, "annotations": annotations}}
    )


def test_a_forged_stamp_gets_nothing_deleted(shop, api):
    api.create(shop.config_map("taken-made"))
    policy = shop.apply(shop.generating({"a": "1"}, synchronize=True))
    for name in ("one", "past", "taken", "last"):
        shop.trigger(name)
        shop.wait_for(f"{name}-made", a="1")
    shop.wait_until_idle()
    made, past = shop.get("one-made"), shop.get("past-made")
    shop.delete("past")
    shop.wait_until_gone("past-made")
    renamed = stamp_on(made) | {"object": ["", "ConfigMap", shop.name, "renamed"]}
    forgeries = {
        "renamed": {STAMP: json.dumps(renamed)},
        "released": released_stamp(shop, "released", "one"),
        "past-made": past["metadata"]["annotations"],
    }
    for name, annotations in forgeries.items():
        api.create(shop.config_map(name))
        mark(shop, api, name, made["metadata"]["labels"], annotations)
    # It was there before the rule wrote to it, whatever its editor says now.
    mark(shop, api, "taken-made", {}, released_stamp(shop, "taken-made", "taken"))
    api.patch("v1", "ConfigMap", "one-made", shop.name, {"data": {"a": "2"}})
    shop.wait_for("one-made", a="1")
    shop.wait_until_idle()
    shop.delete("one")
    shop.wait_until_gone("one-made")
    api.request("DELETE", api.path_of(policy))
    shop.wait_until_gone("last-made")
    shop.wait_until_idle()
    assert [name for name in (*forgeries, "taken-made") if not shop.get(name)] == []


@pytest.mark.parametrize(
    "data",
    [
        pytest.param({"a": "1"}, id="plain"),
        pytest.param({"a": "{{ request.userInfo.username || '' }}"}, id="the rule reads the user"),
    ],
)
def test_a_released_stamp_is_renewed_where_the_rule_plans_that_object(shop, api, data):
    shop.trigger("old")
    for name, trigger in (("old-made", "old"), ("unplanned", "old"), ("gone-made", "gone")):
        stamp = released_stamp(shop, name, trigger)
        api.create(shop.config_map(name, {"a": "1"}, labels=origin_labels(shop.name), annotations=stamp))
    shop.apply(shop.generating(data, synchronize=True))
    wait_for(lambda: "signature" in stamp_on(shop.get("old-made")), "a new stamp", timeout=20)
    assert shop.get("old-made")["data"] == {"a": "1"}
    shop.delete("old")
    shop.wait_until_gone("old-made")
    shop.wait_until_idle()
    assert shop.get("unplanned")
    assert shop.get("gone-made")


def test_a_namespace_with_a_rules_own_labels_is_furnished_all_the_same(shop, api):
    shop.apply(read_documents([NEW_NAMESPACE])[0].body)
    name = f"{shop.name}-sly"
    labels = origin_labels("new-namespace", "") | {"team": "pay"}
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    place = "networking.k8s.io/v1", "NetworkPolicy", "same-namespace-only", name
    wait_for(lambda: api.get(*place), "the NetworkPolicy", timeout=20)


def test_only_what_a_rule_did_generate_is_no_trigger_for_it(shop, api):
    labels = origin_labels(shop.name) | {"trigger": shop.name}
    shop.trigger("old")
    for name in ("old-made", "sly"):
        api.create(shop.config_map(name, labels=labels, annotations=released_stamp(shop, name, "old")))
    policy = shop.generating({}, generateExisting=True)
    rule = policy["spec"]["rules"][0]
    rule["generate"]["data"]["metadata"] = {"labels": {"trigger": shop.name}}
    rule["skipBackgroundRequests"] = False
    shop.apply(policy)
    wait_for(lambda: shop.get("sly-made"), "the rule to run", timeout=20)
    shop.trigger("new")
    shop.wait_for("new-made")
    shop.wait_until_idle()
    assert [name for name in ("old", "sly", "new") if shop.get(f"{name}-made-made")] == []


def test_a_cluster_wide_policys_label_does_not_keep_a_tenants_rule_away(shop, api):
    api.create(shop.config_map("one-made", labels=origin_labels("cluster-wide")))
    policy = shop.generating({"a": "1"}, kind="Policy", synchronize=True)
    shop.apply(policy)
    shop.trigger("one")
    wait_for(lambda: shop.get("one-made").get("data") == {"a": "1"}, "the rule to run", timeout=20)


def test_a_new_leader_trusts_only_stamps_under_its_key(shop, ostiary, api):
    """The key outlasts a leader. A restored object has another UID, and counts once it is planned again."""
    shop.apply(shop.generating({"a": "1"}, synchronize=True))
    for name in ("leaving", "restored", "stray"):
        shop.trigger(name)
        shop.wait_for(f"{name}-made")
    shop.wait_until_idle()
    assert ostiary.retire(ostiary.controller) == [0]
    for name in ("restored-made", "stray-made"):
        marks = {key: shop.get(name)["metadata"][key] for key in ("labels", "annotations")}
        shop.delete(name)
        api.create(shop.config_map(name, {"a": "stale"}, **marks))
    shop.delete("leaving")
    shop.delete("stray")
    api.create(shop.config_map("sly", labels=origin_labels("another") | {"trigger": shop.name}))
    ostiary.controller = ostiary.start_controller()
    shop.wait_until_gone("leaving-made")
    shop.wait_for("restored-made", a="1")
    shop.delete("restored")
    shop.wait_until_gone("restored-made")
    shop.wait_until_idle()
    assert [bool(shop.get(name)) for name in ("stray-made", "sly-made")] == [True, True]


def test_our_field_managers_name_hides_no_update_made_while_no_controller_leads(shop, ostiary, api):
    shop.apply(shop.generating({}))
    api.create(shop.config_map("sly"))
    shop.trigger("first")
    shop.wait_for("first-made")
    assert ostiary.retire(ostiary.controller) == [0]
    lease = api.get("coordination.k8s.io/v1", "Lease", "ostiary-progress", "ostiary")
    wrote = json.loads(lease["metadata"]["annotations"]["ostiary.io/progress"]).get("wrote", 0)
    wait_for(lambda: time.time() > wrote + 4.1, "the last leader's writes to be over")
    labelled = {"metadata": {"labels": {"trigger": shop.name}}}
    api.patch("v1", "ConfigMap", "sly", shop.name, labelled, fieldManager="ostiary")
    ostiary.controller = ostiary.start_controller()
    shop.wait_for("sly-made")


def test_an_update_that_managed_fields_do_not_show_is_caught_up_with(shop, ostiary, api):
    """The API server keeps none for an object that was created empty, or whose editor has cleared them."""
    api.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "bare", "namespace": shop.name}}
    )
    api.create(shop.config_map("cleared", {"a": "1"}))
    api.create(shop.config_map("earlier", labels={"trigger": shop.name}))
    api.patch("v1", "ConfigMap", "earlier", shop.name, {"metadata": {"managedFields": [{}]}})
    time.sleep(1)  # Timestamps are whole seconds, and these objects must be older than the rule.
    shop.apply(shop.generating({}))
    version = int(shop.trigger("first")["metadata"]["resourceVersion"])
    shop.wait_for("first-made")

    def handled():
        lease = api.get("coordination.k8s.io/v1", "Lease", "ostiary-progress", "ostiary")
        resources = json.loads(lease["metadata"]["annotations"]["ostiary.io/progress"])["resources"]
        return resources.get("configmaps.", (0, 0))[1] >= version

    wait_for(handled, "the progress to be recorded")
    assert ostiary.retire(ostiary.controller) == [0]
    labels = {"labels": {"trigger": shop.name}}
    api.patch("v1", "ConfigMap", "bare", shop.name, {"metadata": labels})
    api.patch("v1", "ConfigMap", "cleared", shop.name, {"metadata": labels | {"managedFields": [{}]}})
    ostiary.controller = ostiary.start_controller()
    wait_for(lambda: shop.get("bare-made") and shop.get("cleared-made"), "the rule to run", timeout=10)
    shop.wait_until_idle()
    assert not shop.get("earlier-made")


def test_after_the_key_is_lost_only_what_is_planned_again_is_deleted(shop, ostiary, api):
    shop.apply(shop.generating({}, synchronize=True))
    for name in ("planned", "doubtful"):
        shop.trigger(name)
        shop.wait_for(f"{name}-made")
    assert ostiary.retire(ostiary.controller) == [0]
    before = stamp_on(shop.get("planned-made"))
    api.patch("v1", "Secret", "ostiary-handover", "ostiary", {"data": {"stamp.key": None}})
    shop.delete("doubtful")
    ostiary.controller = ostiary.start_controller()
    wait_for(lambda: stamp_on(shop.get("planned-made")) != before, "a new stamp")
    shop.delete("planned")
    shop.wait_until_gone("planned-made")
    shop.wait_until_idle()
    assert shop.get("doubtful-made")
