import pytest

from ostiary_proto import series
from ostiary_proto import worker_pb2 as wire
from tests.support.gateway_cases import forbid, many_audits, pod
from tests.support.workers import Worker, shard


@pytest.fixture
async def worker(tmp_path, monkeypatch):
    monkeypatch.setattr("ostiary_workers.session._BATCH_SECONDS", 600)
    worker = Worker(tmp_path)
    await worker.store.load(shard(1, [*many_audits(), forbid("odd")]))
    return worker


def audit_three(worker, monkeypatch, seconds):
    monkeypatch.setattr("ostiary_workers.late_audits._TURNS_SECONDS", seconds)
    done = worker.run([pod("odd"), pod(), pod("odd")], wire.AUDITS)
    counts = {
        key[-1]: value for key, value in worker.counts()[series.RULE_RESULTS].items() if key[1] == "audit-63"
    }
    return list(done.allowed), list(done.unstarted), counts


async def test_audits_that_take_turns_are_each_counted_once(worker, monkeypatch):
    assert audit_three(worker, monkeypatch, 600) == ([1, 2, 3], [], {"pass": 1, "fail": 2})


async def test_when_turns_take_long_one_review_runs_alone_and_the_rest_go_back(worker, monkeypatch):
    assert audit_three(worker, monkeypatch, -1) == ([1], [2, 3], {"fail": 1})


async def test_the_two_trips_run_each_rule_once(worker):
    worker.run([pod("odd")])
    whole = worker.counts()[series.RULE_RESULTS]
    assert worker.run([pod("odd")], wire.VERDICT).outcomes[0].denied
    first = worker.counts()[series.RULE_RESULTS]
    worker.run([pod("odd")], wire.AUDITS)
    second = worker.counts()[series.RULE_RESULTS]
    assert (len(first), len(second), first | second) == (1, 64, whole)
