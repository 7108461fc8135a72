"""Which reviews a worker takes next, and which shards it holds."""

import asyncio

import pytest

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.ir.summary import summarize
from ostiary_gateway.dispatch.backlog import Backlog
from ostiary_gateway.dispatch.reservation import WorkerReservation
from ostiary_gateway.dispatch.review import PendingReview, ReviewQueue
from ostiary_gateway.pool.shards import ALWAYS_HOT, place, resources_of
from tests.support.gateway_cases import forbid


def queue(backlog, name, count, cost, workers=(0, 1), size=1):
    shared = ReviewQueue((), (), list(workers), [], cost)
    for _ in range(count):
        backlog.add(PendingReview(name, None, None, b"x" * size, 0.0, shared, None, asyncio.Future()))


def taken(backlog, worker):
    return "".join(review.id for review in backlog.take(lambda each: worker in each.workers))


async def test_a_costly_queue_takes_turns_and_shares_no_batch_with_quick_reviews():
    backlog = Backlog()
    queue(backlog, "c", 3, cost=0.1)
    queue(backlog, "q", 4, cost=0.0001)
    assert [taken(backlog, 0) for _ in range(5)] == ["c", "qqqq", "c", "c", ""]


async def test_a_worker_takes_only_what_it_holds_and_a_bounded_number_of_bytes():
    backlog = Backlog()
    queue(backlog, "a", 2, cost=0.0001, workers=[1])
    queue(backlog, "b", 3, cost=0.0001, size=600_000)
    assert [taken(backlog, 0) for _ in range(3)] == ["bb", "b", ""]
    assert (len(backlog), taken(backlog, 1), len(backlog)) == (2, "aa", 0)


@pytest.mark.parametrize(
    ("live", "replicas"),
    [
        pytest.param([0, 1, 2, 3], {"no-pods": 4, "no-any": 4, "no-secrets": 2}, id="all up"),
        *(
            pytest.param([alone], {"no-pods": 1, "no-any": 1, "no-secrets": 1}, id=f"only {alone}")
            for alone in range(4)
        ),
    ],
)
def test_hot_and_wildcard_policies_are_everywhere_and_the_rest_on_two_workers(live, replicas):
    documents = [forbid("pods"), forbid("any", resources=["*"]), forbid("secrets", resources=["secrets"])]
    policies = [summarize(policy) for policy in compile_documents(map(Document, documents)).policies]
    held = place([(each.ref, resources_of(each)) for each in policies], 4, live, ALWAYS_HOT, ())
    assert {each.ref.name: sum(each.ref in refs for refs in held.values()) for each in policies} == replicas


async def test_a_costly_queue_that_starves_a_quick_one_loses_a_worker_until_it_is_quick():
    backlog, reservation = Backlog(), WorkerReservation()
    queue(backlog, "costly", 1, cost=1.0)
    queue(backlog, "quick", 1, cost=0.001)
    costly, quick = backlog.queues
    reservation.consider(costly, [quick], now=0.1)
    assert costly.workers == [0, 1]
    reservation.consider(costly, [quick], now=0.3)
    assert (costly.workers, reservation.release_quick()) == ([1], False)
    costly.cost = 0.001
    assert reservation.release_quick()
    assert costly.workers == [0, 1]
