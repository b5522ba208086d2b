import cv2
import numpy as np
import pytest

from yolomg.cache.tiles import JPEG_QUALITY, decode_jpeg, encode_jpeg_column


@pytest.mark.parametrize("seed", range(12))
def test_a_column_cut_into_tiles_is_what_encoding_each_tile_gives(seed):
    rng = np.random.default_rng(seed)
    column = rng.integers(0, 256, (rng.integers(1, 1400), rng.choice([128, rng.integers(1, 128)]), 3), np.uint8)
    for top, tile in zip(range(0, len(column), 128), encode_jpeg_column(column, 128), strict=True):
        alone = cv2.imencode(".jpg", column[top : top + 128, :, ::-1], (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
        assert np.array_equal(decode_jpeg(tile), cv2.imdecode(alone, cv2.IMREAD_COLOR_RGB))
