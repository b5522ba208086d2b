"""One shard file: a run of frames as tiles, with notes on how they were made.

In either store a shard is a row of checksummed blobs (the notes, then the tiles) and an index that
gives each tile's offset and length.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from yolomg.cache.format import hdf5_store, zarr_store
from yolomg.cache.format.records import DamagedFile
from yolomg.cache.format.tiles import Tiling, checked, with_checksum
from yolomg.core.files import write_atomically

STORES: dict[str, ModuleType] = {"zarr": zarr_store, "hdf5": hdf5_store}
ABSENT = np.iinfo(np.uint64).max
ENTRY_BYTES = 16
Notes = dict[str, Any]


def identity(tiling: Tiling, shard: int) -> list[str | int]:
    """Returns what identifies a shard. Its notes store this, so that a sound file in the wrong place is noticed."""
    return [tiling.source, tiling.name, tiling.stride, shard]


def write_shard(
    path: Path, root: Path, store: str, tiling: Tiling, shard: int, tiles: Sequence[bytes], notes: Notes
) -> None:
    blobs = [with_checksum(json.dumps({"identity": identity(tiling, shard), **notes}).encode()), *tiles]
    lengths = np.array([len(blob) for blob in blobs], np.uint64)
    index = np.full((tiling.shard_rows, *tiling.grid, 2), ABSENT, "<u8")
    index.reshape(-1, 2)[: len(tiles)] = np.column_stack([np.cumsum(lengths)[:-1], lengths[1:]])
    write_atomically(path, STORES[store].pack(blobs, index, tiling), root)


class ShardFile:
    """Keeps no file open between reads, so that readers can be forked and never run out of files."""

    def __init__(self, path: Path, store: str, tiling: Tiling, shard: int, size: int | None = None) -> None:
        self.path, self.store, self.tiling, self.shard, self.size = path, store, tiling, shard, size
        self.row_bytes = tiling.grid[0] * tiling.grid[1] * ENTRY_BYTES
        self.offsets: dict[tuple[int, int], tuple[int, int]] = {}

    @contextmanager
    def open(self) -> Iterator["OpenShard"]:
        """Turns each kind of damage into an error that names the file."""
        try:
            file = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            raise DamagedFile(self.path, "missing") from None
        try:
            yield OpenShard(self, file)
        except ValueError as error:
            raise DamagedFile(self.path, str(error)) from None
        finally:
            os.close(file)


class OpenShard:
    def __init__(self, shard: ShardFile, file: int) -> None:
        """Checks the index and the notes once for each state of the file, and remembers where they lie."""
        self.shard, self.file = shard, file
        status = os.fstat(file)
        state = (status.st_size, status.st_mtime_ns)
        if known := shard.offsets.get(state):
            self.blobs, self.index = known
            return
        if shard.size not in (None, status.st_size):
            raise ValueError(f"has {status.st_size} bytes instead of {shard.size}")
        index_bytes = shard.row_bytes * shard.tiling.shard_rows
        self.blobs, self.index = STORES[shard.store].locate(file, status.st_size, index_bytes)
        if self.notes()["identity"] != identity(shard.tiling, shard.shard):
            raise ValueError("holds another video's or range's data")
        shard.offsets[state] = self.blobs, self.index

    def entries(self, row: int) -> np.ndarray:
        """Returns the offset and the length of each tile of one frame, as (tile rows, tile columns, 2)."""
        raw = os.pread(self.file, self.shard.row_bytes, self.index + row * self.shard.row_bytes)
        return np.frombuffer(raw, "<u8").reshape(*self.shard.tiling.grid, 2)

    def tiles(self, entries: np.ndarray) -> list[bytes]:
        """Reads tiles that follow each other in the file, in one read. Each still ends with its checksum."""
        spans = entries.tolist()
        start = spans[0][0]
        run = os.pread(self.file, sum(spans[-1]) - start, self.blobs + start)
        return [run[offset - start : offset - start + length] for offset, length in spans]

    def notes(self) -> Notes:
        return json.loads(checked(os.pread(self.file, int(self.entries(0)[0, 0, 0]), self.blobs)))
