"""Shards as HDF5 files with two contiguous datasets, `tiles` and `index`.

The file's user block says where the two lie and checksums the rest of the file. So reading needs
neither HDF5's file locks nor its handles, which do not survive a fork.
"""

import io
import os
import struct
from collections.abc import Sequence

import numpy as np
from google_crc32c import value as crc32c

from yolomg.cache.format.tiles import Tiling, checked, with_checksum

USER_BLOCK = 512
POINTERS = struct.Struct(f"<QQQI{USER_BLOCK - 32}x")
"""The user block holds the start and end of `tiles`, the start of `index`, and a checksum of the rest of the file."""


def shard_name(shard: int, tiling: Tiling) -> str:
    return f"{shard:05d}.h5"


def pack(blobs: Sequence[bytes], index: np.ndarray, tiling: Tiling) -> Sequence[bytes | memoryview]:
    import h5py  # Readers and zarr builds start faster without it.

    image, length = io.BytesIO(), sum(map(len, blobs))
    with h5py.File(image, "w", userblock_size=USER_BLOCK) as file:
        for key in ("height", "width", "channels", "tile", "codec", "stride", "scale"):
            file.attrs[key] = getattr(tiling, key)
        index_start = file.create_dataset("index", data=index).id.get_offset()
        tiles = file.create_dataset("tiles", (length,), np.uint8)
        tiles[-1] = 0  # Allocates the dataset. The blobs go straight to the disk, in its place.
        start = tiles.id.get_offset()
    whole = image.getbuffer()
    before, after = bytes(whole[USER_BLOCK:start]), bytes(whole[start + length :])
    pointers = with_checksum(POINTERS.pack(start, start + length, index_start, crc32c(before + after)))
    return [pointers, before, *blobs, after]


def locate(file: int, size: int, index_bytes: int) -> tuple[int, int]:
    """Returns the offsets of the blobs and of the index, after checking every byte that is not in a blob."""
    start, stop, index_start, checksum = POINTERS.unpack(checked(os.pread(file, USER_BLOCK, 0)))
    rest = os.pread(file, start - USER_BLOCK, USER_BLOCK) + os.pread(file, max(size - stop, 0), stop)
    if stop > size or crc32c(rest) != checksum:
        raise ValueError("fails its checksum")
    return start, index_start


def metadata(tiling: Tiling) -> dict[str, bytes]:
    """Returns no metadata files, since each HDF5 shard describes itself in its attributes."""
    return {}
