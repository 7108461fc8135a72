"""Which reviews each worker has been given."""

from collections.abc import Iterable

from ostiary_gateway.dispatch.review import PendingReview
from ostiary_gateway.pool.stream import WorkerStream
from ostiary_proto import worker_pb2 as wire


class WorkerAssignment:
    def __init__(self, stream: WorkerStream) -> None:
        self.stream = stream
        self.held: dict[int, PendingReview] = {}  # being evaluated, or waiting for lookups
        self.paused: dict[int, PendingReview] = {}  # those of them that wait for a turn, in order
        self.answers: list[wire.Answers] = []  # to lookups; they go with the next batch
        self.missing_generation = 0  # one that the worker turned out not to hold

    def blame(self, review: PendingReview, cause: str) -> str:
        """Add the policy that the worker was last seen running for a review, if any."""
        policy = self.stream.status.policy(review.id)
        return f"{cause} while evaluating {policy}" if policy else cause


def wake_all(assignments: Iterable[WorkerAssignment]) -> None:
    for assignment in assignments:
        assignment.stream.wake()
