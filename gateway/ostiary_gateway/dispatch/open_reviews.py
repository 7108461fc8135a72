"""The reviews that were accepted and are not finished, and the memory that they hold."""

import itertools
from time import monotonic_ns

from ostiary_gateway.dispatch.review import PendingReview, ReviewQueue

_SMOOTHING = 0.125


class OpenReviews:
    def __init__(self) -> None:
        self.by_id: dict[int, PendingReview] = {}
        self.bytes = 0
        # A sidecar's workers outlive a front, and may still show one of the last front's ids.
        self.ids = itertools.count(monotonic_ns())

    def add(self, review: PendingReview) -> None:
        self.by_id[review.id] = review
        self.bytes += len(review.body)
        review.queue.open += 1

    def move(self, review: PendingReview, queue: ReviewQueue) -> None:
        review.queue.open -= 1
        review.queue = queue
        queue.open += 1

    def remove(self, review: PendingReview, seconds: float = 0.0) -> bool:
        """Note how long its evaluation took, if known, and tell whether it is still to be answered."""
        if self.by_id.pop(review.id, None) is None:
            return False
        self.bytes -= len(review.body)
        queue = review.queue
        queue.open -= 1
        if seconds:
            review.seconds = seconds
            queue.cost += (seconds - queue.cost) * _SMOOTHING
        return not review.reply.done()
