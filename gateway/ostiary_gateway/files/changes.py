"""Notices changed files by polling, which also works for mounted ConfigMaps and network file systems.

The libraries that poll lose changes: watchfiles sees one edit a second, and watchdog stops for good when
its folder is removed, as it is for a moment when a new one is put in its place.
"""

import asyncio
import os
import stat
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from time import thread_time
from typing import NamedTuple, TypeAlias

from ostiary.documents.files import iterate_names
from ostiary.model.errors import InputError

_POLL_SECONDS = 0.25
_SETTLE_SECONDS = 0.05
_EAGER_POLLS = 10  # Edits come in bursts, so this many quicker polls follow one.
_POLLS_SHARE = 0.01  # of one core
_LONG_POLL_SECONDS = 0.5  # To keep to this, polls of thousands of files may take a larger share.
_MOST_POLLS_SHARE = 0.2


class FileStamp(NamedTuple):
    """What changes when a file does. A pipe has only its inode, and a file that cannot be read nothing."""

    inode: int | None = None
    size: int | None = None
    times: tuple[int, int] | None = None

    def overwrites(self, earlier: "FileStamp") -> bool:
        """Tell whether the file was changed in place, and not replaced by another."""
        return self != earlier and self.inode == earlier.inode


Stamps: TypeAlias = dict[str, FileStamp]


def stamp(paths: Sequence[str]) -> Stamps:
    try:
        return {file: _stamp(file) for file in iterate_names(paths)}
    except InputError:
        return {str(Path(path)): FileStamp() for path in paths}


async def changes(paths: Sequence[str], seen: Stamps) -> AsyncIterator[Stamps]:
    """Yield whenever the files differ from those last seen, and have stopped changing."""
    pause, eager, cost = _POLL_SECONDS, 0, 0.0
    while True:
        await asyncio.sleep(max(pause / _EAGER_POLLS, cost / _MOST_POLLS_SHARE) if eager else pause)
        eager = max(eager - 1, 0)
        found, cost = await asyncio.to_thread(_timed_stamp, paths)
        pause = max(_POLL_SECONDS, min(cost / _POLLS_SHARE, _LONG_POLL_SECONDS), cost / _MOST_POLLS_SHARE)
        if found != seen:
            await asyncio.sleep(_SETTLE_SECONDS)
            if found == await asyncio.to_thread(stamp, paths):
                seen, eager = found, _EAGER_POLLS
                yield found


def rewritten(stamps: Stamps) -> bool:
    """Tell whether one of these files has changed, so that what was read of it may be torn."""
    return any(_stamp(file) != mark for file, mark in stamps.items() if mark.inode is not None)


def _timed_stamp(paths: Sequence[str]) -> tuple[Stamps, float]:
    started = thread_time()
    return stamp(paths), thread_time() - started


def _stamp(file: str) -> FileStamp:
    try:
        status = os.stat(file)
    except OSError:
        return FileStamp()
    if not stat.S_ISREG(status.st_mode):  # A pipe can be read only once, whatever its times say.
        return FileStamp(status.st_ino)
    return FileStamp(status.st_ino, status.st_size, (status.st_mtime_ns, status.st_ctime_ns))
