"""Keeps the front's memory flat and its garbage collections short."""

import asyncio
import gc

from ostiary.process import allocator

_TRIM_SECONDS = 1.0


def settle_memory() -> None:
    """Keep what start-up made out of garbage collections, which would show in the tail latency."""
    allocator.reuse_batch_buffers()
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000, 20, 20)


async def keep_trimmed() -> None:
    """Each TLS connection has a 256 KiB buffer, and after a burst glibc would keep them all."""
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        allocator.trim()
