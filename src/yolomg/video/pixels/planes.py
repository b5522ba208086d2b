"""Converts a decoded frame's planes straight to JPEG's, since the encoder would only undo a conversion to RGB.

Maps are still made from RGB. Luma is rounded differently, which would move them by about half a grey level, and a
cache's maps would no longer be the very ones that `predict` makes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb, YCbCr

LumaWeights = tuple[float, float]
"""A colour matrix is defined by the weights of red and of blue in luma."""
BT601, BT709 = (0.299, 0.114), (0.2126, 0.0722)
BLACK, WHITE, NEUTRAL = 16, 235, 128
"""Limited-range video has these levels, and its chroma spans 224 levels."""
OVERSHOOT, MOST_BEYOND = 4, 0.005
"""Lossy coding overshoots the limited range a little, but some cameras record real highlights far beyond it."""


def from_rgb(weights: LumaWeights) -> np.ndarray:
    """Returns the (3, 3) matrix from RGB to luma, and to blue and red chroma around 0."""
    red, blue = weights
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])


@cache
def to_jpeg(weights: LumaWeights, full_range: bool) -> list[list[float]]:
    """Returns the (3, 3) matrix from a video's planes, with black and neutral at 0, to JPEG's."""
    gains = np.ones(3) if full_range else 255 / np.array([WHITE - BLACK, 224, 224])
    return (from_rgb(BT601) @ np.linalg.inv(from_rgb(weights)) * gains).round(6).tolist()


@dataclass
class Planes:
    """Holds an upright 8-bit 4:2:0 frame with even sides, as it was decoded. It is converted only on demand."""

    luma: Gray
    blue: Gray
    red: Gray
    weights: LumaWeights
    full_range: bool
    interlaced: bool
    convert: Callable[[], Rgb]

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.luma.shape, 3

    @cached_property
    def rgb(self) -> Rgb:
        return self.convert()

    def for_jpeg(self) -> YCbCr | Rgb:
        """Returns JPEG's planes, or RGB where those would show other colours than a player does.

        An interlaced frame's chroma belongs to two fields, and luma that is cut off at white would tint highlights.
        """
        if self.interlaced or (not self.full_range and self._share_beyond_range() > MOST_BEYOND):
            return self.rgb
        _, blue, red = to_jpeg(self.weights, self.full_range)
        return YCbCr(self._jpeg_luma(), self._mixed(*blue[1:]), self._mixed(*red[1:]))

    def _jpeg_luma(self) -> Gray:
        gain, from_blue, from_red = to_jpeg(self.weights, self.full_range)[0]
        offset = 0 if self.full_range else -BLACK * gain
        if self.weights == BT601:
            return cv2.addWeighted(self.luma, gain, self.luma, 0, offset)
        # In half levels, so that rounding it adds little noise.
        shift = cv2.resize(self._mixed(2 * from_blue, 2 * from_red), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        return cv2.addWeighted(self.luma, gain, shift, 0.5, offset - NEUTRAL / 2)

    def _mixed(self, from_blue: float, from_red: float) -> Gray:
        return cv2.addWeighted(self.blue, from_blue, self.red, from_red, NEUTRAL * (1 - from_blue - from_red))

    def _share_beyond_range(self) -> float:
        rows = self.luma[::8]
        return np.count_nonzero((rows < BLACK - OVERSHOOT) | (rows > WHITE + OVERSHOOT)) / rows.size


def for_maps(frame: Rgb | Planes) -> Rgb:
    return frame.rgb if isinstance(frame, Planes) else frame


def for_storing(frame: Rgb | Planes) -> Rgb | YCbCr:
    return frame.for_jpeg() if isinstance(frame, Planes) else frame
