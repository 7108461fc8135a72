"""The CPU time and memory of a process and its descendants."""

from contextlib import suppress

import psutil
from msgspec import Struct


class Usage(Struct, frozen=True):
    clock: float
    cpu_seconds: float
    memory_mib: float  # proportional set size, where the system has it


def measure(pid: int, clock: float = 0.0) -> Usage:
    cpu_seconds = memory = 0.0
    processes = []
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        processes = [root, *root.children(recursive=True)]
    for process in processes:
        with suppress(psutil.Error):
            times = process.cpu_times()
            cpu_seconds += times.user + times.system + times.children_user + times.children_system
            sizes = process.memory_full_info()
            memory += getattr(sizes, "pss", sizes.rss)
    return Usage(clock, cpu_seconds, round(memory / 2**20, 1))
