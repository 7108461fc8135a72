"""A page of shared memory on which a worker shows what it is doing. It can be read when that is stuck or dead."""

import mmap
import os
import time
from pathlib import Path

BEAT_SECONDS = 0.05
_SIZE = 1024
_BEAT, _REVIEW, _NAMED_FOR, _NAME_LENGTH, _FRONTS = range(5)
_NAME = 40


class WorkerStatus:
    def __init__(self, folder: Path, worker: int) -> None:
        descriptor = os.open(folder / f"worker-{worker}.status", os.O_RDWR | os.O_CREAT, 0o660)
        try:
            os.ftruncate(descriptor, _SIZE)
            self._page = mmap.mmap(descriptor, _SIZE)
        finally:
            os.close(descriptor)
        self._cells = memoryview(self._page)[:_NAME].cast("Q")

    def clear(self) -> None:
        self._page[:_NAME] = bytes(_NAME)

    def beat(self) -> None:
        self._cells[_BEAT] = time.monotonic_ns()

    def begin(self, review: int) -> None:
        """Show which review is being evaluated; 0 is none."""
        self._cells[_REVIEW] = review

    def name_policy(self, policy: str) -> None:
        name = policy.encode()[: _SIZE - _NAME]
        self._page[_NAME : _NAME + len(name)] = name
        self._cells[_NAME_LENGTH] = len(name)
        self._cells[_NAMED_FOR] = self._cells[_REVIEW]

    @property
    def silence(self) -> float | None:
        """Seconds since the last beat, or None before the first."""
        beat = self._cells[_BEAT]
        return (time.monotonic_ns() - beat) / 1e9 if beat else None

    @property
    def review(self) -> int:
        return self._cells[_REVIEW]

    @property
    def fronts(self) -> int:
        """How many fronts are connected: one, or two for a moment when a sidecar's front restarts."""
        return self._cells[_FRONTS]

    @fronts.setter
    def fronts(self, count: int) -> None:
        self._cells[_FRONTS] = count

    def policy(self, review: int) -> str:
        """The policy that was last seen running for this review, if any."""
        if self._cells[_NAMED_FOR] != review:
            return ""
        return self._page[_NAME : _NAME + self._cells[_NAME_LENGTH]].decode(errors="replace")
