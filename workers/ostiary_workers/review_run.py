"""Runs one review's admission under the watchdog, and starts it again without a policy that is stopped."""

from collections import defaultdict

from ostiary.engine.admission import Admission
from ostiary.engine.snapshot import Snapshot
from ostiary.engine.stopwatch import Stopwatch
from ostiary.lang.scope import Context
from ostiary.model.lookups import Question
from ostiary.model.request import Request
from ostiary.model.result import PolicyRef
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.facts import ReviewFacts
from ostiary_workers.generation import Generation
from ostiary_workers.overtime import StoppedPolicy, errors_of
from ostiary_workers.watchdog import Overtime, Watchdog

_MAX_STOPPED = 3


class ReviewRun:
    """`weight` is how many reviews its timings stand for, and 0 when it is not timed."""

    __slots__ = (
        "_view",
        "admission",
        "deadline",
        "facts",
        "generation",
        "id",
        "seconds",
        "stopped",
        "stopwatch",
        "waits",
        "want_results",
        "weight",
    )

    def __init__(
        self,
        review: wire.Review,
        request: Request,
        facts: ReviewFacts,
        generation: Generation,
        want_results: bool,
        weight: int,
    ) -> None:
        self.id = review.id
        self.deadline = review.deadline
        self.facts = facts
        self.generation = generation
        self.want_results = want_results
        self.weight = weight
        self.stopwatch = Stopwatch() if weight else None
        self.seconds = 0.0
        self.waits: tuple[tuple[list[PolicyRef], float], ...] = ()  # for lookups: whose, and how long
        self.stopped: tuple[StoppedPolicy, ...] = ()
        self._view = generation.view(review.path, review.part)
        self.admission = self._admit(self._view.snapshot, request)

    def advance(self, watchdog: Watchdog, one_step: bool) -> list[Question] | None:
        """Return the questions that it waits for, or None if it took one step and can go on."""
        if self.stopwatch is None:
            return self._advance(watchdog, one_step)
        with self.stopwatch:
            return self._advance(watchdog, one_step)

    def seconds_by_policy(self, *, running_too: bool) -> dict[str, float]:
        """The time that policies waited for lookups, or ran until they were stopped."""
        spent: defaultdict[str, float] = defaultdict(float)
        for policies, seconds in self.waits:
            for policy in policies:
                spent[str(policy)] += seconds
        if running_too and self.stopwatch:
            for policy, _, seconds in self.stopwatch.timings():
                spent[str(policy)] += seconds
        return spent | {str(each.policy): each.seconds for each in self.stopped}

    def _advance(self, watchdog: Watchdog, one_step: bool) -> list[Question] | None:
        while True:
            admission = self.admission
            try:
                watchdog.deadline, watchdog.admission = self.deadline, admission
                if one_step and admission.step():
                    return None
                questions = admission.advance()
            except Overtime as overtime:
                if overtime.policy is None or len(self.stopped) >= _MAX_STOPPED:
                    raise
                self._restart_without(overtime.policy, overtime.seconds)
                continue
            finally:
                watchdog.admission = None
            if self.stopped and not questions:
                admission.evaluations[-1].results += [error for each in self.stopped for error in each.errors]
            return questions

    def _restart_without(self, policy: PolicyRef, seconds: float) -> None:
        """The other policies still give their verdicts, and this one follows its failurePolicy."""
        admission = self.admission
        errors = errors_of(policy, admission.evaluations[-1].rules, admission.context)
        self.stopped += (StoppedPolicy(policy, seconds, errors),)
        left_out = {each.policy for each in self.stopped}
        if self.stopwatch:
            self.stopwatch.forget()
        self.admission = self._admit(
            self._view.snapshot.where(lambda each, _: each.ref not in left_out), admission.request
        )

    def _admit(self, snapshot: Snapshot, request: Request) -> Admission:
        context = Context(request, self.facts)
        return Admission(snapshot, context, self._view.halves, None, self.stopwatch, self.want_results)
