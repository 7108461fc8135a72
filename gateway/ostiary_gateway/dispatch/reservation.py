"""Keeps a worker free of a lane whose reviews run so long that taking turns is not enough."""

from collections.abc import Iterable

from ostiary.process import logs
from ostiary_gateway.dispatch.routing import Lane

_COSTLY_SECONDS = 0.1
_STARVED_SECONDS = 0.25


class Confinement:
    def __init__(self) -> None:
        self._barred: dict[Lane, int] = {}

    def consider(self, lane: Lane, queued: Iterable[Lane], now: float) -> None:
        """`lane` is holding a worker up. If that is its habit, and others wait, it loses one worker."""
        if lane in self._barred or lane.cost < _COSTLY_SECONDS or len(lane.workers) < 2:
            return
        if any(
            other.cost < _COSTLY_SECONDS
            and not other.is_answered
            and now - other.queue[0].arrived > _STARVED_SECONDS
            for other in queued
        ):
            # Always the first, so that all costly lanes, in all fronts, leave the same one free.
            self._barred[lane] = worker = lane.workers.pop(0)
            logs.warning("costly queue confined", worker=worker, policies=list(map(str, lane.policies[:10])))

    def relent(self) -> bool:
        """Give their worker back to the lanes that are quick again, and tell whether there were any."""
        quick = [lane for lane in self._barred if lane.cost < _COSTLY_SECONDS]
        for lane in quick:
            lane.workers.insert(0, self._barred.pop(lane))
        return bool(quick)
