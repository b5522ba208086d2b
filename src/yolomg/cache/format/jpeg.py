"""JPEG tiles. They leave out the standard Huffman tables, which would add 7% to a frame of them."""

import re

import cv2
import numpy as np
import simplejpeg

from yolomg.core.arrays import Rgb, YCbCr

JPEG_QUALITY = 95
BLOCK = 16
"""JPEG codes squares of this side in pixels one after another, in reading order."""
SIZE, SCAN = 0xC0, 0xDA
RESTART = re.compile(rb"\xff[\xd0-\xd7]")
HUFFMAN, START_OF_SCAN, END = b"\xff\xc4", b"\xff\xda", b"\xff\xd9"


def encode_together(bgr: np.ndarray, sizes: list[tuple[int, int]]) -> list[bytes]:
    """Returns a JPEG for each height and width in `sizes`, from a picture of one tile's blocks after another's.

    Setting up an encoder costs a quarter as much as a tile does. So the picture is encoded once, with a restart marker
    after each tile, and cut there: the bytes are the same as if each tile had been encoded alone.
    """
    block_rows, block_columns = (-(-side // BLOCK) for side in sizes[0])
    settings = (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_RST_INTERVAL, block_rows * block_columns)
    jpeg = cv2.imencode(".jpg", bgr, settings)[1].tobytes()
    at, segments = 2, {}
    while SCAN not in segments:
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])
        segments[jpeg[at + 1]], at = slice(at, end), end
    before, after = jpeg[: segments[SIZE].start + 5], jpeg[segments[SIZE]][9:] + jpeg[segments[SCAN]]
    scans = RESTART.split(memoryview(jpeg)[at : -len(END)])
    return [
        b"".join((before, height.to_bytes(2), width.to_bytes(2), after, scan, END))
        for (height, width), scan in zip(sizes, scans, strict=True)
    ]


def encode_whole_tiles(band: Rgb) -> list[bytes]:
    """Encodes a row of square tiles. Each is laid out as one row of blocks, since wide pictures encode faster."""
    side, count = len(band), band.shape[1] // len(band)
    bgr = cv2.cvtColor(band, cv2.COLOR_RGB2BGR).reshape(side // BLOCK, BLOCK, count, side, 3)
    strips = bgr.transpose(2, 1, 0, 3, 4).reshape(count * BLOCK, -1, 3)
    return encode_together(strips, [(side, side)] * count)


def encode_band(band: Rgb, side: int) -> list[bytes]:
    """Encodes one row of tiles. Those at the frame's right and bottom edges are smaller."""
    whole = band.shape[1] // side * side if len(band) == side else 0
    tiles = encode_whole_tiles(band[:, :whole]) if whole else []
    if whole < band.shape[1]:
        rest = cv2.cvtColor(band[:, whole:], cv2.COLOR_RGB2BGR)
        for tile in (rest[:, left : left + side] for left in range(0, rest.shape[1], side)):
            tiles += encode_together(tile, [tile.shape[:2]])
    return tiles


def encode_planes(picture: YCbCr, left: int, top: int, side: int) -> bytes:
    """Encodes one tile from its planes. That needs an encoder for each tile, but is still quicker than from RGB."""
    chroma = np.s_[top // 2 : (top + side) // 2, left // 2 : (left + side) // 2]
    luma = picture.luma[top : top + side, left : left + side]
    jpeg = simplejpeg.encode_jpeg_yuv_planes(luma, picture.blue[chroma], picture.red[chroma], JPEG_QUALITY)
    tables = jpeg.index(HUFFMAN)
    return jpeg[:tables] + jpeg[jpeg.index(START_OF_SCAN, tables) :]


def encode_jpeg_tiles(picture: Rgb | YCbCr, side: int) -> list[bytes]:
    """Returns the picture's tiles as JPEGs, in reading order."""
    if isinstance(picture, YCbCr):
        tops, lefts = (range(0, length, side) for length in picture.luma.shape)
        return [encode_planes(picture, left, top, side) for top in tops for left in lefts]
    return [tile for top in range(0, len(picture), side) for tile in encode_band(picture[top : top + side], side)]


def decode_jpeg(content: bytes) -> Rgb:
    """Decodes a JPEG to RGB, or raises ValueError if the content is not one."""
    return simplejpeg.decode_jpeg(content)


def decode_jpeg_top(content: bytes, rows: int) -> Rgb:
    """Decodes at least the first `rows` rows of a JPEG.

    The height in its header is lowered, so the decoder stops early and only warns of the rest.
    """
    at = content.index(bytes([0xFF, SIZE])) + 5
    height = rows + 2  # A row's colour is interpolated from the next.
    if height >= int.from_bytes(content[at : at + 2]):
        return decode_jpeg(content)
    return simplejpeg.decode_jpeg(content[:at] + height.to_bytes(2) + content[at + 2 :], strict=False)[:rows]


def decode_jpeg_halved(content: bytes) -> Rgb:
    """Decodes a JPEG straight to half its size. Each pixel is the mean of 2×2, and odd sides are rounded up."""
    height, width, *_ = simplejpeg.decode_jpeg_header(content)
    return simplejpeg.decode_jpeg(content, min_height=-(-int(height) // 2), min_width=-(-int(width) // 2))
