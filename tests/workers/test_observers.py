"""Nothing that observes a review changes how it is judged."""

import itertools
from collections import Counter

import msgspec
import pytest

from ostiary.engine.admission import admit
from ostiary.engine.results import is_notable
from ostiary.engine.snapshot import Snapshot
from ostiary.model.lookups import FactTable
from ostiary.model.request import Request
from ostiary.model.result import Result
from ostiary_proto import series
from ostiary_workers.counts import WorkerCounts
from tests.support.cel_policies import compiled, named
from tests.support.gateway_cases import forbid, pod, policy
from tests.support.workers import Worker, shard

AUDITED = {"validationActions": ["Audit"]}
POLICIES = [
    forbid("a"),
    forbid("b"),
    forbid("c", **AUDITED),
    forbid("d", **AUDITED),
    forbid("e", validationActions=["Warn"]),
    forbid("f", matchConditions=named(odd="'c' in object.metadata.labels"), **AUDITED),
    policy("erring", "object.absent", **AUDITED),
]
REVIEWS = [pod(), pod("a"), pod("c"), pod("c", "f"), pod("b", "d", "e")]
SETTINGS = list(itertools.product([False, True], repeat=4))


async def observed(folder, monkeypatch, results=False, lookups=False, by_kind=False, timed=False):
    """The path that each review took, its response and its results, and the worker's counts."""
    paths = []

    def add_statuses(counts, admission, role, count=WorkerCounts.add_statuses):
        [judged] = admission.evaluations
        paths.append(
            (
                [(type(step).__name__, len(step.rules)) for step in judged.rules.steps],
                [(routed.policy.name, status) for routed, status in judged.notes.settled],
                judged.results,
            )
        )
        count(counts, admission, role)

    with monkeypatch.context() as patch:
        patch.setattr(WorkerCounts, "add_statuses", add_statuses)
        patch.setattr("ostiary_workers.sampling.Sampler.weight", lambda _: int(timed))
        patch.setattr("ostiary_workers.session._BATCH_SECONDS", 600)
        worker = Worker(folder)
        await worker.store.load(shard(1, POLICIES, count_by_kind=by_kind))
        done = worker.run(REVIEWS, want_results=results, want_lookups=lookups)
    outcomes = {each.id: each for each in done.outcomes}
    responses = dict.fromkeys(done.allowed, b'"allowed":true}') | {
        key: each.response for key, each in outcomes.items()
    }
    told = {
        key: msgspec.json.decode(each.results, type=list[Result])
        for key, each in outcomes.items()
        if each.results
    }
    return paths, responses, told, worker.counts()


@pytest.mark.parametrize(("results", "lookups", "by_kind", "timed"), SETTINGS)
async def test_every_setting_gives_the_same_path_responses_and_counts(
    tmp_path, monkeypatch, results, lookups, by_kind, timed
):
    paths, responses, _, counts = await observed(tmp_path, monkeypatch)
    assert ("FusedChecks", 3) in paths[0][0]
    assert ("no-c", "fail") in paths[2][1]
    other_paths, other_responses, _, other_counts = await observed(
        tmp_path, monkeypatch, results, lookups, by_kind, timed
    )
    assert (other_paths, other_responses) == (paths, responses)
    assert other_counts[series.RULE_RESULTS] == counts[series.RULE_RESULTS]


async def test_observers_learn_what_the_plain_path_finds(tmp_path, monkeypatch):
    plain = Snapshot(compiled(*POLICIES).policies)
    found = [admit(plain, Request(review["request"]), FactTable()).results for review in REVIEWS]
    statuses = Counter(
        (each.policy.kind, each.policy.key, each.rule, each.status) for each in itertools.chain(*found)
    )
    _, _, told, counts = await observed(tmp_path, monkeypatch, results=True, by_kind=True)
    assert told == {number: list(filter(is_notable, each)) for number, each in enumerate(found, 1)}
    assert counts[series.RULE_RESULTS] == statuses
    by_kind = Counter()
    for labels, count in counts[series.RULE_BY_KIND].items():
        by_kind[labels[:4]] += count if labels[-1] != "sum" else 0
    assert by_kind == statuses


async def test_each_fused_rule_is_timed_by_itself(tmp_path, monkeypatch):
    *_, counts = await observed(tmp_path, monkeypatch, timed=True)
    assert {name for _, name, _ in counts[series.RULE_SECONDS]} == {
        each["metadata"]["name"] for each in POLICIES
    }
