"""Runs one review's admission under the watchdog, and starts it again without a policy that is stopped."""

from collections import defaultdict

from msgspec import Struct

from ostiary.engine.admission import Admission
from ostiary.engine.evaluation import Paused
from ostiary.engine.stopwatch import Stopwatch
from ostiary.lang.scope import Context
from ostiary.model.lookups import Question
from ostiary.model.result import PolicyRef
from ostiary_workers.facts import ReviewFacts
from ostiary_workers.generation import Generation, PathView
from ostiary_workers.overtime import StoppedPolicy, errors_of
from ostiary_workers.watchdog import Overtime, Watchdog

_MAX_STOPPED = 3


class ReviewRun(Struct):
    id: int
    deadline: float
    admission: Admission
    view: PathView
    facts: ReviewFacts
    generation: Generation
    want_results: bool
    weight: int  # how many reviews its timings stand for
    stopwatch: Stopwatch | None
    is_audit: bool  # its answer has gone already
    seconds: float = 0.0
    waits: tuple[tuple[list[PolicyRef], float], ...] = ()  # for lookups: whose, and how long
    stopped: tuple[StoppedPolicy, ...] = ()

    def advance(self, watchdog: Watchdog, pause_at: float) -> list[Question] | None:
        """Return the questions that it waits for, or None if it has paused and can go on."""
        admission, stopwatch = self.admission, self.stopwatch
        if stopwatch:
            stopwatch.start()
        try:
            watchdog.deadline, watchdog.admission = self.deadline, admission
            questions = admission.advance(pause_at)
        except Paused:
            questions = None
        except Overtime as overtime:
            if overtime.policy is None or len(self.stopped) >= _MAX_STOPPED:
                raise
            self._restart_without(overtime.policy, overtime.seconds)
            return self.advance(watchdog, pause_at)
        finally:
            watchdog.admission = None
        if stopwatch:
            stopwatch.stop()
        return questions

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

    def _restart_without(self, policy: PolicyRef, seconds: float) -> None:
        """The other policies still give their verdicts, and this one follows its failurePolicy."""
        admission = self.admission
        errors = errors_of(policy, admission.evaluations[-1].rules, admission.context)
        self.stopped += (StoppedPolicy(policy, seconds, errors),)
        left_out = {each.policy for each in self.stopped}
        rest = self.view.snapshot.where(lambda each, _: each.ref not in left_out)
        context = Context(admission.request, self.facts)
        self.stopwatch = self.stopwatch and Stopwatch()
        self.admission = Admission(rest, context, self.view.halves, None, self.stopwatch, self.want_results)
        self.admission.evaluations[0].results += [error for each in self.stopped for error in each.errors]
