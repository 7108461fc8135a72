"""Picks the reviews whose rules are timed, which for fused rules costs several times as much as judging them."""

import random

_ONE_IN = 64
_GAP_PER_RULE = 2  # The more rules a review has, the fewer are timed.
_AT_FIRST = 256  # so that a short or quiet run has figures too
_AFTER_SLOW = 8
# Those two draw on a credit of rule timings. Without one, timing would make reviews slow, and so go on.
_MAX_CREDIT = 4096
_CREDIT_PER_SECOND = 500


class Sampler:
    def __init__(self) -> None:
        self._wanted = _AT_FIRST
        self._one_in = _ONE_IN
        self._credit: float = _MAX_CREDIT
        self._credited = 0.0

    def weight(self) -> int:
        """How many reviews the next one's timings stand for; 0 if it is not to be timed."""
        if self._wanted and self._credit > 0:
            self._wanted -= 1
            return 1
        return self._one_in if random.random() * self._one_in < 1 else 0

    def timed(self, rules: int) -> None:
        self._credit = max(self._credit - rules, 0)
        self._one_in = max(_ONE_IN, _GAP_PER_RULE * rules)
        if not self._credit:
            self._wanted = 0

    def slow(self, now: float) -> None:
        """Time the next few, so that one of them can say where its time went."""
        if now - self._credited >= 1:
            self._credit = min(self._credit + (now - self._credited) * _CREDIT_PER_SECOND, _MAX_CREDIT)
            self._credited = now
        self._wanted = max(self._wanted, _AFTER_SLOW)
