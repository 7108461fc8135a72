import json
from time import monotonic

import msgspec

from ostiary.dialects.units import sort_documents
from ostiary.documents.document import Document
from ostiary_proto import worker_pb2 as wire
from ostiary_proto.worker_status import WorkerStatus
from ostiary_workers.facts import WatchedFacts
from ostiary_workers.ledger import Ledger
from ostiary_workers.session import Session
from ostiary_workers.store import Store
from ostiary_workers.watchdog import Watchdog
from tests.support.gateway_cases import many_audits, pod


async def audit_three(tmp_path, monkeypatch, seconds):
    monkeypatch.setattr(
        "ostiary_workers.sampling.Sampler.weight", lambda _: 0
    )  # A timed review takes no turns.
    monkeypatch.setattr("ostiary_workers.session._BATCH_SECONDS", 600)
    monkeypatch.setattr("ostiary_workers.session._TURNS_SECONDS", seconds)
    watchdog, ledger = Watchdog(WorkerStatus(tmp_path, 0)), Ledger()
    store = Store(watchdog, ledger)
    units = sort_documents(map(Document, many_audits())).units
    sources = [wire.Source(key=each.digest(), unit=msgspec.json.encode(each)) for each in units]
    await store.load(wire.Shard(generation=1, sources=sources, slow_seconds=600))
    work = wire.Work(generation=1)
    for number, review in enumerate((pod("odd"), pod(), pod("odd")), 1):
        body = json.dumps(review).encode()
        work.reviews.add(id=number, path="/validate", body=body, deadline=monotonic() + 600, part=wire.AUDITS)
    done = Session(store, watchdog, ledger, WatchedFacts()).run(work)
    store.collect_tallies()
    counts = {key[-1]: value for key, value in json.loads(ledger.drain().rows) if key[2] == "audit-63"}
    return list(done.allowed), list(done.unstarted), counts


async def test_audits_that_take_turns_are_each_counted_once(tmp_path, monkeypatch):
    assert await audit_three(tmp_path, monkeypatch, 600) == ([1, 2, 3], [], {"pass": 1, "fail": 2})


async def test_when_turns_take_long_one_review_runs_alone_and_the_rest_go_back(tmp_path, monkeypatch):
    assert await audit_three(tmp_path, monkeypatch, -1) == ([1], [2, 3], {"fail": 1})
