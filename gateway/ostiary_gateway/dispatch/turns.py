"""Chooses what a worker does next: start new reviews, go on with a costly one, or run audits.

A costly review pauses after a few milliseconds, and so do audits. New reviews then go first.
"""

from enum import Enum, auto
from typing import TypeAlias

from ostiary_gateway.dispatch.assignments import WorkerAssignment
from ostiary_gateway.dispatch.backlog import Backlog
from ostiary_gateway.dispatch.late_audits import LateAudits, is_late_audit, is_overdue
from ostiary_gateway.dispatch.review import PendingReview, ReviewQueue
from ostiary_gateway.dispatch.shedding import MAX_WAIT_SECONDS, SMALL_BYTES

_MAX_PAUSED = 4  # from one queue, in one worker
_MAX_PAUSED_BYTES = 4 * 1024 * 1024  # Decoded, they take ten times as much.

# The reviews to start, and the ids of those to resume.
Turn: TypeAlias = tuple[list[PendingReview], list[int]]


class _Claimant(Enum):
    NEW = auto()
    COSTLY = auto()
    AUDITS = auto()


class Turns:
    """For one worker. New reviews, costly ones and overdue audits go round; other audits get what is left."""

    def __init__(self, assignment: WorkerAssignment, backlog: Backlog, audits: LateAudits) -> None:
        self._worker = assignment.stream.worker
        self._assignment = assignment
        self._paused = assignment.paused
        self._backlog = backlog
        self._audits = audits
        self._order = list(_Claimant)

    def next(self, now: float, *, may_start: bool) -> Turn:
        worker, paused, backlog = self._worker, self._paused, self._backlog
        if not (paused or self._audits.backlog.queues):
            return backlog.take(lambda queue: worker in queue.workers) if may_start else [], []
        for claimant in self._order:
            if claimant is _Claimant.NEW:
                turn: Turn = backlog.take(self._has_room_for) if may_start else [], []
            elif claimant is _Claimant.COSTLY:
                turn = [], [each.id for each in paused.values() if not is_late_audit(each)][:1]
            else:
                turn = self._for_audits(now, may_start) if self._are_audits_overdue(now) else ([], [])
            if any(turn) or (claimant is _Claimant.NEW and self._has_lookups_for_a_verdict()):
                self._order.remove(claimant)
                self._order.append(claimant)
                break
        else:
            turn = self._for_audits(now, may_start)
        for identity in turn[1]:
            del paused[identity]
        return turn

    def _has_lookups_for_a_verdict(self) -> bool:
        """Answers to lookups go with any turn, but should not have to wait for its end."""
        answered = (self._assignment.held.get(each.id) for each in self._assignment.answers)
        return any(review and not is_late_audit(review) for review in answered)

    def _for_audits(self, now: float, may_start: bool) -> Turn:
        begun = [each.id for each in self._paused.values() if is_late_audit(each)]
        return self._audits.take(self._worker, now) if may_start and not begun else [], begun

    def _are_audits_overdue(self, now: float) -> bool:
        begun = filter(is_late_audit, self._paused.values())
        return self._audits.has_overdue(self._worker, now) or any(is_overdue(each, now) for each in begun)

    def _has_room_for(self, queue: ReviewQueue) -> bool:
        """Paused reviews slow each other down. With too many, all would time out where some should be shed."""
        if self._worker not in queue.workers:
            return False
        costly = [each for each in self._paused.values() if not is_late_audit(each)]
        alike = sum(each.queue is queue for each in costly)
        if alike >= _MAX_PAUSED or alike * queue.cost > MAX_WAIT_SECONDS / 2:
            return False
        is_small = len(queue.waiting[0].body) <= SMALL_BYTES
        return is_small or sum(len(each.body) for each in costly) < _MAX_PAUSED_BYTES
