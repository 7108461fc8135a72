"""With two replicas under load, no disturbance lets a violating Pod in."""

import base64
import contextlib
import http.client
import json
import signal
import ssl
import threading
import time
from collections import Counter

import pytest

from tests.support.api_client import wait_for
from tests.support.cluster_cases import conditions, enforced, forbid_labels, pod, refusal, wait_until_ready
from tests.support.gateway import review_of

pytestmark = pytest.mark.cluster

LONGEST_LOAD_SECONDS = 240


class Load:
    """Clients that keep creating Pods, every second one with the label `forbidden`, by dry run."""

    def __init__(self, api):
        self.forbidden = "bad"
        self.outcomes = []  # whether the Pod violated, and "admitted", "denied" or what else happened
        self._api, self._stopped = api, threading.Event()
        self._threads = [threading.Thread(target=self._send) for _ in range(3)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.flow()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def flow(self):
        """Wait until some more Pods have been admitted and denied."""
        start = len(self.outcomes)
        due = ((False, "admitted"), (True, "denied"))
        wait_for(lambda: all(self.outcomes[start:].count(each) >= 15 for each in due), "verdicts")

    def assert_no_violation(self, *, failures_allowed=False):
        self.flow()
        counts = Counter(self.outcomes)
        assert not counts[True, "admitted"]
        assert not counts[False, "denied"]
        assert failures_allowed or counts.keys() == {(False, "admitted"), (True, "denied")}

    def _send(self):
        deadline, violating = time.monotonic() + LONGEST_LOAD_SECONDS, False
        while not self._stopped.wait(0.01) and time.monotonic() < deadline:
            violating = not violating
            try:
                text = refusal(self._api, pod("load", **{self.forbidden if violating else "good": "1"}))
            except (OSError, http.client.HTTPException) as error:
                text = repr(error)
            self.outcomes.append((violating, "denied" if "a forbidden label" in text else text or "admitted"))


@pytest.fixture
def load(ostiary, api):
    with enforced(ostiary, forbid_labels("bad")), Load(api) as load:
        yield load


def update(api, load, label):
    """Forbid another label, and send it from the moment that the policy is called ready."""
    policy = forbid_labels("bad", load.forbidden, label)
    wait_for(lambda: api.apply(policy))
    wait_until_ready(api, policy)
    load.forbidden = label
    load.flow()


def test_policy_updates(api, load):
    for number in range(3):
        update(api, load, f"bad-{number}")
    load.assert_no_violation()


def test_a_rolling_restart(ostiary, api, load):
    for old in list(ostiary.pods):
        ostiary.start_gateway()
        assert ostiary.retire(old) == [0, 0]
    update(api, load, "worse")
    load.assert_no_violation()


def test_an_api_server_restart(plane, api, load):
    plane.restart_api_server()
    load.flow()
    update(api, load, "worse")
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
