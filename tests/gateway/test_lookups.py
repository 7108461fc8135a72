import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.gateway import serving, wait_for
from tests.support.gateway_cases import Outside, forbid, message, pod, policy, write


@pytest.fixture(scope="module")
def outside():
    with Outside() as service:
        yield service


@pytest.fixture(scope="module")
def gateway(outside, tmp_path_factory):
    def asks(label, expression, **spec):
        url = f"'{outside.url}/'"
        return policy(
            label, f"!('{label}' in object.metadata.labels) || {expression.replace('URL', url)}", **spec
        )

    file = write(
        tmp_path_factory.mktemp("policies") / "policies.json",
        forbid("bad"),
        asks("gets", "http.Get(URL + object.metadata.name).path == '/' + object.metadata.name"),
        asks("lax", "http.Get(URL + object.metadata.name).path == ''", failurePolicy="Ignore"),
        asks(
            "posts",
            "http.Post(URL + 'once', {}).path == '/once' && http.Get(URL + 'held-2').path == '/held-2'",
        ),
        asks("loops", "object.spec.work.all(n, http.Get(URL + 'loop/' + string(n)).path != '')"),
    )
    with serving(file, "--workers=1", "--allow-http", outside.url) as running:
        yield running


@pytest.fixture(autouse=True)
def _hold(outside):
    outside.release.clear()
    yield
    outside.release.set()


def test_a_slow_lookup_delays_no_other_review_on_its_worker(gateway, outside):
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(gateway.admit, "/validate?timeout=30s", pod("gets", name="held-1"))
        wait_for(lambda: outside.calls["GET", "/held-1"])
        assert gateway.validate(pod("gets", name="quick"))["allowed"] is True
        assert gateway.validate(pod("bad"))["allowed"] is False
        assert not slow.done()
        outside.release.set()
        assert slow.result()["allowed"] is True


def test_a_post_is_sent_once_through_replays_and_a_lost_worker(gateway, outside):
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(gateway.admit, "/validate?timeout=30s", pod("posts"))
        wait_for(lambda: outside.calls["GET", "/held-2"])
        os.kill(gateway.worker_pids()[0], signal.SIGKILL)
        wait_for(lambda: gateway.metric("ostiary_worker_restarts_total"))
        outside.release.set()
        assert answer.result()["allowed"] is True
    assert outside.calls["POST", "/once"] == 1


def test_a_lookup_that_outlasts_the_deadline_follows_its_policys_failure_policy(gateway):
    closed = gateway.admit("/validate?timeout=2s", pod("gets", name="held-3"))
    assert closed["allowed"] is False
    assert "timed out" in message(closed)
    assert "gets" in message(closed)
    assert gateway.admit("/validate/ignore?timeout=1s", pod("lax", name="held-4"))["allowed"] is True


def test_lookups_in_a_loop_are_capped(gateway, outside):
    response = gateway.admit("/validate?timeout=30s", pod("loops", work=list(range(300))))
    assert "more than 256 lookups" in message(response)
    assert sum(path.startswith("/loop/") for _, path in outside.calls) == 256


def test_that_no_file_holds_a_namespace_is_asked_once_until_one_does(tmp_path):
    write(tmp_path / "policy.json", policy("unknown", "namespaceObject == null"))
    with serving(tmp_path, "--workers=1") as running:
        assert [running.validate(pod())["allowed"] for _ in range(3)] == [True] * 3
        assert running.metric("ostiary_lookups_total") == 1
        write(
            tmp_path / "namespace.json",
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
        )
        wait_for(lambda: not running.validate(pod())["allowed"])
