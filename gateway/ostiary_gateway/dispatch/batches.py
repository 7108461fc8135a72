"""Makes a worker's next batch from the reviews that wait."""

from collections.abc import Sequence
from time import monotonic

from ostiary_gateway.dispatch.assignments import WorkerAssignment, wake_all
from ostiary_gateway.dispatch.backlog import Backlog
from ostiary_gateway.dispatch.gathering import Gathering
from ostiary_gateway.dispatch.late_audits import LateAudits, is_late_audit, is_spare
from ostiary_gateway.dispatch.lookups import Lookups
from ostiary_gateway.dispatch.review import WORKER_SHARE
from ostiary_gateway.dispatch.routing import Router
from ostiary_gateway.dispatch.turns import Turns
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
        self._gathering = Gathering(assignments, backlog)
        self._turns = {each: Turns(each, backlog, audits) for each in assignments}

    def next_work(self, assignment: WorkerAssignment) -> wire.Work | None:
        backlog, audits, answers = self._backlog, self._audits, assignment.answers
        generation, now = self._router.placement.generation, monotonic()
        has_other_work = answers or audits.backlog.queues or assignment.paused
        if not has_other_work and (not backlog.queues or self._gathering.goes_on(now)):
            return None
        may_start = assignment.missing_generation != generation
        batch, resumed = self._turns[assignment].next(now, may_start=may_start)
        if not (batch or answers or resumed):
            return None
        self._gathering.sent(batch)
        work = wire.Work(generation=generation, facts_epoch=self._lookups.epoch)
        if resumed:
            work.resume.extend(resumed)
        first = assignment.held.get(resumed[0]) if resumed else batch[0] if batch else None
        if first and is_late_audit(first) and not backlog.queues:
            work.spare = is_spare(assignment.stream.worker, first.queue)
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
