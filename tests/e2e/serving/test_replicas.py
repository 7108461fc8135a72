"""With two replicas under load, no disturbance lets a violating Pod in."""

import base64
import contextlib
import http.client
import json
import signal
import ssl

import pytest

from tests.support.api_client import wait_for
from tests.support.cluster_cases import conditions, enforced, forbid_labels, pod, refusal, wait_until_ready
from tests.support.gateway import review_of
from tests.support.pod_load import PodLoad

pytestmark = pytest.mark.cluster


@pytest.fixture
def load(ostiary, api):
    with enforced(ostiary, forbid_labels("bad")), PodLoad(api) as load:
        yield load


def test_policy_updates(load):
    for number in range(3):
        load.forbid(f"bad-{number}")
    load.assert_no_violation()


def test_a_rolling_restart(ostiary, load):
    for old in list(ostiary.pods):
        ostiary.start_gateway()
        assert ostiary.retire(old) == [0, 0]
    load.forbid("worse")
    load.assert_no_violation()


def test_an_api_server_restart(plane, load):
    plane.restart_api_server()
    load.flow()
    load.forbid("worse")
    load.assert_no_violation(failures_allowed=True)


@pytest.mark.parametrize("cause", ["age", "a deleted Secret"])
def test_a_certificate_renewal_fails_no_request(ostiary, api, client_ca, load, cause):
    address = ("v1", "Secret", "ostiary-tls", "ostiary")
    wait_for(lambda: "next-ca.crt" not in api.get(*address)["data"])
    before = api.get(*address)
    if cause == "age":
        (term,) = json.loads(before["metadata"]["annotations"]["ostiary.io/certificates"])
        aged = {"ostiary.io/certificates": json.dumps([term | {"starts": term["starts"] - 3600}])}
        api.patch(*address, {"metadata": {"annotations": aged}})
    else:
        api.delete(*address)
    wait_for(lambda: (api.get(*address) or before)["data"]["ca.crt"] != before["data"]["ca.crt"], "a new CA")
    renewed = api.get(*address)["data"]
    wait_for(
        lambda: ostiary.webhooks()[0]["clientConfig"]["caBundle"] == renewed["ca.crt"], "the old CA to go"
    )
    load.assert_no_violation()
    chain = base64.b64decode(renewed["tls.crt"]).decode()
    assert {served_certificate(each, client_ca) for each in ostiary.pods} == {ssl.PEM_cert_to_DER_cert(chain)}


def connect(replica, client_ca):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(client_ca / "tls.crt", client_ca / "tls.key")
    return contextlib.closing(
        http.client.HTTPSConnection("127.0.0.1", replica.port, context=context, timeout=60)
    )


def served_certificate(replica, client_ca):
    with connect(replica, client_ca) as connection:
        connection.connect()
        return connection.sock.getpeercert(binary_form=True)


def test_a_replica_answers_nothing_before_its_first_sync(ostiary, api, client_ca):
    address = ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "ostiary:gateway", None)
    subjects = api.get(*address)["subjects"]
    api.patch(*address, {"subjects": []})
    try:
        blind = ostiary.start_gateway(wait=False)
        wait_for(lambda: "is forbidden" in blind.log_file.read_text())
        assert blind.get("/readyz")[0] == 503
        with connect(blind, client_ca) as connection:
            connection.request(
                "POST", "/validate", json.dumps(review_of(pod())), {"Content-Type": "application/json"}
            )
            assert connection.getresponse().status == 503
    finally:
        api.patch(*address, {"subjects": subjects})
    ostiary.retire(blind.wait_until_ready())


def test_ready_waits_for_a_replica_that_lags(ostiary, api):
    policy = forbid_labels("bad")
    with enforced(ostiary, policy):
        slow = ostiary.start_gateway(wait=False).wait_until_ready()
        slow.processes[0].send_signal(signal.SIGSTOP)
        try:
            api.apply(forbid_labels("worse"))
            waiting = wait_for(lambda: conditions(api, policy))[0]
        finally:
            slow.processes[0].send_signal(signal.SIGCONT)
        assert waiting["status"] == "False"
        assert slow.name in waiting["message"]
        wait_until_ready(api, policy)
        ostiary.retire(slow)


def test_a_killed_leader_is_replaced_and_stops_counting(ostiary, api):
    holder = api.get("coordination.k8s.io/v1", "Lease", "ostiary-serve", "ostiary")["spec"]["holderIdentity"]
    (leader,) = (each for each in ostiary.pods if holder.startswith(f"{each.name}-"))
    leader.kill()
    ostiary.retire(leader)
    wait_for(lambda: api.apply(forbid_labels("bad")))
    with enforced(ostiary, forbid_labels("bad")):
        assert "a forbidden label" in refusal(api, pod(bad="1"))
