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


def results_of_last_audit(worker):
    return {
        key[-1]: value for key, value in worker.counts()[series.RULE_RESULTS].items() if key[1] == "audit-63"
    }


async def test_audits_that_take_turns_are_each_counted_once(worker):
    assert sorted(worker.run([pod("odd"), pod(), pod("odd")], wire.AUDITS).allowed) == [1, 2, 3]
    assert results_of_last_audit(worker) == {"pass": 1, "fail": 2}


async def test_audits_pause_when_their_turn_is_over_and_a_verdict_passes_them(worker, monkeypatch):
    monkeypatch.setattr("ostiary_workers.session._TURN_SECONDS", 0)
    assert list(worker.start([pod("odd"), pod()], wire.AUDITS).paused) == [1, 2]
    monkeypatch.setattr("ostiary_workers.session._TURN_SECONDS", 600)
    assert list(worker.run([pod()], wire.VERDICT, first=3).allowed) == [3]
    assert list(worker.start([], resume=[1, 2]).allowed) == [1, 2]
    assert results_of_last_audit(worker) == {"pass": 1, "fail": 1}


async def test_a_review_that_runs_long_pauses_and_then_gives_the_same_answer(worker, monkeypatch):
    (at_once,) = worker.run([pod("odd")], want_results=True).outcomes
    monkeypatch.setattr("ostiary_workers.session._FIRST_TURN_SECONDS", -1)
    assert list(worker.start([pod("odd")], want_results=True).paused) == [1]
    (later,) = worker.run([], resume=[1]).outcomes
    assert (later.denied, later.response, later.results) == (True, at_once.response, at_once.results)


async def test_the_two_trips_run_each_rule_once(worker):
    worker.run([pod("odd")])
    whole = worker.counts()[series.RULE_RESULTS]
    assert worker.run([pod("odd")], wire.VERDICT).outcomes[0].denied
    first = worker.counts()[series.RULE_RESULTS]
    worker.run([pod("odd")], wire.AUDITS)
    second = worker.counts()[series.RULE_RESULTS]
    assert (len(first), len(second), first | second) == (1, 64, whole)
