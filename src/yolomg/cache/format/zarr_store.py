"""Shards as zarr v3's sharding codec lays them out: the chunks, then their index with its checksum."""

import json
import os
from collections.abc import Sequence

import numpy as np

from yolomg.cache.format.jpeg import JPEG_QUALITY
from yolomg.cache.format.tiles import ZSTD_LEVEL, Tiling, checked, with_checksum


def shard_name(shard: int, tiling: Tiling) -> str:
    return f"c.{shard}.0.0" + ".0" * len(tiling.depth)


def pack(blobs: Sequence[bytes], index: np.ndarray, tiling: Tiling) -> Sequence[bytes | memoryview]:
    return [*blobs, with_checksum(index.tobytes())]


def locate(file: int, size: int, index_bytes: int) -> tuple[int, int]:
    """Returns the offsets of the blobs and of the index, after checking every byte that is not in a blob."""
    start = max(size - index_bytes - 4, 0)
    checked(os.pread(file, index_bytes + 4, start))
    return 0, start


def metadata(tiling: Tiling) -> dict[str, bytes]:
    """Returns the files that describe a finished array to other zarr readers, by their names."""
    raw = {"name": "bytes", "configuration": {"endian": "little"}}
    codecs = {
        "jpeg": [{"name": "yolomg.jpeg", "configuration": {"quality": JPEG_QUALITY}}],
        "zstd": [raw, {"name": "zstd", "configuration": {"level": ZSTD_LEVEL, "checksum": False}}],
    }
    sharding = {
        "chunk_shape": [1, tiling.tile, tiling.tile, *tiling.depth],
        "codecs": [*codecs[tiling.codec], {"name": "crc32c"}],
        "index_codecs": [raw, {"name": "crc32c"}],
        "index_location": "end",
    }
    shard_shape = [tiling.shard_rows, *(count * tiling.tile for count in tiling.grid), *tiling.depth]
    array = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [tiling.rows, tiling.height, tiling.width, *tiling.depth],
        "data_type": "uint8",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shard_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": 0,
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
        "attributes": {"stride": tiling.stride, "scale": tiling.scale},
    }
    return {"zarr.json": json.dumps(array, indent=1).encode()}
