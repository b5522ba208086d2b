"""OpenCV, on each tile alone, is the independent coder."""

from itertools import product

import cv2
import numpy as np
import pytest

from yolomg.cache.format.jpeg import JPEG_QUALITY, decode_jpeg, decode_jpeg_top, encode_jpeg_tiles


def scan(jpeg):
    return jpeg[jpeg.index(b"\xff\xda") :]


@pytest.mark.parametrize("seed", range(12))
def test_tiles_that_are_encoded_together_are_what_encoding_each_gives(seed):
    rng = np.random.default_rng(seed)
    height, width = (256, 1280) if seed == 0 else rng.integers(1, 500, 2)
    image = rng.integers(0, 256, (height, width, 3), np.uint8)
    corners = product(range(0, height, 128), range(0, width, 128))
    for (y, x), tile in zip(corners, encode_jpeg_tiles(image, 128), strict=True):
        alone = cv2.imencode(".jpg", image[y : y + 128, x : x + 128, ::-1], (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
        assert scan(tile) == scan(alone.tobytes()), f"{x=}, {y=}"
        assert np.array_equal(decode_jpeg(tile), cv2.imdecode(alone, cv2.IMREAD_COLOR_RGB)), f"{x=}, {y=}"


@pytest.mark.parametrize("height", [1, 17, 56, 128])
def test_the_top_of_a_tile_is_the_same_whether_or_not_the_rest_is_decoded(height):
    (tile,) = encode_jpeg_tiles(np.random.default_rng(height).integers(0, 256, (height, 100, 3), np.uint8), 128)
    whole = cv2.imdecode(np.frombuffer(tile, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert all(np.array_equal(decode_jpeg_top(tile, rows)[:rows], whole[:rows]) for rows in range(1, height + 1))
