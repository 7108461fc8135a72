"""A timer signal that shows the worker is alive, and stops a policy that runs too long."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from ostiary.engine.admission import Admission
from ostiary.model.errors import BudgetExceeded
from ostiary.model.result import PolicyRef
from ostiary_proto.worker_status import BEAT_SECONDS, WorkerStatus

# No other review is served meanwhile, so a policy gets no more than this even when the deadline is far.
_MAX_POLICY_BEATS = round(2.0 / BEAT_SECONDS)
_MAX_COMPILE_BEATS = round(30.0 / BEAT_SECONDS)
_MAX_LATE_BEATS = 4


class Overtime(BaseException):
    """Ends an evaluation. With no policy, the deadline passed and no one policy is to blame."""

    def __init__(self, policy: PolicyRef | None, seconds: float = 0.0) -> None:
        self.policy = policy
        self.seconds = seconds


class Watchdog:
    """Set `admission` and `deadline` while a review runs."""

    def __init__(self, status: WorkerStatus) -> None:
        self.status = status
        self.admission: Admission | None = None
        self.deadline = 0.0
        self._compiling: object = None
        self._seen: object = None
        self._seen_policy: PolicyRef | None = None
        self._beats = self._late_beats = 0

    def start(self) -> None:
        self.status.clear()
        self.status.beat()
        signal.signal(signal.SIGALRM, self._beat)
        signal.setitimer(signal.ITIMER_REAL, BEAT_SECONDS, BEAT_SECONDS)

    def stop(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    @contextmanager
    def compiling(self, unit: object) -> Iterator[None]:
        """Raises BudgetExceeded in the body if that takes too long."""
        self._compiling = unit
        try:
            yield
        finally:
            self._compiling = None

    def _beat(self, _signal: int, _frame: FrameType | None) -> None:
        self.status.beat()
        work = self.admission or self._compiling
        policy = self.admission.running if self.admission else None
        same = work is self._seen
        # Only what ran through two beats in a row is blamed: a quick rule may be met by chance.
        self._beats = self._beats + 1 if same and policy == self._seen_policy else 0
        self._late_beats = (self._late_beats if same else 0) + (time.monotonic() > self.deadline)
        self._seen, self._seen_policy = work, policy
        if policy and policy.name:
            self.status.name_policy(str(policy))
            if self._beats >= _MAX_POLICY_BEATS or (self._beats and self._late_beats):
                self.admission = None
                raise Overtime(policy, self._beats * BEAT_SECONDS)
            if self._late_beats >= _MAX_LATE_BEATS:
                self.admission = None
                raise Overtime(None)
        elif self._compiling and self._beats >= _MAX_COMPILE_BEATS:
            self._compiling = None
            raise BudgetExceeded("takes too long to compile; simplify it")
