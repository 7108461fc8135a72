"""Recognises a file that is only partly written, though it may parse."""

import fcntl
import os
import signal
import sys
from itertools import pairwise
from pathlib import Path


def is_open_for_writing(file: Path) -> bool:
    """Linux refuses a read lease on such a file. It tells only the file's owner, or root."""
    if sys.platform != "linux":
        return False
    try:
        if not file.is_file():
            return False
        with open(file, "rb", buffering=0) as reader:
            # A writer that comes while we hold the lease sends a signal, and SIGIO would end us.
            fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(reader, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            # A worker that was forked just now shares the descriptor, so closing it might not be enough.
            fcntl.fcntl(reader, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return _leases_work(file)
    except OSError:
        return False
    return False


def looks_cut(before: bytes, after: bytes) -> bool:
    """Tell whether the text that has overwritten a file stops before its end."""
    if before.startswith(after) or _stops_where_it_went_on(before, after):
        return True
    # JSON that was cut does not parse.
    return before.endswith(b"\n") and not after.endswith((b"\n", b"}", b"]"))


def _stops_where_it_went_on(before: bytes, after: bytes) -> bool:
    """An edited text that is cut at a line's end is shorter, and ends with two lines from the old one's middle."""
    old, new = before.rstrip().splitlines(), after.rstrip().splitlines()
    return 2 <= len(new) < len(old) and new[-2:] != old[-2:] and (new[-2], new[-1]) in pairwise(old)


def _leases_work(file: Path) -> bool:
    """NFS and SMB refuse a lease that their server has not granted, whether or not anyone writes."""
    try:
        device, table = os.stat(file).st_dev, Path("/proc/self/mountinfo").read_text(errors="replace")
    except OSError:
        return True
    wanted, mounts = f"{os.major(device)}:{os.minor(device)}", map(str.split, table.splitlines())
    return not any(
        words[2] == wanted and words[words.index("-") + 1].startswith(("nfs", "cifs", "smb"))
        for words in mounts
    )
