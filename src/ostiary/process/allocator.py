"""Fits glibc's allocator to the size of a batch. With another C library, nothing happens."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MIB = 1024 * 1024


def share_one_heap() -> None:
    """Call this before any thread starts, or each of gRPC's keeps megabytes of free buffers to itself."""
    if mallopt := getattr(ctypes.pythonapi, "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def reuse_batch_buffers() -> None:
    """By default a batch's buffers go back to the kernel each time, and every page faults in anew."""
    if mallopt := getattr(ctypes.pythonapi, "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 3 * _MIB)
        mallopt(_M_TRIM_THRESHOLD, 6 * _MIB)


def trim() -> None:
    """Give the kernel the free pages in the middle of the heap."""
    if malloc_trim := getattr(ctypes.pythonapi, "malloc_trim", None):
        malloc_trim(0)
