"""Colour matrices that FFmpeg does not convert. The ffmpeg command's zimg filter is the independent encoder."""

from pathlib import Path

import numpy as np
import pytest
from factories import build, run
from playback import X264, encode, ffmpeg

import yolomg
from yolomg.video.source import play

SIDE = 16


@pytest.fixture(scope="module")
def zscale():
    if b"zscale" not in ffmpeg("-filters"):
        pytest.skip("this ffmpeg has no zscale filter")


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p", "yuv422p10le", "yuv444p16le"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
@pytest.mark.parametrize("matrix", ["ycgco", "bt2020c"])
def test_patches_come_back_in_their_own_colours(zscale, matrix, levels, pixels):
    colours = np.random.default_rng(0).integers(64, 256, (6, 10, 3), np.uint8)
    colours[0, :3] = [[0], [128], [255]]
    signal = colours.repeat(SIDE, 0).repeat(SIDE, 1) / 255
    if matrix == "bt2020c":  # It is made from light. Given signals, zimg would find that by a display's curve.
        given, curve = ((signal + 0.0993) / 1.0993) ** (1 / 0.45) * (signal > 0), "linear"
    else:
        given, curve = signal, "2020_10"
    given.transpose(2, 0, 1)[[1, 2, 0]].astype("<f4").tofile("raw")
    ffmpeg(
        *("-f", "rawvideo", "-pix_fmt", "gbrpf32le", "-s", "160x96", "-i", "raw"),
        *("-vf", f"zscale=m={matrix}:r={levels}:tin={curve}:t=2020_10:pin=2020:p=2020,format={pixels}"),
        *("-colorspace", matrix, "-color_range", levels, "-c:v", "ffv1", "a.mkv"),
    )
    [frame] = play(Path("a.mkv"))
    errors = np.abs(frame[SIDE // 2 :: SIDE, SIDE // 2 :: SIDE].astype(int) - colours)
    assert errors.max() <= (3 if pixels.endswith("p") else 1)  # Eight bits have rounded the samples.
    build("a.mkv", "cache", "--lossless")
    assert np.array_equal(yolomg.open_cache("cache")["a"].frame(0), frame)


def test_a_matrix_that_cannot_be_converted_is_not_called_damage():
    output = run("predict", encode("a.mp4", f"{X264} -colorspace ictcp", 3), ok=False)
    assert "a.mp4: its colours are in matrix 14" in output and "damaged" not in output
