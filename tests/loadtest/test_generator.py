"""Locust in its own process, against a webhook that misbehaves."""

import subprocess
import sys
import threading
import time

import pytest
from msgspec.structs import replace

from ostiary.model.errors import OstiaryError
from ostiary.model.request import request_for
from ostiary_loadtest.answers import case_of
from ostiary_loadtest.checks import check_targets
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.job import Job, RequestOutcome
from ostiary_loadtest.measurement import measure
from ostiary_loadtest.schedule import Load, Profile
from ostiary_loadtest.targets import Targets
from tests.support.cel_policies import pod
from tests.support.control_plane import free_ports
from tests.support.scripted_webhook import answer, scripted_webhook


@pytest.fixture(scope="module")
def generator():
    with LoadGenerator() as generator:
        yield generator


@pytest.fixture
def webhook(tmp_path):
    with scripted_webhook(tmp_path) as webhook:
        yield webhook


def job_for(endpoint, *subjects, **load):
    cases = [case_of(request_for(subject).raw, "/validate", True) for subject in subjects or [pod()]]
    return Job(
        endpoint,
        Load(**{"per_second": 100, "seconds": 0.2, "warmup_seconds": 0, "connections": 2} | load),
        cases,
    )


def test_each_request_has_its_own_uid_and_the_warm_up_is_not_counted(generator, webhook):
    run = measure(generator, job_for(webhook.endpoint, warmup_seconds=0.1)).run
    assert (run.requests, run.errors) == (20, 0)
    assert len({uid for _, _, uid in webhook.seen}) == 30
    assert {path for _, path, _ in webhook.seen} == {"/validate?timeout=10s"}


def test_locusts_deprecation_warnings_stay_out_of_the_output():
    warn = "warnings.warn_explicit('old', DeprecationWarning, 'users.py', 1, module='locust.user.users')"
    code = f"import warnings, ostiary_loadtest.generator; {warn}"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""


def test_a_stall_shows_in_every_request_that_was_due_during_it(generator, webhook):
    lock, stalls = threading.Lock(), [0.5]

    def stall_once(request):
        with lock:
            time.sleep(stalls.pop() if stalls else 0)
        return 200, {}, answer(request["uid"])

    webhook.script = stall_once
    samples = measure(generator, job_for(webhook.endpoint)).samples
    assert len(samples) == 20
    assert all(due + latency >= 0.5 for due, latency in zip(samples.due, samples.latency, strict=True))


def test_each_kind_of_fault_is_counted_with_an_example(generator, webhook):
    def misbehave(request):
        uid = request["uid"]
        return {
            "right": (200, {}, answer(uid)),
            "closing": (200, {"Connection": "close"}, answer(uid)),
            "wrong": (200, {}, answer(uid, False, status={"message": "no\x1b[2J"})),
            "invalid": (200, {}, b"{}"),
            "shed": (200, {"Ostiary-Unevaluated": "shed"}, answer(uid, False)),
            "broken": (500, {}, b"oops"),
            "gone": None,
        }[request["name"]]

    webhook.script = misbehave
    subjects = map(pod, ("right", "closing", "wrong", "invalid", "shed", "broken", "gone"))
    samples = measure(generator, job_for(webhook.endpoint, *subjects, seconds=0.14)).samples
    faults = (
        RequestOutcome.WRONG,
        RequestOutcome.INVALID,
        RequestOutcome.UNEVALUATED,
        RequestOutcome.HTTP_STATUS,
        RequestOutcome.CONNECTION,
    )
    assert samples.faults() == dict.fromkeys(faults, 2)
    assert (
        samples.examples[RequestOutcome.WRONG]
        == "CREATE Pod shop/wrong: denied, but the policies allow it: no [2J"
    )


def test_an_answer_that_never_comes_is_a_timeout(generator, webhook):
    over = threading.Event()
    webhook.script = lambda _: over.wait(60) and None
    samples = measure(generator, job_for(replace(webhook.endpoint, timeout=1), seconds=0.01)).samples
    over.set()
    assert samples.faults() == {RequestOutcome.TIMEOUT: 1}


def test_a_timeout_under_a_second_counts_late_answers_and_hides_no_wrong_one(generator, webhook):
    def answer_late(request):
        time.sleep(0.01)
        return 200, {}, answer(request["uid"], request["name"] == "right")

    webhook.script = answer_late
    job = job_for(replace(webhook.endpoint, timeout=0.003), pod("right"), pod("wrong"), seconds=0.04)
    assert measure(generator, job).samples.faults() == {RequestOutcome.TIMEOUT: 2, RequestOutcome.WRONG: 2}
    assert {path for _, path, _ in webhook.seen} == {"/validate?timeout=1s"}


def test_a_webhook_that_has_gone_fails_every_request(generator, webhook):
    endpoint = replace(webhook.endpoint, port=free_ports(1)[0])
    assert measure(generator, job_for(endpoint, seconds=0.05)).samples.faults() == {
        RequestOutcome.CONNECTION: 5
    }


def test_a_review_larger_than_a_socket_buffer_arrives_whole(generator, webhook):
    run = measure(generator, job_for(webhook.endpoint, pod(hostname="x" * 6_000_000), seconds=0.02)).run
    assert (run.requests, run.errors) == (2, 0)


def test_a_burst_comes_on_connections_of_its_own(generator, webhook):
    measure(generator, job_for(webhook.endpoint, profile=Profile.BURST, per_second=1, burst_size=6))
    assert len(webhook.seen) == len({port for port, _, _ in webhook.seen}) == 7


def test_a_master_that_cannot_listen_is_an_error(webhook):
    taken = ("127.0.0.1", webhook.endpoint.port)
    with LoadGenerator(2, address=taken) as generator, pytest.raises(OstiaryError, match="generator stopped"):
        measure(generator, job_for(webhook.endpoint))


def test_a_generator_that_cannot_keep_up_says_so(generator, webhook):
    run = measure(generator, job_for(webhook.endpoint, per_second=1e9, seconds=3e-7)).run
    (check,) = [check for check in check_targets(run, Targets(p99_ms=0.1)) if check.name == "generator"]
    assert not check.passed
    assert "the generator was the bottleneck" in check.detail
