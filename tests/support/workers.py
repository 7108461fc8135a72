"""A worker's parts in this process, with no server around them."""

import json
from time import monotonic

import msgspec

from ostiary.dialects.units import sort_documents
from ostiary.documents.document import Document
from ostiary_proto import worker_pb2 as wire
from ostiary_proto.worker_status import WorkerStatus
from ostiary_workers.counts import WorkerCounts
from ostiary_workers.facts import WatchedFacts
from ostiary_workers.session import Session
from ostiary_workers.store import PolicyStore
from ostiary_workers.watchdog import Watchdog


def shard(number, policies, **fields):
    units = sort_documents(map(Document, policies)).units
    sources = [wire.Source(key=each.digest(), unit=msgspec.json.encode(each)) for each in units]
    return wire.Shard(generation=number, serving=number - 1, sources=sources, slow_seconds=600, **fields)


def change(number, added, dropped):
    """To the generation before."""
    return shard(number, added, is_change=True, dropped=[each.key for each in shard(number, dropped).sources])


class Worker:
    def __init__(self, folder):
        watchdog, self._counts = Watchdog(WorkerStatus(folder, 0)), WorkerCounts()
        self.store = PolicyStore(watchdog, self._counts)
        self._session = Session(self.store, watchdog, self._counts, WatchedFacts())

    def start(self, reviews, part=wire.WHOLE, path="/validate", first=1, **fields):
        work = wire.Work(generation=max(self.store.generations), **fields)
        for number, review in enumerate(reviews, first):
            body = json.dumps(review, separators=(",", ":")).encode()
            work.reviews.add(id=number, path=path, body=body, deadline=monotonic() + 600, part=part)
        return self._session.run(work)

    def run(self, reviews, part=wire.WHOLE, **fields):
        """Resume those that pause, and give all that was said of them as one message."""
        whole = self.start(reviews, part, **fields)
        while paused := list(whole.paused):
            del whole.paused[:]
            whole.MergeFrom(self.start([], resume=paused))
        return whole

    def counts(self):
        """By series, and then by labels."""
        found = {}
        for (name, *labels), value in json.loads(self._counts.drain().rows):
            found.setdefault(name, {})[tuple(labels)] = value
        return found
