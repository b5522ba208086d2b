"""Turns a decoded frame into the array that a player shows."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from yolomg.video.pixels.colours import is_beyond_ffmpeg, rgb_of
from yolomg.video.pixels.planes import BT601, BT709, Planes
from yolomg.video.pixels.thermal import FIRST_FRAMES, PERCENTILES, without_filler

WEIGHTS = {1: BT709, 2: BT601, 5: BT601, 6: BT601}
"""By the number that a video gives for its matrix. 2 leaves it open, and FFmpeg then takes BT.601."""
NEUTRAL_CHROMA = 1 << 11
NARROW_SPAN = 1 << 10
"""A quarter of the 12-bit range. Grey video that fills more was made to be watched as it is."""


def display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """(2, 2). A stored pixel's (x, y), times this, is where it is shown."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if stored is None else np.frombuffer(stored, np.int32).reshape(3, 3)[:2, :2].astype(float)


def is_mirrored(frame: av.VideoFrame) -> bool:
    return bool(np.linalg.det(display_matrix(frame)) < 0)


def as_shown(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Turned and mirrored, to the nearest quarter turn."""
    (across, slant_down), (slant_across, down) = matrix
    if abs(slant_down) > abs(across):
        pixels, across, down = pixels.swapaxes(0, 1), slant_across, slant_down
    return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


def is_full_range(frame: av.VideoFrame) -> bool:
    return frame.format.name.startswith("yuvj") or frame.color_range == ColorRange.JPEG


def view_of(plane: VideoPlane) -> np.ndarray:
    """(H, W) of an 8-bit plane, without its padding."""
    rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)  # type: ignore[call-overload]
    return rows[:, : plane.width]


def grey_of_12_bits(frame: av.VideoFrame) -> np.ndarray | None:
    """The (H, W) luma as it is stored, if the frame is 12-bit YUV without colour."""
    if not (frame.format.name.startswith("yuv") and frame.format.name.endswith("p12le")):
        return None
    luma, *chroma = (np.frombuffer(bytes(p), "<u2").reshape(p.height, -1)[:, : p.width] for p in frame.planes[:3])
    is_grey = all(plane.min() >= NEUTRAL_CHROMA - 1 and plane.max() <= NEUTRAL_CHROMA + 1 for plane in chroma)
    return luma if is_grey else None


def are_counts(frames: list[av.VideoFrame]) -> bool:
    """Whether these are all grey and in a narrow range. Blank frames alone, as before a fade, do not show it."""
    greys = [grey for grey in map(grey_of_12_bits, frames) if grey is not None]
    spans = [np.ptp(np.percentile(without_filler(grey.ravel()), PERCENTILES)) for grey in greys]
    return len(greys) == len(frames) and bool(0 < max(spans, default=0) < NARROW_SPAN)


def converted(frames: Iterator[av.VideoFrame]) -> Iterator[np.ndarray]:
    """A video from its start, whose first frames decide how all are read."""
    first = list(islice(frames, 1))
    if first and grey_of_12_bits(first[0]) is not None:
        first += islice(frames, FIRST_FRAMES - 1)
    return map(Converter(are_counts(first)), chain(first, frames))


class Converter:
    """Gives (H, W, 3) uint8 for ordinary video, and (H, W) for grey video of more than 8 bits."""

    def __init__(self, holds_counts: bool) -> None:
        self.holds_counts = holds_counts
        self.reformatter = VideoReformatter()
        self.matrices: dict[int, np.ndarray] = {}  # By angle. A frame whose side data were read is slow to be freed.

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        return as_shown(self.pixels(frame), self.matrix(frame))

    def planes_or_pixels(self, frame: av.VideoFrame) -> Planes | np.ndarray:
        """Planes for the kind of video that nearly every camera writes."""
        is_ordinary = frame.format.name in ("yuv420p", "yuvj420p") and frame.colorspace in WEIGHTS
        if not is_ordinary or frame.width % 2 or frame.height % 2:
            return self(frame)
        luma, blue, red = (as_shown(view_of(plane), self.matrix(frame)) for plane in frame.planes)
        weights = WEIGHTS[frame.colorspace]
        return Planes(luma, blue, red, weights, is_full_range(frame), frame.interlaced_frame, partial(self, frame))

    def matrix(self, frame: av.VideoFrame) -> np.ndarray:
        if frame.rotation not in self.matrices:
            self.matrices[frame.rotation] = display_matrix(frame)
        return self.matrices[frame.rotation]

    def pixels(self, frame: av.VideoFrame) -> np.ndarray:
        channels = frame.format.components
        if len(channels) <= 2 and channels[0].bits > 8:
            return self.to_array(frame, "grayf32le" if frame.format.name.startswith("grayf") else "gray16le")
        if self.holds_counts and (grey := grey_of_12_bits(frame)) is not None:
            return grey
        if is_beyond_ffmpeg(frame):
            return rgb_of(self.samples(frame), frame.colorspace, is_full_range(frame))
        if channels[0].bits > 12:  # Raw counts are sometimes saved in a colour format.
            deep = self.to_array(frame, "rgb48le" if frame.format.is_rgb else "yuv444p16le")
            first, second, third = deep.transpose(2, 0, 1)
            if (second == third).all() and (second == (first if frame.format.is_rgb else 1 << 15)).all():
                return first
        return self.to_array(frame, "rgb24")

    def samples(self, frame: av.VideoFrame) -> np.ndarray:
        """(H, W, 3) of 16 bits. With one matrix and range on both sides, FFmpeg only enlarges the chroma."""
        levels = ColorRange.JPEG if is_full_range(frame) else ColorRange.MPEG
        enlarged = self.reformatter.reformat(
            frame,
            format="yuv444p16le",
            src_colorspace=Colorspace.ITU709,
            dst_colorspace=Colorspace.ITU709,
            src_color_range=levels,
            dst_color_range=levels,
            threads=1,
        )
        return enlarged.to_ndarray(channel_last=True)

    def to_array(self, frame: av.VideoFrame, layout: str) -> np.ndarray:
        return self.reformatter.reformat(frame, format=layout, threads=1).to_ndarray(channel_last=True)
