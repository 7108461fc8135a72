import asyncio

import msgspec

from ostiary.dialects.units import sort_documents
from ostiary.documents.document import Document
from ostiary_proto import worker_pb2 as wire
from ostiary_proto.worker_status import WorkerStatus
from ostiary_workers.ledger import Ledger
from ostiary_workers.store import Store
from ostiary_workers.watchdog import Watchdog
from tests.support.gateway_cases import forbid


def shard(number, *labels):
    units = sort_documents([Document(forbid(label)) for label in labels]).units
    sources = [wire.Source(key=each.digest(), unit=msgspec.json.encode(each)) for each in units]
    return wire.Shard(generation=number, serving=number - 1, sources=sources)


async def test_a_first_set_is_fused_before_it_serves_and_a_changed_one_afterwards(tmp_path):
    store = Store(Watchdog(WorkerStatus(tmp_path, 0)), Ledger())

    def groups(number):
        return store.generations[number].view("/validate")[1].groups

    await store.load(shard(1, "a", "b"))
    assert groups(1)
    await store.load(shard(2, "a", "b"))
    assert groups(2) == groups(1)
    await store.load(shard(3, "a", "c", "d"))
    assert not groups(3)
    async with asyncio.timeout(30):
        while len(groups(3)) < len(groups(2)):
            await asyncio.sleep(0.01)
    assert {len(group.rules) for group in groups(3)} == {3}
