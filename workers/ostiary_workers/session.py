"""Evaluates one front's batches. A review that needs a lookup is parked, and replayed with the answer."""

import itertools
import traceback
from collections.abc import Iterator
from os import sched_yield
from time import monotonic, thread_time

import msgspec
import orjson
from msgspec import Struct
from msgspec.structs import replace

from ostiary.engine.evaluation import Evaluation, Options, mutate, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.summary import Phase
from ostiary.lang.scope import Context
from ostiary.model.lookups import FactNeeded, Question
from ostiary.model.request import Request
from ostiary.model.result import PolicyRef, Result
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.facts import ReviewFacts, WatchedFacts
from ostiary_workers.ledger import Ledger
from ostiary_workers.overtime import errors_of
from ostiary_workers.response import respond, unreadable
from ostiary_workers.sampling import Sampler
from ostiary_workers.store import Generation, Store
from ostiary_workers.watchdog import Overtime, Watchdog

_BATCH_SECONDS = 0.02  # Past this, finished reviews go back at once, and the rest may go to another worker.
_TURNS_SECONDS = 0.5
_MAX_STOPPED = 3
_PARKED_GRACE_SECONDS = 10.0
_OPTIONS = {
    (passes, audits, timed): Options(passes, timed, keep_audits=audits)
    for passes, audits, timed in itertools.product((False, True), repeat=3)
}


class _Job(Struct):
    id: int
    request: Request
    evaluation: Evaluation
    facts: ReviewFacts
    generation: Generation
    view: tuple[bool, Snapshot]
    options: Options
    deadline: float
    weight: int  # how many reviews its timings stand for; 0 when it is not timed
    want_results: wire.Results.ValueType
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # when it is timed
    delays: dict[str, float] | None = None  # by policy: waiting for lookups, or running until stopped
    stopped: dict[PolicyRef, list[Result]] | None = None  # the policies that ran too long, and their errors
    head_start: Iterator[bool] | None = None  # while it takes turns with the rest of its batch


class Session:
    def __init__(self, store: Store, watchdog: Watchdog, ledger: Ledger, watched: WatchedFacts) -> None:
        self._store = store
        self._watchdog = watchdog
        self._ledger = ledger
        self._watched = watched
        self._parked: dict[int, _Job] = {}
        self._next_purge = 0.0
        self._sampler = Sampler()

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
        self._watchdog.status.begin(0)
        if self._parked:
            self._purge()
        return done

    def _start_all(self, work: wire.Work, generation: Generation, done: wire.Done) -> None:
        watched = WatchedFacts() if work.want_lookups else self._watched
        want_results, by_kind = work.want_results, generation.count_by_kind
        keep_passes = by_kind or want_results == wire.ALL_RESULTS
        begin = self._watchdog.status.begin
        now = monotonic()
        cutoff = now + _BATCH_SECONDS
        audits = []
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
                done.outcomes.append(unreadable(identity, error))
                continue
            facts = ReviewFacts()
            facts.watched = watched
            weight = 1 if by_kind else self._sampler.weight()
            mutating, snapshot = view = generation.view(review.path, review.part)
            options = _OPTIONS[keep_passes, want_results != wire.NO_RESULTS, weight > 0]
            evaluation = (mutate if mutating else validate)(snapshot, Context(request, facts), options)
            job = _Job(
                identity,
                request,
                evaluation,
                facts,
                generation,
                view,
                options,
                deadline,
                weight,
                want_results,
            )
            if review.part == wire.AUDITS:
                audits.append(job)
                now = monotonic()
            else:
                now = self._advance(job, now, done)
        if audits:
            self._take_turns(audits, done)

    def _take_turns(self, jobs: list[_Job], done: wire.Done) -> None:
        """Nobody waits for audits, so each few rules run on all of them before the next few."""
        for job in jobs:
            job.head_start = job.evaluation.head_start()
        cutoff = monotonic() + _TURNS_SECONDS
        while jobs:
            for job in jobs:
                if len(jobs) > 1 and monotonic() > cutoff:
                    # The watchdog sees a runaway only in a review that runs alone. Rules so far count again.
                    others = [other for other in jobs if other.head_start and other is not job]
                    done.unstarted.extend(other.id for other in others)
                    jobs = [job]
                    break
                sched_yield()  # Whoever wants this core may be holding up an answer.
                self._watchdog.status.begin(job.id)
                self._advance(job, monotonic(), done)
            jobs = [job for job in jobs if job.head_start]

    def _resume(self, answers: wire.Answers, done: wire.Done) -> None:
        job = self._parked.pop(answers.id, None)
        if job is None:
            done.outcomes.add(id=answers.id, late=True)
            return
        now = monotonic()
        self._watchdog.status.begin(job.id)
        waiting = job.evaluation.unfinished
        self._ledger.add_wait(waiting, answers.seconds)
        delays = job.delays = job.delays or {}
        for policy in map(str, waiting):
            delays[policy] = delays.get(policy, 0.0) + answers.seconds
        for answer in answers.answers:
            job.facts.learn(answer)
        self._advance(job, now, done)

    def _advance(self, job: _Job, started: float, done: wire.Done) -> float:
        """Run a job as far as it goes, and return the time at which it stopped."""
        try:
            questions = self._evaluate_timed(job) if job.weight else self._evaluate(job)
            now, evaluation = monotonic(), job.evaluation
            job.seconds += now - started
            if job.head_start:
                return now
            if questions:
                self._parked[job.id] = job
                done.outcomes.add(id=job.id, questions=map(msgspec.json.encode, questions))
                return now
            if job.weight:
                self._ledger.add_timings(evaluation.timings, job.weight, job.cpu_seconds)
                self._sampler.timed(len(evaluation.timings))
            plain = not evaluation.results and evaluation.object is job.request.object
            if plain and job.delays is None and job.seconds < job.generation.slow_seconds:
                done.allowed.append(job.id)
                done.seconds.append(job.seconds)
                return now
            done.outcomes.append(self._outcome(job))
        except (Overtime, FactNeeded):
            done.outcomes.add(id=job.id, late=True, seconds=job.seconds + monotonic() - started)
        except Exception as error:
            # The exception's text could quote the object, which may be a Secret.
            place = traceback.extract_tb(error.__traceback__)[-1]
            done.outcomes.add(id=job.id, failure=f"{type(error).__name__} in {place.name}")
        return monotonic()

    def _evaluate_timed(self, job: _Job) -> list[Question]:
        started = thread_time()
        questions = self._evaluate(job)
        job.cpu_seconds += thread_time() - started
        return questions

    def _evaluate(self, job: _Job) -> list[Question]:
        watchdog = self._watchdog
        while True:
            try:
                watchdog.deadline, watchdog.evaluation = job.deadline, job.evaluation
                steps, job.head_start = job.head_start, None
                if steps and next(steps, False):
                    job.head_start = steps
                    return []
                return job.evaluation.advance()
            except Overtime as overtime:
                if overtime.policy is None or len(job.stopped or ()) >= _MAX_STOPPED:
                    raise
                self._restart_without(overtime.policy, job, overtime.seconds)
            finally:
                watchdog.evaluation = None

    def _restart_without(self, policy: PolicyRef, job: _Job, seconds: float) -> None:
        """The other policies still give their verdicts, and this one follows its failurePolicy."""
        mutating, snapshot = job.view
        stopped = job.stopped = job.stopped or {}
        phase = Phase.MUTATE if mutating else Phase.VALIDATE
        stopped[policy] = errors_of(policy, snapshot, phase, job.evaluation.context)
        job.delays = (job.delays or {}) | {str(policy): seconds}
        self._ledger.add_seconds(policy, next((error.rule for error in stopped[policy]), ""), seconds)
        rest = snapshot.where(lambda each, _: each.ref not in stopped)
        job.evaluation = (mutate if mutating else validate)(
            rest, Context(job.request, job.facts), job.options
        )

    def _outcome(self, job: _Job) -> wire.Outcome:
        evaluation = job.evaluation
        for errors in (job.stopped or {}).values():
            evaluation.results += errors
        outcome = wire.Outcome(id=job.id, seconds=job.seconds)
        respond(evaluation, job.request, outcome)
        if job.want_results and evaluation.results:
            outcome.results = msgspec.json.encode(
                [replace(result, plans=()) if result.plans else result for result in evaluation.results]
            )
        if job.generation.count_by_kind:
            self._ledger.add_by_kind(evaluation)
        spent = job.delays or {}
        if job.seconds >= job.generation.slow_seconds:
            self._sampler.slow(monotonic())
            for policy, _, seconds in evaluation.timings:
                name = str(policy)
                spent[name] = spent.get(name, 0.0) + seconds
        if spent:
            outcome.seconds_by_policy.update(spent)
        return outcome

    def _purge(self) -> None:
        """Forget parked reviews that the front gave up on."""
        now = monotonic()
        if now > self._next_purge:
            self._next_purge = now + 1
            oldest = now - _PARKED_GRACE_SECONDS
            self._parked = {key: job for key, job in self._parked.items() if job.deadline > oldest}
