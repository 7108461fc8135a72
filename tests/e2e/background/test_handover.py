import grpc
import pytest
from msgspec.structs import replace

from ostiary.controllers.handover.rendezvous import find_leader
from ostiary.kube.client import Client
from ostiary_proto.handover_link import connect
from ostiary_proto.handover_pb2 import Reviews
from ostiary_proto.handover_pb2_grpc import HandoverStub
from tests.support.api_client import ApiError, wait_for
from tests.support.background import metric
from tests.support.certificates import Authority

pytestmark = pytest.mark.cluster

BY = {"by": "{{ request.userInfo.username }}"}


def test_a_rule_sees_the_user_and_a_repair_keeps_it(shop):
    shop.apply(shop.generating(BY, synchronize=True))
    shop.trigger("one")
    shop.wait_for("one-made", by="kubernetes-admin")
    shop.delete("one-made")
    shop.wait_for("one-made", by="kubernetes-admin")
    shop.delete("one")
    shop.wait_until_gone("one-made")


def test_a_rule_sees_the_old_object(shop, api):
    shop.apply(shop.generating({"was": "{{ request.oldObject.data.a }}"}, ["UPDATE"]))
    shop.trigger("one", {"a": "1"})
    api.patch("v1", "ConfigMap", "one", shop.name, {"data": {"a": "2"}})
    shop.wait_for("one-made", was="1")


def test_nothing_comes_of_a_dry_run_or_of_a_request_that_fails_after_admission(shop, ostiary, api):
    retried = 'ostiary_controller_work_total{outcome="retried",queue="requests"}'
    api.create(shop.config_map("exists"))
    kept = shop.trigger("kept")
    shop.apply(shop.generating(BY, ["CREATE", "DELETE"]))
    before = metric(ostiary.controller, retried) or 0
    shop.trigger("dry", dryRun="All")
    with pytest.raises(ApiError, match="already exists"):
        shop.trigger("exists")
    api.request("DELETE", api.path_of(kept), {"dryRun": ["All"]})
    shop.trigger("real")
    shop.wait_for("real-made")
    wait_for(lambda: (metric(ostiary.controller, retried) or 0) > before + 3, "the failed request to be held")
    shop.wait_until_idle()
    assert [shop.get(f"{name}-made") for name in ("dry", "exists", "kept")] == [None] * 3


async def test_only_the_holder_of_the_gateways_key_is_heard(ostiary, tmp_path):
    async with Client(str(ostiary.plane.kubeconfig)) as client:
        address, keys = await find_leader(client, ostiary.namespace, ostiary.name)
    Authority().write(tmp_path, "ostiary-gateway")
    forged = replace(
        keys, certificate=(tmp_path / "tls.crt").read_bytes(), key=(tmp_path / "tls.key").read_bytes()
    )
    async with connect(address, keys) as channel:
        await HandoverStub(channel).Deliver(Reviews(), timeout=60)
    for channel in (connect(address, forged), connect(address, replace(keys, certificate=None, key=None))):
        async with channel:
            with pytest.raises(grpc.aio.AioRpcError) as refusal:
                await HandoverStub(channel).Deliver(Reviews(), timeout=60)
        assert refusal.value.code() is grpc.StatusCode.UNAVAILABLE
