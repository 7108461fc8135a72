"""Times the rules of one review, by reading the clock between them."""

from collections import defaultdict
from time import perf_counter, thread_time
from typing import TypeAlias

from ostiary.engine.active_rule import RoutedRule
from ostiary.model.result import PolicyRef

Timing: TypeAlias = tuple[PolicyRef, str, float]  # a rule's policy, its name and its seconds


class Stopwatch:
    """It runs inside a `with`, so that waiting for lookups or for other reviews is left out."""

    def __init__(self) -> None:
        self._seconds: defaultdict[RoutedRule, float] = defaultdict(float)
        self.cpu_seconds = 0.0
        self._last = 0.0

    def __enter__(self) -> None:
        self.cpu_seconds -= thread_time()
        self.restart()

    def __exit__(self, *_: object) -> None:
        self.cpu_seconds += thread_time()

    def timings(self) -> list[Timing]:
        return [(each.policy, each.active.rule.name, seconds) for each, seconds in self._seconds.items()]

    def forget(self) -> None:
        """For a review that starts again."""
        self._seconds.clear()
        self.restart()

    def restart(self) -> None:
        """The time since the last lap is no rule's."""
        self._last = perf_counter()

    def lap(self, routed: RoutedRule) -> None:
        """The time since the last lap is this rule's."""
        self._seconds[routed] += perf_counter() - self._last
        self._last = perf_counter()
