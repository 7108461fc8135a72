import json

import pytest

from ostiary.documents.files import read_documents
from tests.support.api_client import wait_for
from tests.support.background import NEW_NAMESPACE, metric

pytestmark = pytest.mark.cluster

FURNITURE = (
    ("networking.k8s.io/v1", "NetworkPolicy", "same-namespace-only"),
    ("v1", "ResourceQuota", "default"),
    ("v1", "LimitRange", "default"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding", "team-can-edit"),
)


def create_team_namespace(api, name):
    api.create(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": "pay"}}}
    )


def missing(api, names):
    return [
        (kind, name)
        for api_version, kind, _ in FURNITURE
        for name in set(names) - {each["metadata"]["namespace"] for each in api.list(api_version, kind)}
    ]


def test_a_new_namespace_is_furnished_and_what_is_deleted_comes_back(shop, api):
    shop.apply(read_documents([NEW_NAMESPACE])[0].body)
    create_team_namespace(api, "payments")
    for place in FURNITURE:
        first = wait_for(lambda place=place: api.get(*place, "payments"), place[1])
        api.delete(*place, "payments")
        second = wait_for(lambda place=place: api.get(*place, "payments"), f"{place[1]} to come back")
        assert first["metadata"]["uid"] != second["metadata"]["uid"]
    assert second["subjects"][0]["name"] == "team:pay"
    assert len(missing(api, [shop.name])) == len(FURNITURE)


def test_a_new_leader_does_what_was_missed_and_repeats_nothing(shop, ostiary, api):
    shop.trigger("before")
    policy = shop.generating({"password": "{{ random('[a-z]{20}') }}"}, synchronize=True)
    once = shop.generating({}, name="{{ request.object.metadata.name }}-once")["spec"]["rules"][0]
    by = {"by": "{{ request.userInfo.username }}"}
    handed = shop.generating(by, name="{{ request.object.metadata.name }}-by")["spec"]["rules"][0]
    policy["spec"]["rules"] += [once | {"name": "once"}, handed | {"name": "handed"}]
    shop.apply(policy)
    for name in ("steady", "repaired", "leaving"):
        last = int(shop.trigger(name)["metadata"]["resourceVersion"])
        shop.wait_for(f"{name}-made")
    password = shop.get("steady-made")["data"]
    shop.wait_for("steady-once")
    shop.delete("steady-once")

    def recorded():
        lease = api.get("coordination.k8s.io/v1", "Lease", "ostiary-progress", "ostiary")
        if lease is None:
            return False
        marks = json.loads(lease["metadata"]["annotations"]["ostiary.io/progress"])["resources"]
        return marks.get("configmaps.", [0, 0])[1] >= last

    wait_for(recorded, "progress to be recorded")
    assert ostiary.retire(ostiary.controller) == [0]
    shop.delete("repaired-made")
    shop.delete("leaving")
    shop.trigger("meanwhile")
    ostiary.controller = ostiary.start_controller()

    for name in ("meanwhile-made", "meanwhile-once", "meanwhile-by", "repaired-made"):
        shop.wait_for(name)
    shop.wait_until_gone("leaving-made")
    shop.wait_until_idle()
    assert shop.get("steady-made")["data"] == password
    assert [shop.get(name) for name in ("steady-once", "before-made", "before-once")] == [None] * 3


def test_the_standby_leaves_none_missing_when_the_leader_is_killed(shop, ostiary, api):
    shop.apply(read_documents([NEW_NAMESPACE])[0].body)
    leader, standby = ostiary.controller, ostiary.start_controller()
    assert [metric(pod, "ostiary_controller_leading") for pod in (leader, standby)] == [1, 0]
    names = [f"team-{number}" for number in range(200)]
    for name in names:
        create_team_namespace(api, name)
        if name == names[100]:
            leader.kill()
            ostiary.controller = standby
    wait_for(lambda: not missing(api, names), "every namespace to be furnished", timeout=300, interval=1)
    assert metric(standby, "ostiary_controller_leading") == 1
    # Deleting 800 objects is no part of this test.
    orphan = {"spec": {"evaluation": {"synchronize": {"enabled": False}}}}
    api.patch("policies.kyverno.io/v1", "GeneratingPolicy", "new-namespace", None, orphan)
