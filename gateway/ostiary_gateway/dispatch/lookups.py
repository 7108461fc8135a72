"""Fetches the lookups that a review waits for. Each question is fetched once per review."""

import asyncio
from collections.abc import Iterable
from time import monotonic, monotonic_ns

import msgspec

from ostiary.model.lookups import FactSource, LookupFailed, NoSource, Question
from ostiary.model.values import Json
from ostiary.process import logs
from ostiary_gateway.dispatch.review import PendingReview
from ostiary_gateway.telemetry.counts import Counts
from ostiary_proto import worker_pb2 as wire

# Counted for each namespace's policies apart, so that a tenant cannot use up the cluster's share.
MAX_LOOKUPS = 256


class _Nowhere:
    async def fetch(self, question: Question) -> Json:
        raise NoSource(f"nothing here can answer a {type(question.query).__name__} lookup")


class Lookups:
    def __init__(self, counts: Counts) -> None:
        self.source: FactSource = _Nowhere()
        self.epoch = monotonic_ns()  # A sidecar's workers outlive a front, so a counter would repeat.
        self._counts = counts

    async def answer(self, review: PendingReview, questions: Iterable[bytes]) -> wire.Answers:
        if review.lookups is None:
            review.lookups = {}
        known, fetches = review.lookups, {}
        for encoded in questions:
            question = msgspec.json.decode(encoded, type=Question)
            if question not in known:
                capped = sum(other.tenant == question.tenant for other in known) >= MAX_LOOKUPS
                known[question] = asyncio.create_task(self._fetch(question, review.worker_deadline, capped))
            fetches[encoded] = known[question]
        return wire.Answers(
            id=review.id, answers=[_encode(encoded, *await fetch) for encoded, fetch in fetches.items()]
        )

    async def _fetch(self, question: Question, deadline: float, capped: bool) -> tuple[Json, int]:
        """Return the answer or its LookupFailed, and the epoch in which workers may reuse it, or 0."""
        kind, started = type(question.query).__name__, monotonic()
        epoch = self.epoch if getattr(question.query, "watched", False) else 0
        try:
            if capped:
                raise LookupFailed(f"the review needs more than {MAX_LOOKUPS} lookups; list, do not loop")
            if started >= deadline:
                raise TimeoutError
            async with asyncio.timeout(deadline - started):
                value = await self.source.fetch(question)
        except LookupFailed as error:
            value = error.detached()
        except TimeoutError:
            value = LookupFailed(f"timed out: the {kind} lookup had no answer by the review's deadline")
        except Exception as error:
            logs.error("lookup failed", type=kind)
            value = LookupFailed(f"internal error: {type(error).__name__}")
        self._counts["lookups", kind, "failed" if isinstance(value, LookupFailed) else "ok"] += 1
        self._counts["lookup_seconds", kind] += monotonic() - started
        return value, epoch


def _encode(question: bytes, value: Json, epoch: int) -> wire.Answer:
    if isinstance(value, NoSource):  # Unlike another failure, it holds until the source changes.
        return wire.Answer(question=question, failure=str(value), no_source=True, facts_epoch=epoch)
    if isinstance(value, LookupFailed):
        return wire.Answer(question=question, failure=str(value))
    return wire.Answer(question=question, value=msgspec.json.encode(value), facts_epoch=epoch)
