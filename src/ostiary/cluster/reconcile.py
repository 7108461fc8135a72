"""The loop of a controller that brings one thing in line whenever a flag is raised."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ostiary.kube.watch import Backoff
from ostiary.model.errors import OstiaryError

log = logging.getLogger(__name__)


async def reconcile(what: str, wanted: asyncio.Event, step: Callable[[], Awaitable[float]]) -> None:
    """Run `step` now, whenever `wanted` is set, and after the seconds that it returns. Failures retry."""
    backoff, last_problem = Backoff(0.05, 5), ""
    while True:
        wanted.clear()
        try:
            pause = await step()
        # A fault of ours must not end the replica: each next leader would meet it, until none served.
        except Exception as error:
            if str(error) != last_problem and getattr(error, "status", 0) != 409:
                log.warning("%s: %s", what, error, exc_info=not isinstance(error, OstiaryError))
            last_problem = str(error)
            await backoff.pause()
            continue
        backoff.reset()
        last_problem = ""
        with suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await wanted.wait()
