"""Appends lines to a recording, starting new files and deleting the oldest to stay within its size."""

import logging
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from ostiary.tools.recording.format import HEADER, PATTERN

log = logging.getLogger(__name__)

_SEGMENTS = 16


class SegmentWriter:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = self._path = folder
        self._max_bytes = max_bytes
        self._file: BinaryIO | None = None
        self._room = 0
        self._start_segment(0)

    def append(self, line: bytes) -> bool:
        """Return False for a line that is too large for the whole recording."""
        if len(HEADER) + len(line) > self._max_bytes:
            return False
        if self._file and not self._is_intact(self._file):
            log.warning("%s was deleted, moved or cut; the recording goes on in a new file", self._path)
            self.close()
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

    def _is_intact(self, file: BinaryIO) -> bool:
        """Writes to a deleted file go on succeeding."""
        try:
            found = self._path.stat()
        except OSError:
            return False
        return os.path.samestat(found, os.fstat(file.fileno())) and found.st_size == file.tell()

    def _start_segment(self, least: int) -> BinaryIO:
        """A file is never reopened, so what a crash cut short stays at its end."""
        self.close()
        size = max(self._max_bytes // _SEGMENTS, len(HEADER) + least)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._make_room(size)
        self._path = path = self._folder / PATTERN.replace(
            "*", f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{os.getpid()}"
        )
        # Unbuffered, so that killing the process loses nothing that was appended.
        self._file = file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", 0)
        file.write(HEADER)
        self._room = size - len(HEADER)
        return file

    def _make_room(self, size: int) -> None:
        for segment in sorted(self._folder.glob(PATTERN), reverse=True):
            with suppress(FileNotFoundError):
                size += segment.stat().st_size
            if size > self._max_bytes:
                segment.unlink(missing_ok=True)
