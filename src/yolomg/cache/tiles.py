"""How a video's images are cut into tiles, and how one tile is encoded."""

import re
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from google_crc32c import value as crc32c
from numcodecs import zstd

TILE = 128
JPEG_QUALITY = 95
ZSTD_LEVEL = 1
JPEG_BLOCK = 16
SIZE, SCAN = 0xC0, 0xDA
RESTART = re.compile(rb"\xff[\xd0-\xd7]")


@dataclass(frozen=True)
class Tiling:
    """The shape of one stored array. Row r holds frame r × stride."""

    name: str
    source: str
    """Fingerprint of the video's content."""
    frames: int
    height: int
    width: int
    channels: int
    codec: str
    stride: int
    shard_rows: int
    scale: int = 1
    """Source pixels per stored pixel."""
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
        """The trailing axis of an image: none for grey."""
        return (self.channels,) if self.channels > 1 else ()

    def frames_of(self, shard: int) -> range:
        span = self.shard_rows * self.stride
        return range(shard * span, min((shard + 1) * span, self.frames), self.stride)


def with_checksum(content: bytes) -> bytes:
    return content + crc32c(content).to_bytes(4, "little")


def checked(stored: bytes) -> bytes:
    """The content of `with_checksum`'s result. Raises ValueError if it has changed."""
    content = stored[:-4]
    if not content or crc32c(content) != int.from_bytes(stored[-4:], "little"):
        raise ValueError("fails its checksum")
    return content


def check_all(stored: list[bytes]) -> None:
    """Like `checked`, with no copies: bytes that end in their own CRC all have one CRC."""
    if set(map(crc32c, stored)) != {crc32c(with_checksum(b""))}:
        raise ValueError("fails its checksum")


def pad_tile(tile: np.ndarray, side: int) -> np.ndarray:
    if tile.shape[:2] == (side, side):
        return np.ascontiguousarray(tile)
    return cv2.copyMakeBorder(tile, 0, side - tile.shape[0], 0, side - tile.shape[1], cv2.BORDER_CONSTANT)


def encode_jpeg_column(rgb: np.ndarray, side: int) -> list[bytes]:
    """A JPEG for each `side` rows, without the standard Huffman tables, which would add 7% to a frame of tiles.

    Setting up an encoder costs a quarter as much as a tile does. So the column is encoded once, with a restart marker
    after each tile, and cut there: the bytes are the same as if each tile had been encoded alone.
    """
    blocks = -(-rgb.shape[1] // JPEG_BLOCK) * -(-side // JPEG_BLOCK)
    settings = (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_RST_INTERVAL, blocks)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), settings)[1].tobytes()
    at, segments = 2, {}
    while SCAN not in segments:
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])
        segments[jpeg[at + 1]], at = slice(at, end), end
    before, after = jpeg[: segments[SIZE].start + 5], jpeg[segments[SIZE]][7:] + jpeg[segments[SCAN]]
    scans = RESTART.split(jpeg[at:-2])
    heights = (min(side, len(rgb) - top) for top in range(0, len(rgb), side))
    return [b"".join((before, h.to_bytes(2), after, scan, jpeg[-2:])) for h, scan in zip(heights, scans, strict=True)]


def decode_jpeg(content: bytes) -> np.ndarray:
    rgb = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if rgb is None:
        raise ValueError("is no JPEG")
    return rgb


def encode_image(image: np.ndarray, tiling: Tiling) -> list[bytes]:
    """The image's tiles in reading order, each with its checksum."""
    side, lefts = tiling.tile, range(0, tiling.width, tiling.tile)
    if tiling.codec == "jpeg":
        rows = zip(*(encode_jpeg_column(image[:, x : x + side], side) for x in lefts), strict=True)
        return [with_checksum(tile) for row in rows for tile in row]
    tiles = (pad_tile(image[y : y + side, x : x + side], side) for y in range(0, tiling.height, side) for x in lefts)
    return [with_checksum(zstd.compress(tile, ZSTD_LEVEL)) for tile in tiles]


def decode_tile(stored: bytes, tiling: Tiling) -> np.ndarray:
    """JPEG tiles at the right and bottom edges come back smaller; the others are padded with 0."""
    content = checked(stored)
    if tiling.codec == "jpeg":
        return decode_jpeg(content)
    return np.frombuffer(zstd.decompress(content), np.uint8).reshape(tiling.tile, tiling.tile, *tiling.depth)
