"""Takes reviews to workers and verdicts back, and sees that each is answered once and in time."""

import asyncio
from collections.abc import Callable, Hashable
from time import monotonic, monotonic_ns

from msgspec.structs import replace

from ostiary.model.result import PolicyRef
from ostiary_gateway.dispatch.backlog import Backlog
from ostiary_gateway.dispatch.lookups import Lookups
from ostiary_gateway.dispatch.reservation import Confinement
from ostiary_gateway.dispatch.responses import Closer
from ostiary_gateway.dispatch.review import SMALL_BYTES, WORKER_SHARE, Review
from ostiary_gateway.dispatch.routing import Lane, Router, Table, Target
from ostiary_gateway.envelope import ALLOWED, Envelope
from ostiary_gateway.http.replies import text_reply
from ostiary_gateway.interface import Filter
from ostiary_gateway.pool.stream import Link
from ostiary_gateway.settings import Settings
from ostiary_gateway.telemetry.counts import Counts, Outcome, Tally
from ostiary_proto import worker_pb2 as wire

_MAX_OPEN_BYTES = 128 * 1024 * 1024
_RESERVED_BYTES = 32 * 1024 * 1024  # beyond that, for small reviews
_MAX_WAIT_SECONDS = 1.0
_STANDING_SECONDS = 0.1  # A queue whose head is younger than this is a burst, not an overload.
_LONG_QUEUE = 32
_SWEEP_SECONDS = 0.02
_RECALL_SECONDS = 0.25
_SILENT_SECONDS = 1.0
_MAX_LOSSES = 4
_QUARANTINE_SECONDS = 60.0
_SMOOTHING = 0.125
_AUDIT_TIMEOUT_SECONDS = 30.0


class Dispatcher:
    def __init__(
        self,
        settings: Settings,
        front: int,
        spread: Callable[[tuple[PolicyRef, ...]], None],
        connection_changed: Callable[[Link], None],
    ) -> None:
        self.tally = Tally()
        self.closer = Closer(settings, self.tally.counts, self._denying)
        self.lookups = Lookups(self.tally.counts)
        self.links = [Link(settings.socket_folder, worker, self) for worker in range(settings.workers)]
        self.router: Router | None = None
        self.skip: Filter | None = None
        self.want_results = wire.NO_RESULTS
        self.want_lookups = False
        self._max_open = settings.max_queue
        self._spread = spread
        self._connection_changed = connection_changed
        self._loop = asyncio.get_running_loop()
        self._last_id = (front << 56) | (monotonic_ns() % (1 << 55))  # Fronts share the workers' statuses.
        self._backlog = Backlog()
        self._confinement = Confinement()
        self._open: dict[int, Review] = {}
        self._open_bytes = 0
        self._quarantined: dict[Hashable, float] = {}
        self._fetches: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Keep the links and the deadlines, until cancelled."""
        async with asyncio.TaskGroup() as group:
            for link in self.links:
                group.create_task(link.run())
            while True:
                await asyncio.sleep(_SWEEP_SECONDS)
                if self._open:
                    self._sweep()

    @property
    def auditing(self) -> bool:
        return any(review.part == wire.AUDITS for review in self._open.values())

    def read_counts(self) -> Counts:
        counts = self.tally.read()
        counts["queued",], counts["open",] = len(self._backlog), len(self._open)
        return counts

    def switch(self, table: Table) -> None:
        """Judge by this generation from now on, the queued reviews too."""
        self.router = Router(table, self.tally, self._spread, self.router)
        self._confinement = Confinement()
        for review in self._backlog.take_all():
            self._requeue(review, first=False)
        self._wake_all()

    def submit(
        self, target: Target, envelope: Envelope, body: bytes, arrived: float, trace_parent: str
    ) -> "asyncio.Future[bytes]":
        reply: asyncio.Future[bytes] = self._loop.create_future()
        if self.router is None:
            reply.set_result(text_reply(503, "Ostiary has not loaded its policies yet"))
            return reply
        lane = self.router.lane(target, envelope.request)
        self._last_id = identity = self._last_id + 1
        review = Review(identity, target, envelope, body, arrived, lane, reply, trace_parent)
        review.filtered = self.skip is not None and self.skip(envelope.request)
        if review.filtered or not lane.policies:
            self.closer.close(review, Outcome.ALLOWED, ALLOWED)
        elif self._quarantined and self._quarantined.get(_identity(review), 0.0) > arrived:
            self.closer.give_up(review, Outcome.FAILED, "lost two workers to a request like this one")
        elif self._open and self._overloaded(lane, arrived, target.timeout, body):
            self.closer.give_up(review, Outcome.SHED, "is overloaded")
        else:
            if lane.audits and self._has_room_for_audits(lane, lane.audits):
                review.part = wire.VERDICT
            self._accept(review)
            for worker in lane.workers:
                link = self.links[worker]
                if link.idle and link.refused != self.router.table.generation:
                    link.wake()
                    break
        return reply

    def next_work(self, link: Link) -> wire.Work | None:
        if self.router is None or not (self._backlog.lanes or link.answers):
            return None
        generation = self.router.table.generation
        now = monotonic()
        batch: list[Review] = []
        if link.refused != generation:
            batch = self._backlog.take(link.worker, now)
            if self._backlog.lanes and not (batch or link.answers):
                batch = self._backlog.take_audits(link.worker, now)
        if not batch and not link.answers:
            return None
        work = wire.Work(generation=generation, facts_epoch=self.lookups.epoch)
        if self.want_results or self.want_lookups:
            work.want_results, work.want_lookups = self.want_results, self.want_lookups
        if link.answers:
            work.answers.extend(link.answers)
            link.answers.clear()
        add, held = work.reviews.add, link.held
        for review in batch:
            target = review.target
            held[review.id], review.sent = review, now
            deadline = review.arrived + target.timeout * WORKER_SHARE
            add(id=review.id, path=target.path, body=review.body, deadline=deadline, part=review.part)
        if self._backlog.lanes and not all(lane.is_answered for lane in self._backlog.lanes):
            self._wake_all()
        return work

    def received(self, link: Link, done: wire.Done) -> None:
        held, close = link.held, self._close
        self.tally.counts["busy", str(link.worker)] += monotonic() - link.sent
        for identity, seconds in zip(done.allowed, done.seconds, strict=True):
            review = held.pop(identity, None)
            if review is not None and self._release(review, seconds):
                close(review, Outcome.ALLOWED, ALLOWED)
        for outcome in done.outcomes:
            review = held.get(outcome.id)
            if review is not None:
                self._settle(link, review, outcome)
        if done.stale:
            link.refused = link.generation
        if done.unstarted:
            for identity in reversed(done.unstarted):
                if identity in held:
                    self._requeue(held.pop(identity))
            self._wake_all()

    def connection_changed(self, link: Link) -> None:
        if not link.connected:
            running = link.status.review
            for review in reversed(list(link.held.values())):
                review.losses += 1
                self._retry(link, review, guilty=review.id == running)
        self._connection_changed(link)

    def _accept(self, review: Review) -> None:
        self._open[review.id] = review
        self._open_bytes += len(review.body)
        review.lane.open += 1
        self._backlog.add(review)

    def _has_room_for_audits(self, lane: Lane, audits: Lane) -> bool:
        """Without room they run before the answer, so that they are never shed, nor the cause of shedding."""
        return (
            (lane.open + audits.open) * audits.cost < _MAX_WAIT_SECONDS
            and len(self._open) * 2 < self._max_open
            and self._open_bytes * 2 < _MAX_OPEN_BYTES
        )

    def _close(self, review: Review, outcome: Outcome, fields: bytes, results: bytes = b"") -> None:
        self.closer.close(review, outcome, fields, results)
        if review.part == wire.VERDICT:
            self._last_id += 1
            audit = replace(
                review, id=self._last_id, part=wire.AUDITS, arrived=monotonic(), losses=0, strikes=0
            )
            audit.target = replace(review.target, timeout=_AUDIT_TIMEOUT_SECONDS)
            audit.reply, audit.lane = self._loop.create_future(), self._lane_of(audit)
            self._accept(audit)

    def _denying(self, review: Review) -> tuple[PolicyRef, ...]:
        assert self.router is not None
        return self.router.denying(review.target, review.envelope.request, review.lane)

    def _lane_of(self, review: Review) -> Lane:
        """Under the policies that are in force now."""
        assert self.router is not None
        lane = self.router.lane(review.target, review.envelope.request)
        return lane.audits if lane.audits and review.part == wire.AUDITS else lane

    def _overloaded(self, lane: Lane, now: float, timeout: float, body: bytes) -> bool:
        # Part of each bound is kept for the lanes that are not the cause.
        if lane.open * 2 >= self._max_open or len(self._open) >= self._max_open:
            return True
        if self._open_bytes > _MAX_OPEN_BYTES and (
            len(body) > SMALL_BYTES or self._open_bytes > _MAX_OPEN_BYTES + _RESERVED_BYTES
        ):
            return True
        queue = lane.queue
        if not queue or now - queue[0].arrived < _STANDING_SECONDS:
            return False
        wait = len(queue) * lane.cost / max(len(lane.workers), 1)
        # Short of CPU, reviews also wait between batches, which their cost does not show. While workers
        # restart, though, waiting is what saves them.
        if len(queue) > _LONG_QUEUE and any(link.sent for link in self.links):
            wait = max(wait, now - queue[0].arrived)
        return wait > min(_MAX_WAIT_SECONDS, timeout / 4)

    def _release(self, review: Review, seconds: float = 0.0) -> bool:
        """Stop tracking a review, and tell whether it is still to be answered."""
        if self._open.pop(review.id, None) is None:
            return False
        self._open_bytes -= len(review.body)
        lane = review.lane
        lane.open -= 1
        if seconds:
            review.seconds = seconds
            lane.cost += (seconds - lane.cost) * _SMOOTHING
        return not review.reply.done()

    def _settle(self, link: Link, review: Review, outcome: wire.Outcome) -> None:
        if outcome.questions and not review.reply.done():
            task = asyncio.create_task(self._fetch(link, review, list(outcome.questions)))
            self._fetches.add(task)
            task.add_done_callback(self._fetches.discard)
            return
        del link.held[review.id]
        if not self._release(review, outcome.seconds):
            return
        if outcome.response:
            if outcome.seconds_by_policy:
                review.seconds_by_policy = dict(outcome.seconds_by_policy)
            changed = Outcome.PATCHED if outcome.patched else Outcome.ALLOWED
            self._close(
                review, Outcome.DENIED if outcome.denied else changed, outcome.response, outcome.results
            )
        elif outcome.malformed:
            self.tally.counts["bad_requests", "400"] += 1
            review.reply.set_result(text_reply(400, f"the body is not valid JSON: {outcome.malformed}"))
        elif outcome.late:
            self.closer.give_up(review, Outcome.TIMEOUT, "timed out", link.status.policy(review.id))
        else:
            self.closer.give_up(review, Outcome.FAILED, f"had an internal error ({outcome.failure})")

    async def _fetch(self, link: Link, review: Review, questions: list[bytes]) -> None:
        sent, started = review.sent, monotonic()
        answers = await self.lookups.answer(review, questions)
        answers.seconds = monotonic() - started
        review.lookup_seconds += answers.seconds
        if review.id in link.held and review.sent == sent:  # It may have moved meanwhile.
            link.answers.append(answers)
            link.wake()

    def _retry(self, link: Link, review: Review, *, guilty: bool) -> None:
        """Take a review from a worker that failed. `guilty` means that it was being evaluated."""
        del link.held[review.id]
        if review.lookups:  # Should it come back to this worker, they would resume a second copy of it.
            link.answers[:] = [answers for answers in link.answers if answers.id != review.id]
        review.strikes += guilty
        if review.strikes < 2 and review.losses < _MAX_LOSSES:
            self.tally.counts["retries",] += 1
            self._requeue(review)
            self._wake_all()
        elif self._release(review):
            if guilty:
                now = monotonic()
                self._quarantined = {key: until for key, until in self._quarantined.items() if until > now}
                self._quarantined[_identity(review)] = now + _QUARANTINE_SECONDS
            self.closer.give_up(review, Outcome.FAILED, "lost its workers", link.status.policy(review.id))

    def _requeue(self, review: Review, *, first: bool = True) -> None:
        if review.id in self._open:
            review.lane.open -= 1
            review.lane = self._lane_of(review)
            review.lane.open += 1
            self._backlog.add(review, first=first)

    def _wake_all(self) -> None:
        for link in self.links:
            link.wake()

    def _sweep(self) -> None:
        now = monotonic()
        for link in self.links:
            if link.held and link.sent and now - link.sent > _RECALL_SECONDS:
                if running := link.held.get(link.status.review):
                    self._confinement.consider(running.lane, self._backlog.lanes, now)
                self._recall(link)
        if self._confinement.relent() or any(lane.is_answered for lane in self._backlog.lanes):
            self._wake_all()
        overdue = [review for review in self._open.values() if now > review.deadline]
        for review in overdue:
            holder = next((link for link in self.links if link.held.pop(review.id, None)), None)
            if self._release(review):
                culprit = holder.status.policy(review.id) if holder else ""
                self.closer.give_up(review, Outcome.TIMEOUT, "timed out", culprit)
        if overdue:  # With no worker to take them, they would stay in their queues.
            for review in self._backlog.take_all():
                self._backlog.add(review)

    def _recall(self, link: Link) -> None:
        """Give other workers the reviews that are stuck behind a slow one, or in a silent worker."""
        running = link.status.review
        silent = (link.status.silence or 0.0) > _SILENT_SECONDS
        others = {other.worker for other in self.links if other is not link and other.connected}
        for review in reversed(list(link.held.values())):
            stuck = review.id != running and review.part != wire.AUDITS  # A batch's audits all run by turns.
            if (silent or stuck) and others.intersection(review.lane.workers):
                self._retry(link, review, guilty=review.id == running)


def _identity(review: Review) -> Hashable:
    """What stays the same when a client sends a request again."""
    header = review.envelope.request
    user = header.user_info.username if header.user_info else ""
    # A stranger's reviews must not get the API server's refused.
    caller = review.target.path, review.target.proven
    return (caller, header.resource, header.operation, header.namespace, header.name, user)
