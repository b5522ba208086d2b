"""How a video's images are cut into tiles, and how one tile is encoded."""

import sys
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from google_crc32c import value as crc32c
from numcodecs import zstd

from yolomg.cache.format.jpeg import decode_jpeg_halved, decode_jpeg_top, encode_jpeg_tiles
from yolomg.core.arrays import YCbCr
from yolomg.core.resampling import halved

if sys.version_info >= (3, 14):
    from compression.zstd import CompressionParameter, ZstdCompressor
else:
    from backports.zstd import CompressionParameter, ZstdCompressor

TILE = 128
ZSTD_LEVEL = 1
HUFFMAN_CODE_LITERALS = 1002
"""This number stands for zstd's parameter `literalCompressionMode`, for which Python has no name."""
FOR_MAPS: dict[int, int] = {
    CompressionParameter.compression_level: ZSTD_LEVEL,
    CompressionParameter.min_match: 7,
    CompressionParameter.hash_log: 8,
    CompressionParameter.target_length: 64,
    HUFFMAN_CODE_LITERALS: 1,
}
"""A map is faint noise, in which short repeats are chance. Seeking only long ones is twice as quick, and no larger."""


@dataclass(frozen=True)
class Tiling:
    """The shape of one stored array. Row r holds frame r × stride."""

    name: str
    source: str
    """This digest identifies the content of the video that the array was made from."""
    frames: int
    height: int
    width: int
    channels: int
    codec: str
    stride: int
    shard_rows: int
    scale: int = 1
    """One stored pixel spans this many source pixels along each side."""
    tile: int = TILE

    @property
    def rows(self) -> int:
        return -(-self.frames // self.stride)

    @property
    def shards(self) -> int:
        return -(-self.rows // self.shard_rows)

    @cached_property
    def grid(self) -> tuple[int, int]:
        return -(-self.height // self.tile), -(-self.width // self.tile)

    @cached_property
    def depth(self) -> tuple[int, ...]:
        """Returns the end of an image's shape: (channels,), or () if it has only one channel."""
        return (self.channels,) if self.channels > 1 else ()

    def frames_of(self, shard: int) -> range:
        span = self.shard_rows * self.stride
        return range(shard * span, min((shard + 1) * span, self.frames), self.stride)


def with_checksum(content: bytes) -> bytes:
    return content + crc32c(content).to_bytes(4, "little")


def checked(stored: bytes) -> bytes:
    """Returns the content without the checksum that `with_checksum` added, or raises ValueError if they disagree."""
    content = stored[:-4]
    if not content or crc32c(content) != int.from_bytes(stored[-4:], "little"):
        raise ValueError("fails its checksum")
    return content


def check_all(stored: list[bytes]) -> None:
    """Raises ValueError if any blob fails its checksum. It copies none: bytes that end in their own CRC share a CRC."""
    if set(map(crc32c, stored)) != {crc32c(with_checksum(b""))}:
        raise ValueError("fails its checksum")


def pad_tile(tile: np.ndarray, side: int) -> np.ndarray:
    if tile.shape[:2] == (side, side):
        return np.ascontiguousarray(tile)
    return cv2.copyMakeBorder(tile, 0, side - tile.shape[0], 0, side - tile.shape[1], cv2.BORDER_CONSTANT)


def encode_image(image: np.ndarray | YCbCr, tiling: Tiling) -> list[bytes]:
    """Returns the image's encoded tiles in reading order, each with its checksum. Planes always become JPEG."""
    side = tiling.tile
    if tiling.codec == "jpeg" or isinstance(image, YCbCr):
        return [with_checksum(tile) for tile in encode_jpeg_tiles(image, side)]
    corners = product(range(0, tiling.height, side), range(0, tiling.width, side))
    tiles = (pad_tile(image[y : y + side, x : x + side], side) for y, x in corners)
    if tiling.name == "frames":
        return [with_checksum(zstd.compress(tile, ZSTD_LEVEL)) for tile in tiles]
    compressor = ZstdCompressor(options=FOR_MAPS)
    return [with_checksum(compressor.compress(tile.data, ZstdCompressor.FLUSH_FRAME)) for tile in tiles]


def decode_tile(stored: bytes, tiling: Tiling, halve: bool = False, rows: int | None = None) -> np.ndarray:
    """Checks and decodes a tile. At the frame's edges a JPEG tile is smaller, and any other is padded with 0.

    With `rows`, the rows after that many may be left out.
    """
    content = checked(stored)
    if tiling.codec == "jpeg":
        return decode_jpeg_halved(content) if halve else decode_jpeg_top(content, rows or tiling.tile)
    tile = np.frombuffer(zstd.decompress(content), np.uint8).reshape(tiling.tile, tiling.tile, *tiling.depth)
    return halved(tile) if halve else tile
