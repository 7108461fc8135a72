"""A limit on writes per second."""

import asyncio
import time


class RateLimiter:
    """Up to a second's worth may be spent at once."""

    def __init__(self, per_second: float) -> None:
        self._interval = 1 / per_second
        self._free_at = float("-inf")

    def lift(self) -> None:
        self._interval, self._free_at = 0, float("-inf")

    async def spend(self) -> None:
        now = time.monotonic()
        self._free_at = max(self._free_at + self._interval, min(now, now - 1 + self._interval))
        if self._free_at > now:
            await asyncio.sleep(self._free_at - now)
