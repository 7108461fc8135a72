"""One review on its way through a front."""

from asyncio import Future
from collections.abc import Mapping

from msgspec import Struct

from ostiary.model.lookups import Question
from ostiary.model.values import Json
from ostiary_gateway.dispatch.routing import Lane, Target
from ostiary_gateway.envelope import Envelope
from ostiary_gateway.interface import Finished
from ostiary_proto import worker_pb2 as wire

# Shares of the API server's timeout. Rules and lookups are stopped at the first, so that each policy's
# own failurePolicy decides; at the second the front answers by itself.
WORKER_SHARE = 0.75
FRONT_SHARE = 0.9
# When large bodies have used up the memory for reviews, those up to this size are still taken.
SMALL_BYTES = 64 * 1024


class Review(Struct, gc=False, eq=False):
    id: int
    target: Target
    envelope: Envelope
    body: bytes
    arrived: float
    lane: Lane
    reply: "Future[bytes]"  # the whole HTTP response
    trace_parent: str = ""
    filtered: bool = False
    part: wire.Part.ValueType = wire.WHOLE
    untold: Finished | None = None  # what observers are to hear once the audits have run
    sent: float = 0.0  # to a worker, the last time
    seconds: float = 0.0  # of evaluation
    lookup_seconds: float = 0.0
    losses: int = 0  # workers that failed while they held it
    strikes: int = 0  # workers that failed while they evaluated it
    lookups: dict[Question, "Future[tuple[Json, int]]"] | None = None  # each answer, with its facts epoch
    seconds_by_policy: Mapping[str, float] | None = None

    @property
    def worker_deadline(self) -> float:
        return self.arrived + self.target.timeout * WORKER_SHARE

    @property
    def deadline(self) -> float:
        return self.arrived + self.target.timeout * FRONT_SHARE
