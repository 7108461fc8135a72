"""Moves reviews away from workers that died or are held up, and ends those whose deadline has passed."""

from collections.abc import Sequence
from time import monotonic

from ostiary_gateway.dispatch.assignments import WorkerAssignment, wake_all
from ostiary_gateway.dispatch.backlog import Backlog
from ostiary_gateway.dispatch.late_audits import LateAudits, is_late_audit
from ostiary_gateway.dispatch.open_reviews import OpenReviews
from ostiary_gateway.dispatch.quarantine import Quarantine
from ostiary_gateway.dispatch.reservation import WorkerReservation
from ostiary_gateway.dispatch.review import PendingReview
from ostiary_gateway.dispatch.routing import Router
from ostiary_gateway.telemetry.counts import Counts, ReviewOutcome

_HELD_UP_SECONDS = 0.25
_SILENT_SECONDS = 1.0
_MAX_CRASHES = 2
_MAX_LOSSES = 4


class Recovery:
    def __init__(
        self,
        assignments: Sequence[WorkerAssignment],
        router: Router,
        open_reviews: OpenReviews,
        backlog: Backlog,
        audits: LateAudits,
        counts: Counts,
    ) -> None:
        self.quarantine = Quarantine()
        self._assignments = assignments
        self._router = router
        self._open = open_reviews
        self._backlog = backlog
        self._audits = audits
        self._counts = counts
        self._reservation = WorkerReservation()

    def requeue(self, review: PendingReview, *, first: bool = True) -> None:
        """Let a review wait again, under the policies that are in force now."""
        if review.id not in self._open.by_id:
            return
        if is_late_audit(review):
            backlog, queue = self._audits.backlog, self._audits.queue_for(review)
        else:
            backlog, queue = self._backlog, self._router.queue_of(review)
        self._open.move(review, queue)
        backlog.add(review, first=first)

    def reroute_all(self) -> None:
        """Move the waiting reviews to the queues of a new placement."""
        self._reservation = WorkerReservation()
        self._audits.forget_queues()
        for review in self._backlog.take_all() + self._audits.backlog.take_all():
            self.requeue(review, first=False)
        wake_all(self._assignments)

    def worker_lost(self, assignment: WorkerAssignment) -> None:
        assignment.answers.clear()
        running = assignment.stream.status.review
        for review in reversed(list(assignment.held.values())):
            review.losses += 1
            self._retry(assignment, review, was_running=review.id == running)

    def sweep(self) -> None:
        now = monotonic()
        for assignment in self._assignments:
            stream = assignment.stream
            if assignment.held and stream.sent and now - stream.sent > _HELD_UP_SECONDS:
                if running := assignment.held.get(stream.status.review):
                    self._reservation.consider(running.queue, self._backlog.queues, now)
                self.recall(assignment)
        # Time alone makes late audits due, so nothing else would wake a worker for them.
        if self._reservation.release_quick() or self._audits.backlog.queues:
            wake_all(self._assignments)
        self._end_overdue(now)

    def recall(self, assignment: WorkerAssignment) -> None:
        """Give other workers the reviews that are stuck behind a slow one, or in a silent worker."""
        status = assignment.stream.status
        running, silent = status.review, (status.silence or 0.0) > _SILENT_SECONDS
        others = {
            other.stream.worker
            for other in self._assignments
            if other is not assignment and other.stream.connected
        }
        for review in reversed(list(assignment.held.values())):
            # One that has paused would have to start again, and a batch's audits all run by turns.
            stuck = review.id != running and review.id not in assignment.paused and not is_late_audit(review)
            if (silent or stuck) and others.intersection(review.queue.workers):
                self._retry(assignment, review, was_running=review.id == running)

    def _retry(self, assignment: WorkerAssignment, review: PendingReview, *, was_running: bool) -> None:
        del assignment.held[review.id]
        assignment.paused.pop(review.id, None)
        if review.lookups:  # Should it come back to this worker, they would resume a second copy of it.
            assignment.answers[:] = [answers for answers in assignment.answers if answers.id != review.id]
        review.crashes += was_running
        if review.crashes < _MAX_CRASHES and review.losses < _MAX_LOSSES:
            self._counts["retries",] += 1
            self.requeue(review)
            wake_all(self._assignments)
        elif self._open.remove(review):
            if was_running:
                self.quarantine.add(review)
            review.finisher.give_up(
                review, ReviewOutcome.FAILED, assignment.blame(review, "lost its workers")
            )

    def _end_overdue(self, now: float) -> None:
        overdue = [review for review in self._open.by_id.values() if now > review.deadline]
        for review in overdue:
            holder = next((each for each in self._assignments if each.held.pop(review.id, None)), None)
            if holder:
                holder.paused.pop(review.id, None)
            if self._open.remove(review):
                cause = holder.blame(review, "timed out") if holder else "timed out"
                review.finisher.give_up(review, ReviewOutcome.TIMEOUT, cause)
        if overdue:  # With no worker to take them, they would stay in their queues.
            self._backlog.drop_answered()
            self._audits.backlog.drop_answered()
