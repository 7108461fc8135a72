"""Keeps policies out of garbage collections, whose pauses would otherwise grow with their number."""

import gc

from ostiary.process import allocator

_BATCH = 128  # policies and exceptions; a collection goes through no more than these


class LongLived:
    """What is frozen is still freed when it is dropped, unless it is in a cycle."""

    def __init__(self) -> None:
        self._unfrozen = self._dropped = 0

    def made(self, count: int = 1) -> None:
        self._unfrozen += count
        if self._unfrozen >= _BATCH:
            self.freeze()

    def dropped(self, count: int, *, held: int) -> None:
        """Policies make no cycles, so looking for any is worth its pause only when all have been replaced."""
        self._dropped += count
        if self._dropped > held + _BATCH:
            self._dropped = 0
            gc.unfreeze()
            self.freeze()

    def freeze(self) -> None:
        self._unfrozen = 0
        gc.collect()
        gc.freeze()
        allocator.trim()
