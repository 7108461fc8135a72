"""Makes a worker's next batch from the reviews that wait."""

from collections.abc import Sequence
from time import monotonic

from ostiary_gateway.dispatch.assignments import WorkerAssignment, wake_all
from ostiary_gateway.dispatch.backlog import Backlog
from ostiary_gateway.dispatch.late_audits import LateAudits
from ostiary_gateway.dispatch.lookups import Lookups
from ostiary_gateway.dispatch.review import WORKER_SHARE, PendingReview
from ostiary_gateway.dispatch.routing import Router
from ostiary_gateway.telemetry.observers import Observers
from ostiary_proto import worker_pb2 as wire


class Batcher:
    def __init__(
        self,
        assignments: Sequence[WorkerAssignment],
        router: Router,
        backlog: Backlog,
        audits: LateAudits,
        lookups: Lookups,
        observers: Observers,
    ) -> None:
        self._assignments = assignments
        self._router = router
        self._backlog = backlog
        self._audits = audits
        self._lookups = lookups
        self._observers = observers

    def next_work(self, assignment: WorkerAssignment) -> wire.Work | None:
        backlog, audits, answers = self._backlog, self._audits, assignment.answers
        if not (backlog.queues or answers or audits.backlog.queues):
            return None
        generation, worker, now = self._router.placement.generation, assignment.stream.worker, monotonic()
        batch: list[PendingReview] = []
        if assignment.missing_generation != generation:
            batch = backlog.take(lambda queue: worker in queue.workers)
            if audits.backlog.queues:
                batch += audits.take(worker, now, idle=not (batch or answers))
        if not batch and not answers:
            return None
        work = wire.Work(generation=generation, facts_epoch=self._lookups.epoch)
        if (observers := self._observers).listening:
            work.want_results, work.want_lookups = observers.want_results, observers.want_lookups
        if answers:
            work.answers.extend(answers)
            answers.clear()
        add, held = work.reviews.add, assignment.held
        for review in batch:
            target = review.target
            held[review.id], review.sent = review, now
            deadline = review.arrived + target.timeout * WORKER_SHARE
            path = target.path if target.role.share is None else f"{target.role}{target.path}"
            add(id=review.id, path=path, body=review.body, deadline=deadline, part=review.part)
        if backlog.queues:
            wake_all(self._assignments)
        return work
