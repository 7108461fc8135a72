"""Where many rules are only audited, they run after the answer, and nothing else changes."""

import os
import signal
import socket

import pytest

from ostiary.tools.recording.format import read_entries, segments_of
from tests.support.gateway import PATIENCE, serving, wait_for
from tests.support.gateway_cases import Outside, forbid, many_audits, message, pod, policy, write

FAILS = "!('odd' in object.metadata.labels)"
AUDIT = ["Audit"]


@pytest.fixture
def outside():
    with Outside() as service:
        yield service
        service.release.set()


@pytest.fixture
def policies(outside, tmp_path):
    asks = f"!('asks' in object.metadata.labels) || http.Get('{outside.url}/held').path == ''"
    return write(
        tmp_path / "policies.json",
        *many_audits(),
        forbid("bad"),
        policy("asks", asks, validationActions=AUDIT),
        policy("warns", FAILS, validationActions=["Audit", "Warn"]),
        policy(
            "notes", FAILS, validationActions=AUDIT, auditAnnotations=[{"key": "k", "valueExpression": "'v'"}]
        ),
    )


def failures(gateway, name):
    return gateway.metric("ostiary_policy_results_total", policy=name, result="fail")


def test_the_answer_is_whole_and_waits_for_no_audit_and_a_lost_worker_loses_none(policies, outside):
    with serving(policies, "--workers=1", "--allow-http", outside.url) as gateway:
        answer = gateway.admit("/validate?timeout=30s", pod("odd", "bad"))
        assert message(answer) == "Policy no-bad failed: refused"
        assert answer["warnings"] == ['no-bad: metadata.labels.bad is "yes"', "Policy warns failed: refused"]
        assert answer["auditAnnotations"] == {"notes.k": "v"}
        wait_for(lambda: gateway.metric("ostiary_late_audits_total", outcome="done") == 1)
        assert [failures(gateway, name) for name in ("audit-0", "audit-63", "no-bad", "warns")] == [1] * 4

        assert gateway.admit("/validate?timeout=30s", pod("asks"))["allowed"] is True
        wait_for(lambda: outside.calls["GET", "/held"])
        os.kill(gateway.worker_pids()[0], signal.SIGKILL)
        wait_for(lambda: gateway.metric("ostiary_worker_restarts_total"))
        outside.release.set()
        wait_for(lambda: failures(gateway, "asks") == 1)
        assert (outside.calls["GET", "/held"], gateway.metric("ostiary_reviews_total")) == (1, 2)


def test_a_recording_has_each_review_once_with_its_audits_though_the_gateway_stops(
    policies, outside, tmp_path
):
    folder = tmp_path / "recording"
    with serving(policies, "--allow-http", outside.url, "--record", folder) as gateway:
        assert gateway.admit("/validate?timeout=30s", pod("odd", "bad", "asks"))["allowed"] is False
        wait_for(lambda: outside.calls["GET", "/held"])
        gateway.process.terminate()
        wait_for(lambda: not is_listening(gateway))
        outside.release.set()
        gateway.process.wait(PATIENCE)
    ((entry, _),) = read_entries(segments_of([folder]), pytest.fail)
    assert (entry.allowed, len(entry.faults), len(entry.lookups)) == (False, 68, 1)


def is_listening(gateway):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", gateway.port)) == 0
