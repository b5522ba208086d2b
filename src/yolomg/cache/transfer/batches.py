"""Groups small files, so that they share a request, and moves several groups at once."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from yolomg.core.console import progress

THREADS, MOST_BYTES_AT_ONCE = 16, 512 << 20
SMALL_BYTES, PACK_BYTES = 1 << 20, 4 << 20
"""A request costs about as much as moving `SMALL_BYTES`, so smaller files are packed, up to `PACK_BYTES` together."""
Result = TypeVar("Result")


def packs_of(sizes: Mapping[str, int]) -> list[list[str]]:
    """Puts each large file in a group of its own, and the small ones together in their order."""
    packs: list[list[str]] = []
    room = 0
    for path in (path for path, size in sizes.items() if size < SMALL_BYTES):
        if not packs or sizes[path] > room:
            packs.append([])
            room = PACK_BYTES
        packs[-1].append(path)
        room -= sizes[path]
    return packs + [[path] for path, size in sizes.items() if size >= SMALL_BYTES]


def in_parallel(
    title: str, move: Callable[[list[str]], Result], batches: Sequence[list[str]], sizes: Mapping[str, int]
) -> list[Result]:
    """Calls `move` on each batch of files. After a failure or a Ctrl-C, it waits only for calls that have begun."""
    largest = max([PACK_BYTES, *sizes.values()])
    pool, results = ThreadPoolExecutor(min(max(MOST_BYTES_AT_ONCE // largest, 2), THREADS)), []
    try:
        with progress(title, sum(map(len, batches)), "files") as advance:
            for batch, result in zip(batches, pool.map(move, batches), strict=True):
                results.append(result)
                advance(len(batch))
    finally:
        pool.shutdown(cancel_futures=True)
    return results
