"""A review on its way through the front, the queue that it waits in, and the reply that ends it."""

from asyncio import Future
from collections import deque
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct, field

from ostiary.model.lookups import Question
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json
from ostiary_gateway.envelope import ReviewEnvelope
from ostiary_gateway.paths import WebhookTarget
from ostiary_gateway.telemetry.counts import Histogram, ReviewOutcome
from ostiary_proto import worker_pb2 as wire

# Shares of the API server's timeout. Rules and lookups are stopped at the first, so that each policy's
# own failurePolicy decides; at the second the front answers by itself.
WORKER_SHARE = 0.75
FRONT_SHARE = 0.9


class ReviewReply(Struct, gc=False):
    body: bytes  # the answering AdmissionReview
    unevaluated: str = ""  # the outcome's name, when the policies gave no verdict
    malformed: str = ""  # why the worker could not read the request; there is no body then


class ReviewQueue(Struct, eq=False):
    """The reviews that need the same policies. Each queue takes turns, and is shed, on its own."""

    policies: tuple[PolicyRef, ...]
    fail_closed: tuple[PolicyRef, ...]  # those that deny a review which has no verdict
    workers: list[int]  # that hold all the policies
    histograms: list[Histogram]  # by outcome
    cost: float  # a moving average of a review's seconds in a worker
    waiting: "deque[PendingReview]" = field(default_factory=deque)
    open: int = 0  # waiting, or with a worker


class Finisher(Protocol):
    """What is done with a review once the workers are through with it."""

    def answer(self, review: "PendingReview", outcome: ReviewOutcome, fields: bytes, results: bytes) -> None:
        """The policies gave a verdict. `fields` is the response without its uid and its opening brace."""

    def give_up(self, review: "PendingReview", outcome: ReviewOutcome, cause: str) -> None:
        """They gave none. `cause` continues a sentence that starts with "Ostiary"."""


class PendingReview(Struct, gc=False, eq=False):
    id: int
    target: WebhookTarget
    envelope: ReviewEnvelope
    body: bytes
    arrived: float
    queue: ReviewQueue
    finisher: Finisher
    reply: "Future[ReviewReply]"
    trace_parent: str = ""
    filtered: bool = False
    part: wire.Part.ValueType = wire.WHOLE
    sent: float = 0.0  # to a worker, the last time
    seconds: float = 0.0  # of evaluation
    lookup_seconds: float = 0.0
    losses: int = 0  # workers that failed while they held it
    crashes: int = 0  # workers that failed while they evaluated it
    lookups: dict[Question, "Future[tuple[Json, int]]"] | None = None  # each answer, with its facts epoch
    seconds_by_policy: Mapping[str, float] | None = None

    @property
    def worker_deadline(self) -> float:
        return self.arrived + self.target.timeout * WORKER_SHARE

    @property
    def deadline(self) -> float:
        return self.arrived + self.target.timeout * FRONT_SHARE

    def answers(self) -> dict[Question, Json]:
        """The lookups that have ended. A failed one holds its LookupFailed."""
        return {asked: fetch.result()[0] for asked, fetch in (self.lookups or {}).items() if fetch.done()}

    def log_fields(self) -> dict[str, object]:
        header = self.envelope.request
        return {
            "uid": header.uid,
            "path": self.target.path,
            "operation": header.operation,
            "kind": header.kind.kind,
            "namespace": header.namespace or "",
            "name": header.name or "",
        }
