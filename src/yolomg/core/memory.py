"""Keeps the allocator from costing as much as the work."""

import ctypes
import platform
from functools import cache

TRIM_THRESHOLD, MMAP_MAX = -1, -4


@cache
def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, which then has to zero every frame's or activation's pages anew."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(TRIM_THRESHOLD, 2**31 - 1)
        ctypes.CDLL(None).mallopt(MMAP_MAX, 0)
