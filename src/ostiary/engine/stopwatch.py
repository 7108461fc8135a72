"""Times the rules of one review, by reading the clock between them."""

from collections import defaultdict
from time import perf_counter, thread_time
from typing import TypeAlias

from ostiary.engine.active_rule import RoutedRule
from ostiary.model.result import PolicyRef

Timing: TypeAlias = tuple[PolicyRef, str, float]  # a rule's policy, its name and its seconds


class Stopwatch:
    """Stop it while the review waits for lookups, or for other reviews."""

    def __init__(self) -> None:
        self._seconds: defaultdict[RoutedRule, float] = defaultdict(float)
        self.cpu_seconds = 0.0
        self._last = 0.0

    def start(self) -> None:
        self.cpu_seconds -= thread_time()
        self.skip()

    def stop(self) -> None:
        self.cpu_seconds += thread_time()

    def timings(self) -> list[Timing]:
        return [(each.policy, each.active.rule.name, seconds) for each, seconds in self._seconds.items()]

    def skip(self) -> None:
        """The time since the last lap is no rule's."""
        self._last = perf_counter()

    def lap(self, routed: RoutedRule) -> None:
        """The time since the last lap is this rule's."""
        self._seconds[routed] += perf_counter() - self._last
        self._last = perf_counter()
