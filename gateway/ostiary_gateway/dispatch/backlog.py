"""The reviews that wait for a worker. Lanes take turns, so a costly one cannot starve the rest."""

from collections import deque
from collections.abc import Callable

from ostiary_gateway.dispatch.review import Review
from ostiary_gateway.dispatch.routing import Lane

_BATCH_SECONDS = 0.005
_BATCH_BYTES = 1024 * 1024
# Audits that run after the answer gather first, since they run faster together.
_AUDIT_GATHER_SECONDS = 0.04
_AUDIT_BATCH_SECONDS = 0.02
_AUDIT_PATIENCE_SECONDS = 2.0  # Until then they wait for a free worker; afterwards they take turns.


class Backlog:
    def __init__(self) -> None:
        self.lanes: deque[Lane] = deque()  # those with a queue

    def __len__(self) -> int:
        return sum(len(lane.queue) for lane in self.lanes)

    def add(self, review: Review, *, first: bool = False) -> None:
        queue = review.lane.queue
        if not queue:
            self.lanes.append(review.lane)
        if first:
            queue.appendleft(review)
        else:
            queue.append(review)

    def take(self, worker: int, now: float) -> list[Review]:
        """Remove a few milliseconds' worth of the reviews that this worker can evaluate."""
        overdue = now - _AUDIT_PATIENCE_SECONDS
        return self._take(
            lambda lane: worker in lane.workers and (not lane.is_answered or lane.queue[0].arrived < overdue),
            _BATCH_SECONDS,
        )

    def take_audits(self, worker: int, now: float) -> list[Review]:
        """For a worker with nothing else to do. A lane's first worker stays free for verdicts, unless alone."""
        waiting = [
            lane for lane in self.lanes if lane.is_answered and worker in (lane.workers[1:] or lane.workers)
        ]
        if not any(now - lane.queue[0].arrived > _AUDIT_GATHER_SECONDS for lane in waiting):
            return []
        alone = any(len(lane.workers) == 1 for lane in waiting)
        return self._take(waiting.__contains__, _BATCH_SECONDS if alone else _AUDIT_BATCH_SECONDS)

    def _take(self, wanted: Callable[[Lane], bool], most_seconds: float) -> list[Review]:
        batch: list[Review] = []
        lanes = self.lanes
        seconds, size = 0.0, 0
        for _ in range(len(lanes)):
            lane = lanes[0]
            queue = lane.queue
            if wanted(lane):
                # Quick reviews would wait for a costly one in their batch, so that one goes next.
                if batch and lane.cost > most_seconds:
                    break
                while queue and seconds < most_seconds and size < _BATCH_BYTES:
                    review = queue.popleft()
                    if not review.reply.done():
                        batch.append(review)
                        seconds += lane.cost
                        size += len(review.body)
            if queue:
                lanes.rotate(-1)
            else:
                lanes.popleft()
            if seconds >= most_seconds or size >= _BATCH_BYTES:
                break
        return batch

    def take_all(self) -> list[Review]:
        """Empty every queue, and return the reviews that are still unanswered."""
        reviews = [review for lane in self.lanes for review in lane.queue if not review.reply.done()]
        while self.lanes:
            self.lanes.pop().queue.clear()
        return reviews
