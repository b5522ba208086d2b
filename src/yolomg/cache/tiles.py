"""How a video's images are cut into tiles, and how one tile is encoded."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from google_crc32c import value as crc32c
from numcodecs import zstd

TILE = 128
JPEG_QUALITY = 95
ZSTD_LEVEL = 1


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


def pad_tile(tile: np.ndarray, side: int) -> np.ndarray:
    if tile.shape[:2] == (side, side):
        return np.ascontiguousarray(tile)
    return cv2.copyMakeBorder(tile, 0, side - tile.shape[0], 0, side - tile.shape[1], cv2.BORDER_CONSTANT)


def encode_jpeg(bgr: np.ndarray) -> bytes:
    """Without the standard Huffman tables, as in Motion JPEG: they would add 7% to a frame of tiles."""
    jpeg = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1].tobytes()
    tables = 2
    while jpeg[tables + 1] != 0xC4:
        tables += 2 + int.from_bytes(jpeg[tables + 2 : tables + 4])
    return jpeg[:tables] + jpeg[jpeg.index(b"\xff\xda", tables) :]


def decode_jpeg(content: bytes) -> np.ndarray:
    rgb = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if rgb is None:
        raise ValueError("is no JPEG")
    return rgb


def encode_image(image: np.ndarray, tiling: Tiling) -> list[bytes]:
    """The image's tiles in reading order, each with its checksum."""
    side, jpeg = tiling.tile, tiling.codec == "jpeg"
    encoded = []
    for y in range(0, tiling.height, side):
        band = cv2.cvtColor(image[y : y + side], cv2.COLOR_RGB2BGR) if jpeg else image[y : y + side]
        for x in range(0, tiling.width, side):
            tile = band[:, x : x + side]
            encoded.append(
                with_checksum(encode_jpeg(tile) if jpeg else zstd.compress(pad_tile(tile, side), ZSTD_LEVEL))
            )
    return encoded


def decode_tile(stored: bytes, tiling: Tiling) -> np.ndarray:
    """JPEG tiles at the right and bottom edges come back smaller; the others are padded with 0."""
    content = checked(stored)
    if tiling.codec == "jpeg":
        return decode_jpeg(content)
    return np.frombuffer(zstd.decompress(content), np.uint8).reshape(tiling.tile, tiling.tile, *tiling.depth)
