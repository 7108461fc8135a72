"""Counts the work that only this leader knows of, so that it can finish that before it stops."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ostiary.reporting.budget import RateLimiter


class Unfinished:
    """Work from watches and scans is not counted, since the next leader finds it again."""

    def __init__(self) -> None:
        self.budgets: list[RateLimiter] = []  # this term's rate limits, which are lifted when it stops
        self._counters: list[Callable[[], int]] = []

    @contextmanager
    def counting(self, counter: Callable[[], int]) -> Iterator[None]:
        self._counters.append(counter)
        try:
            yield
        finally:
            self._counters.remove(counter)

    async def finish(self, seconds: float) -> int:
        """Wait until nothing is left, for this long at most. Return how much is left."""
        give_up = time.monotonic() + seconds
        while (left := sum(counter() for counter in self._counters)) and time.monotonic() < give_up:
            for budget in self.budgets:
                budget.lift()
            await asyncio.sleep(0.05)
        return left
