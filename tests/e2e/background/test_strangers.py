"""Only a review that came from the API server makes the controller act."""

import contextlib
import http.client
import json
import ssl

import pytest

from tests.support.api_client import wait_for
from tests.support.gateway import review_of

pytestmark = pytest.mark.cluster

BY = {"by": "{{ request.userInfo.username }}"}


def post(gateway, path, review):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", gateway.port, context=context)) as link:
        link.request("POST", path, json.dumps(review), {"Content-Type": "application/json"})
        return json.loads(link.getresponse().read())["response"]


def registered_path(ostiary):
    return ostiary.webhooks()[0]["clientConfig"]["service"]["path"]


def test_a_hand_made_review_gets_a_verdict_and_causes_nothing(shop, ostiary):
    stored = shop.trigger("stored")
    shop.apply(shop.generating(BY))
    review = review_of(stored, user={"username": "forged"})
    for path in ("/validate", "/validate/fail", f"/proof-{'0' * 32}/validate/fail"):
        assert post(ostiary.gateway, path, review)["allowed"]
    shop.trigger("real")
    shop.wait_for("real-made", by="kubernetes-admin")
    shop.wait_until_idle()
    assert shop.get("stored-made") is None
    proof = registered_path(ostiary).split("/")[1].removeprefix("proof-")
    assert len(proof) == 32
    assert proof not in ostiary.gateway.log_file.read_text() + ostiary.gateway.get("/metrics")[1]


def test_a_released_replica_gets_the_paths_that_it_knows(shop, ostiary, api):
    shop.apply(shop.generating(BY))
    assert registered_path(ostiary).endswith("/observe/validate/fail")
    before = registered_path(ostiary)
    metadata = {
        "name": "ostiary-replica-released",
        "namespace": "ostiary",
        "labels": {"ostiary.io/replica-of": "ostiary"},
        "annotations": {"ostiary.io/format": "1"},
    }
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": {}}
    api.create(lease)
    try:
        wait_for(lambda: registered_path(ostiary) == "/validate/fail", "the released path")
        shop.trigger("during")
        shop.wait_for("during-made")
    finally:
        api.delete(lease["apiVersion"], "Lease", metadata["name"], "ostiary")
    wait_for(lambda: registered_path(ostiary) not in (before, "/validate/fail"), "a new proof")
    shop.trigger("after")
    shop.wait_for("after-made")
