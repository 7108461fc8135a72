"""Decides when a new review is refused at once, because it would wait too long or use too much memory."""

from collections.abc import Sequence

from ostiary_gateway.dispatch.open_reviews import OpenReviews
from ostiary_gateway.dispatch.review import PendingReview
from ostiary_gateway.pool.stream import WorkerStream

MAX_WAIT_SECONDS = 1.0
# When large bodies have used up the memory for reviews, those up to this size are still taken.
SMALL_BYTES = 64 * 1024
_MAX_OPEN_BYTES = 128 * 1024 * 1024
_RESERVED_BYTES = 32 * 1024 * 1024  # beyond that, for small reviews
_BURST_SECONDS = 0.1  # A queue whose head is younger than this is a burst, not an overload.
_LONG_QUEUE = 32


class LoadShedder:
    def __init__(self, max_open: int, open_reviews: OpenReviews, streams: Sequence[WorkerStream]) -> None:
        self._max_open = max_open
        self._open = open_reviews
        self._streams = streams

    @property
    def half_full(self) -> bool:
        return len(self._open.by_id) * 2 >= self._max_open or self._open.bytes * 2 >= _MAX_OPEN_BYTES

    def refuses(self, review: PendingReview) -> bool:
        queue, open_bytes = review.queue, self._open.bytes
        # One queue gets only half, which leaves room for the queues that are not the cause.
        if queue.open * 2 >= self._max_open or len(self._open.by_id) >= self._max_open:
            return True
        if open_bytes > _MAX_OPEN_BYTES and (
            len(review.body) > SMALL_BYTES or open_bytes > _MAX_OPEN_BYTES + _RESERVED_BYTES
        ):
            return True
        waiting = queue.waiting
        if not waiting or (age := review.arrived - waiting[0].arrived) < _BURST_SECONDS:
            return False
        wait = len(waiting) * queue.cost / max(len(queue.workers), 1)
        # When CPU is short, reviews also wait between batches, which only the head's age shows. It does
        # not count while no worker is busy: they are restarting then, and waiting saves the reviews.
        if len(waiting) > _LONG_QUEUE and any(stream.sent for stream in self._streams):
            wait = max(wait, age)
        return wait > min(MAX_WAIT_SECONDS, review.target.timeout / 4)
