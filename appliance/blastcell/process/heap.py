"""Keeping a process that lasts from holding on to memory that it has freed."""

import ctypes
import gc

GIVE_BACK_SECONDS = 10
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_LARGE_BLOCK_BYTES = 128 << 10


def keep_heap_small() -> None:
    """Make glibc use one heap and return large blocks. Call it before any thread starts.

    glibc gives each thread a heap of its own, and keeps large blocks once one has been freed. All those heaps would
    creep up to the most that each has ever held.
    """
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, 1)
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)


def give_back_memory() -> None:
    """Return freed memory to the system. Call it every GIVE_BACK_SECONDS.

    Python seldom looks for cycles among older objects, and glibc returns only what lies at the end of its heap.
    """
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
