"""While policies and exceptions change under load, no violation is admitted once its policy is Ready."""

import contextlib
import random
import threading
import time

import pytest

from tests.support.api_client import wait_for
from tests.support.cluster_cases import CEL_API, enforced, forbid_labels, pod, refusal, wait_until_ready

pytestmark = pytest.mark.cluster

LONGEST_LOAD_SECONDS = 180


def classic_forbidding(*labels):
    pattern = {"metadata": {"=(labels)": {f"X({label})": "null" for label in labels}}}
    rule = {
        "name": "labels",
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "validate": {"failureAction": "Enforce", "message": "a forbidden label", "pattern": pattern},
    }
    identity = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "classic"}}
    return identity | {"spec": {"rules": [rule]}}


def exception_for(name):
    spec = {
        "policyRefs": [{"kind": "ValidatingPolicy", "name": "forbid"}],
        "matchConditions": [{"name": "named", "expression": f"object.metadata.name == '{name}'"}],
    }
    metadata = {"name": "sparing", "namespace": "ostiary"}
    return {"apiVersion": CEL_API, "kind": "PolicyException", "metadata": metadata, "spec": spec}


class Writers:
    """Clients that create Pods by dry run: compliant ones, and ones with a label that a Ready policy forbids."""

    def __init__(self, api):
        self.forbidden = []
        self.answers = []  # the label, and why the Pod was refused
        self._api = api

    @contextlib.contextmanager
    def running(self):
        stopped = threading.Event()
        threads = [threading.Thread(target=self._send, args=(stopped, seed)) for seed in range(3)]
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            stopped.set()
            for thread in threads:
                thread.join()

    def once_ready(self, policy, label):
        wait_until_ready(self._api, policy)
        self.answers.append((label, refusal(self._api, pod("load", **{label: "1"}))))
        self.forbidden.append(label)
        wait_for(lambda: sum(each == label for each, _ in list(self.answers)) >= 10, f"Pods with {label}")

    def _send(self, stopped, seed):
        rng, deadline = random.Random(seed), time.monotonic() + LONGEST_LOAD_SECONDS
        while not stopped.wait(0.02) and time.monotonic() < deadline:
            label = rng.choice(["good", rng.choice(self.forbidden), self.forbidden[-1]])
            self.answers.append((label, refusal(self._api, pod("load", **{label: "1"}))))


def test_no_violation_is_admitted_once_its_policy_is_ready(ostiary, api):
    writers = Writers(api)
    writers.forbidden.append("cel")
    with enforced(ostiary, forbid_labels("cel"), classic_forbidding("classic")), writers.running():
        for make, stem in ((forbid_labels, "cel"), (classic_forbidding, "classic")):
            label = f"{stem}-too"
            policy = make(stem, label)
            api.apply(exception_for(label))
            api.apply(policy)
            writers.once_ready(policy, label)
        audited = forbid_labels("late", name="late", validationActions=["Audit"])
        api.apply(audited)
        wait_until_ready(api, audited)
        api.apply(forbid_labels("late", name="late"))
        writers.once_ready(audited, "late")

        api.apply(exception_for("spared"))
        wait_for(lambda: not refusal(api, pod("spared", cel="1")), "the exception")
        api.delete(CEL_API, "PolicyException", "sparing", "ostiary")
        wait_for(lambda: refusal(api, pod("spared", cel="1")), "the exception to end")
        answers = list(writers.answers)
        assert any(webhook.get("matchConditions") for webhook in ostiary.webhooks()), "nothing is screened"
        api.delete(CEL_API, "ValidatingPolicy", "late")
    assert {text for label, text in answers if label == "good"} == {""}
    assert [each for each in answers if each[0] != "good" and "a forbidden label" not in each[1]] == []


def test_a_write_that_needs_an_exception_goes_to_the_gateway(ostiary, api):
    with enforced(ostiary, forbid_labels("bad")):
        api.apply(exception_for("spared"))
        try:
            wait_for(lambda: not refusal(api, pod("spared", bad="1")), "the exception")
            with ostiary.reaching_only():
                assert "failed calling webhook" in refusal(api, pod("spared", bad="1"))
                assert refusal(api, pod("spared")) == ""
        finally:
            api.delete(CEL_API, "PolicyException", "sparing", "ostiary")
