"""The reviews that wait for a worker. Queues take turns, so a costly one cannot starve the rest."""

from collections import deque
from collections.abc import Callable

from ostiary_gateway.dispatch.review import PendingReview, ReviewQueue

BATCH_SECONDS = 0.005
_BATCH_BYTES = 1024 * 1024


class Backlog:
    def __init__(self) -> None:
        self.queues: deque[ReviewQueue] = deque()  # those that are not empty, in the order of their turns

    def __len__(self) -> int:
        return sum(len(queue.waiting) for queue in self.queues)

    def add(self, review: PendingReview, *, first: bool = False) -> None:
        waiting = review.queue.waiting
        if not waiting:
            self.queues.append(review.queue)
        if first:
            waiting.appendleft(review)
        else:
            waiting.append(review)

    def take(
        self, wanted: Callable[[ReviewQueue], bool], most_seconds: float = BATCH_SECONDS
    ) -> list[PendingReview]:
        """Remove one batch of reviews from the wanted queues."""
        batch: list[PendingReview] = []
        queues = self.queues
        seconds, size = 0.0, 0
        for _ in range(len(queues)):
            queue = queues[0]
            waiting = queue.waiting
            if wanted(queue):
                # Quick reviews would wait for a costly one in their batch, so that one goes next.
                if batch and queue.cost > most_seconds:
                    break
                while waiting and seconds < most_seconds and size < _BATCH_BYTES:
                    review = waiting.popleft()
                    if not review.reply.done():
                        batch.append(review)
                        seconds += queue.cost
                        size += len(review.body)
            if waiting:
                queues.rotate(-1)
            else:
                queues.popleft()
            if seconds >= most_seconds or size >= _BATCH_BYTES:
                break
        return batch

    def take_all(self) -> list[PendingReview]:
        """Empty every queue, and return the reviews that are still unanswered."""
        reviews = [review for queue in self.queues for review in queue.waiting if not review.reply.done()]
        while self.queues:
            self.queues.pop().waiting.clear()
        return reviews

    def drop_answered(self) -> None:
        for review in self.take_all():
            self.add(review)
