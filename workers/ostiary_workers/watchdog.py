"""A timer signal that shows the worker is alive, and stops a rule that runs too long."""

import signal
import time
from types import FrameType

from ostiary.engine.evaluation import Evaluation
from ostiary.model.errors import BudgetExceeded
from ostiary.model.result import PolicyRef
from ostiary_proto.slate import BEAT_SECONDS, Slate

# No other review is served meanwhile, so a policy gets no more than this even when the deadline is far.
_MAX_POLICY_BEATS = round(2.0 / BEAT_SECONDS)
_MAX_COMPILE_BEATS = round(30.0 / BEAT_SECONDS)


class Watchdog:
    """Set `evaluation` and `deadline` while a review runs, and `compiling` while a policy compiles."""

    def __init__(self, slate: Slate) -> None:
        self.slate = slate
        self.evaluation: Evaluation | None = None
        self.deadline = 0.0
        self.compiling: object = None
        self._seen: object = None
        self._seen_policy: PolicyRef | None = None
        self._beats = 0

    def start(self) -> None:
        self.slate.clear()
        self.slate.beat()
        signal.signal(signal.SIGALRM, self._beat)
        signal.setitimer(signal.ITIMER_REAL, BEAT_SECONDS, BEAT_SECONDS)

    def stop(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _beat(self, _signal: int, _frame: FrameType | None) -> None:
        self.slate.beat()
        work = self.evaluation or self.compiling
        policy = self.evaluation.running if self.evaluation else None
        # Only what ran through two beats in a row is stopped: a quick rule may be met by chance.
        self._beats = self._beats + 1 if work is self._seen and policy == self._seen_policy else 0
        self._seen, self._seen_policy = work, policy
        if policy and policy.name:
            self.slate.name_policy(str(policy))
            if self._beats >= _MAX_POLICY_BEATS or (self._beats and time.monotonic() > self.deadline):
                raise BudgetExceeded(f"timed out: {policy} ran too long and was stopped")
        elif self.compiling and self._beats >= _MAX_COMPILE_BEATS:
            raise BudgetExceeded("takes too long to compile; simplify it")
