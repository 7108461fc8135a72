"""Stands in for the kubelet under a release that `ostiary adopt` installs, upgrades and removes by itself."""

import contextlib
import threading

from tests.support.api_client import ApiError
from tests.support.installation import Installation


@contextlib.contextmanager
def repeating(step, seconds=0.2):
    """Run `step` again and again in a thread. Anything but an API error fails the test."""
    stopping, failures = threading.Event(), []

    def loop():
        while not (stopping.wait(seconds) or failures):
            try:
                step()
            except ApiError:
                continue
            except Exception as error:
                failures.append(error)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
        if failures:
            raise failures[0]


def mark_ready(api, pods):
    for pod in (each for each in pods if each["status"]["phase"] != "Running"):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        where = pod["metadata"]["name"], pod["metadata"]["namespace"]
        api.patch("v1", "Pod", *where, {"status": status}, subresource="status")


class FollowedRelease(Installation):
    """Each Deployment has one local replica, which is replaced when its arguments change."""

    def __init__(self, plane):
        super().__init__(plane, namespace="ostiary", values={}, balanced=True)
        self._running, self._is_down, self._turn = {}, False, threading.Lock()

    def __enter__(self):
        self._follower = repeating(self._follow)
        self._follower.__enter__()
        return self

    def __exit__(self, *details):
        with self._cleanup:
            self._follower.__exit__(*details)

    def helm(self, *words):
        """The command under test runs Helm."""

    def crash(self):
        with self._turn:
            self._is_down = True
            for pod in self.pods:
                pod.kill()

    def _follow(self):
        with self._turn:
            for name in () if self._is_down else (self.name, f"{self.name}-controller"):
                self._roll_out(name)

    def _roll_out(self, name):
        api = self.plane.api
        deployment = api.get("apps/v1", "Deployment", name, self.namespace)
        arguments = deployment and deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        before, old = self._running.get(name, (None, None))
        if arguments != before:
            if name == self.name and before is None:
                self.install()
            start = self.start_gateway if name == self.name else self.start_controller
            self._running[name] = arguments, arguments and start()
            if old:
                self.retire(old)
        pods = api.list("v1", "Pod", self.namespace)
        mark_ready(api, [each for each in pods if each["spec"]["containers"][0]["args"] == arguments])
