"""The reviews that wait for a worker. Lanes take turns, so a costly one cannot starve the rest."""

from collections import deque

from ostiary_gateway.review import Review
from ostiary_gateway.routing import Lane

_BATCH_SECONDS = 0.005
_BATCH_BYTES = 1024 * 1024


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

    def take(self, worker: int) -> list[Review]:
        """Remove a few milliseconds' worth of the reviews that this worker can evaluate."""
        batch: list[Review] = []
        lanes = self.lanes
        seconds, size = 0.0, 0
        for _ in range(len(lanes)):
            lane = lanes[0]
            queue = lane.queue
            if worker in lane.workers:
                # Quick reviews would wait for a costly one in their batch, so that one goes next.
                if batch and lane.cost > _BATCH_SECONDS:
                    break
                while queue and seconds < _BATCH_SECONDS and size < _BATCH_BYTES:
                    review = queue.popleft()
                    if not review.reply.done():
                        batch.append(review)
                        seconds += lane.cost
                        size += len(review.body)
            if queue:
                lanes.rotate(-1)
            else:
                lanes.popleft()
            if seconds >= _BATCH_SECONDS or size >= _BATCH_BYTES:
                break
        return batch

    def take_all(self) -> list[Review]:
        """Empty every queue, and return the reviews that are still unanswered."""
        reviews = [review for lane in self.lanes for review in lane.queue if not review.reply.done()]
        while self.lanes:
            self.lanes.pop().queue.clear()
        return reviews
