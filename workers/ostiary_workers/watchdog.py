"""A timer signal that shows the worker is alive, and stops a policy that runs too long."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from weakref import WeakKeyDictionary

from msgspec import Struct

from ostiary.engine.admission import Admission
from ostiary.model.errors import BudgetExceeded
from ostiary.model.result import PolicyRef
from ostiary_proto.worker_status import BEAT_SECONDS, WorkerStatus

# It takes a worker from other reviews, so a policy gets no more than this even when the deadline is far.
_MAX_POLICY_BEATS = round(2.0 / BEAT_SECONDS)
_MAX_COMPILE_BEATS = round(30.0 / BEAT_SECONDS)
_MAX_LATE_BEATS = 4


class Overtime(BaseException):
    """Ends an evaluation. With no policy, the deadline passed and no one policy is to blame."""

    def __init__(self, policy: PolicyRef | None, seconds: float = 0.0) -> None:
        self.policy = policy
        self.seconds = seconds


class _Sightings(Struct):
    """What the beats that fell on one review saw. Other reviews may have had turns in between."""

    policy: PolicyRef
    beats: int = -1  # in a row on that policy, after the first
    late_beats: int = 0


class Watchdog:
    """Set `admission` and `deadline` while a review runs."""

    def __init__(self, status: WorkerStatus) -> None:
        self.status = status
        self.admission: Admission | None = None
        self.deadline = 0.0
        self._compiling: object = None
        self._compile_beats = 0
        self._sightings: WeakKeyDictionary[Admission, _Sightings] = WeakKeyDictionary()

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
        self._compiling, self._compile_beats = unit, 0
        try:
            yield
        finally:
            self._compiling = None

    def _beat(self, _signal: int, _frame: FrameType | None) -> None:
        self.status.beat()
        if self.admission and self.admission.running.name:
            self._watch(self.admission)
        elif self._compiling:
            self._compile_beats += 1
            if self._compile_beats > _MAX_COMPILE_BEATS:
                self._compiling = None
                raise BudgetExceeded("takes too long to compile; simplify it")

    def _watch(self, admission: Admission) -> None:
        policy = admission.running
        self.status.name_policy(str(policy))
        seen = self._sightings.setdefault(admission, _Sightings(policy))
        # Only what ran through two beats in a row is blamed: a quick rule may be met by chance.
        seen.policy, seen.beats = policy, seen.beats + 1 if policy == seen.policy else 0
        seen.late_beats += time.monotonic() > self.deadline
        if seen.beats >= _MAX_POLICY_BEATS or (seen.beats and seen.late_beats):
            self.admission = None
            raise Overtime(policy, seen.beats * BEAT_SECONDS)
        if seen.late_beats >= _MAX_LATE_BEATS:
            self.admission = None
            raise Overtime(None)
