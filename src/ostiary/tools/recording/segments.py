"""Appends lines to a recording, starting new files and deleting the oldest to stay within its size."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from ostiary.tools.recording.format import HEADER, PATTERN

_SEGMENTS = 16


class SegmentWriter:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder
        self._max_bytes = max_bytes
        self._file: BinaryIO | None = None
        self._room = 0
        self._start_segment(0)

    def append(self, line: bytes) -> bool:
        """Return False for a line that is too large for the whole recording."""
        if len(HEADER) + len(line) > self._max_bytes:
            return False
        file = self._file if self._file and len(line) <= self._room else self._start_segment(len(line))
        self._room -= len(line)
        try:
            written = file.write(line)
        except OSError:
            self.close()
            raise
        if written != len(line):  # The next line must not continue this one.
            self.close()
        return written == len(line)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _start_segment(self, least: int) -> BinaryIO:
        """A file is never reopened, so what a crash cut short stays at its end."""
        self.close()
        size = max(self._max_bytes // _SEGMENTS, len(HEADER) + least)
        self._make_room(size)
        path = self._folder / PATTERN.replace("*", f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{os.getpid()}")
        # Unbuffered, so that killing the process loses nothing that was appended.
        self._file = file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", 0)
        file.write(HEADER)
        self._room = size - len(HEADER)
        return file

    def _make_room(self, size: int) -> None:
        for segment in sorted(self._folder.glob(PATTERN), reverse=True):
            size += segment.stat().st_size
            if size > self._max_bytes:
                segment.unlink(missing_ok=True)
