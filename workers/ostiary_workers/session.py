"""Evaluates one front's batches. A review that needs a lookup is parked, and replayed with the answer."""

import random
import traceback
from time import monotonic

import msgspec
import orjson
from msgspec import Struct
from msgspec.structs import replace

from ostiary.engine.evaluation import Evaluation, Options, mutate, validate
from ostiary.lang.scope import Context
from ostiary.model.errors import BudgetExceeded
from ostiary.model.request import Request
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.facts import ReviewFacts, WatchedFacts
from ostiary_workers.ledger import Ledger
from ostiary_workers.response import respond
from ostiary_workers.store import Generation, Store
from ostiary_workers.watchdog import Watchdog

_BATCH_SECONDS = 0.02  # Past this, finished reviews go back at once, and the rest may go to another worker.
_SAMPLE_ONE_IN = 64
_TIMED_AFTER_SLOW = 8
_PARKED_GRACE_SECONDS = 10.0
_OPTIONS = {(keep, timed): Options(keep, timed) for keep in (False, True) for timed in (False, True)}


class _Job(Struct):
    id: int
    request: Request
    evaluation: Evaluation
    facts: ReviewFacts
    generation: Generation
    deadline: float
    weight: int  # how many reviews its timings stand for; 0 when it is not timed
    want_results: wire.Results.ValueType
    seconds: float = 0.0
    parked_at: float = 0.0
    waits: dict[str, float] | None = None  # by policy


class Session:
    def __init__(self, store: Store, watchdog: Watchdog, ledger: Ledger, watched: WatchedFacts) -> None:
        self._store = store
        self._watchdog = watchdog
        self._ledger = ledger
        self._watched = watched
        self._parked: dict[int, _Job] = {}
        self._next_purge = 0.0
        self._timed_next = 0

    def run(self, work: wire.Work) -> wire.Done:
        done = wire.Done()
        self._watched.advance(work.facts_epoch)
        for answers in work.answers:
            self._resume(answers, done)
        generation = self._store.generations.get(work.generation)
        if generation is None:
            done.stale = True
            done.unstarted.extend(review.id for review in work.reviews)
        else:
            self._start_all(work, generation, done)
        self._watchdog.slate.begin(0)
        if self._parked:
            self._purge()
        return done

    def _start_all(self, work: wire.Work, generation: Generation, done: wire.Done) -> None:
        watched = WatchedFacts() if work.want_lookups else self._watched
        want_results, by_kind = work.want_results, generation.count_by_kind
        keep_passes = by_kind or want_results == wire.ALL_RESULTS
        begin = self._watchdog.slate.begin
        now = monotonic()
        cutoff = now + _BATCH_SECONDS
        for review in work.reviews:
            identity, deadline = review.id, review.deadline
            if now > cutoff:
                done.unstarted.append(identity)
                continue
            if now > deadline:
                done.outcomes.add(id=identity, late=True)
                continue
            begin(identity)
            try:
                request = Request(orjson.loads(review.body)["request"])
            except orjson.JSONDecodeError as error:
                done.outcomes.add(id=identity, malformed=f"{error.msg} (character {error.pos})")
                continue
            facts = ReviewFacts()
            facts.watched = watched
            if by_kind or self._timed_next > 0:
                weight = 1
                self._timed_next -= 1
            else:
                weight = _SAMPLE_ONE_IN if random.random() * _SAMPLE_ONE_IN < 1 else 0
            mutating, snapshot = generation.view(review.path)
            options = _OPTIONS[keep_passes, weight > 0]
            evaluation = (mutate if mutating else validate)(snapshot, Context(request, facts), options)
            job = _Job(identity, request, evaluation, facts, generation, deadline, weight, want_results)
            now = self._advance(job, now, done)

    def _resume(self, answers: wire.Answers, done: wire.Done) -> None:
        job = self._parked.pop(answers.id, None)
        if job is None:
            done.outcomes.add(id=answers.id, late=True)
            return
        now = monotonic()
        self._watchdog.slate.begin(job.id)
        waiting = job.evaluation.unfinished
        self._ledger.add_wait(waiting, now - job.parked_at)
        waits = job.waits = job.waits or {}
        for policy in map(str, waiting):
            waits[policy] = waits.get(policy, 0.0) + now - job.parked_at
        for answer in answers.answers:
            job.facts.learn(answer)
        self._advance(job, now, done)

    def _advance(self, job: _Job, started: float, done: wire.Done) -> float:
        """Run a job as far as it goes, and return the time at which it stopped."""
        watchdog, evaluation = self._watchdog, job.evaluation
        try:
            try:
                watchdog.deadline, watchdog.evaluation = job.deadline, evaluation
                questions = evaluation.advance()
            finally:
                watchdog.evaluation = None
            now = monotonic()
            job.seconds += now - started
            if questions:
                job.parked_at, self._parked[job.id] = now, job
                done.outcomes.add(id=job.id, questions=map(msgspec.json.encode, questions))
                return now
            if job.weight:
                self._ledger.add_timings(evaluation, job.weight)
            plain = not evaluation.results and evaluation.object is job.request.object
            if plain and job.waits is None and job.seconds < job.generation.slow_seconds:
                done.allowed.append(job.id)
                done.seconds.append(job.seconds)
                return now
            done.outcomes.append(self._outcome(job))
        except BudgetExceeded:  # The watchdog struck between two rules.
            done.outcomes.add(id=job.id, late=True)
        except Exception as error:
            # The exception's text could quote the object, which may be a Secret.
            place = traceback.extract_tb(error.__traceback__)[-1]
            done.outcomes.add(id=job.id, failure=f"{type(error).__name__} in {place.name}")
        return monotonic()

    def _outcome(self, job: _Job) -> wire.Outcome:
        evaluation = job.evaluation
        outcome = wire.Outcome(id=job.id, seconds=job.seconds)
        respond(evaluation, job.request, outcome)
        if job.want_results and evaluation.results:
            outcome.results = msgspec.json.encode(
                [replace(result, plans=()) if result.plans else result for result in evaluation.results]
            )
        if job.generation.count_by_kind:
            self._ledger.add_by_kind(evaluation)
        if job.waits:
            outcome.seconds_by_policy.update(job.waits)
        if job.seconds >= job.generation.slow_seconds:
            self._timed_next = _TIMED_AFTER_SLOW
            for policy, _, seconds in evaluation.timings:
                outcome.seconds_by_policy[str(policy)] += seconds
        return outcome

    def _purge(self) -> None:
        """Forget parked reviews that the front gave up on."""
        now = monotonic()
        if now > self._next_purge:
            self._next_purge = now + 1
            oldest = now - _PARKED_GRACE_SECONDS
            self._parked = {key: job for key, job in self._parked.items() if job.deadline > oldest}
