"""Tunes the memory allocator, which can otherwise cost as much time as the work itself."""

import ctypes
import platform
from functools import cache

TRIM_THRESHOLD, MMAP_MAX, ARENA_MAX = -1, -4, -8


@cache
def keep_freed_memory() -> None:
    """Stops glibc from returning large blocks to the kernel, which would zero each new frame's or tensor's pages.

    All threads share one heap, or else each would keep the most that it has ever needed.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(TRIM_THRESHOLD, 2**31 - 1)
        ctypes.CDLL(None).mallopt(MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(ARENA_MAX, 1)
