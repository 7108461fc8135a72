"""Reserves one worker for quick reviews, so that costly ones cannot occupy them all."""

from collections.abc import Iterable

from ostiary.process import logs
from ostiary_gateway.dispatch.review import ReviewQueue

_COSTLY_SECONDS = 0.1
_STARVED_SECONDS = 0.25


class WorkerReservation:
    def __init__(self) -> None:
        self._barred: dict[ReviewQueue, int] = {}  # from which worker

    def consider(self, queue: ReviewQueue, others: Iterable[ReviewQueue], now: float) -> None:
        """`queue` is holding a worker up. If it is usually costly, and quick reviews wait, it loses one."""
        if queue in self._barred or queue.cost < _COSTLY_SECONDS or len(queue.workers) < 2:
            return
        if any(
            other.cost < _COSTLY_SECONDS and now - other.waiting[0].arrived > _STARVED_SECONDS
            for other in others
        ):
            # Always the first, so that all costly queues leave the same one free.
            self._barred[queue] = worker = queue.workers.pop(0)
            logs.warning("costly queue confined", worker=worker, policies=list(map(str, queue.policies[:10])))

    def release_quick(self) -> bool:
        """Give their worker back to the queues that are quick again, and tell whether there were any."""
        quick = [queue for queue in self._barred if queue.cost < _COSTLY_SECONDS]
        for queue in quick:
            queue.workers.insert(0, self._barred.pop(queue))
        return bool(quick)
