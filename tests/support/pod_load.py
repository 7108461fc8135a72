"""A stream of valid and violating writes to an API server, and what became of each."""

import contextlib
import http.client
import threading
import time
from collections import Counter

from tests.support.api_client import wait_for
from tests.support.cluster_cases import forbid_labels, pod, refusal, wait_until_ready

LONGEST_LOAD_SECONDS = 400


class PodLoad:
    """Clients that keep creating Pods, every second one with the label `forbidden`, by dry run."""

    def __init__(self, api, pause_seconds=0.01):
        self.forbidden = "bad"
        self.outcomes = []  # whether the Pod violated, and "admitted", "denied" or what else happened
        self._api, self._stopped = api, threading.Event()
        self._pause_seconds = pause_seconds
        self._turns = [threading.Lock() for _ in range(3)]
        self._threads = [threading.Thread(target=self._send, args=[turn]) for turn in self._turns]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.flow()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    @contextlib.contextmanager
    def paused(self):
        with contextlib.ExitStack() as held:
            for turn in self._turns:
                held.enter_context(turn)
            yield
            # The API server must have seen a connection end before it takes that one for a call.
            time.sleep(0.1)

    def flow(self):
        """Wait until some more Pods have been admitted and denied."""
        start = len(self.outcomes)
        due = ((False, "admitted"), (True, "denied"))
        wait_for(lambda: all(self.outcomes[start:].count(each) >= 15 for each in due), "verdicts")

    def forbid(self, label):
        """Forbid another label, and send it from the moment that the policy is called ready."""
        policy = forbid_labels("bad", self.forbidden, label)
        wait_for(lambda: self._api.apply(policy))
        wait_until_ready(self._api, policy)
        self.forbidden = label
        self.flow()

    def assert_no_violation(self, *, failures_allowed=False):
        self.flow()
        counts = Counter(self.outcomes)
        assert not counts[True, "admitted"]
        assert not counts[False, "denied"]
        assert failures_allowed or counts.keys() == {(False, "admitted"), (True, "denied")}

    def _send(self, turn):
        deadline, violating = time.monotonic() + LONGEST_LOAD_SECONDS, False
        while not self._stopped.wait(self._pause_seconds) and time.monotonic() < deadline:
            violating = not violating
            try:
                with turn:
                    text = refusal(self._api, pod("load", **{self.forbidden if violating else "good": "1"}))
            except (OSError, http.client.HTTPException) as error:
                text = repr(error)
            self.outcomes.append((violating, "denied" if "a forbidden label" in text else text or "admitted"))
